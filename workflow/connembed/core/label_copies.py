"""Detect a feature or covariate that is a copy of the label, such as age in months beside age in years."""

import numpy as np


def is_label_copy(
    column: np.ndarray, y: np.ndarray, *, is_categorical: bool, min_r2: float, min_row_count: int
) -> bool:
    """Whether the adjusted R squared between `column` and the labels `y` exceeds `min_r2`.

    `y` holds class indices if `is_categorical`, and is NaN where missing. A numeric column is regressed on
    `y`, by value and by rank. For a text column, with None where missing, `y` is regressed on the column.
    With fewer than `min_row_count` complete rows, any association counts as chance.
    """
    is_numeric = column.dtype.kind in "biuf"
    complete_mask = np.isfinite(y) & (np.isfinite(column) if is_numeric else column.astype(bool))
    column, y = column[complete_mask], y[complete_mask]
    if len(y) < min_row_count:
        return False
    if not is_numeric:
        targets = y[:, None] == np.unique(y) if is_categorical else y
        return 2 * len(set(column)) < len(y) and _compute_adjusted_r2(targets, column, True) > min_r2
    pairs = [(column, y), (_compute_ranks(column), _compute_ranks(y))]
    return any(_compute_adjusted_r2(*pair, is_categorical) > min_r2 for pair in pairs)


def _compute_adjusted_r2(targets: np.ndarray, predictor: np.ndarray, is_categorical: bool) -> float:
    """Regress (n,) or (n, k) `targets` on one `predictor`, and pool the variances of the k columns."""
    targets = targets.reshape(len(predictor), -1).astype(float)
    if is_categorical:
        _, indices, counts = np.unique(predictor, return_inverse=True, return_counts=True)
        means = np.column_stack([np.bincount(indices, target) / counts for target in targets.T])
        fitted, rank = means[indices], len(counts)
    else:
        design = np.column_stack([np.ones(len(predictor)), predictor])
        weights, _, design_rank, _ = np.linalg.lstsq(design, targets)
        fitted, rank = design @ weights, int(design_rank)
    if rank == len(targets) or not np.ptp(targets, axis=0).any():
        return 0.0
    residual_fraction = (targets - fitted).var(axis=0).sum() / targets.var(axis=0).sum()
    return float(1 - residual_fraction * (len(targets) - 1) / (len(targets) - rank))


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), values)
