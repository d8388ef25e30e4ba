"""The two kinds of volumetric atlas: a label image, and a stack of probabilistic maps."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from nibabel.affines import apply_affine
from scipy import sparse

from connembed.errors import ScanError, StudyError
from connembed.imaging.atlases.base import (
    BrainAtlas,
    ResampledAtlas,
    compute_argmax_labels,
    labels_to_weights,
)
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.images.volume import Volume, Warp


@dataclass
class LabelAtlas(BrainAtlas):
    """`labels` holds 0 for the background and k for the region `ids[k - 1]`."""

    kind = "labels"
    labels: Volume

    def get_labeled_voxels(self) -> tuple[np.ndarray, np.ndarray]:
        is_labeled = self.labels.data > 0
        return self.labels.data[is_labeled] - 1, self.labels.get_coordinates(is_labeled)

    def resample_to(self, grid: Volume, warp: Warp) -> ResampledAtlas:
        """Resample by nearest neighbour to `grid`, which `warp` maps to the atlas's space."""
        region_indices, points = self.get_labeled_voxels()
        is_in_view = grid.contains_points(apply_affine(np.linalg.inv(warp.matrix), points))
        weights = labels_to_weights(warp.resample_labels(self.labels, grid).ravel("F"), len(self.ids))
        return ResampledAtlas(weights, np.bincount(region_indices, is_in_view) / np.bincount(region_indices))


@dataclass
class ProbabilisticAtlas(BrainAtlas):
    """Volume k of the 4-D `file` holds the voxel weights of region k. The maps may overlap."""

    kind = "maps"
    file: NiftiFile

    @cached_property
    def maps(self) -> sparse.csr_array:
        """The weights (P, voxels). Read on first use: a thousand maps take seconds, and a plan needs none."""
        values, columns = [], []
        try:
            for volume in self.file.iter_volumes():
                flat_volume = volume.ravel("F")
                nonzero = np.flatnonzero(flat_volume != 0).astype(np.int32)
                columns.append(nonzero[np.isfinite(flat_volume[nonzero])])
                values.append(flat_volume[columns[-1]].astype(float))
        except ScanError as error:
            raise StudyError(f"Atlas {self.file.path}: {error}.", code=error.code) from error
        row_offsets = np.cumsum([0, *map(len, columns)])
        shape = len(self.ids), self.file.grid.data.size
        return sparse.csr_array((np.concatenate(values), np.concatenate(columns), row_offsets), shape)

    def get_labeled_voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """Assign each voxel to the map that is largest there."""
        labels = compute_argmax_labels(self.maps.tocsc())
        voxels = np.flatnonzero(labels)
        return labels[voxels] - 1, self._get_coordinates(voxels)

    def resample_to(self, grid: Volume, warp: Warp) -> ResampledAtlas:
        """Resample to `grid` by linear interpolation, as nilearn's NiftiMapsMasker does."""
        atlas_grid, magnitudes = self.file.grid, abs(self.maps)
        support = magnitudes.sum(axis=0) > 0
        is_in_view = np.zeros(len(support))
        is_in_view[support] = grid.contains_points(
            apply_affine(np.linalg.inv(warp.matrix), self._get_coordinates(np.flatnonzero(support)))
        )
        points = warp(grid.get_coordinates()).reshape(*grid.data.shape, 3).reshape(-1, 3, order="F")
        interpolator = _build_trilinear_matrix(
            atlas_grid.with_data(support.reshape(atlas_grid.data.shape, order="F")), points
        )
        return ResampledAtlas(
            (self.maps @ interpolator).tocsc(),
            magnitudes @ is_in_view / np.maximum(magnitudes.sum(axis=1), 1e-300),
        )

    def _get_coordinates(self, flat_indices: np.ndarray) -> np.ndarray:
        grid = self.file.grid
        return apply_affine(
            grid.affine, np.column_stack(np.unravel_index(flat_indices, grid.data.shape, order="F"))
        )


def _build_trilinear_matrix(support: Volume, points: np.ndarray) -> sparse.csr_array:
    """Return the matrix (voxels, n) that interpolates at `points` (n, 3) an image that is 0 off `support`."""
    shape = np.array(support.data.shape)[:, None]
    # Rounding keeps two grids identical whose affines differ only by floating-point error.
    coordinates = np.round(support.to_voxel_coordinates(points), 6)
    is_inside = ((coordinates >= 0) & (coordinates <= shape - 1)).all(axis=0)
    is_inside[is_inside] = (
        support.with_data(support.data.astype(np.float32)).interpolate_at(points[is_inside]) > 0
    )
    coordinates, columns = coordinates[:, is_inside], np.flatnonzero(is_inside)
    entries = []
    for offset in product((0, 1), repeat=3):
        corners = np.floor(coordinates).astype(int) + np.array(offset)[:, None]
        weights = np.prod(1 - np.abs(coordinates - corners), axis=0)
        is_nonzero = weights > 0
        rows = np.ravel_multi_index(tuple(corners[:, is_nonzero]), support.data.shape, order="F")
        entries.append((weights[is_nonzero], rows, columns[is_nonzero]))
    weights, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((weights, (rows, columns)), (support.data.size, len(points)))
