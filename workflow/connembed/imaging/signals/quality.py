"""Denoising a run's region signals, completing its record, and applying the `quality` limits."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.records import RegistrationLimits, RunRecord
from connembed.imaging.signals.confounds import (
    ConfoundColumns,
    compute_low_motion_mask,
    compute_steady_state_mask,
    read_confounds,
    resolve_preset,
    select_regressors,
)
from connembed.imaging.signals.denoising import denoise_series, limit_band_to_nyquist
from connembed.imaging.spaces import SURFACE_SPACE
lazy from connembed.config.imaging import DenoiseConfig, QualityConfig


class DenoisingSettings(NamedTuple):
    """The settings of a cohort on which the denoising job depends."""

    denoise: DenoiseConfig
    quality: QualityConfig
    dummy_scans: int | None


def denoise_and_check_run(
    run: RunIntermediate,
    confounds: str | ConfoundColumns | None,
    scan_space: str,
    atlas_spaces: Mapping[str, str],
    settings: DenoisingSettings,
) -> None:
    """Complete the record of `run`, and add `series/ATLAS` (retained volumes, P) unless it is excluded.

    `confounds` is a table's path or its columns. If it is None, the signals are taken to be denoised, and
    are only censored and standardised.
    """
    record, quality = run.record, settings.quality
    record.scan_space, record.atlas_spaces = scan_space, dict(atlas_spaces)
    for name, space in atlas_spaces.items():
        if space not in (scan_space, SURFACE_SPACE):
            run.add_notes(f"Scan in {scan_space}, atlas {name} in {space}: borders may be a few mm off.")
    with run.exclude_on_error():
        limits = RegistrationLimits(*(getattr(quality, name) for name in RegistrationLimits._fields))
        if (metrics := record.registration_metrics) and (violation := metrics.find_violation(limits)):
            raise ScanError(f"registration failed: {violation}", code="registration-failed")
    with run.exclude_on_error():
        if confounds and record.acquired_count:
            design = _build_design_matrix(run, confounds, record.acquired_count, settings)
        else:
            run.raise_if_excluded()
            _check_retained_volumes(run, np.ones_like(run.arrays["kept"]), quality)
            design = np.zeros((len(run.arrays["kept"]), 0))
        series, degrees_of_freedom, record.coverage = {}, 0, {}
        repetition_time = record.repetition_time or 1.0  # unknown only if there is no filter to need it
        for name in atlas_spaces:
            coverage = run.arrays[f"coverage/{name}"]
            signals = np.where(coverage >= quality.min_coverage, run.arrays[f"means/{name}"], np.nan)
            series[f"series/{name}"], degrees_of_freedom = denoise_series(
                signals, design, run.arrays["kept"], record.passband, repetition_time
            )
            is_missing = np.isnan(series[f"series/{name}"][0])
            record.coverage[name] = round(float(coverage.mean()), 4)
            record.missing_regions[name] = run.arrays[f"ids/{name}"][is_missing].tolist()
        if confounds:
            _check_degrees_of_freedom(record, degrees_of_freedom, quality.min_dof)
        run.arrays |= series


def _build_design_matrix(
    run: RunIntermediate, confounds: str | ConfoundColumns, volume_count: int, settings: DenoisingSettings
) -> np.ndarray:
    """Store the mask of retained volumes and the filter's passband, and return the regressors (T, k)."""
    record, config = run.record, resolve_preset(settings.denoise)
    record.denoise_settings = dict(vars(config))
    columns = read_confounds(confounds, volume_count) if isinstance(confounds, str) else confounds
    steady_mask = compute_steady_state_mask(columns, volume_count, settings.dummy_scans)
    if "framewise_displacement" in columns:
        run.arrays["displacement"] = columns["framewise_displacement"]
    run.arrays["kept"] = steady_mask
    with run.exclude_on_error():
        if config.censor:
            run.arrays["kept"] = steady_mask & compute_low_motion_mask(columns, config)
    _check_retained_volumes(run, steady_mask, settings.quality)
    regressors = select_regressors(columns, config)
    assert record.repetition_time
    record.passband, notes = limit_band_to_nyquist(
        (config.high_pass, config.low_pass), record.repetition_time
    )
    record.regressor_names = list(regressors)
    run.add_notes(*notes)
    return np.reshape(list(regressors.values()), (len(regressors), volume_count)).T


def _check_retained_volumes(run: RunIntermediate, steady_mask: np.ndarray, quality: QualityConfig) -> None:
    """Record the motion between steady-state volumes. Raise ScanError if too few volumes are retained."""
    record = run.record
    if (displacement := run.arrays.get("displacement")) is not None:
        valid = displacement[1:][steady_mask[1:] & steady_mask[:-1] & np.isfinite(displacement[1:])]
        if valid.size:
            record.mean_displacement, record.max_displacement = float(valid.mean()), float(valid.max())
    run.raise_if_excluded()
    retained_count = record.retained_count = int(run.arrays["kept"].sum())
    record.censored_fraction = round(1 - retained_count / max(int(steady_mask.sum()), 1), 4)
    if record.censored_fraction > quality.max_censored:
        raise ScanError(
            f"{record.censored_fraction:.0%} of the volumes are censored, "
            f"over quality.max_censored ({quality.max_censored:g})",
            code="too-much-censored",
        )
    if record.repetition_time and (seconds := retained_count * record.repetition_time) < quality.min_seconds:
        raise ScanError(
            f"too short: {retained_count} usable volumes make {seconds:g} s "
            f"(quality.min_seconds is {quality.min_seconds:g})",
            code="run-too-short",
        )
    if retained_count < 3:
        raise ScanError(f"too short: {retained_count} usable volumes", code="run-too-short")


def _check_degrees_of_freedom(record: RunRecord, degrees_of_freedom: int, minimum: int) -> None:
    record.degrees_of_freedom = degrees_of_freedom
    if degrees_of_freedom < minimum:
        raise ScanError(
            f"{len(record.regressor_names or [])} regressors{' and the filter' * any(record.passband)} leave "
            f"{degrees_of_freedom} degrees of freedom in {record.retained_count} volumes, "
            f"under quality.min_dof ({minimum})",
            code="too-few-degrees-of-freedom",
        )
