"""Kernel ridge regression with an intercept, together with its inner cross-validation."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from sklearn.exceptions import ConvergenceWarning

_RELATIVE_TOLERANCE = 1e-3  # of the residual norm, relative to the target norm
_MAX_ITERATION_COUNT = 1000
_MAX_BATCH_COLUMN_COUNT = 256  # right-hand sides solved together


class RidgeFit(NamedTuple):
    """One column for each target. The outputs are kernel rows times `dual_weights`, plus `intercept`.

    The mean training target is subtracted from the outputs, so that they are comparable across folds.
    """

    dual_weights: np.ndarray
    intercept: np.ndarray
    validation_outputs: np.ndarray


def solve_ridge_exactly(
    kernel: np.ndarray, alpha: float, targets: np.ndarray, validation_folds: Sequence[np.ndarray]
) -> RidgeFit:
    """Fit (n, m) `targets`, with the exact out-of-fold outputs of each of `validation_folds`.

    With H the inverse of K + alpha I, corrected for the intercept, the residuals of a validation fold b are
    H_bb^-1 (H y)_b.
    """
    n, order = len(kernel), np.concatenate(validation_folds)
    # With each fold's rows contiguous, its columns of the inverse factor are zero above its first row.
    system = kernel.take(order, axis=0).take(order, axis=1)
    system[np.diag_indices(n)] += alpha
    factor, _ = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    solutions = cho_solve((factor, True), np.column_stack([np.ones(n), targets[order]]), check_finite=False)
    ones_solution = solutions[:, 0]
    intercept = ones_solution @ targets[order] / ones_solution.sum()
    dual_weights = np.empty_like(solutions[:, 1:])
    dual_weights[order] = solutions[:, 1:] - np.outer(ones_solution, intercept)
    inverse_factor, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    validation_outputs, start = np.empty_like(dual_weights), 0
    for fold_rows in validation_folds:
        stop = start + len(fold_rows)
        diagonal_block, lower_block = (
            np.tril(inverse_factor[start:stop, start:stop]),
            inverse_factor[stop:, start:stop],
        )
        hat_block = (
            diagonal_block.T @ diagonal_block
            + lower_block.T @ lower_block
            - np.outer(ones_solution[start:stop], ones_solution[start:stop]) / ones_solution.sum()
        )
        training_mean = (targets.sum(axis=0) - targets[fold_rows].sum(axis=0)) / (n - len(fold_rows))
        validation_outputs[fold_rows] = (
            targets[fold_rows] - np.linalg.solve(hat_block, dual_weights[fold_rows]) - training_mean
        )
        start = stop
    return RidgeFit(dual_weights, intercept - targets.mean(axis=0), validation_outputs)


def solve_ridge_iteratively(
    multiply_kernel: Callable[[np.ndarray], np.ndarray],
    alphas: Sequence[float],
    targets: np.ndarray,
    validation_folds: Sequence[np.ndarray],
) -> list[RidgeFit]:
    """Return the result of `solve_ridge_exactly` for each of `alphas`, by conjugate gradients.

    Each combination of alpha and fold is one right-hand side, so an iteration is one pass over the kernel.
    """
    n, m = targets.shape
    training_masks = np.ones((n, 1 + len(validation_folds)))
    for fold, fold_rows in enumerate(validation_folds, 1):
        training_masks[fold_rows, fold] = 0
    alpha_indices, fold_indices, target_indices = (
        index.ravel() for index in np.indices((len(alphas), training_masks.shape[1], m))
    )
    dual_batches, output_batches = [], []
    for batch in np.array_split(
        np.arange(len(alpha_indices)), -(-len(alpha_indices) // _MAX_BATCH_COLUMN_COUNT)
    ):
        mask = training_masks[:, fold_indices[batch]]
        dual_weights = _solve_conjugate_gradients(
            multiply_kernel, np.take(alphas, alpha_indices[batch]), targets[:, target_indices[batch]], mask
        )
        dual_batches.append(dual_weights)
        output_batches.append(multiply_kernel(dual_weights))
    dual_weights, outputs = (
        np.hstack(batches).reshape(n, len(alphas), -1, m) for batches in (dual_batches, output_batches)
    )
    means = np.einsum("nafm,nf->afm", outputs, training_masks / training_masks.sum(axis=0))
    validation_outputs = np.einsum("nafm,nf->nam", outputs - means, 1 - training_masks)
    return [
        RidgeFit(dual_weights[:, index, 0], -means[index, 0], validation_outputs[:, index])
        for index in range(len(alphas))
    ]


def _solve_conjugate_gradients(
    multiply_kernel: Callable[[np.ndarray], np.ndarray],
    alphas: np.ndarray,
    targets: np.ndarray,
    masks: np.ndarray,
) -> np.ndarray:
    """Solve (P K P + alpha I) a = P y in each column, where P centres the rows of that column's mask."""

    def centre_masked_rows(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return mask * (values - (mask * values).sum(axis=0) / mask.sum(axis=0))

    residual = centre_masked_rows(targets, masks)
    solution, direction = np.zeros_like(residual), residual.copy()
    squared_norms = (residual**2).sum(axis=0)
    tolerances = _RELATIVE_TOLERANCE**2 * squared_norms
    for _ in range(_MAX_ITERATION_COUNT):
        active = np.flatnonzero(squared_norms > tolerances)
        if not len(active):
            return solution
        active_direction = direction[:, active]
        product = (
            centre_masked_rows(multiply_kernel(active_direction), masks[:, active])
            + alphas[active] * active_direction
        )
        step_sizes = squared_norms[active] / (active_direction * product).sum(axis=0)
        solution[:, active] += step_sizes * active_direction
        residual[:, active] -= step_sizes * product
        new_squared_norms = (residual[:, active] ** 2).sum(axis=0)
        direction[:, active] = (
            residual[:, active] + new_squared_norms / squared_norms[active] * active_direction
        )
        squared_norms[active] = new_squared_norms
    warnings.warn("Ridge regression did not converge. Use a larger alpha.", ConvergenceWarning, stacklevel=2)
    return solution
