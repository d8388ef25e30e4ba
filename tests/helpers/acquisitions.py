"""Ways in which two classes can differ in acquisition alone, and the AUC that results."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from connembed.connectivity.recording import Recording
from connembed.connectivity.views import VIEWS


def cross_validate_auc(model, X, y, fold_count):
    """Return the out-of-fold AUC. As in the workflow, scans are equalised and views are computed once."""
    sample = model.equalise_sample(model.prepare_input(X))
    keys = [(atlas, view) for atlas in sample.atlases for view in model.views if not VIEWS[view].fit]
    sample = replace(sample, stacks={key: sample.compute_block(*key) for key in keys})
    scores = np.empty(len(y))
    for train, test in StratifiedKFold(fold_count, shuffle=True, random_state=0).split(y, y):
        scores[test] = model.fit(sample[train], y[train]).decision_function(sample[test])
    return roc_auc_score(y, scores)


def truncate_to(lengths):
    """`lengths[label]` is the inclusive range from which a scan's number of volumes is drawn."""
    return lambda series, label, rng: series[: rng.integers(*lengths[label], endpoint=True)]


def halve_length(series, label, rng):
    return series[: len(series) // (1 + label)]


def split_runs(series, label, rng):
    """Class 1 has one run, and class 0 has two of that length."""
    length = len(series) // 2
    return Recording(*[series[:length], series[length : 2 * length]][: 2 - label])


def censor_bursts(series, label, rng):
    """Class 1 loses a third of its volumes, in bursts of 1 to 5."""
    retained = np.ones(len(series), bool)
    while label and retained.mean() > 2 / 3:
        start = rng.integers(len(series))
        retained[start : start + rng.integers(1, 6)] = False
    return series[retained]


def remove_same_regions(series, label, rng):
    """Class 1 lacks the same 15% of the regions."""
    return _remove_regions(series, label, np.random.default_rng(0))


def remove_different_regions(series, label, rng):
    """Each scan of class 1 lacks its own 15% of the regions."""
    return _remove_regions(series, label, rng)


def _remove_regions(series, label, rng):
    region_count = series.shape[1]
    return series * (rng.permutation(region_count) >= label * round(0.15 * region_count))
