"""Denoising region series: censor, interpolate, filter, regress, standardise (Lindquist et al. 2019)."""

import numpy as np
lazy from scipy.interpolate import CubicSpline
lazy from scipy.signal import butter, sosfiltfilt

from connembed.errors import ScanError

type Passband = tuple[float | None, float | None]  # the high-pass and low-pass cutoffs, in hertz

FILTER_ORDER = 5


def limit_band_to_nyquist(band: Passband, repetition_time: float) -> tuple[Passband, list[str]]:
    """Return `band` without the cutoffs at or above the Nyquist frequency, and a note for each of those."""
    nyquist = 0.5 / repetition_time
    high_pass, low_pass = (cutoff if cutoff and cutoff < nyquist else None for cutoff in band)
    return (high_pass, low_pass), [
        f"The {name} edge of {cutoff:g} Hz was dropped: the Nyquist frequency is {nyquist:.3g} Hz."
        for name, cutoff in zip(("high-pass", "low-pass"), band, strict=True)
        if cutoff and cutoff >= nyquist
    ]


def filter_columns(
    columns: np.ndarray, retained_mask: np.ndarray, band: Passband, repetition_time: float
) -> np.ndarray:
    """Return the retained rows of `columns` (T, n), after a zero-phase Butterworth filter.

    Censored rows inside the run are first interpolated by a cubic spline; those at its ends are trimmed.
    """
    if not any(band):
        return columns[retained_mask]
    rows = np.flatnonzero(retained_mask)
    span = np.arange(rows[0], rows[-1] + 1)
    interpolated = columns[span] if len(span) == len(rows) else CubicSpline(rows, columns[rows])(span)
    filter_type = "bandpass" if all(band) else "highpass" if band[0] else "lowpass"
    cutoffs = band if all(band) else band[0] or band[1]
    sections = butter(FILTER_ORDER, cutoffs, filter_type, output="sos", fs=1 / repetition_time)
    try:
        return sosfiltfilt(sections, interpolated, axis=0)[retained_mask[span]]
    except ValueError as error:
        raise ScanError(f"{len(span)} volumes are too few to filter", code="run-too-short") from error


def denoise_series(
    series: np.ndarray,
    confounds: np.ndarray,
    retained_mask: np.ndarray,
    band: Passband,
    repetition_time: float,
) -> tuple[np.ndarray, int]:
    """Regress `confounds` (T, k) out of `series` (T, P). Return z-scores and the degrees of freedom.

    Only the retained volumes are returned. A region that is missing, constant or fully explained is NaN.
    """
    series, region_count = np.nan_to_num(series), series.shape[1]
    magnitudes = np.abs(series[retained_mask]).max(axis=0)
    columns = np.hstack([series, confounds])
    is_varying = np.ptp(columns[retained_mask], axis=0) > 0
    columns = filter_columns(columns, retained_mask, band, repetition_time)
    columns = (columns - columns.mean(axis=0)) * is_varying
    series, confounds = columns[:, :region_count], columns[:, region_count:][:, is_varying[region_count:]]
    basis, singular_values, _ = np.linalg.svd(
        confounds / np.linalg.norm(confounds, axis=0), full_matrices=False
    )
    basis = basis[:, singular_values > 1e-13]
    series = series - basis @ (basis.T @ series)
    deviations = series.std(axis=0, ddof=1)
    band_fraction = ((band[1] or 0.5 / repetition_time) - (band[0] or 0)) * 2 * repetition_time
    degrees_of_freedom = int(round(len(series) * band_fraction, 6)) - basis.shape[1] - 1
    return series / np.where(deviations > 1e-9 * magnitudes, deviations, np.nan), max(degrees_of_freedom, 0)
