"""Simulated studies whose classes differ in scan length, runs or missing regions."""

from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import roc_auc_score

from calibration.registry import Measurement, define_null_auc, register_design
from connembed.connectivity import Connectivity
from connembed.datasets.signals import simulate_region_signals
from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier
from helpers import acquisitions

RIDGE, FOREST = define_null_auc("ridge"), define_null_auc("extra trees")
PLANTED = Measurement("ridge with a planted effect: mean AUC", minimum=0.8)
DIFFERENCES = {
    "half the volumes": acquisitions.halve_length,
    "unequal lengths": acquisitions.truncate_to([(55, 80), (30, 60)]),
    "censored bursts": acquisitions.censor_bursts,
    "two runs against one": acquisitions.split_runs,
    "the same missing regions": acquisitions.remove_same_regions,
    "different missing regions": acquisitions.remove_different_regions,
}


def simulate_study(degrade, effect, rng):
    y = np.arange(48) % 2
    scans = [degrade(simulate_region_signals(rng, 80, 40, effect * label), label, rng) for label in y]
    auc = acquisitions.cross_validate_auc(ConnectomeModel(FuzzyRidgeClassifier(1, alpha=1)), scans, y, 2)
    if effect:
        return {PLANTED: auc}
    features = np.nan_to_num(Connectivity().fit_transform(scans))
    forest = ExtraTreesClassifier(10, random_state=0).fit(features[:24], y[:24])
    return {RIDGE: auc, FOREST: roc_auc_score(y[24:], forest.predict_proba(features[24:])[:, 1])}


for name, degrade in DIFFERENCES.items():
    register_design(f"acquisition: {name}", partial(simulate_study, degrade, 0), 60, 6)
register_design("acquisition: planted effect", partial(simulate_study, acquisitions.halve_length, 0.4), 30, 4)
