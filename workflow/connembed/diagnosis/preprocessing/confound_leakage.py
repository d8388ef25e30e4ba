"""Detecting where confound regression would leak the confound into the features (Hamdan et al. 2023).

A feature that is zero for most participants equals minus its slope times the confound once it is adjusted.
Its correlation with the confound is then zero, but an estimator that isolates those rows reads it exactly.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

_MIN_INTERQUARTILE_RANGE = 0.3  # in standard deviations; a normal distribution has 1.35
# By name, so that no estimator's module is imported only for this test.
_LINEAR_CLASS_NAMES = frozenset(
    {"LinearModel", "LinearClassifierMixin", "BaseSGD", "PLSRegression", "LinearSVR"}
    | {"StandardScaler", "MinMaxScaler", "RobustScaler", "PCA", "TruncatedSVD", "SelectorMixin"}
)


def is_linear_estimator(estimator: BaseEstimator, param_grid: Mapping[str, Sequence] | None = None) -> bool:
    """Return whether `estimator` is known to be linear in its features at every point of `param_grid`."""
    if param_grid:
        points = ParameterGrid(dict(param_grid))
        return all(is_linear_estimator(clone(estimator).set_params(**point)) for point in points)
    if isinstance(estimator, Pipeline):
        return all(step in (None, "passthrough") or is_linear_estimator(step) for _, step in estimator.steps)
    class_names = {base.__name__ for base in type(estimator).__mro__}
    return getattr(estimator, "kernel", None) == "linear" or bool(class_names & _LINEAR_CLASS_NAMES)


def find_sparse_columns(values: np.ndarray) -> np.ndarray:
    """Return the mask of the columns whose variance comes from a few rows. `values` may hold NaN."""
    filled = np.where(np.isnan(values).all(axis=0), 0, values)
    lower, upper = np.nanquantile(filled, [0.25, 0.75], axis=0)
    return upper - lower < _MIN_INTERQUARTILE_RANGE * np.nanstd(filled, axis=0)
