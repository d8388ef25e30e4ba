"""Any scikit-learn estimator, tuned and calibrated in the same inner folds as the built-in methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.nested import (
    InnerCVProblem,
    NestedClassifier,
    NestedEstimator,
    NestedRegressor,
    SearchResult,
)
from connembed.evaluation.outcomes import Outcome

_PARAMETER_DOCS = """
    Parameters
    ----------
    estimator : estimator instance
        It receives the features centred on their training mean, with zero for a missing value.
    param_grid : dict, default=None
        Parameter name to the values that the inner folds choose from.
    cv : int, default=5
        Number of inner folds.
    random_state : int, RandomState instance or None, default=0
        Draws the inner folds, and seeds the estimator wherever its own `random_state` is None.

    Attributes
    ----------
    best_params_ : dict
        The values that the inner folds chose.
"""


class _FittedEstimator:
    """One fit of the user's estimator, with outputs in the form that the built-in methods give."""

    def __init__(self, estimator: BaseEstimator, outcome: Outcome, X: np.ndarray, y: np.ndarray) -> None:
        self.outcome, self.mean = outcome, outcome.encode_targets(y).mean(axis=0)
        self.estimator = clone(estimator).fit(X, y) if np.ptp(y) else None

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        estimator = self.estimator
        if estimator is None:
            return np.zeros((len(X), len(self.mean)))
        if not hasattr(estimator, "classes_") or not (
            hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")
        ):
            return self.outcome.encode_targets(np.ravel(estimator.predict(X))) - self.mean
        indicators = self.outcome.encode_targets(estimator.classes_)  # an inner fold may lack a class
        if not hasattr(estimator, "decision_function"):
            return estimator.predict_proba(X) @ indicators - self.mean
        decisions = estimator.decision_function(X)
        return (np.column_stack([-decisions, decisions]) if decisions.ndim == 1 else decisions) @ indicators


@dataclass(frozen=True)
class _TunedPredictor:
    means: list[np.ndarray]
    fits: list[_FittedEstimator]

    def compute_outputs(self, features: Features) -> np.ndarray:
        X = features.stack_centred(self.means)
        return np.stack([fit.compute_outputs(X) for fit in self.fits], axis=1)

    def to_weights(self) -> None:
        return None


class _TunedEstimator(NestedEstimator):
    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Mapping[str, Sequence] | None = None,
        *,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.random_state = random_state

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        means = [block.training.mean for block in features.blocks]
        X, grid_points = features.stack_centred(means), list(ParameterGrid(dict(self.param_grid or {})))
        seeds = {
            name: self.random_state
            for name, value in self.estimator.get_params().items()
            if name.endswith("random_state") and value is None
        }
        estimators = [clone(self.estimator).set_params(**seeds | point) for point in grid_points]
        fits: list[_FittedEstimator] = []
        validations, selected_points = [], []
        for column in map(problem.select_column, range(problem.y.shape[1])):
            best_index = 0
            if len(grid_points) > 1 or not fits:  # a permutation with one grid point needs no inner folds
                candidate_outputs = [
                    _compute_validation_outputs(estimator, X, column) for estimator in estimators
                ]
                best_index = int(
                    np.argmax([column.score_outputs(outputs[:, None])[0] for outputs in candidate_outputs])
                )
                validations.append(candidate_outputs[best_index])
            selected_points.append(grid_points[best_index])
            fits.append(_FittedEstimator(estimators[best_index], problem.outcome, X, column.y[:, 0]))
        return SearchResult(_TunedPredictor(means, fits), validations[0], dict(selected_points[0]))


def _compute_validation_outputs(
    estimator: BaseEstimator, X: np.ndarray, problem: InnerCVProblem
) -> np.ndarray:
    outputs = np.empty(problem.targets[:, 0].shape)
    for rows in problem.validation_folds:
        fit = _FittedEstimator(
            estimator, problem.outcome, np.delete(X, rows, axis=0), np.delete(problem.y[:, 0], rows)
        )
        outputs[rows] = fit.compute_outputs(X[rows])
    return outputs


class TunedClassifier(NestedClassifier, _TunedEstimator):
    __doc__ = f"""Any classifier, with its grid searched by AUC and its outputs calibrated in inner folds.

    The workflow wraps a method's `estimator` in this class.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> X = rng.normal(size=(60, 10)) + 2 * y[:, None]
    >>> TunedClassifier(LogisticRegression(), {{"alpha": [10, 1]}}).fit(X, y).best_params_
    {{'alpha': 10}}
    """


class TunedRegressor(NestedRegressor, _TunedEstimator):
    __doc__ = f"""Any regressor, with its grid searched and its outputs rescaled in inner folds.

    The workflow wraps a method's `estimator` in this class.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> X = np.random.default_rng(0).normal(size=(60, 10))
    >>> TunedRegressor(Lasso(), {{"alpha": [10, 0.1]}}).fit(X, X[:, 0]).best_params_
    {{'alpha': 0.1}}
    """
