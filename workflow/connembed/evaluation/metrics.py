"""Metrics that are vectorised over columns of scores, as a permutation test needs."""

import numpy as np


def divide_or_nan(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Return the quotients, with NaN where a denominator is not positive."""
    return numerators / np.where(denominators > 0, denominators, np.nan)


def compute_auc(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the ROC AUC along the first axis, or NaN where a class is absent. A tie counts as a half."""
    row_count = len(scores)
    order = scores.argsort(axis=0)
    ordered = np.take_along_axis(scores, order, axis=0)
    is_positive = np.take_along_axis(np.broadcast_to(labels, scores.shape), order, axis=0)

    def find_first_tied_indices(values: np.ndarray) -> np.ndarray:
        indices = np.arange(row_count).reshape(row_count, *[1] * (values.ndim - 1))
        return np.maximum.accumulate(indices * (values != np.roll(values, 1, axis=0)), axis=0)

    ranks = (
        find_first_tied_indices(ordered) + row_count - 1 - find_first_tied_indices(ordered[::-1])[::-1]
    ) / 2
    positive_count = is_positive.sum(axis=0)
    return divide_or_nan(
        (ranks * is_positive).sum(axis=0) - positive_count * (positive_count - 1) / 2,
        positive_count * (row_count - positive_count),
    )


def compute_correlation(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return Pearson's r along the first axis: 0 for constant `scores`, and NaN for constant `values`."""
    centred_values, centred_scores = values - values.mean(axis=0), scores - scores.mean(axis=0)
    norm_product = np.sqrt((centred_values**2).sum(axis=0) * (centred_scores**2).sum(axis=0))
    r = (centred_values * centred_scores).sum(axis=0) / np.where(
        np.ptp(scores, axis=0) > 0, norm_product + 1e-300, np.inf
    )
    return np.where((np.ptp(values, axis=0) > 0) & (len(values) > 2), r, np.nan)


def compute_finite_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Return the mean of the finite `values`, or NaN where there is none."""
    finite = np.isfinite(values)
    return divide_or_nan(np.where(finite, values, 0).sum(axis=axis), finite.sum(axis=axis))
