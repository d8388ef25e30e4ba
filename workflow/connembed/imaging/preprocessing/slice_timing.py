"""Slice-timing correction: interpolating every slice to the middle of its volume's acquisition."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

KERNEL_HALF_WIDTH = 3  # volumes


def compute_slice_shifts(
    metadata: Mapping[str, Any],
    repetition_time: float,
    shape: tuple[int, ...],
    header_axis: int | None = None,
) -> np.ndarray:
    """Return each slice's time shift in volumes, in a shape that broadcasts over a volume of `shape`.

    The slice axis is `SliceEncodingDirection`, or else `header_axis`, or else the third.
    Raise ValueError if `SliceTiming` in `metadata` is inconsistent with the image.
    """
    direction = str(
        metadata.get("SliceEncodingDirection", "k" if header_axis is None else "ijk"[header_axis])
    )
    if direction.rstrip("-") not in ("i", "j", "k"):
        raise ValueError(f"SliceEncodingDirection is {direction!r}")
    slice_axis = "ijk".index(direction[0])
    times = np.array(metadata["SliceTiming"], float, ndmin=1)[:: -1 if direction.endswith("-") else 1]
    if times.shape != (shape[slice_axis],):
        raise ValueError(f"SliceTiming has {times.size} entries for {shape[slice_axis]} slices")
    if not (times.min() >= 0 and times.max() <= repetition_time):
        raise ValueError(f"SliceTiming is not in seconds within the repetition time of {repetition_time:g} s")
    shifts = ((times.min() + times.max()) / 2 - times) / repetition_time
    return shifts.reshape([-1 if axis == slice_axis else 1 for axis in range(3)])


def correct_slice_timing(
    volumes: Iterator[np.ndarray], shifts: np.ndarray, non_steady_count: int = 0
) -> Iterable[np.ndarray]:
    """Yield `volumes` after streaming Lanczos interpolation. The first `non_steady_count` are unchanged."""
    lags = range(-KERNEL_HALF_WIDTH, KERNEL_HALF_WIDTH + 1)
    taps = np.array([np.sinc(shifts - lag) * np.sinc((shifts - lag) / lags.stop) for lag in lags])
    taps = (taps / taps.sum(axis=0)).astype(np.float32)
    yield from islice(volumes, non_steady_count)
    window = deque(repeat(next(volumes), KERNEL_HALF_WIDTH + 1), maxlen=len(taps))
    for volume in chain(volumes, repeat(None, KERNEL_HALF_WIDTH)):
        window.append(window[-1] if volume is None else volume)
        if len(window) == len(taps):
            total = taps[0] * window[0]
            for index in range(1, len(taps)):
                total += taps[index] * window[index]
            yield total
