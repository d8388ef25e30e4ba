"""The record type of a check, and the checks on a saved model's predictions.

The terminal summary imports this module, so it imports neither pandas nor SciPy.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.outcomes.matching import compute_output_mixing
from connembed.results.wording import METRIC_NAMES, get_positive_class

SIGNIFICANCE_LEVEL = 0.05
REVERSED_OUTCOME_WARNING = (
    "The other cohort's model does clearly worse than chance here, so the outcome may be coded the other "
    "way round. Check that each class's name, or a higher number, means the same in both."
)
type Verdict = Literal["result", "good", "caution", "not tested", "note"]
CHECK_TITLES = {
    "chance": "Chance",
    "permutations": "Permutations",
    "confounds": "Confounds",
    "matched": "Matched people",
    "diagnosis": "Within diagnosis",
    "sites": "New sites",
    "motion": "Head motion",
    "borrowing": "Borrowing",
    "design": "Design",
    "size": "Sample size",
    "links": "Repeat scans",
    "copies": "Conflicting labels",
    "acquisition": "Scan length and regions",
    "routes": "Registration",
    "solver": "Solver",
    "model": "Saved model",
    "classes": "Classes",
    "new data": "New data",
}


class Check(NamedTuple):
    """A row of `checks.tsv`. `check` is a key of `CHECK_TITLES`, except in the row that states the result."""

    check: str
    verdict: Verdict
    text: str


def judge_check(name: str, passed: bool, text: str, failure_text: str = "") -> Check:
    """Return a good check if `passed`, and otherwise a caution with `failure_text` after `text`."""
    return Check(name, "good", text) if passed else Check(name, "caution", f"{text} {failure_text}".rstrip())


def check_against_chance(outcome: Outcome, low: float, failure_text: str = "") -> Check:
    """Return whether `low`, the lower bound of the primary metric's interval, exceeds chance."""
    passed = low > outcome.chance
    return judge_check(
        "chance",
        passed,
        f"The 95% confidence interval (CI) of the {METRIC_NAMES[outcome.primary_metric]} "
        f"{'lies' if passed else 'does not lie'} above chance ({outcome.chance:g}).",
        failure_text,
    )


def _check_adjusted_association(validation_row: Mapping[str, Any], is_above_chance: bool) -> Check:
    p_value = validation_row.get("p_adjusted", math.nan)
    if math.isnan(p_value):
        return Check("confounds", "not tested", "No confound is known to vary in this cohort.")
    adjustment = f"After adjustment for {validation_row['adjusted_for']}, the scores"
    if p_value >= SIGNIFICANCE_LEVEL:
        text = f"{adjustment} are not shown to go with the outcome. The model may only read the confounds."
        return Check("confounds", "caution", text)
    text = f"{adjustment} still go with the outcome (p = {p_value:.2g})."
    return Check("confounds", "good" if is_above_chance else "note", text)


def run_prediction_checks(
    record: PredictionRecord, outcome: Outcome | None, validation_row: Mapping[str, Any] | None
) -> Iterator[Check]:
    """Yield the checks on a `predict` entry.

    `outcome` is that of the scored cohort, and `validation_row` is the entry's row of `validation.tsv`.
    Both are None if the cohort has no labels.
    """
    if outcome and validation_row:
        metric = outcome.primary_metric
        low, high = (validation_row.get(f"{metric}_{bound}", math.nan) for bound in ("low", "high"))
        if math.isfinite(low):
            yield check_against_chance(outcome, low)
            yield _check_adjusted_association(validation_row, low > outcome.chance)
        else:
            yield Check(
                "chance",
                "not tested",
                f"Too few people outside the training data remain to give the {METRIC_NAMES[metric]}.",
            )
        if compute_output_mixing(record.outcome, outcome).min() < 0:
            yield Check(
                "classes",
                "note",
                f"The positive class is {get_positive_class(outcome)} in this cohort, but "
                f"{get_positive_class(record.outcome)} in the model. The metrics match the classes by name, "
                "and each person's score still points to the model's positive class.",
            )
        if outcome.name_pairs and outcome.names != record.outcome.names:
            yield Check(
                "classes",
                "note",
                f"The model predicts {record.outcome.description}, and `outcome_pairs` tests it on "
                f"{outcome.description}.",
            )
        if high < outcome.chance:
            yield Check("classes", "caution", REVERSED_OUTCOME_WARNING)
    yield from (Check("new data", "caution", text) for text in record.list_cautions())
