"""Computing the confounds of a raw run, with fMRIPrep's column names and definitions."""

from typing import Any

import numpy as np

from connembed.imaging.signals.confounds import (
    EXPANSION_SUFFIXES,
    MOTION_COLUMNS,
    ConfoundColumns,
    expand_confound,
)

HEAD_RADIUS = 50.0  # millimetres (Power et al. 2012)
DRIFT_PERIOD = 128.0  # seconds


def add_expansions(columns: ConfoundColumns) -> ConfoundColumns:
    """Return `columns` with the derivative, the square and the squared derivative of each."""
    return {
        name + suffix: expand_confound(values, suffix)
        for name, values in columns.items()
        for suffix in EXPANSION_SUFFIXES["full"]
    }


def compute_motion_confounds(motion: np.ndarray, non_steady_count: int) -> ConfoundColumns:
    """Return the expansions and displacement of `motion` (T, 6), and a flag for each non-steady volume."""
    differences = np.abs(np.diff(motion, axis=0, prepend=np.nan))
    flags = {
        f"non_steady_state_outlier{index:02d}": 1.0 * (np.arange(len(motion)) == index)
        for index in range(non_steady_count)
    }
    displacement = differences[:, :3].sum(axis=1) + HEAD_RADIUS * differences[:, 3:].sum(axis=1)
    return (
        add_expansions(dict(zip(MOTION_COLUMNS, motion.T, strict=True)))
        | {"framewise_displacement": displacement}
        | flags
    )


def build_cosine_basis(volume_count: int, repetition_time: float) -> np.ndarray:
    """Return the orthonormal cosines (T, k) whose periods exceed `DRIFT_PERIOD`."""
    orders = np.arange(1, min(volume_count, int(2 * volume_count * repetition_time / DRIFT_PERIOD) + 1))
    return np.sqrt(2 / volume_count) * np.cos(
        np.pi / volume_count * np.outer(np.arange(volume_count) + 0.5, orders)
    )


def compute_dvars(voxels: np.ndarray) -> ConfoundColumns:
    """Return DVARS of brain `voxels` (T, n) at a median of 1,000, and standardised DVARS (Nichols 2017)."""
    voxels = voxels * np.float32(1000 / (np.median(voxels[-1]) or 1000))
    lower, upper = np.percentile(voxels, [25, 75], axis=0)
    centered = voxels - voxels.mean(axis=0)
    autocorrelation = (centered[1:] * centered[:-1]).sum(axis=0) / np.maximum(
        (centered**2).sum(axis=0), 1e-12
    )
    expected = np.mean(np.sqrt(2 * (1 - autocorrelation)) * (upper - lower) / 1.349)
    dvars = np.r_[np.nan, np.sqrt(np.mean(np.diff(voxels, axis=0) ** 2, axis=1))]
    return {"dvars": dvars, "std_dvars": dvars / (expected or np.nan)}


def compute_compcor(voxels: np.ndarray, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the components (T, k) that explain half the variance of `voxels` (T, n), and their fractions."""
    voxels = voxels - voxels.mean(axis=0, dtype=float)
    voxels -= drift @ (drift.T @ voxels)
    voxels /= np.maximum(voxels.std(axis=0), 1e-12)
    variances, components = (array[..., ::-1] for array in np.linalg.eigh(voxels @ voxels.T))
    if not variances[0] > 0:
        return components[:, :0], variances[:0]
    fractions = variances / variances.sum()
    components = components[:, : np.searchsorted(np.cumsum(fractions), 0.5) + 1]
    signs = np.sign(components[np.abs(components).argmax(axis=0), np.arange(components.shape[1])])
    return components * signs, fractions[: components.shape[1]]


def compute_signal_confounds(
    tissue_signals: ConfoundColumns,
    brain_voxels: np.ndarray,
    noise_voxels: np.ndarray,
    repetition_time: float,
    non_steady_count: int,
) -> tuple[ConfoundColumns, dict[str, Any]]:
    """Return the confounds that derive from voxel series, and the sidecar of the CompCor components."""
    drift = build_cosine_basis(len(brain_voxels) - non_steady_count, repetition_time)
    components, fractions = compute_compcor(noise_voxels[non_steady_count:], drift)
    columns = add_expansions(tissue_signals) | compute_dvars(brain_voxels)
    for pattern, matrix in (("cosine{:02d}", drift), ("a_comp_cor_{:02d}", components)):
        columns |= {
            pattern.format(index): np.pad(values, (non_steady_count, 0))
            for index, values in enumerate(matrix.T)
        }
    metadata = {"Method": "aCompCor", "Mask": "combined", "Retained": True}
    return columns, {
        f"a_comp_cor_{index:02d}": metadata | {"VarianceExplained": fraction}
        for index, fraction in enumerate(fractions)
    }
