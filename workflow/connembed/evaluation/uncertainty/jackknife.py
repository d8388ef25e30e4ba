"""95% intervals and p-values of metrics, from a jackknife that deletes one family or one site at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from connembed.evaluation.terms import MetricTerms, sum_by_index
from connembed.evaluation.uncertainty.intervals import Interval, compute_wilson_interval

RATES = ("acc", "sen", "spe", "bac", "ppv", "npv")
PROPORTIONS = (*RATES, "auc")
# Fitting a few parameters changes a loss by a fraction of order 1 / n, even where no row has any influence.
MIN_LOSS_ERROR = 2.5


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class _Variance(NamedTuple):
    variance: float
    degrees_of_freedom: float

    @property
    def quantile(self) -> float:
        return float(stdtrit(self.degrees_of_freedom, 0.975))


@dataclass(frozen=True)
class Jackknife:
    """The sampling units of a set of scores. Each array holds an index from 0 for each row.

    `groups` are independent of each other, and `units` identifies one participant in one repeat. With
    `sites`, an interval also covers the variation between sites. Variances are multiplied by `inflation`.
    """

    groups: np.ndarray
    units: np.ndarray
    repeat_count: int = 1
    inflation: float = 1.0
    sites: np.ndarray | None = None

    def estimate_metric(self, metric: str, terms: MetricTerms) -> Estimate:
        """Return the value and its interval: Wilson's, Fisher's for r, or on a log scale for a loss."""
        value = terms.value
        if not math.isfinite(value):
            return Estimate(math.nan, math.nan, math.nan)
        bounds = [_compute_bounds(metric, value, error) for error in self._scale_variances(metric, terms)]
        return Estimate(value, float(np.min(bounds)), float(np.max(bounds)))

    def compute_p_value(self, metric: str, terms: MetricTerms, chance: float) -> float:
        """Return the one-sided p that r or the AUC exceeds `chance`. It inverts `estimate_metric`."""
        value = terms.value
        if not math.isfinite(value):
            return math.nan
        if metric == "r":
            distance = _transform_r(value) - _transform_r(chance)
        else:
            distance = (value - chance) / math.sqrt(chance * (1 - chance))
        errors = self._scale_variances(metric, terms)
        return float(np.max([stdtr(df, -distance / math.sqrt(variance)) for variance, df in errors]))

    def estimate_difference(self, metric: str, first: MetricTerms, second: MetricTerms) -> Interval:
        """Return `first` minus `second` on the same rows, with a t interval and a two-sided p.

        A difference d in a proportion requires disagreement on a fraction |d| of the participants, and on at
        least one, which bounds the variance from below as in McNemar's test.
        """
        difference = first.value - second.value
        if not math.isfinite(difference):
            return Interval(math.nan, math.nan, math.nan, math.nan)
        min_variance, limit = 1e-24, math.inf
        if metric in PROPORTIONS:
            sample_size = max(self._compute_sample_size(first), 2)
            fraction = np.clip(abs(difference), 1 / sample_size, 1 - 1 / sample_size)
            min_variance, limit = fraction * (1 - fraction) / sample_size, 1
        errors = [
            error._replace(variance=np.maximum(error.variance, min_variance))
            for error in self._compute_variances(metric, [first, second])
        ]
        half_width = np.max([error.quantile * math.sqrt(error.variance) for error in errors])
        p = np.max([2 * stdtr(df, -abs(difference) / math.sqrt(variance)) for variance, df in errors])
        low, high = np.clip([difference - half_width, difference + half_width], -limit, limit).tolist()
        return Interval(difference, low, high, float(p))

    def _compute_sample_size(self, terms: MetricTerms) -> float:
        """Return Kish's effective number of participants in one repeat."""
        return _compute_kish_size(np.bincount(self.units, terms.weights)) / self.repeat_count

    def _scale_variances(self, metric: str, terms: MetricTerms) -> list[_Variance]:
        """Return the variances on the metric's transformed scale, at least those of independent rows."""
        value, sample_size = terms.value, self._compute_sample_size(terms)
        if metric in PROPORTIONS:
            # The AUC of n participants in equal classes has a variance of 1 / (3 n) at chance, not 1 / (4 n).
            unit = value * (1 - value)
            minimum = self.inflation * (1 + 4 / 3 * unit * (metric == "auc")) / sample_size
        elif metric == "r":
            unit, minimum = (1 - value**2) ** 2, self.inflation / max(sample_size - 3, 1e-3)
        else:
            unit, minimum = (1 - value if metric == "r2" else value) ** 2, (MIN_LOSS_ERROR / sample_size) ** 2
            if metric == "r2":  # the variance of log(1 - R squared) for normal data
                minimum += self.inflation * 4 * max(value, 0) / sample_size
        maximum = np.fmax if metric in RATES else np.maximum  # a rate of one participant has only the minimum
        return [
            error._replace(variance=maximum(error.variance / max(unit, 1e-24), minimum))
            for error in self._compute_variances(metric, [terms])
        ]

    def _compute_variances(self, metric: str, operands: Sequence[MetricTerms]) -> list[_Variance]:
        """Return the variance over groups, and then over sites, of one metric or of a difference of two."""
        variances = []
        for clusters in (self.groups,) if self.sites is None else (self.groups, self.sites):
            by_site = clusters is self.sites
            changes = [
                _compute_deletion_changes(terms, clusters) * (1 if by_site else terms.influence_factor)
                for terms in operands
            ]
            weights = np.bincount(clusters, sum(terms.weights for terms in operands))
            deviations = np.subtract.reduce(changes)[weights > 0]
            count = len(deviations)
            if count < 2:
                variances.append(_Variance(math.nan, 1))
                continue
            # A cluster without which the metric is undefined leaves the variance undefined too.
            squares = (deviations - deviations.mean()) ** 2
            degrees_of_freedom = _compute_kish_size(weights) - 1
            if not by_site and metric not in RATES and squares.sum() > 0:
                # Satterthwaite's approximation: a variance that rests on a few groups is itself uncertain.
                excess = max(1 / _compute_kish_size(squares) - 1 / count, 1e-12)
                degrees_of_freedom = min(degrees_of_freedom, 2 / excess)
            variance = self.inflation * squares.sum() * (count - 1) / count
            variances.append(_Variance(variance, max(degrees_of_freedom, 1)))
        return variances


def _compute_deletion_changes(terms: MetricTerms, clusters: np.ndarray) -> np.ndarray:
    """Return the change in the metric when each cluster's terms are subtracted."""
    sums = sum_by_index(clusters, terms.terms)
    return terms.evaluate(sums.sum(axis=0) - sums) - terms.value


def _compute_kish_size(weights: np.ndarray) -> float:
    return float(1 / ((weights / weights.sum()) ** 2).sum())


def _transform_r(r: float) -> float:
    return math.atanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))


def _compute_bounds(metric: str, value: float, error: _Variance) -> Sequence[float]:
    """Return the interval's two ends in either order, from a variance on the metric's transformed scale."""
    if metric in PROPORTIONS:
        # A rate is discrete, so it gets a continuity correction of half an observation.
        shifted = np.clip(value + np.array([-0.5, 0.5]) * error.variance * (metric in RATES), 0, 1)
        ends = [
            compute_wilson_interval(centre, 1 / error.variance, error.quantile)[i]
            for i, centre in enumerate(shifted)
        ]
        return np.clip(ends, 0, 1).tolist()
    offsets = np.array([-1, 1]) * np.minimum(error.quantile * math.sqrt(error.variance), 50)
    if metric == "r":
        return [*np.tanh(_transform_r(value) + offsets), value]
    if metric == "r2":
        return (1 - (1 - value) * np.exp(offsets)).tolist()
    return np.minimum(value * np.exp(offsets), 1 if metric == "brier" else np.inf).tolist()
