"""Detecting a distribution shift between a model's training cohort and a new one.

Ranks are robust to a change of preprocessing, but thresholds and probabilities are not.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from connembed.evaluation.patterns import centre_and_impute

MAX_DISTANCE = 0.15  # twice that of any ABIDE site from the others
MAX_LEVEL_SHIFT = 2.0  # training standard deviations
MAX_SCORE_SHIFT = 0.2  # standard deviations of the score, beyond any mix of the classes
_STANDARD_ERROR_COUNT = 3  # standard errors that sampling may account for
_MAX_SUMMARY_ROW_COUNT = 2000  # more rows hardly change a mean


class TrainingSummary(NamedTuple):
    """Statistics of one atlas's training connections. A version 1 model lacks the last four fields."""

    view: str
    participant_count: int
    mean: np.ndarray  # (connections,)
    directions: np.ndarray  # (outputs, connections): how the connections change with the outcome
    variance: float | None  # a row's mean squared distance from `mean`
    distance_sd: float | None  # the standard deviation of that distance, in units of `variance`
    level_sd: float | None  # the standard deviation of a row's mean connection
    similarity: float | None  # the correlation with `mean` that 95% of the rows reach


def select_summary_rows(row_count: int) -> np.ndarray:
    """Return evenly spaced row indices, at most `_MAX_SUMMARY_ROW_COUNT` of them."""
    return np.arange(0, row_count, row_count // _MAX_SUMMARY_ROW_COUNT + 1)


def summarise_training_data(values: np.ndarray, targets: np.ndarray) -> TrainingSummary:
    """Summarise the (n, n_connections) `values` of the `log` view, given (n, n_outputs) `targets`."""
    centred = centre_and_impute(values)
    mean = np.nansum(values, axis=0, dtype=float) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    distances = np.einsum("ij,ij->i", centred, centred, dtype=float)
    return TrainingSummary(
        view="log",
        participant_count=len(values),
        mean=mean,
        directions=(targets - targets.mean(axis=0)).T @ centred / len(values),
        variance=float(distances.mean()),
        distance_sd=float(distances.std() / distances.mean()),
        level_sd=float(centred.mean(axis=1).std()),
        similarity=float(np.quantile(compute_similarities(values, mean), 0.05)),
    )


def compute_similarities(values: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return each row's correlation with `mean`, over its non-missing connections."""
    rows, means = (centre_and_impute(part.T) for part in (values, np.where(np.isnan(values), np.nan, mean)))
    return (rows * means).sum(axis=0) / np.sqrt((rows**2).sum(axis=0) * (means**2).sum(axis=0) + 1e-300)


def find_outlier_scans(reference: TrainingSummary, values: np.ndarray) -> np.ndarray:
    """Return the mask of rows that hardly correlate with the training mean, as for permuted regions."""
    expected = 0.4 if reference.similarity is None else reference.similarity
    return (compute_similarities(values, reference.mean) < expected / 2) & (expected > 0.2)


def describe_connectivity_shift(reference: TrainingSummary, values: np.ndarray) -> str | None:
    """Describe a shift in the mean of `values` beyond sampling error and class mix, or return None."""
    row_count = len(values)
    deviations = np.nan_to_num(values - reference.mean)
    standard_error = np.sqrt(1 / row_count + 1 / reference.participant_count)
    if (
        reference.level_sd
        and abs(level := deviations.mean() / reference.level_sd)
        > MAX_LEVEL_SHIFT + _STANDARD_ERROR_COUNT * standard_error
    ):
        return (
            f"its connections are {abs(level):.1f} standard deviations "
            f"{'stronger' if level > 0 else 'weaker'} on average than the training people's, as happens "
            "when only one side had global signal regression"
        )
    basis = orth(reference.directions.T)
    deviations -= deviations @ basis @ basis.T
    cohort_variance = deviations.var(axis=0, ddof=1).sum() if row_count > 2 else reference.variance
    if not (variance := reference.variance or cohort_variance) or cohort_variance is None:
        return None
    distance = (
        (deviations.mean(axis=0) ** 2).sum() - cohort_variance / row_count
    ) / variance - 1 / reference.participant_count
    if distance > MAX_DISTANCE + _STANDARD_ERROR_COUNT * (reference.distance_sd or 0.5) * standard_error**2:
        return (
            f"its mean connectivity lies {distance:.2f} of the training variance away, where other sites "
            f"with the same preprocessing stay under {MAX_DISTANCE}"
        )
    return None


def describe_score_shift(scores: np.ndarray, score_range: tuple[float, float] | None) -> str | None:
    """Describe a mean of the (n, n_outputs) standardised `scores` outside `score_range`, or return None."""
    low, high = score_range or (-1.0, 1.0)
    means = scores.mean(axis=0)
    excess = max(low - means.min(), means.max() - high)
    if excess > MAX_SCORE_SHIFT + _STANDARD_ERROR_COUNT / np.sqrt(len(scores)):
        return (
            f"its mean score lies {excess:.1f} standard deviations beyond what any mix of the training "
            "people gives"
        )
    return None
