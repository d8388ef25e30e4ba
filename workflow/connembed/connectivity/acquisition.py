"""How much data a scan holds: its run lengths, its missing regions and its temporal autocorrelation."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from connembed.connectivity.matrices import standardise_series
from connembed.connectivity.recording import Recording

_MAX_LAG = 60  # volumes
_NEGLIGIBLE_DEPENDENCE = 0.02


class Acquisition(NamedTuple):
    """`run_lengths` is in descending order, and all zero for a ready-made matrix."""

    run_lengths: tuple[int, ...]
    missing_mask: np.ndarray

    @classmethod
    def from_recording(cls, recording: Recording) -> Self:
        return cls(recording.run_lengths, recording.missing_mask)


def estimate_correlation_time(runs: Sequence[np.ndarray]) -> float:
    """Return the number of consecutive volumes that carry as much information as one independent volume.

    This is Bartlett's factor, 1 + 2 sum(rho ** 2) over the lags. Each pair of volumes is squared before the
    mean is taken, because censoring leaves an unknown interval between two stored volumes.
    """
    factors = [_estimate_run_correlation_time(run) for run in runs]
    return float(np.average(factors, weights=[len(run) for run in runs]))


def _estimate_run_correlation_time(run: np.ndarray) -> float:
    patterns = np.nan_to_num(standardise_series(run))
    patterns /= np.linalg.norm(patterns, axis=1, keepdims=True).clip(1e-12)

    def compute_similarity(lag: int) -> float:
        return float(np.mean(np.einsum("tp,tp->t", patterns[lag:], patterns[:-lag]) ** 2))

    max_lag = min(len(run) // 2, _MAX_LAG)
    # Distant volumes are independent, so their similarity is the floor that spatial correlation sets.
    floor = np.mean([compute_similarity(lag) for lag in range(max_lag // 2 + 1, max_lag + 1)])
    factor = 1.0
    for lag in range(1, max_lag // 2 + 1):
        dependence = (compute_similarity(lag) - floor) / max(1 - floor, 1e-6)
        if dependence < _NEGLIGIBLE_DEPENDENCE:
            break
        factor += 2 * dependence
    return float(factor)
