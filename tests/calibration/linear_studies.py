"""Simulated studies, and a linear model that is cheap enough to cross-validate thousands of times.

The model is ridge regression in the limit of a large penalty. It is calibrated on outputs that leave out
each row's group, as the product's estimators are calibrated in inner folds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from connembed.evaluation.calibration import Calibration
from connembed.evaluation.folds import assign_stratified_group_folds
from connembed.evaluation.outcomes import ContinuousOutcome, create_class_outcome
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions

COVARIATE_COUNT = 2
CONTINUOUS_TRANSFORMS = {
    "normal": lambda latent: latent,
    "skewed": np.exp,
    "zero-inflated": lambda latent: np.maximum(latent - 0.25, 0) ** 1.5,  # 60% zeros
}


class Study(NamedTuple):
    features: np.ndarray
    covariates: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    participant_indices: np.ndarray
    sites: np.ndarray


@dataclass(frozen=True)
class Scenario:
    distribution: tuple | str = (0.5, 0.5)  # class probabilities, or a key of NUMBER_TRANSFORMS
    row_count: int = 100
    feature_count: int = 100
    effect: float = 0.0  # of the outcome on the features, in SD
    covariate_effect: float = 0.0
    group_size: int = 1  # rows that share an outcome and half of their noise
    repeat_scans: bool = False  # whether a group is one participant, or a family
    site_fractions: tuple = (0.6, 0.4)
    site_effect: float = 0.0  # of the site on the outcome and on the features
    effect_sd: float = 0.0  # SD of the effect between sites, as a fraction of it
    fold_count: int = 10

    @property
    def outcome(self):
        return (
            ContinuousOutcome(("y",))
            if isinstance(self.distribution, str)
            else create_class_outcome(range(len(self.distribution)))
        )

    def draw_study(self, rng):
        """Return a study that the workflow would accept: each class has a row for each fold."""
        while True:
            study = self.draw_rows(rng)
            if not self.outcome.find_size_error(study.y, self.fold_count):
                return study

    def draw_rows(self, rng):
        groups = np.arange(self.row_count) // self.group_size
        group_count, site_count = groups[-1] + 1, len(self.site_fractions)
        sites = np.searchsorted(np.cumsum(self.site_fractions), (np.arange(group_count) + 0.5) / group_count)
        site_shifts = self.site_effect * np.linspace(-1, 1, site_count)[sites]
        latent = rng.normal(size=group_count) + site_shifts
        if isinstance(self.distribution, str):
            y, signal = CONTINUOUS_TRANSFORMS[self.distribution](latent), latent[:, None] / 2
        else:
            y = np.searchsorted(ndtri(np.cumsum(self.distribution)[:-1]), latent)
            signal = self.outcome.encode_targets(y) - self.distribution[-self.outcome.n_outputs :]
        shape = (group_count, self.feature_count + COVARIATE_COUNT)
        values = rng.normal(size=shape)[groups]
        if self.group_size > 1:
            values = (values + rng.normal(size=values.shape)) / np.sqrt(2)
        effects = self.effect * (1 + self.effect_sd * rng.normal(size=site_count))[sites]
        values[:, : signal.shape[1]] += (effects[:, None] * signal)[groups]
        values[:, self.feature_count - 1] += 2 * site_shifts[groups]
        values[:, -1] += self.covariate_effect * signal[groups, 0]
        participant_indices = groups if self.repeat_scans else np.arange(self.row_count)
        return Study(
            *np.split(values, [self.feature_count], axis=1),
            y[groups],
            groups,
            participant_indices,
            sites[groups],
        )

    def draw_folds(self, rng, study):
        strata, seed = self.outcome.assign_strata(study.y), [rng.integers(2**31)]
        return assign_stratified_group_folds(
            strata, study.groups.tolist(), study.sites.tolist(), self.fold_count, seed
        )


class LinearModels:
    """One model for each row of the boolean `training_masks`. `fixed_weights` replaces the fitted weights."""

    def __init__(self, outcome, features, study, training_masks, fixed_weights=None):
        self.outcome = outcome
        fractions = (training_masks / training_masks.sum(axis=1, keepdims=True))[..., None]

        def compute_training_means(values):
            return (fractions * values).sum(axis=1)

        targets = outcome.encode_targets(study.y)
        means = compute_training_means(targets)
        centred = targets - means[:, None]
        if fixed_weights is None:
            self.weights = features.T @ (fractions * centred)
            kernel = features @ features.T * (study.groups[:, None] != study.groups)
            validation = kernel @ (fractions * centred)
        else:
            self.weights = np.broadcast_to(fixed_weights, (len(means), *fixed_weights.shape))
            validation = features @ self.weights
        centre = compute_training_means(validation)
        scale = np.sqrt(compute_training_means(validation**2) - centre**2)
        covariance, variance = (
            compute_training_means(centred * validation) / scale,
            compute_training_means(centred**2),
        )
        if outcome.classes:  # linear discriminant analysis, with the threshold midway between the classes
            distance = covariance / variance
            centre = centre + scale * distance * (0.5 - means)
            slope = np.maximum(distance / (1 - distance * covariance), 1e-3)
            offset = np.log(means / (1 - means))
        else:
            slope, offset = np.maximum(covariance, 1e-3 * np.sqrt(variance)), means
        self.parameters = np.array([centre, scale, slope, offset, 0 * slope])

    def calibrate_outputs(self, outputs, model_indices):
        calibration = Calibration(*self.parameters[:, model_indices])
        return self.outcome.compute_scores(calibration, outputs), self.outcome.compute_probabilities(
            calibration, outputs
        )

    def predict(self, features):
        """Return the scores and the probabilities of the last model."""
        return self.calibrate_outputs(features @ self.weights[-1], -1)


def cross_validate(outcome, features, study, folds, weight_by_size=False, fixed_weights=None):
    """Return the out-of-fold predictions for (repeats, n) `folds`, and the models.

    The last model is trained on every row.
    """
    repeats, rows = np.indices(folds.shape).reshape(2, -1)
    test_masks = (folds[:, None] == np.arange(folds.max() + 1)[:, None]).reshape(-1, len(study.y))
    models = LinearModels(
        outcome, features, study, np.vstack([~test_masks, test_masks[0] | True]), fixed_weights
    )
    model_indices = repeats * (folds.max() + 1) + folds.ravel()
    predictions = models.calibrate_outputs((features @ models.weights)[model_indices, rows], model_indices)
    out_of_fold = OutOfFoldPredictions(
        *(
            outcome,
            rows,
            study.participant_indices[rows],
            repeats,
            folds.ravel(),
            study.y[rows],
            *predictions,
        ),
        weight_by_size=weight_by_size,
        groups=study.groups[rows],
        refitted=fixed_weights is None,
    )
    return out_of_fold, models
