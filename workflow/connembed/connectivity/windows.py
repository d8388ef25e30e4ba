"""Cutting scans into windows of one length, since the expected value of a view depends on the length."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from connembed.connectivity.acquisition import estimate_correlation_time
from connembed.connectivity.matrices import pool_correlations
from connembed.connectivity.recording import MatrixRecording, Recording

TOLERANCE = 0.05  # the relative difference in length that counts as negligible
_MIN_VOLUME_COUNT = 5

type RunLengths = tuple[int, ...]


@dataclass(frozen=True)
class WindowRule:
    """A window is one segment from each of `len(lengths)` runs.

    `lengths` is in descending order, and all zero for ready-made matrices, whose runs stay whole. It counts
    independent volumes if `effective`, and otherwise volumes.
    `volume_count` is the median size of a window in volumes.
    """

    lengths: tuple[float, ...] = ()
    effective: bool = False
    volume_count: int = 0

    @classmethod
    def fit(cls, run_lengths: Sequence[RunLengths], get_correlation_times: Callable[[], np.ndarray]) -> Self:
        """Return the longest window that every scan can supply."""
        run_count = min(map(len, run_lengths))
        lengths = np.array([runs[:run_count] for runs in run_lengths])
        shortest = lengths.min(axis=0)
        if lengths.sum(axis=1).max() <= (1 + TOLERANCE) * shortest.sum():
            return cls(tuple(shortest.tolist()), False, int(shortest.sum()))
        # Censoring scattered volumes loses less information than truncating as many, so count information.
        times = get_correlation_times()
        shortest = (lengths / times[:, None]).min(axis=0)
        return cls(tuple(shortest.tolist()), True, round(shortest.sum() * np.median(times)))

    def is_satisfied_by(
        self, run_lengths: Sequence[RunLengths], get_correlation_times: Callable[[], np.ndarray]
    ) -> bool:
        """Return whether every scan can supply a window."""
        if not self.lengths or any(self.lengths) != any(run_lengths[0]):
            return False
        times = get_correlation_times() if self.effective else np.ones(len(run_lengths))
        return all(
            _can_supply(runs, np.multiply(self.lengths, time))
            for runs, time in zip(run_lengths, times, strict=True)
        )

    def keeps_whole(self, run_lengths: RunLengths) -> bool:
        """Return whether the only window of a scan with these `run_lengths` is the scan itself."""
        return not self.lengths or (not self.effective and run_lengths == self.lengths)

    def cuts_scan(self, volume_count: int | None, run_count: int | None) -> bool:
        """Return whether a scan of `volume_count` volumes in `run_count` runs may exceed one window."""
        return (
            self.effective or (volume_count or 0) > self.volume_count or (run_count or 0) > len(self.lengths)
        )

    def cut_windows(self, scan: Recording) -> Iterator[Recording]:
        """Yield evenly spaced windows that cover the runs of `scan`. A short run is taken whole."""
        if not any(self.lengths):
            matrices = scan.run_matrices
            for indices in _group_runs(len(matrices), len(self.lengths)):
                yield MatrixRecording(pool_correlations([matrices[index] for index in indices]))
            return
        runs = sorted(scan.runs, key=len, reverse=True)
        time = estimate_correlation_time(runs) if self.effective else 1
        lengths = [max(round(length * time), _MIN_VOLUME_COUNT) for length in self.lengths[: len(runs)]]
        for group_index, indices in enumerate(_group_runs(len(runs), len(lengths))):
            pairs = [(runs[index], length) for index, length in zip(indices, lengths, strict=True)]
            if group_index and not _can_supply([len(run) for run, _ in pairs], lengths):
                return
            ratio = sum(len(run) for run, _ in pairs) / sum(lengths)
            for position in np.linspace(0, 1, max(math.ceil(ratio - TOLERANCE), 1)):
                yield Recording(
                    *(run[round(position * max(len(run) - length, 0)) :][:length] for run, length in pairs)
                )


def _group_runs(run_count: int, group_size: int) -> Iterator[list[int]]:
    """Yield the run indices of each group. The last group is filled up with the first runs."""
    for first in range(0, run_count, group_size):
        yield sorted({index % run_count for index in range(first, first + group_size)})


def _can_supply(run_lengths: Sequence[int], lengths: Sequence[float] | np.ndarray) -> bool:
    return len(run_lengths) >= len(lengths) and all(
        available >= (1 - TOLERANCE) * required
        for available, required in zip(run_lengths, lengths, strict=False)
    )
