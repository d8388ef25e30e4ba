"""Sampling a raw run's voxels with correction for slice timing and head motion."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from connembed.imaging.images.nifti import NiftiFile, replace_non_finite
from connembed.imaging.preprocessing.slice_timing import correct_slice_timing


def iter_corrected_voxels(
    run: NiftiFile,
    poses: np.ndarray,
    slice_shifts: np.ndarray | None,
    non_steady_count: int,
    voxels: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield, for each volume, the corrected values at `voxels`: flat Fortran indices into the reference."""
    indices = np.vstack([*np.unravel_index(voxels, run.grid.data.shape, order="F"), np.ones(len(voxels))])
    voxel_matrices = np.linalg.inv(run.grid.affine) @ poses @ run.grid.affine
    volumes = (
        run.iter_volumes()
        if slice_shifts is None
        else correct_slice_timing(run.iter_volumes(), slice_shifts, non_steady_count)
    )
    for volume, matrix in zip(volumes, voxel_matrices, strict=True):
        yield _interpolate_spline(
            volume, np.clip(matrix[:3] @ indices, 0, np.array(volume.shape)[:, None] - 1)
        )


def _interpolate_spline(volume: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Interpolate at voxel `coordinates` (3, n) by quadratic spline; a linear one's blur depends on motion.

    A non-finite voxel gives NaN, and is replaced by its neighbours' mean when they are interpolated.
    """
    interpolate = partial(ndimage.map_coordinates, coordinates=coordinates, output=np.float32, mode="mirror")
    if (is_finite := np.isfinite(volume)).all():
        return interpolate(volume, order=2)
    total, count = (ndimage.uniform_filter(replace_non_finite(array)) for array in (volume, is_finite))
    filled = np.where(is_finite, volume, total / np.maximum(count, 0.01))
    return np.where(interpolate(is_finite, order=0), interpolate(filled, order=2), np.nan)
