"""The checks on an analysis's primary result. A model at chance passes none of them."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from connembed.cohort.records import get_non_missing_mask
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.core.formatting import format_list
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.results.analysis_results import AnalysisResults, is_below_chance
from connembed.results.checks.verdicts import (
    REVERSED_OUTCOME_WARNING,
    SIGNIFICANCE_LEVEL,
    Check,
    check_against_chance,
    judge_check,
)
from connembed.results.frames import filter_rows
from connembed.results.wording import METRIC_NAMES, METRIC_SYMBOLS, format_count, format_estimate

MOTION_CORRELATION_LIMIT = 0.2  # an absolute correlation of at least this gets a caution
_MIN_SITE_COUNT = 5  # with fewer, a failed check on new sites names their number
_MIN_DIAGNOSIS_SIZE = 20  # participants; a smaller diagnosis gets no separate r
_TRANSFER_BASELINE_DESCRIPTIONS = {
    "extended": "training on this cohort alone (`extended`)",
    "lender": "applying the lender's model alone (`lender`)",
}


def run_result_checks(results: AnalysisResults, permutations: pd.DataFrame) -> Iterator[Check]:
    """Yield the result, and then each check that applies. `permutations` holds the analysis's rows."""
    yield _describe_result(results)
    checks = [
        _check_chance(results),
        _check_permutations(results, filter_rows(permutations, method=results.design.primary_method)),
        _check_confounds(results),
        _check_matched_metric(results),
        _check_within_diagnosis(results),
        _check_new_sites(results),
        _check_motion(results),
    ]
    for check in filter(None, checks):
        yield _qualify_verdict(check, results) if check.verdict == "good" else check
    if results.design.primary_method == "borrowed":
        yield _describe_transfer(results)


def _qualify_verdict(check: Check, results: AnalysisResults) -> Check:
    """Return the passed `check`, with a lower verdict if passing it shows nothing in this analysis."""
    if not results.primary.above_chance:
        reason = "the model may be at chance"
        if check.check == "permutations":
            reason += ": the confidence interval, which decides that, is stricter"
        return Check(check.check, "note", f"{check.text} This does not count in its favour, since {reason}.")
    if names := results.design.collinear_covariates:
        return Check(
            check.check, "caution", f"{check.text} But the model may only read {format_list(names)}."
        )
    return check


def _estimate_gain(
    predictions: OutOfFoldPredictions, baseline: OutOfFoldPredictions
) -> tuple[float, float, float]:
    """Return the paired gain in the primary metric, with its interval. `baseline` is clipped to chance."""
    metric, chance = predictions.outcome.primary_metric, predictions.outcome.chance
    if is_below_chance(baseline):
        value, low, high = predictions.estimate_metric(metric)
        return value - chance, low - chance, high - chance
    return predictions.estimate_difference(baseline, metric)[:3]


def _describe_result(results: AnalysisResults) -> Check:
    outcome, design = results.outcome, results.design
    template = "cross-validated {}" if results.primary_scheme == "kfold" else "{} at left-out sites"
    model = design.methods[design.primary_method].describe_model(outcome, design.source_model_description)
    return Check(
        "result",
        "result",
        f"For {outcome.description}, the {template.format(METRIC_NAMES[results.metric])} is "
        f"{format_estimate(*results.primary.estimate_metric(results.metric))}. "
        f"The method, `{design.primary_method}`, is {model}.",
    )


def _check_chance(results: AnalysisResults) -> Check:
    failure_text = "The model may have learnt nothing, so it is not explained."
    if results.primary_scheme == "kfold" and results.design.repeat_count == 1:
        failure_text += " More `repeats` would narrow the interval a little."
    low = results.primary.estimate_metric(results.metric).low
    return check_against_chance(results.outcome, low, failure_text)


def _check_permutations(results: AnalysisResults, rows: pd.DataFrame) -> Check | None:
    if rows.empty:
        return None
    p, shuffles = rows["p"].iloc[0], format_count(int(rows["permutations"].iloc[0]), "shuffle")
    return judge_check(
        "permutations",
        p < SIGNIFICANCE_LEVEL,
        f"A permutation test with {shuffles} of the outcome gives p = {p:.2g}.",
        "The shuffles keep each site's outcomes, so the result may rest on differences between sites."
        if p >= SIGNIFICANCE_LEVEL and results.primary.above_chance and results.is_varying("site")
        else "",
    )


def _check_confounds(results: AnalysisResults) -> Check:
    """Test whether the brain adds to the confounds, as the gain of `combined` over `confounds-only`."""
    baseline, combined = (
        results.predictions.get((results.primary_scheme, name)) for name in ("confounds-only", "combined")
    )
    if baseline is None or combined is None:
        return Check(
            "confounds",
            "not tested",
            "No model of site, age, sex, motion or other confounds was run for comparison.",
        )
    if error := _find_comparison_error(results):
        return Check(
            "confounds",
            "caution",
            f"{error}, so nothing shows that the brain adds to the confounds. Remove that recipe.",
        )
    config = results.design.method_configs["confounds-only"]
    names = [*config.covariates, *(ACQUISITION_COVARIATES if config.acquisition else ())]
    titles = [ACQUISITION_COVARIATES.get(name, name) for name in names if results.is_varying(name)]
    if not titles:
        return Check(
            "confounds",
            "not tested",
            "No confound is known to vary. Name site, age, sex or motion under `columns`.",
        )
    metric, gain = results.metric, _estimate_gain(combined, baseline)
    return judge_check(
        "confounds",
        gain[1] > 0,
        f"A model of {format_list(titles)} alone gives {METRIC_SYMBOLS[metric]} = "
        f"{baseline.estimate_metric(metric).value:z.3f}{_describe_clipping(baseline)}. With the brain added, "
        f"it gives {combined.estimate_metric(metric).value:z.3f}, a gain of {format_estimate(*gain)}.",
        "The brain is not shown to add to the confounds.",
    )


def _describe_clipping(baseline: OutOfFoldPredictions) -> str:
    return ", which counts as chance" if is_below_chance(baseline) else ""


def _find_comparison_error(results: AnalysisResults) -> str | None:
    """Return how the setting `recipes` invalidates the comparison with `confounds-only`, if it does."""
    design = results.design
    configs = design.method_configs
    baseline, combined = configs["confounds-only"], configs["combined"]
    if not baseline.models_confounds or baseline.blocks:
        return "The recipe of `confounds-only` makes it another model than the baseline"
    confounds = [*filter(results.is_varying, (*design.covariates, *design.collinear_covariates))]
    for method in ("confounds-only", "combined"):
        if omitted := [name for name in confounds if name not in configs[method].covariates]:
            return f"The recipe of `{method}` leaves out {format_list(omitted)}"
    if not combined.models_confounds or not combined.blocks or combined.acquisition != baseline.acquisition:
        return "The recipe of `combined` makes it another model than the baseline with the brain added"
    return None


def _check_within_diagnosis(results: AnalysisResults) -> Check | None:
    """A model that only detects a diagnosis correlates with any score that differs between diagnoses."""
    predictions, diagnoses = results.primary, results.diagnoses
    if not diagnoses:
        return None
    pooled = results.compute_r_within_diagnoses(predictions, diagnoses)
    if pooled is None:
        return Check(
            "diagnosis",
            "not tested",
            "Too few people share a diagnosis and a fold to give r within diagnosis.",
        )
    estimates = [pooled.estimate]
    text = f"Among people with the same diagnosis, the correlation r is {format_estimate(*pooled.estimate)}."
    sizes = Counter(results.participants[row].diagnosis for row in set(predictions.rows))
    if phrases := [
        f"{r.estimate.value:z.2f} for {name}"
        for name in diagnoses
        if sizes[name] >= _MIN_DIAGNOSIS_SIZE
        and (r := results.compute_r_within_diagnoses(predictions, [name]))
    ]:
        text += f" By diagnosis, it is {format_list(phrases)}."
    if results.is_varying("site") and (
        within_site := results.compute_r_within_diagnoses(predictions, diagnoses, within_site=True)
    ):
        estimates.append(within_site.estimate)
        text += f" With the same site too, it is {format_estimate(*within_site.estimate)}."
    return judge_check(
        "diagnosis",
        all(estimate.low > results.outcome.chance for estimate in estimates),
        text,
        f"The model may only tell these groups apart, and not predict {results.outcome.description}.",
    )


def _check_matched_metric(results: AnalysisResults) -> Check | None:
    matched = results.matched_estimates[results.primary_scheme, results.design.primary_method]
    if matched is None:
        text = "Too few people can be compared within a site to show that the result holds there."
        return Check("matched", "not tested", text) if results.is_varying("site") else None
    variables = ["site"] if results.is_varying("site") else []
    if get_non_missing_mask(results.covariates["motion"][results.primary.rows]).mean() > 0.5:
        variables.append("head motion")
    sample = results.outcome.select_by_type(
        f"In {matched.size:,.0f} pairs of people matched for {format_list(variables)}", "Within sites"
    )
    return judge_check(
        "matched",
        matched.estimate.low > results.outcome.chance,
        f"{sample}, the {METRIC_NAMES[results.metric]} is {format_estimate(*matched.estimate)}.",
        "That interval does not lie above chance.",
    )


def _check_new_sites(results: AnalysisResults) -> Check:
    predictions = results.predictions.get(("site", results.design.primary_method))
    if predictions is None:
        return Check(
            "sites",
            "not tested",
            "No site was left out of training, so the result may not hold at another site or scanner.",
        )
    name, entries = METRIC_NAMES[results.metric], predictions.select_contributing_entries(results.metric)
    if not len(entries):
        return Check("sites", "caution", f"The outcome varies too little within any site to give the {name}.")
    estimate = format_estimate(*predictions.estimate_metric(results.metric))
    text = f"With each site left out of training in turn, the {name} is {estimate}."
    if len(entries) < len(predictions.rows):
        text += (
            f" It rests on {len(entries):,} of the {len(predictions.rows):,} people, since the outcome "
            "varies too little at the other sites."
        )
    site_count = len(set(predictions.folds[entries]))
    subject = (
        f"With only {format_count(site_count, 'site')}, this" if site_count < _MIN_SITE_COUNT else "This"
    )
    return judge_check(
        "sites",
        predictions.above_chance,
        text,
        f"{subject} does not show that the result holds at a new site.",
    )


def _check_motion(results: AnalysisResults) -> Check:
    correlations = {
        name: r for name, r in results.compute_motion_correlations(results.primary).items() if np.isfinite(r)
    }
    if not correlations:
        has_motion = get_non_missing_mask(results.covariates["motion"]).any()
        reason = "does not vary enough apart from the outcome" if has_motion else "is not known"
        return Check(
            "motion", "not tested", f"Head motion {reason}, so its effect on the scores was not tested."
        )
    if {"r_positive", "r_negative"} <= correlations.keys():
        negative_class, positive_class = results.outcome.classes
        description = (
            f"{correlations['r_positive']:z.2f} in the class {positive_class} and "
            f"{correlations['r_negative']:z.2f} in the class {negative_class}"
        )
    else:
        description = f"{correlations['r']:z.2f}, adjusted for the outcome"
    return judge_check(
        "motion",
        max(map(abs, correlations.values())) < MOTION_CORRELATION_LIMIT,
        f"The correlation of the scores with head motion is {description}.",
        "The scores may partly reflect motion.",
    )


def _describe_transfer(results: AnalysisResults) -> Check:
    """Compare `borrowed` with training on this cohort alone, and with the source model alone."""
    sentences = []
    for method, description in _TRANSFER_BASELINE_DESCRIPTIONS.items():
        baseline = results.predictions[results.primary_scheme, method]
        gain = format_estimate(*_estimate_gain(results.primary, baseline))
        sentences.append(
            f"Compared with {description}{_describe_clipping(baseline)}, borrowing changes the "
            f"{METRIC_NAMES[results.metric]} by {gain}."
        )
    source = results.predictions[results.primary_scheme, "lender"].estimate_metric(results.metric)
    if source.value + (source.high - source.value) / 2 < results.outcome.chance:
        sentences.append(REVERSED_OUTCOME_WARNING)
    return Check("borrowing", "note", " ".join(sentences))
