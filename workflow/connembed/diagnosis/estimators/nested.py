"""Base classes of the estimators, which use inner cross-validation for tuning and calibration."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    check_scalar,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from connembed.diagnosis.estimators.features import Features, split_blocks, split_columns
from connembed.diagnosis.estimators.weights import ModelWeights
from connembed.evaluation.folds import assign_stratified_group_folds
from connembed.evaluation.outcomes import ContinuousOutcome, Outcome, create_class_outcome
from connembed.evaluation.splitter import fill_groups

type Hyperparameters = dict[str, float | str | None]


class InnerCVProblem(NamedTuple):
    """The outcome and the inner folds of one training set.

    `y` is (n, m): the observed outcome, followed by any permutations of it. Each column is fitted separately.
    """

    outcome: Outcome
    y: np.ndarray
    validation_folds: list[np.ndarray]  # the validation row indices of each inner fold

    @property
    def targets(self) -> np.ndarray:
        """The regression targets, of shape (n, m, n_outputs)."""
        return self.outcome.encode_targets(self.y)

    def score_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Return the (m,) scores of (n, m, n_outputs) validation `outputs`. An undefined score is -1."""
        return np.nan_to_num(self.outcome.compute_cv_score(self.y, outputs), nan=-1)

    def select_column(self, index: int) -> InnerCVProblem:
        return self._replace(y=self.y[:, index : index + 1])


class FittedPredictor(Protocol):
    def compute_outputs(self, features: Features) -> np.ndarray:
        """Return the (n, m, n_outputs) raw outputs for `features`."""

    def to_weights(self) -> ModelWeights | None:
        """Return the fit to the observed outcome as explicit weights, or None if it has no such form."""


class SearchResult(NamedTuple):
    """A predictor fitted with the hyperparameters that the inner folds selected."""

    predictor: FittedPredictor
    validation_outputs: np.ndarray  # (n, n_outputs), out of fold, for the observed outcome
    hyperparameters: Hyperparameters


def validate_parameter_grid(
    values: Any, name: str, *, integer: bool = False, minimum: float = 0, include_minimum: bool = False
) -> list:
    """Return `values`, a number or a sequence, as a list. Raise if it is empty or a value is out of range."""
    candidates = (
        list(values)
        if isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
        else [values]
    )
    if not candidates:
        raise ValueError(f"{name} must hold at least one value.")
    boundaries = "left" if include_minimum else "neither"
    for value in candidates:
        check_scalar(
            value, name, Integral if integer else Real, min_val=minimum, include_boundaries=boundaries
        )
        if not np.isfinite(value):
            raise ValueError(f"{name} must be finite, got {value}.")
    return candidates


class NestedEstimator(BaseEstimator):
    """A subclass has the parameters `cv` and `random_state`, and implements `_search_hyperparameters`."""

    cv: int
    random_state: Any

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> Self:
        """Select the hyperparameters by inner cross-validation, and fit on all rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A missing value (NaN) is imputed with the training mean.
        y : array-like of shape (n_samples,)
        groups : array-like of shape (n_samples,), default=None
            Rows that share a group, such as relatives or one participant's scans, stay in one inner fold.
        sites : array-like of shape (n_samples,), default=None
            The inner folds are stratified by site.
        """
        features = self._validate_features(X, reset=True)
        problem = self.build_problem(features, y, groups, sites)
        search_result = self._search_hyperparameters(features, problem)
        self.outcome_, self.predictor_, self.best_params_ = (
            problem.outcome,
            search_result.predictor,
            search_result.hyperparameters,
        )
        self.calibration_ = problem.outcome.fit_calibration(problem.y[:, 0], search_result.validation_outputs)
        self.validation_outputs_ = search_result.validation_outputs
        # Weights retain no training row. The workflow's folds skip the conversion: they share a GramCache.
        if not isinstance(X, Features):
            self.predictor_ = search_result.predictor.to_weights() or search_result.predictor
        return self

    def build_problem(
        self, X: Any, y: Any, groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> InnerCVProblem:
        """Encode `y`, and draw the inner folds for the rows of `X`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        check_scalar(self.cv, "cv", Integral, min_val=2)
        outcome, encoded_y = self._encode_outcome(column_or_1d(y, warn=True))
        check_consistent_length(range(len(X)), encoded_y, groups, sites)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        fold_indices = assign_stratified_group_folds(
            outcome.assign_strata(encoded_y), *fill_groups(len(encoded_y), groups, sites), self.cv, (seed,)
        )
        if len(np.unique(fold_indices)) < 2:
            raise ValueError(
                f"The inner folds need 2 groups or more, but got {len(encoded_y)} sample(s) in one."
            )
        return InnerCVProblem(
            outcome,
            encoded_y[:, None],
            [np.flatnonzero(fold_indices == fold) for fold in np.unique(fold_indices)],
        )

    def compute_permuted_outputs(
        self,
        X: Any,
        y_columns: np.ndarray,
        X_test: Any,
        groups: ArrayLike | None = None,
        sites: ArrayLike | None = None,
    ) -> np.ndarray:
        """Fit each of `y_columns`, and return the (n_test, n_columns, n_outputs) raw outputs for `X_test`.

        `y_columns` holds class indices or continuous values. Every supervised step is repeated for each
        column, in the inner folds of the first column. Unsupervised steps run once.
        """
        features = self._validate_features(X, reset=True)
        problem = self.build_problem(features, y_columns[:, 0], groups, sites)._replace(y=y_columns)
        return self._search_hyperparameters(features, problem).predictor.compute_outputs(
            self._validate_features(X_test, reset=False)
        )

    def compute_outputs(self, X: Any) -> np.ndarray:
        """Return the uncalibrated outputs, of shape (n_samples, n_outputs)."""
        check_is_fitted(self, "predictor_")
        return self.predictor_.compute_outputs(self._validate_features(X, reset=False))[:, 0]

    def _validate_features(self, X: Any, reset: bool) -> Features:
        if isinstance(X, Features):
            return X
        values, columns = split_columns(self, X, reset, premise=getattr(self, "premise", None))
        return Features(split_blocks(values, getattr(self, "blocks", None)), columns["premise"])

    def _encode_outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        raise NotImplementedError

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class NestedClassifier(ClassifierMixin, NestedEstimator):
    def _encode_outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        self.classes_, class_indices = encode_classes(y)
        return create_class_outcome(self.classes_), class_indices

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of `classes_[1]` or, for several classes, of each against the rest."""
        outputs = self.compute_outputs(X)
        return squeeze_single_column(self.calibration_.compute_estimates(outputs))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class."""
        outputs = self.compute_outputs(X)
        return self.classes_[self.outcome_.compute_predictions(self.calibration_.compute_estimates(outputs))]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_samples, n_classes) probabilities, at the class proportions of the training set."""
        outputs = self.compute_outputs(X)
        return add_negative_class_column(self.outcome_.compute_probabilities(self.calibration_, outputs))


class NestedRegressor(RegressorMixin, NestedEstimator):
    def _encode_outcome(self, y: np.ndarray) -> tuple[Outcome, np.ndarray]:
        return ContinuousOutcome(("y",)), check_array(y, ensure_2d=False, dtype=float, input_name="y")

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted values."""
        outputs = self.compute_outputs(X)
        return self.calibration_.compute_estimates(outputs)[:, 0]


def encode_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the classes in `y` and each row's class index. Raise ValueError if there is only one."""
    check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
    classes, class_indices = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y must hold two classes or more, but it holds one class.")
    return classes, class_indices


def squeeze_single_column(values: np.ndarray) -> np.ndarray:
    """Return a single column of `values` as a vector, by scikit-learn's convention."""
    return values[:, 0] if values.shape[1] == 1 else values


def add_negative_class_column(probabilities: np.ndarray) -> np.ndarray:
    """Prepend the negative class's column if `probabilities` has only the positive class's."""
    return np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities
