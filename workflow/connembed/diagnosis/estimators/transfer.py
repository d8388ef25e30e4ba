"""Transfer from a source model: fit ridge regression to y - w f, and predict w f plus that fit.

f is the output of the source model, and w is estimated in the inner folds. Ridge regression is linear in its
targets, so one additional target column gives the fit for every w.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.nested import (
    InnerCVProblem,
    NestedClassifier,
    NestedEstimator,
    NestedRegressor,
    SearchResult,
)
from connembed.diagnosis.estimators.ridge import RidgeFit

NO_TRANSFER_PROBABILITY = 0.25  # the prior probability that the source model's true weight is zero
RELATIVE_WEIGHT_SD = 0.35  # the prior SD of a non-zero weight, as a fraction of its prior mean


def apply_transfer(
    fit: RidgeFit,
    targets: np.ndarray,
    source_outputs: np.ndarray,
    source_correlation: float,
    validation_folds: Sequence[np.ndarray],
) -> tuple[RidgeFit, np.ndarray]:
    """Return the fit with transfer, and the (m, n_outputs) weights of `source_outputs`.

    `targets` is (n, m, n_outputs) and `source_outputs` is (n, n_outputs). `fit` has one column for each
    of the m targets, and a last column for `source_outputs`.
    """
    dual_weights, intercept, validation_outputs = fit
    target_residuals = _subtract_fold_means(targets, validation_folds) - validation_outputs[:, :-1]
    source_residuals = (
        _subtract_fold_means(source_outputs[:, None], validation_folds) - validation_outputs[:, -1:]
    )
    scale_ratios = targets.std(axis=0) / np.where(
        np.ptp(source_outputs, axis=0) > 0, source_outputs.std(axis=0), np.inf
    )
    weights = (
        scale_ratios
        * _estimate_transfer_weight(
            target_residuals / targets.std(axis=0).clip(1e-12),
            source_residuals / source_outputs.std(axis=0).clip(1e-12),
            max(source_correlation, 0),
        )[:, None]
    )
    transferred_fit = RidgeFit(
        dual_weights[:, :-1] - weights * dual_weights[:, -1:],
        intercept[:-1] - weights * (intercept[-1] + source_outputs.mean(axis=0)),
        validation_outputs[:, :-1] + weights * source_residuals,
    )
    return transferred_fit, weights


def _subtract_fold_means(values: np.ndarray, validation_folds: Sequence[np.ndarray]) -> np.ndarray:
    centred = np.array(values, float)
    for fold_rows in validation_folds:
        centred[fold_rows] -= np.delete(values, fold_rows, axis=0).mean(axis=0)
    return centred


def _estimate_transfer_weight(
    residuals: np.ndarray, source_residuals: np.ndarray, prior_mean: float
) -> np.ndarray:
    """Return the posterior mean of w, from the regression of `residuals` on `source_residuals`.

    Both are standardised, so `prior_mean` is the source model's correlation with the outcome in its own
    cohort. With about 100 participants the estimate is noisy, so a spike-and-slab prior shrinks it towards
    `prior_mean`, or towards zero if the source model appears uninformative.
    """
    sum_of_squares = (source_residuals**2).sum(axis=(0, 2)) + 1e-12
    estimate = (residuals * source_residuals).sum(axis=(0, 2)) / sum_of_squares
    sampling_variance = ((residuals - estimate[:, None] * source_residuals) ** 2).mean(
        axis=(0, 2)
    ) / sum_of_squares + 1e-12
    prior_variance = (RELATIVE_WEIGHT_SD * prior_mean + 0.02) ** 2
    total_variance = sampling_variance + prior_variance
    conditional_mean = prior_mean + prior_variance / total_variance * (estimate - prior_mean)
    log_odds = (
        np.log((1 - NO_TRANSFER_PROBABILITY) / NO_TRANSFER_PROBABILITY)
        + (
            estimate**2 / sampling_variance
            - (estimate - prior_mean) ** 2 / total_variance
            + np.log(sampling_variance / total_variance)
        )
        / 2
    )
    return np.where(estimate > 0, conditional_mean * (1 + np.tanh(log_odds / 2)) / 2, 0)


class SourceModelEstimator(NestedEstimator):
    """The source model's outputs as a baseline. Only their threshold and calibration are fitted."""

    def __init__(self, cv: int = 5, random_state: Any = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        assert features.source_outputs is not None
        return SearchResult(_SourceModelPredictor(problem.y.shape[1]), features.source_outputs, {})


class SourceModelClassifier(NestedClassifier, SourceModelEstimator):
    pass


class SourceModelRegressor(NestedRegressor, SourceModelEstimator):
    pass


class _SourceModelPredictor(NamedTuple):
    column_count: int

    def compute_outputs(self, features: Features) -> np.ndarray:
        return np.repeat(np.asarray(features.source_outputs)[:, None], self.column_count, axis=1)

    def to_weights(self) -> None:
        return None
