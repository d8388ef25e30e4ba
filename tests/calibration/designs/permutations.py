"""The level and the power of the permutation test."""

from functools import partial

import numpy as np

from calibration.linear_studies import Scenario
from calibration.registry import define_error_rate, define_power, register_design
from connembed.diagnosis import FuzzyRidgeClassifier
from connembed.evaluation.folds import iterate_folds
from connembed.evaluation.permutations import SamplingUnits, compute_permutation_p, compute_permuted_scores

PERMUTATION_COUNT = 39
SMALL_SITES = (0.05,) * 20
SCENARIOS = {
    "4 sites that differ": Scenario(site_fractions=(0.4, 0.3, 0.2, 0.1), site_effect=0.5, fold_count=5),
    "20 sites of 5": Scenario(site_fractions=SMALL_SITES, site_effect=0.5),
    "20 sites of 5, planted effect": Scenario(site_fractions=SMALL_SITES, feature_count=20, effect=1.5),
    "rare class": Scenario((0.88, 0.12), row_count=60, fold_count=5),
    "three classes": Scenario((0.5, 0.3, 0.2), fold_count=5),
    "families": Scenario(row_count=120, group_size=3, fold_count=5),
    "repeat scans, skewed number": Scenario("skewed", 120, group_size=3, repeat_scans=True),
    "zero-inflated number": Scenario("zero-inflated", fold_count=5),
    "number, planted effect": Scenario("normal", feature_count=20, effect=1.5, fold_count=5),
}


def compute_linear_outputs(outcome, study, fold, permuted_y):
    targets = outcome.encode_targets(permuted_y[fold.train])
    kernel = study.features[fold.test] @ study.features[fold.train].T
    return np.tensordot(kernel, targets - targets.mean(axis=0), 1)


def compute_ridge_outputs(outcome, study, fold, permuted_y):
    _, train, test = fold
    return FuzzyRidgeClassifier().compute_permuted_outputs(
        study.features[train],
        permuted_y[train],
        study.features[test],
        study.groups[train],
        study.sites[train],
    )


def simulate_study(scenario, compute_outputs, rng):
    outcome, study = scenario.outcome, scenario.draw_study(rng)
    scores = compute_permuted_scores(
        outcome,
        study.y,
        SamplingUnits(study.groups, study.participant_indices, study.sites),
        list(iterate_folds(scenario.draw_folds(rng, study).astype(str).tolist(), study.groups)),
        partial(compute_outputs, outcome, study),
        PERMUTATION_COUNT,
        int(rng.integers(2**31)),
    )
    measurement = define_power("p", 0.8) if scenario.effect else define_error_rate("p")
    return {measurement: compute_permutation_p(scores[0], scores[1:]) <= 0.05}


for name, scenario in SCENARIOS.items():
    register_design(f"permutations: {name}", partial(simulate_study, scenario, compute_linear_outputs), 400)
register_design(
    "permutations: nested ridge",
    partial(simulate_study, Scenario(row_count=60, fold_count=5), compute_ridge_outputs),
    quick_study_count=10,
)
