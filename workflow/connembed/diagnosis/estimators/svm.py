"""The multi-kernel support vector machine of equations (19) to (21)."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from connembed.core.blocks import compute_kernel_variance
from connembed.diagnosis.estimators.nested import (
    add_negative_class_column,
    encode_classes,
    squeeze_single_column,
    validate_parameter_grid,
)
from connembed.evaluation.calibration import fit_platt_scaling
from connembed.evaluation.folds import INNER_FOLD_COUNT, assign_stratified_group_folds
from connembed.evaluation.outcomes import create_class_outcome


class DualSolution(NamedTuple):
    """An SVM solution. The outputs are kernel rows times `dual_weights`, plus `intercept`."""

    dual_weights: np.ndarray  # (n, outputs)
    intercept: np.ndarray
    iteration_count: int


class _BaseMultiKernelSVM(BaseEstimator):
    theta: Sequence[float] | None
    C: float
    views: Sequence[int] | None
    max_iter: int

    def solve_dual(self, kernel: np.ndarray, targets: np.ndarray) -> DualSolution:
        """Fit each column of (n, n_outputs) `targets` on `kernel`. A constant column gives zeros."""
        dual_weights, intercept, iteration_count = np.zeros(targets.shape), np.zeros(targets.shape[1]), 0
        for column in np.flatnonzero(np.ptp(targets, axis=0)).tolist():
            with (
                warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
                config_context(assume_finite=True, skip_parameter_validation=True),
            ):
                svm = self._fit_column(kernel, targets[:, column], column)
            dual_weights[svm.support_, column], intercept[column] = svm.dual_coef_[0], svm.intercept_[0]
            iteration_count = max(iteration_count, int(np.max(svm.n_iter_)))
        return DualSolution(dual_weights, intercept, iteration_count)

    def _fit_column(self, kernel: np.ndarray, target: np.ndarray, column: int) -> SVC | SVR:
        raise NotImplementedError

    def _fit_coefficients(
        self, rows: np.ndarray, view_sizes: list[int] | None, targets: np.ndarray
    ) -> np.ndarray:
        """Set the fitted attributes, and return the kernel."""
        validate_parameter_grid([self.C], "C")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        view_sizes = view_sizes or list(self.views or [rows.shape[1]])
        theta = (
            np.full(len(view_sizes), 1 / len(view_sizes))
            if self.theta is None
            else np.asarray(self.theta, float)
        )
        if sum(view_sizes) != rows.shape[1]:
            raise ValueError(f"views add up to {sum(view_sizes)} columns, but X has {rows.shape[1]}.")
        if theta.shape != (len(view_sizes),) or (theta < 0).any() or not np.isclose(theta.sum(), 1):
            raise ValueError(
                f"theta must be {len(view_sizes)} weights of at least 0 that sum to 1, got {self.theta}."
            )
        kernels = [view @ view.T for view in np.split(rows, np.cumsum(view_sizes)[:-1], axis=1)]
        weights = theta / [compute_kernel_variance(kernel) for kernel in kernels]
        kernel = np.tensordot(weights, kernels, 1)
        solution = self.solve_dual(kernel, targets)
        self.coef_ = solution.dual_weights.T @ rows * np.repeat(weights, view_sizes)
        self.intercept_, self.n_iter_ = solution.intercept, solution.iteration_count
        self.converged_ = solution.iteration_count < self.max_iter
        return kernel

    def _compute_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return (
            validate_data(self, _concatenate_views(X)[0], dtype=float, reset=False) @ self.coef_.T
            + self.intercept_
        )


class MultiKernelSVC(ClassifierMixin, _BaseMultiKernelSVM):
    """A support vector classifier on a weighted sum of linear kernels, one for each view.

    `X` is a list of arrays of shape (n_samples, n_features_of_view), or one array that holds the views side
    by side. Each view's kernel is first scaled to a variance of one. Several classes are each fitted against
    the rest.

    Parameters
    ----------
    theta : sequence of float, default=None
        The weight of each view, at least 0 and summing to 1. By default they weigh the same.
    C : float, default=1.0
        The cost of a margin error.
    views : sequence of int, default=None
        For one array, each view's number of columns. By default the array is a single view.
    class_weight : "balanced", dict or None, default="balanced"
        As in scikit-learn's `SVC`.
    max_iter : int, default=1_000_000
        Maximum number of solver iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        Weights on the views' columns. The kernels are linear, so no training row is kept.
    converged_ : bool
        Whether the solver finished within `max_iter`.

    References
    ----------
    Zhang Y. et al. (2019). CAAI Transactions on Intelligent Systems 14(5), equations 19 to 21.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(40) % 2
    >>> low, high = rng.normal(size=(40, 5)) + 3 * y[:, None], rng.normal(size=(40, 8))
    >>> MultiKernelSVC(theta=[0.7, 0.3]).fit([low, high], y).score([low, high], y)
    1.0
    """

    def __init__(
        self,
        theta: Sequence[float] | None = None,
        C: float = 1.0,
        views: Sequence[int] | None = None,
        class_weight: Any = "balanced",
        max_iter: int = 1_000_000,
    ) -> None:
        self.theta = theta
        self.C = C
        self.views = views
        self.class_weight = class_weight
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit the SVM, and the slope of its probabilities in five inner folds."""
        concatenated, view_sizes = _concatenate_views(X)
        rows, labels = validate_data(self, concatenated, y, dtype=float)
        self.classes_, class_indices = encode_classes(labels)
        if self.class_weight not in (None, "balanced") and not isinstance(self.class_weight, dict):
            raise ValueError(f"class_weight must be 'balanced', a dict or None, got {self.class_weight!r}.")
        targets = create_class_outcome(self.classes_).encode_targets(class_indices)
        kernel = self._fit_coefficients(rows, view_sizes, targets)
        fold_indices = assign_stratified_group_folds(
            class_indices, range(len(rows)), [None] * len(rows), INNER_FOLD_COUNT, (0,)
        )
        validation_outputs = np.empty(targets.shape)
        for is_validation in (fold_indices == fold for fold in np.unique(fold_indices)):
            solution = self.solve_dual(
                kernel[np.ix_(~is_validation, ~is_validation)], targets[~is_validation]
            )
            validation_outputs[is_validation] = (
                kernel[np.ix_(is_validation, ~is_validation)] @ solution.dual_weights + solution.intercept
            )
        self.probability_slope_, _ = fit_platt_scaling(
            validation_outputs.ravel(), targets.ravel(), intercept=False
        )
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores that are positive for `classes_[1]`, or one column for each of several classes."""
        return squeeze_single_column(self._compute_outputs(X))

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._compute_outputs(X)
        return self.classes_[create_class_outcome(self.classes_).compute_predictions(outputs)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return Platt-scaled probabilities, which are 0.5 at the decision boundary."""
        log_odds = self._compute_outputs(X) * self.probability_slope_
        return (
            add_negative_class_column(expit(log_odds))
            if log_odds.shape[1] == 1
            else softmax(log_odds, axis=1)
        )

    def _fit_column(self, kernel: np.ndarray, target: np.ndarray, column: int) -> SVC:
        class_weight = self.class_weight
        if isinstance(class_weight, dict):
            class_pair = self.classes_ if len(self.classes_) == 2 else (None, self.classes_[column])
            class_weight = {index: class_weight.get(name, 1) for index, name in enumerate(class_pair)}
        svm = SVC(kernel="precomputed", C=self.C, class_weight=class_weight, max_iter=self.max_iter)
        return svm.fit(kernel, target.astype(int))


class MultiKernelSVR(RegressorMixin, _BaseMultiKernelSVM):
    """Support vector regression on a weighted sum of linear kernels, one for each view.

    `X` is as for `MultiKernelSVC`. The outcome is standardised for the fit.

    Parameters
    ----------
    theta : sequence of float, default=None
        The weight of each view, at least 0 and summing to 1. By default they weigh the same.
    C : float, default=1.0
        The cost of an error beyond `epsilon`.
    views : sequence of int, default=None
        For one array, each view's number of columns. By default the array is a single view.
    epsilon : float, default=0.1
        Errors up to this many standard deviations of `y` cost nothing.
    max_iter : int, default=1_000_000
        Maximum number of solver iterations.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        Weights on the views' columns, for the standardised outcome.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 4))
    >>> MultiKernelSVR(views=[2, 2]).fit(X, 100 + 15 * X[:, 0]).score(X, 100 + 15 * X[:, 0]) > 0.95
    True
    """

    def __init__(
        self,
        theta: Sequence[float] | None = None,
        C: float = 1.0,
        views: Sequence[int] | None = None,
        epsilon: float = 0.1,
        max_iter: int = 1_000_000,
    ) -> None:
        self.theta = theta
        self.C = C
        self.views = views
        self.epsilon = epsilon
        self.max_iter = max_iter

    def fit(self, X: Any, y: ArrayLike) -> Self:
        validate_parameter_grid([self.epsilon], "epsilon", include_minimum=True)
        concatenated, view_sizes = _concatenate_views(X)
        rows, values = validate_data(self, concatenated, y, dtype=float, y_numeric=True)
        self.y_mean_, self.y_scale_ = values.mean(), values.std()
        self._fit_coefficients(rows, view_sizes, values[:, None].astype(float))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._compute_outputs(X)[:, 0] * self.y_scale_ + self.y_mean_

    def _fit_column(self, kernel: np.ndarray, target: np.ndarray, column: int) -> SVR:
        svm = SVR(kernel="precomputed", C=self.C, epsilon=self.epsilon, max_iter=self.max_iter)
        return svm.fit(kernel, (target - target.mean()) / target.std())


def _concatenate_views(X: Any) -> tuple[Any, list[int] | None]:
    if isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2:
        return np.hstack(X), [np.shape(view)[1] for view in X]
    return X, None
