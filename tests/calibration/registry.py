"""The registry of designs, and the bound that each kind of measurement must keep."""

import importlib
import pkgutil
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from calibration import designs

DESIGNS = {}


class Measurement(NamedTuple):
    """The mean of a statistic over studies must lie between `minimum` and `maximum`."""

    name: str
    minimum: float = 0.0
    maximum: float = 1.0

    def accepts(self, values, significance=None):
        """With `significance`, a mean outside the bounds passes unless it is significantly outside."""
        if self.minimum <= np.mean(values) <= self.maximum:
            return True
        if significance is None:
            return False
        bound = np.clip(np.mean(values), self.minimum, self.maximum)
        if np.asarray(values).dtype == bool:
            return stats.binomtest(int(np.sum(values)), len(values), bound).pvalue > significance
        return abs(np.mean(values) - bound) < stats.sem(values) * stats.norm.isf(significance)


def define_error_rate(name, maximum=0.08):
    """A boolean that is true if a 5% test rejects a true null hypothesis."""
    return Measurement(f"{name}: false positive rate", maximum=maximum)


def define_coverage(name):
    """A boolean that is true if a 95% interval covers the true value."""
    return Measurement(f"{name}: coverage", minimum=0.92)


def define_null_auc(name):
    """The AUC of a study whose labels are unrelated to the brain."""
    return Measurement(f"{name}: mean AUC", maximum=0.56)


def define_power(name, minimum):
    """A boolean that is true if a planted effect is found, so that a test cannot pass by never rejecting."""
    return Measurement(f"{name}: power", minimum=minimum)


@dataclass(frozen=True)
class Design:
    """`simulate` takes a random generator, and returns a dict from each Measurement to its value."""

    name: str
    simulate: Callable
    study_count: int
    quick_study_count: int

    def run_studies(self, indices):
        """Return each measurement's values. A study's seed is the design's name and its index."""
        values = defaultdict(list)
        for index in indices:
            rng = np.random.default_rng((index, zlib.crc32(self.name.encode())))
            for measurement, value in self.simulate(rng).items():
                values[measurement].append(value)
        return dict(values)


def register_design(name, simulate, study_count=300, quick_study_count=20):
    assert name not in DESIGNS, name
    DESIGNS[name] = Design(name, simulate, study_count, quick_study_count)


def load_designs():
    for module in pkgutil.iter_modules(designs.__path__):
        importlib.import_module(f"{designs.__name__}.{module.name}")
    return DESIGNS
