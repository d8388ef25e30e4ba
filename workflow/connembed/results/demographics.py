"""The flow of participants from the input to inclusion, and their characteristics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from connembed.cohort.records import Exclusion, Participant, get_covariate_columns, get_non_missing_mask
from connembed.core.formatting import count_decimals
from connembed.evaluation.outcomes import Outcome

_EXCLUSION_STEPS = {
    "absent": "Excluded: no data, no row in the table, or no outcome",
    "scan": "Excluded: unusable scan",
    "choice": "Excluded: by name, or for head motion",
    "lender": "Excluded: also in the cohort that lends its model",
}
_COVARIATE_TITLES = {"age": "age (years)", "motion": "mean framewise displacement (mm)"}


class Characteristic(NamedTuple):
    """A row of `characteristics.tsv`. `summary` is formatted for a manuscript."""

    group: str
    characteristic: str
    n: int
    summary: str
    mean: float = np.nan
    sd: float = np.nan


def count_participant_flow(
    participants: Sequence[Participant], exclusions: Sequence[Exclusion], unselected_count: int
) -> pd.DataFrame:
    """Return a row for each step of inclusion. The setting `keep` filtered out `unselected_count`."""
    kind_counts: Counter[str] = Counter(exclusion.kind for exclusion in exclusions)
    excluded_counts = {
        "Outside the selection (the setting keep)": unselected_count,
        **{step: kind_counts[kind] for kind, step in _EXCLUSION_STEPS.items()},
    }
    step_counts = {
        "In the participants table or on disk": len(participants) + sum(excluded_counts.values()),
        **{step: count for step, count in excluded_counts.items() if count},
        "Included": len(participants),
    }
    labelled_count = sum(participant.label is not None for participant in participants)
    if 0 < labelled_count < len(participants):
        step_counts["Included, with a known outcome"] = labelled_count
    return pd.DataFrame(step_counts.items(), columns=["step", "n"])


def summarise_characteristics(participants: Sequence[Participant], outcome: Outcome | None) -> pd.DataFrame:
    """Return a row for each characteristic of all `participants`, and then of each class."""
    labels = np.array([participant.label for participant in participants], float)
    covariates = get_covariate_columns(participants)
    columns = {_COVARIATE_TITLES.get(name, name): values for name, values in covariates.items()}
    columns["volumes"] = np.array([participant.volumes for participant in participants], float)
    masks = {"everyone": np.ones(len(participants), bool)}
    if outcome:
        masks |= {name: labels == label for label, name in enumerate(outcome.classes)}
        if not any(pd.Series(values).equals(pd.Series(labels)) for values in columns.values()):
            columns = outcome.select_by_type({}, {outcome.names[0]: labels}) | columns
    rows = []
    for group, mask in masks.items():
        rows.append(Characteristic(group, "n", int(mask.sum()), str(mask.sum())))
        for name, values in columns.items():
            rows += _summarise_column(group, mask, name, values)
    return pd.DataFrame(rows)


def _summarise_column(
    group: str, mask: np.ndarray, name: str, values: np.ndarray
) -> Iterator[Characteristic]:
    """Yield the mean, or the count of each level, of the `values` under `mask`; then the missing count."""
    has_value = get_non_missing_mask(values)
    cohort_values, group_values = values[has_value], values[mask & has_value]
    counts = {}
    if values.dtype.kind != "f":
        counts = dict.fromkeys(sorted(set(cohort_values)), 0) | Counter(group_values)
    elif len(group_values):
        mean, sd = group_values.mean(), pd.Series(group_values).std()
        is_constant = not np.ptp(cohort_values)
        decimals = count_decimals(cohort_values[0]) if is_constant else count_decimals(cohort_values.std(), 2)
        summary = f"{mean:z.{decimals}f}"
        if np.ptp(group_values):
            value_range = f"{group_values.min():z.{decimals}f} to {group_values.max():z.{decimals}f}"
            summary += f" (SD {sd:.{decimals}f}; {value_range})"
        yield Characteristic(group, name, len(group_values), summary, mean, sd)
    if has_value.any() and not has_value.all():
        counts["missing"] = (mask & ~has_value).sum()
    for level, count in counts.items():
        yield Characteristic(group, f"{name}: {level}", count, f"{count} ({count / max(mask.sum(), 1):.0%})")
