"""The second stage of the method `paper`: the multi-kernel SVM, with C and theta tuned in the inner folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from connembed.core.blocks import compute_kernel_variance
from connembed.diagnosis.estimators.embedding_search import ViewEmbedding
from connembed.diagnosis.estimators.nested import Hyperparameters, InnerCVProblem
from connembed.diagnosis.estimators.svm import MultiKernelSVC, MultiKernelSVR


class MultiKernelFit(NamedTuple):
    coefficients: list[np.ndarray]  # (n_components, n_outputs) for each view
    intercept: np.ndarray
    validation_outputs: np.ndarray
    hyperparameters: Hyperparameters
    iteration_count: int

    def compute_outputs(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """Return the (n, n_outputs) outputs for the embedding of new rows in each of `views`."""
        return self.intercept + sum(
            view @ weights for view, weights in zip(views, self.coefficients, strict=True)
        )


class _ViewKernels:
    """The linear kernel of each view among the training `rows`, and its variance."""

    def __init__(self, views: Sequence[np.ndarray], rows: np.ndarray) -> None:
        self.rows, self.views = rows, [view[rows].astype(float) for view in views]
        self.kernels = np.array([view @ view.T for view in self.views])
        self.variances = np.array([compute_kernel_variance(kernel) for kernel in self.kernels])


def search_kernels(
    views: Sequence[ViewEmbedding],
    problem: InnerCVProblem,
    costs: Sequence[float],
    theta_values: Sequence[float],
    max_iter: int,
) -> MultiKernelFit:
    """Select C with the first theta, and then theta with that C. `problem` has one outcome column."""
    targets, row_indices = problem.targets[:, 0], np.arange(len(problem.y))
    svm_class = problem.outcome.select_by_type(MultiKernelSVC, MultiKernelSVR)
    unconverged_costs = set()

    def fit_svm(kernels: _ViewKernels, cost: float, theta: tuple[float, ...]) -> MultiKernelFit:
        weights = np.divide(theta, kernels.variances)
        kernel = np.tensordot(weights, kernels.kernels, 1)
        solution = svm_class(C=cost, max_iter=max_iter).solve_dual(kernel, targets[kernels.rows])
        if solution.iteration_count >= max_iter:
            unconverged_costs.add(cost)
        coefficients = [
            weight * view.T @ solution.dual_weights
            for weight, view in zip(weights, kernels.views, strict=True)
        ]
        return MultiKernelFit(coefficients, solution.intercept, np.empty(0), {}, solution.iteration_count)

    def cross_validate(candidates: Sequence[tuple[float, tuple[float, ...]]]) -> dict[tuple, np.ndarray]:
        outputs = {candidate: np.empty(targets.shape) for candidate in candidates}
        for fold_index, fold_rows in enumerate(problem.validation_folds if candidates else []):
            fold_views = [view.inner[fold_index] if view.inner else view.train for view in views]
            kernels = _ViewKernels(fold_views, np.delete(row_indices, fold_rows))
            for candidate in candidates:
                outputs[candidate][fold_rows] = fit_svm(kernels, *candidate).compute_outputs(
                    [view[fold_rows] for view in fold_views]
                )
        return outputs

    def find_best_candidate() -> tuple:
        return max(
            validation_outputs,
            key=lambda candidate: problem.score_outputs(validation_outputs[candidate][:, None])[0],
        )

    thetas = _list_theta_candidates(len(views), theta_values)
    validation_outputs = cross_validate([(cost, thetas[0]) for cost in costs])
    validation_outputs |= cross_validate([(find_best_candidate()[0], theta) for theta in thetas[1:]])
    cost, theta = find_best_candidate()
    final_fit = fit_svm(_ViewKernels([view.train for view in views], row_indices), cost, theta)
    hyperparameters: Hyperparameters = {
        "C": cost,
        "theta": " ".join(f"{weight:.3g}" for weight in theta),
        "unconverged_C": " ".join(f"{value:g}" for value in sorted(unconverged_costs)) or None,
    }
    return final_fit._replace(
        validation_outputs=validation_outputs[cost, theta], hyperparameters=hyperparameters
    )


def _list_theta_candidates(view_count: int, theta_values: Sequence[float]) -> list[tuple[float, ...]]:
    """Return the candidate view weights. For two views, each of `theta_values` is the first view's weight.

    For more views, equal weights come first, and then each view takes each of `theta_values` in turn.
    """
    if view_count == 1:
        return [(1.0,)]
    candidates = [(1 / view_count,) * view_count] if view_count > 2 else []
    for view_index in range(view_count if view_count > 2 else 1):
        candidates += [
            tuple(
                weight if index == view_index else (1 - weight) / (view_count - 1)
                for index in range(view_count)
            )
            for weight in theta_values
        ]
    return list(dict.fromkeys(candidates))
