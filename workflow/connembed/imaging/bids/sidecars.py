"""Reading JSON sidecars, and determining a run's repetition time."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from connembed.errors import ScanError, raise_if_system_error

MIN_REPETITION_TIME, MAX_REPETITION_TIME = 0.03, 30.0  # seconds


def read_sidecars(paths: Iterable[str | Path]) -> dict[str, Any]:
    """Merge the JSON objects at `paths`; a later one overrides an earlier one."""
    metadata: dict[str, Any] = {}
    for path in paths:
        try:
            metadata |= json.loads(Path(path).read_bytes())
        except (OSError, TypeError, ValueError) as error:
            raise ScanError(
                f"the sidecar {Path(path).name} cannot be read ({error})", code="invalid-sidecar"
            ) from error
    return metadata


def read_optional_sidecars(paths: Iterable[str | Path]) -> dict[str, Any]:
    """Merge those of `paths` that exist. Return an empty dict if one is not a JSON object."""
    try:
        return read_sidecars(path for path in paths if Path(path).exists())
    except ScanError as error:
        raise_if_system_error(error)
        return {}


def resolve_repetition_time(
    metadata: Mapping[str, Any], header_value: float, configured_value: float | None
) -> tuple[float, list[str]]:
    """Return the repetition time in seconds, and notes on it.

    `metadata` takes precedence over `configured_value`, and that over `header_value`. There is no default:
    if none gives a plausible value, ScanError is raised.
    """
    sidecar_value = (
        _compute_onset_spacing(metadata["VolumeTiming"])
        if metadata.get("VolumeTiming")
        else metadata.get("RepetitionTime")
    )
    if sidecar_value is None and configured_value:
        seconds, notes = float(configured_value), []
    elif sidecar_value is None:
        if not header_value > 0:
            raise ScanError(
                "no repetition time: no sidecar gives RepetitionTime, and the header's 0 or 1 "
                "is a placeholder; set `repetition_time`",
                code="missing-repetition-time",
            )
        seconds, notes = header_value, ["The repetition time is the header's: no sidecar gives one."]
    else:
        try:
            seconds, notes = float(sidecar_value), []
        except TypeError, ValueError:
            raise ScanError(
                f"the sidecar's RepetitionTime, {sidecar_value!r}, is not a number", code="invalid-sidecar"
            ) from None
    if seconds >= 100:
        notes.append(f"A repetition time of {seconds:g} was read as milliseconds.")
        seconds /= 1000
    if not MIN_REPETITION_TIME <= seconds <= MAX_REPETITION_TIME:
        raise ScanError(
            f"a repetition time of {seconds:g} s is outside {MIN_REPETITION_TIME:g} to "
            f"{MAX_REPETITION_TIME:g} s; correct RepetitionTime",
            code="invalid-repetition-time",
        )
    if (
        (sidecar_value or configured_value)
        and header_value > 0
        and not np.isclose(header_value, seconds, rtol=0.01)
    ):
        origin = "sidecar's" if sidecar_value else "configured"
        notes.append(
            f"The {origin} repetition time, {seconds:g} s, overrides the header's, {header_value:g}."
        )
    return seconds, notes


def _compute_onset_spacing(onsets: Any) -> float:
    """Return the interval of `VolumeTiming`. Filters, derivatives and slice timing need it to be constant."""
    try:
        intervals = np.diff(np.array(onsets, float, ndmin=1).ravel())
        shortest, longest = intervals.min(), intervals.max()
    except TypeError, ValueError:
        raise ScanError("the sidecar's VolumeTiming is not a list of times", code="invalid-sidecar") from None
    if not longest - shortest <= 0.01 * longest:
        raise ScanError(
            f"its volumes are unevenly spaced (VolumeTiming has steps of {shortest:g} to {longest:g} s), "
            "which the denoising does not support",
            code="uneven-volume-timing",
        )
    return float(intervals.mean())
