"""Connectome-based predictive modelling (Shen et al. 2017)."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.utils import check_scalar

from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.nested import (
    InnerCVProblem,
    NestedClassifier,
    NestedEstimator,
    NestedRegressor,
    SearchResult,
)
from connembed.diagnosis.estimators.weights import SINGLE_RULE, ModelWeights, RuleWeights

_PARAMETER_DOCS = """
    Parameters
    ----------
    threshold : float, default=0.01
        A connection is selected if its correlation with the outcome has a two-sided p-value under this.
    cv : int, default=5
        Number of inner folds, which calibrate the outputs.
    random_state : int, RandomState instance or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict
        The numbers of positive and negative connections that were selected.

    References
    ----------
    Shen X. et al. (2017). Using connectome-based predictive modeling to predict individual behavior from
    brain connectivity. Nature Protocols 12, 506-518.
"""


def fit_network_weights(
    centred: np.ndarray, targets: np.ndarray, threshold: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return (n_features, m) weights for (n, m) `targets`, and the sign of each selected feature.

    The weights are those of a linear model on two sums: that of the positively correlated features, and
    that of the negatively correlated ones.
    """
    deviations = (targets - targets.mean(axis=0)).astype(centred.dtype)
    degrees_of_freedom = max(len(targets) - 2, 1)
    critical_t = stdtrit(degrees_of_freedom, 1 - threshold / 2)
    norm_products = np.outer(np.linalg.norm(centred, axis=0), np.linalg.norm(deviations, axis=0))
    products = centred.T @ deviations
    signs = np.sign(products) * (
        np.abs(products) > critical_t / np.sqrt(degrees_of_freedom + critical_t**2) * norm_products
    )
    masks = np.array([signs > 0, signs < 0], centred.dtype)
    strengths = (centred @ masks).transpose(2, 1, 0).astype(float)  # (m, n, 2)
    slopes = np.einsum("msn,nm->sm", np.linalg.pinv(strengths, rtol=1e-6), deviations)
    return np.einsum("sfm,sm->fm", masks, slopes), signs


@dataclass(frozen=True)
class _NetworkPredictor:
    means: list[np.ndarray]
    coefficients: np.ndarray  # (features, m, outputs)

    def compute_outputs(self, features: Features) -> np.ndarray:
        return np.tensordot(features.stack_centred(self.means), self.coefficients, 1)

    def to_weights(self) -> ModelWeights:
        block_coefficients = np.split(
            self.coefficients[:, 0], np.cumsum([len(mean) for mean in self.means])[:-1]
        )
        output_count = self.coefficients.shape[2]
        terms = [
            RuleWeights(mean, SINGLE_RULE, coefficients.T[:, None], np.zeros((output_count, 1)))
            for mean, coefficients in zip(self.means, block_coefficients, strict=True)
        ]
        return ModelWeights(terms, np.zeros(output_count))


class _BaseCPM(NestedEstimator):
    def __init__(self, threshold: float = 0.01, *, cv: int = 5, random_state: Any = 0) -> None:
        self.threshold = threshold
        self.cv = cv
        self.random_state = random_state

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        check_scalar(self.threshold, "threshold", Real, min_val=0, max_val=1, include_boundaries="right")
        means = [block.training.mean for block in features.blocks]
        centred, targets = features.stack_centred(means), problem.targets
        validation_outputs = np.empty(targets[:, 0].shape)
        for fold_rows in problem.validation_folds:
            training_rows = np.delete(centred, fold_rows, axis=0)
            mean = training_rows.mean(axis=0)
            training_rows -= mean
            weights, _ = fit_network_weights(
                training_rows, np.delete(targets[:, 0], fold_rows, axis=0), self.threshold
            )
            validation_outputs[fold_rows] = (centred[fold_rows] - mean) @ weights
        weights, signs = fit_network_weights(centred, targets.reshape(len(targets), -1), self.threshold)
        observed_signs = signs[:, : targets.shape[2]]
        connection_counts = {
            "positive_connections": int((observed_signs > 0).sum()),
            "negative_connections": int((observed_signs < 0).sum()),
        }
        return SearchResult(
            _NetworkPredictor(means, weights.reshape(-1, *targets.shape[1:])),
            validation_outputs,
            {**connection_counts},
        )


class CPMClassifier(NestedClassifier, _BaseCPM):
    __doc__ = f"""Connectome-based predictive modelling (CPM) of classes, each against the rest.

    The connections that correlate with the class are summed into a positive and a negative network
    strength, and a linear model is fitted on those two.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(100) % 2
    >>> X = rng.normal(size=(100, 45)) + y[:, None]
    >>> CPMClassifier().fit(X[:80], y[:80]).score(X[80:], y[80:])
    1.0
    """


class CPMRegressor(NestedRegressor, _BaseCPM):
    __doc__ = f"""Connectome-based predictive modelling (CPM) of a continuous outcome.

    The connections that correlate with the outcome are summed into a positive and a negative network
    strength, and a linear model is fitted on those two.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.linspace(0, 3, 100)
    >>> X = rng.normal(size=(100, 45)) + y[:, None]
    >>> CPMRegressor().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """
