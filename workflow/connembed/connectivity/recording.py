"""One participant's series and matrices for one atlas."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from connembed.connectivity.matrices import (
    compute_matrix_logarithm,
    compute_topographic,
    low_order,
    standardise_series,
)
from connembed.errors import InputError

RIDGE = 1.0  # added to the eigenvalues of R before any logarithm


class Recording:
    """The input of the views. Each matrix is computed on first access, and cached.

    `low` and `high` are in single precision, as the workflow stores them.
    """

    def __init__(self, *runs: np.ndarray) -> None:
        self._runs = list(runs)

    @property
    def runs(self) -> list[np.ndarray]:
        """Each run's (volumes, regions) series."""
        return self._runs

    @property
    def region_count(self) -> int:
        return self.runs[0].shape[1]

    @property
    def run_lengths(self) -> tuple[int, ...]:
        """In descending order."""
        return tuple(sorted(map(len, self.runs), reverse=True))

    @property
    def run_matrices(self) -> list[np.ndarray]:
        """Each run's correlations, for a scan that was given as ready-made matrices."""
        return [self.low]

    @property
    def missing_mask(self) -> np.ndarray:
        """The regions that are constant or have a missing value. For series, no matrix is computed."""
        if not all(map(len, runs := self.runs)):
            return np.isnan(self.low.diagonal())
        minima, maxima = np.array([(run.min(axis=0), run.max(axis=0)) for run in runs]).swapaxes(0, 1)
        return ~(np.isfinite(minima) & np.isfinite(maxima) & (minima < maxima)).all(axis=0)

    @property
    def windows(self) -> list[Recording]:
        """The parts of the scan that a view is averaged over."""
        return [self]

    @cached_property
    def low(self) -> np.ndarray:
        runs = self.runs
        pooled = runs[0] if len(runs) == 1 else np.concatenate([standardise_series(run) for run in runs])
        return low_order(pooled).astype(np.float32)

    @cached_property
    def high(self) -> np.ndarray:
        return compute_topographic(self.low).astype(np.float32)

    @cached_property
    def log(self) -> np.ndarray:
        return compute_matrix_logarithm(self.low, RIDGE)


class MatrixRecording(Recording):
    """A scan that is known by its correlations alone."""

    def __init__(self, correlations: np.ndarray) -> None:
        super().__init__(np.empty((0, len(correlations))))
        self.low = correlations


class ReorderedRecording(Recording):
    """A recording with its regions in another order. `order` gives each one's column, or -1 if absent."""

    def __init__(self, recording: Recording, order: np.ndarray) -> None:
        self.recording, self.order = recording, order

    @property
    def runs(self) -> list[np.ndarray]:
        return [reorder_regions(run, self.order, (1,)) for run in self.recording.runs]

    @property
    def run_matrices(self) -> list[np.ndarray]:
        return [reorder_regions(matrix, self.order, (0, 1)) for matrix in self.recording.run_matrices]

    @cached_property
    def windows(self) -> list[Recording]:
        return [ReorderedRecording(window, self.order) for window in self.recording.windows]

    @cached_property
    def low(self) -> np.ndarray:
        return reorder_regions(self.recording.low, self.order, (0, 1))


def reorder_regions(values: np.ndarray, order: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Return `values` indexed by `order` along `axes`, with NaN where it is -1."""
    if np.array_equal(order, np.arange(values.shape[axes[0]])):
        return values
    values = np.pad(values, [(0, int(axis in axes)) for axis in range(values.ndim)], constant_values=np.nan)
    for axis in axes:
        values = values.take(order, axis)
    return values


def convert_to_recording(scan: ArrayLike | Recording, region_count: int | None = None) -> Recording:
    """Return `scan` as a Recording. Raise InputError unless its shape is (n_volumes, `region_count`)."""
    if not isinstance(scan, Recording) and np.ndim(scan) != 2:
        raise InputError(
            f"Expected one (volumes, regions) array for each participant, got shape {np.shape(scan)}.",
            code="invalid-shape",
        )
    recording = scan if isinstance(scan, Recording) else Recording(np.asarray(scan))
    if region_count not in (None, recording.region_count):
        raise InputError(
            f"Every array must have {region_count} regions as its columns, got {recording.region_count}.",
            code="region-count-mismatch",
            hint="If the regions are in rows, transpose the arrays.",
        )
    return recording
