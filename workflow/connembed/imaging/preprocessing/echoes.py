"""Combining the echoes of a multi-echo run by T2* weighting (Posse et al. 1999)."""

from collections.abc import Sequence

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.images.nifti import NiftiFile, open_run

MIN_T2STAR, MAX_T2STAR = 0.002, 0.3  # seconds; estimates are clipped to this range


def open_echoes(paths: Sequence[str]) -> list[NiftiFile]:
    """Open each echo. Raise ScanError unless all have the same grid and volume count."""
    echoes = [open_run(path) for path in paths]
    first = echoes[0]
    for echo in echoes[1:]:
        is_same_shape = (echo.grid.data.shape, echo.volume_count) == (
            first.grid.data.shape,
            first.volume_count,
        )
        if not (is_same_shape and np.allclose(echo.grid.affine, first.grid.affine, atol=0.01)):
            raise ScanError(
                f"the echoes {first.path.name} and {echo.path.name} differ in grid or in length",
                code="echo-mismatch",
            )
    return echoes


def estimate_t2star(mean_signals: np.ndarray, echo_times: Sequence[float]) -> np.ndarray:
    """Return T2* (...) in seconds from `mean_signals` (E, ...), by a log-linear fit.

    Each echo is weighted by its squared signal, so that one at the noise floor does not flatten the slope.
    """
    mean_signals = np.maximum(mean_signals, 1e-6 * mean_signals.max(), dtype=float)
    times = np.reshape(echo_times, (-1,) + (1,) * (mean_signals.ndim - 1))
    weights = mean_signals**2 / (mean_signals**2).sum(axis=0)
    centered = times - (weights * times).sum(axis=0)
    decay_rate = -(weights * centered * np.log(mean_signals)).sum(axis=0) / (weights * centered**2).sum(
        axis=0
    )
    return 1 / np.clip(decay_rate, 1 / MAX_T2STAR, 1 / MIN_T2STAR)


def compute_echo_weights(mean_signals: np.ndarray, echo_times: Sequence[float]) -> np.ndarray:
    """Return weights (E, ...) that sum to 1 at each voxel, in proportion to each echo's BOLD contrast."""
    t2star = estimate_t2star(mean_signals, echo_times)
    weights = np.array([time * np.exp(-time / t2star) for time in echo_times])
    return (weights / weights.sum(axis=0)).astype(np.float32)
