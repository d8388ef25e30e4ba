"""A regression on covariates, and the part of a brain model that those covariates do not explain.

With c the covariates and b the brain model's output, the prediction is E[y | c] + w (b - E[b | c])
(Robinson 1988). Without the last term, a brain that only measures a confound would improve on the estimate of
E[y | c], and so seem to add to the confounds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from connembed.core.blocks import Block
from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.fuzzy_kernel import KernelPredictor
from connembed.diagnosis.estimators.nested import Hyperparameters, InnerCVProblem, SearchResult
from connembed.diagnosis.estimators.weights import SINGLE_RULE, ModelWeights, RuleWeights
from connembed.diagnosis.preprocessing.covariate_basis import FeatureGroups

_ITERATION_COUNT = 12
_OPTIONAL_GROUP_COST = 0.6  # in degrees of freedom; a single coefficient then needs |z| > 2 to remain
_MIN_GROUP_DEGREES_OF_FREEDOM = 0.02  # an optional group with fewer is removed
_MIN_NOISE_VARIANCE = 1e-6  # of a standardised target

# Returns the fit, its (n, m, n_outputs) validation outputs and its hyperparameters.
type BrainFitter = Callable[[Features, InnerCVProblem], tuple[KernelPredictor, np.ndarray, Hyperparameters]]


class CovariateRegression:
    """Ridge regression with one penalty for each group of features, chosen by marginal likelihood.

    The penalties follow MacKay's (1992) fixed-point updates. Inner folds would choose so many of them poorly.
    """

    def __init__(self, block: Block, groups: FeatureGroups, validation_folds: Sequence[np.ndarray]) -> None:
        self.design = block.subtract_mean(block.training.mean)
        self.gram = self.design.T @ self.design
        self.groups, self.validation_folds = groups, validation_folds
        self.group_variances = np.bincount(groups.indices, self.gram.diagonal()) / len(block)

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (features, ...) weights and (n, ...) validation residuals for (n, ...) `targets`."""
        columns = (targets - targets.mean(axis=0)).reshape(len(targets), -1)
        weights, residuals = np.zeros((len(self.gram), columns.shape[1])), columns.copy()
        for index in np.flatnonzero(np.ptp(columns, axis=0)):
            target = columns[:, index]
            active, penalties = self._select_penalties(target / target.std())
            design = np.column_stack([np.ones(len(target)), self.design[:, active]])
            system, products = design.T @ design + np.diag([0, *penalties]), design.T @ target
            weights[active, index] = np.linalg.solve(system, products)[1:]
            for rows in self.validation_folds:
                held_out = design[rows]
                solution = np.linalg.solve(
                    system - held_out.T @ held_out, products - held_out.T @ target[rows]
                )
                residuals[rows, index] -= held_out @ solution
        return weights.reshape(-1, *targets.shape[1:]), residuals.reshape(targets.shape)

    def _select_penalties(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the retained features and their penalties, for a standardised `target`."""
        row_count, products = len(target), self.design.T @ target
        (indices, is_optional), variances = self.groups, self.group_variances
        is_active, penalties = variances > 1e-12, variances * np.where(is_optional, 30.0, 3.0)
        for _ in range(_ITERATION_COUNT if is_active.any() else 0):
            active = np.flatnonzero(is_active[indices])
            groups = indices[active]
            gram = self.gram[np.ix_(active, active)]
            factor, _ = lapack.dpotrf(gram + np.diag(penalties[groups]), lower=True)
            inverse_factor, _ = lapack.dtrtri(factor, lower=True)
            weights = inverse_factor.T @ (inverse_factor @ products[active])
            shrinkage = penalties[groups] * (inverse_factor**2).sum(axis=0)
            degrees_of_freedom = np.bincount(groups, 1 - shrinkage, len(variances))
            squared_error = row_count - weights @ (2 * products[active] - gram @ weights)
            noise_variance = max(
                squared_error / max(row_count - 1 - degrees_of_freedom.sum(), 1), _MIN_NOISE_VARIANCE
            )
            squared_weights = np.bincount(groups, weights**2, len(variances)) + 1e-100
            penalties = (
                noise_variance * (degrees_of_freedom + _OPTIONAL_GROUP_COST * is_optional) / squared_weights
            )
            penalties = penalties.clip(1e-6 * variances, 100 * row_count * variances)
            is_active &= ~is_optional | (degrees_of_freedom > _MIN_GROUP_DEGREES_OF_FREEDOM)
        active = np.flatnonzero(is_active[indices])
        return active, penalties[indices[active]]


@dataclass(frozen=True)
class _PartiallyLinearPredictor:
    mean: np.ndarray  # (basis functions,)
    covariate_weights: np.ndarray  # (basis functions, m, n_outputs)
    brain_fit: KernelPredictor | None = None

    def compute_outputs(self, features: Features) -> np.ndarray:
        outputs = np.tensordot(features.blocks[-1].subtract_mean(self.mean), self.covariate_weights, 1)
        if self.brain_fit:
            outputs += self.brain_fit.compute_outputs(_drop_covariates(features))
        return outputs

    def to_weights(self) -> ModelWeights:
        weights = self.covariate_weights[:, 0].T[:, None]
        term = RuleWeights(self.mean, SINGLE_RULE, weights, np.zeros(weights.shape[:2]))
        brain = self.brain_fit.to_weights() if self.brain_fit else ModelWeights([], np.zeros(len(weights)))
        return replace(brain, terms=[*brain.terms, term])


def _drop_covariates(features: Features) -> Features:
    return replace(features, blocks=features.blocks[:-1], covariate_groups=None)


def fit_partially_linear(features: Features, problem: InnerCVProblem, fit_brain: BrainFitter) -> SearchResult:
    """Fit `features` whose last block is a covariate basis. It may be the only block."""
    assert features.covariate_groups
    block, targets = features.blocks[-1], problem.targets
    regression = CovariateRegression(block, features.covariate_groups, problem.validation_folds)
    weights, residuals = regression.fit(targets)
    validation_outputs = targets - residuals
    for rows in problem.validation_folds:  # outputs exclude their fit's mean target, as in `RidgeFit`
        validation_outputs[rows] -= np.delete(targets, rows, axis=0).mean(axis=0)
    if len(features.blocks) == 1:
        return SearchResult(
            _PartiallyLinearPredictor(block.training.mean, weights), validation_outputs[:, 0], {}
        )

    brain_fit, brain_outputs, hyperparameters = fit_brain(_drop_covariates(features), problem)
    brain_weights, brain_residuals = regression.fit(brain_outputs)
    slopes = (residuals * brain_residuals).sum(axis=0).clip(0) / ((brain_residuals**2).sum(axis=0) + 1e-12)
    transfer_weights = brain_fit.transfer_weights
    scaled_brain_fit = replace(
        brain_fit,
        dual_weights=slopes * brain_fit.dual_weights,
        intercept=slopes * (brain_fit.intercept - brain_outputs.mean(axis=0)),
        transfer_weights=None if transfer_weights is None else slopes * transfer_weights,
    )
    fit = _PartiallyLinearPredictor(block.training.mean, weights - slopes * brain_weights, scaled_brain_fit)
    return SearchResult(fit, (validation_outputs + slopes * brain_residuals)[:, 0], hyperparameters)
