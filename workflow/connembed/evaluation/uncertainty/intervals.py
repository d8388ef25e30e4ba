"""95% intervals for means over resampled splits, and the verdict on a claimed difference."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

CLAIM_COLUMNS = ("source", "data", "claim", "comparison", "metric", "difference", "low", "high", "verdict")


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    p: float  # two-sided, against a mean of zero


def compute_t_interval(values: Sequence[float] | np.ndarray) -> Interval:
    """Return the mean of the finite `values` with its t interval."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    count = len(finite)
    if count < 2:
        return Interval(float(finite[0]) if count else math.nan, math.nan, math.nan, math.nan)
    mean, standard_error = float(finite.mean()), math.sqrt(finite.var(ddof=1) / count)
    half_width = float(stdtrit(count - 1, 0.975)) * standard_error
    p = 2 * float(stdtr(count - 1, -abs(mean) / standard_error)) if standard_error else float(mean == 0)
    return Interval(mean, mean - half_width, mean + half_width, p)


def compute_wilson_interval(
    proportion: float, sample_size: float, quantile: float = 1.959964
) -> tuple[float, float]:
    """Return Wilson's interval for a `proportion` of `sample_size`, at a normal or t `quantile`."""
    weight = quantile**2 / max(sample_size, 1e-9)
    half_width = math.sqrt(weight * max(proportion * (1 - proportion), 0) + weight**2 / 4)
    return (proportion + weight / 2 - half_width) / (1 + weight), (proportion + weight / 2 + half_width) / (
        1 + weight
    )


def build_claim_row(
    source: str, data: str, claim: str, comparison: str, metric: str, difference: Interval
) -> dict[str, str | float]:
    """Return a row of the claims table, for a paired `difference` that `claim` expects to be positive."""
    mean, low, high, _ = difference
    verdict = "held" if low > 0 else "reversed" if high < 0 else "not shown"
    values = (source, data, claim, comparison, metric, mean, low, high, verdict)
    return dict(zip(CLAIM_COLUMNS, values, strict=True))
