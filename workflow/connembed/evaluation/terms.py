"""Metrics as functions of sums over rows, so that deleting a family takes a subtraction and no new pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from connembed.evaluation.metrics import compute_finite_mean, divide_or_nan


class MetricTerms(NamedTuple):
    """A metric that equals `evaluate(terms.sum(axis=0))`."""

    terms: np.ndarray  # (n, k)
    evaluate: Callable[[np.ndarray], np.ndarray]  # from (..., k) sums to (...) values
    weights: np.ndarray  # (n,) each row's weight in the metric, which gives the effective sample size
    influence_factor: float = 1.0  # the effect of deleting a row, relative to subtracting its terms

    @property
    def value(self) -> float:
        return float(self.evaluate(self.terms.sum(axis=0)))


def sum_by_index(indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sum of the rows of `values` for each index from 0 to `indices.max()`."""
    columns = [np.bincount(indices, column) for column in values.reshape(len(values), -1).T]
    return np.transpose(columns).reshape(-1, *values.shape[1:])


def encode_keys(*keys: np.ndarray) -> np.ndarray:
    """Return an index from 0 for each row's combination of `keys`."""
    indices = np.zeros(len(keys[0]), int)
    for key in keys:
        levels, codes = np.unique(key.astype(str) if key.dtype == object else key, return_inverse=True)
        indices = np.unique(indices * len(levels) + codes, return_inverse=True)[1]
    return indices


def centre_within(cells: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Subtract each cell's mean from its rows of `values`. A constant cell gives exact zeros."""
    shifted = values - values[np.unique(cells, return_index=True)[1]][cells]
    return shifted - (sum_by_index(cells, shifted).T / np.bincount(cells)).T[cells]


def build_ratio_terms(
    numerators: np.ndarray, denominators: np.ndarray, min_column_count: int = 1
) -> MetricTerms:
    """Return the mean over columns of sum(numerators) / sum(denominators).

    Columns whose denominators sum to zero are skipped. The value is NaN if under `min_column_count` remain.
    """
    row_count = len(numerators)
    numerators, denominators = (
        np.reshape(array, (row_count, -1)).astype(float) for array in (numerators, denominators)
    )

    def compute_mean_ratio(sums: np.ndarray) -> np.ndarray:
        ratios = divide_or_nan(*np.split(sums, 2, axis=-1))
        return np.where(
            np.isfinite(ratios).sum(axis=-1) >= min_column_count, compute_finite_mean(ratios, -1), np.nan
        )

    weights = np.nansum(divide_or_nan(denominators, denominators.sum(axis=0)), axis=1)
    return MetricTerms(np.hstack([numerators, denominators]), compute_mean_ratio, weights)


def build_pair_terms(wins: np.ndarray, pair_counts: np.ndarray) -> MetricTerms:
    """Return the fraction of pairs that are won, from each row's sums over the pairs that contain it."""
    return build_ratio_terms(wins, pair_counts)._replace(influence_factor=2.0)  # a pair has two rows


def build_auc_terms(
    targets: np.ndarray, scores: np.ndarray, folds: np.ndarray, fold_weights: np.ndarray
) -> MetricTerms:
    """Return the weighted mean over folds of the AUC, from the placement values of DeLong et al. (1988).

    `targets` and `scores` are (n, n_outputs), and a fold's AUC is the mean over the outputs that have one.
    """

    def count_lower(cells: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Return the number of rows of the same cell with a lower rank, where a tie counts a half."""
        starts = cells * len(ranks)
        keys = np.sort(starts + ranks)
        below, up_to = (np.searchsorted(keys, starts + ranks, side) for side in ("left", "right"))
        return (below + up_to - 1) / 2 - np.searchsorted(keys, starts)

    wins, opponent_counts, pair_counts = np.zeros((3, *scores.shape))
    for output, (target, score) in enumerate(zip(targets.T.astype(int), scores.T, strict=True)):
        ranks, class_cells = np.unique(score, return_inverse=True)[1], 2 * folds + target
        class_size = np.bincount(class_cells)[class_cells]
        opponent_count = np.bincount(folds)[folds] - class_size
        lower_count = count_lower(folds, ranks) - count_lower(class_cells, ranks)
        wins[:, output] = np.where(target, lower_count, opponent_count - lower_count)
        opponent_counts[:, output], pair_counts[:, output] = opponent_count, class_size * opponent_count
    output_counts = (pair_counts > 0).sum(axis=1, keepdims=True)
    pair_weights = np.nan_to_num(divide_or_nan(fold_weights[folds, None], pair_counts * output_counts))
    return build_pair_terms((wins * pair_weights).sum(axis=1), (opponent_counts * pair_weights).sum(axis=1))


def align_fold_scores(y: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return `scores`, centred in each fold and divided by the fold's SD to the power 1 - r.

    Each fold's model has its own offset and slope. With a weak signal the slope is highest where the test
    rows agree least with the training rows, which would bias a pooled r by -0.1 among 100 participants. With
    a strong signal the SD reflects the fold's outcomes, and is retained. r is the mean over folds, or 0 if
    that is negative. `y` and `scores` are (n,) or (n, m), and each column is aligned separately.
    """
    y, scores = centre_within(folds, y), centre_within(folds, scores)
    products, y_squares, score_squares = (sum_by_index(folds, a) for a in (y * scores, y**2, scores**2))
    fold_r = divide_or_nan(products, np.sqrt(y_squares * score_squares))
    r = np.nan_to_num(compute_finite_mean(fold_r)).clip(0, 1)
    variances = (score_squares.T / np.maximum(np.bincount(folds) - 1, 1)).T
    return scores / np.where(variances > 0, variances, 1)[folds] ** ((1 - r) / 2)


def build_correlation_terms(
    y: np.ndarray, scores: np.ndarray, cells: np.ndarray, groups: np.ndarray
) -> MetricTerms:
    """Return Pearson's r after centring in each cell. It is 0 for constant scores, and NaN for constant y."""
    y, scores = centre_within(cells, y), centre_within(cells, scores)

    def compute_r(sums: np.ndarray) -> np.ndarray:
        product, y_square, score_square = np.moveaxis(sums, -1, 0)
        r = np.nan_to_num(divide_or_nan(product, np.sqrt(np.maximum(y_square * score_square, 0))))
        return np.where((y_square > 0) & (len(y) > 2), r.clip(-1, 1), np.nan)

    # Centring costs one degree of freedom for each cell.
    unit_count = encode_keys(cells, groups).max() + 1
    factor = np.sqrt(unit_count / max(unit_count - cells.max() - 1, 1))
    weights = np.where(sum_by_index(cells, y**2)[cells] > 0, 1.0, 0.0)
    return MetricTerms(np.column_stack([y * scores, y**2, scores**2]), compute_r, weights, factor)
