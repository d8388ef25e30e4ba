"""3-D arrays with world coordinates (RAS+, millimetres), and transforms between them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage


class Volume(NamedTuple):
    """A 3-D array, and the (4, 4) affine from its voxel indices to world coordinates."""

    data: np.ndarray
    affine: np.ndarray

    @property
    def voxel_sizes(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    def with_data(self, data: np.ndarray) -> Volume:
        """Return `data`, which may be flat, as a volume on the same grid."""
        return Volume(data.reshape(self.data.shape), self.affine)

    def get_coordinates(self, mask: np.ndarray | None = None) -> np.ndarray:
        """Return the world coordinates (n, 3) of all voxels, or of those in `mask`, in C order."""
        indices = np.indices(self.data.shape).reshape(3, -1).T if mask is None else np.argwhere(mask)
        return apply_affine(self.affine, indices)

    def to_voxel_coordinates(self, points: np.ndarray) -> np.ndarray:
        """Convert world coordinates (n, 3) to voxel coordinates (3, n)."""
        inverse = np.linalg.inv(self.affine)
        return inverse[:3, :3] @ points.T + inverse[:3, 3:]

    def contains_points(self, points: np.ndarray) -> np.ndarray:
        """Return a mask (n,) of the `points` (n, 3) that lie in the field of view."""
        half_shape = np.array(self.data.shape)[:, None] / 2
        return (np.abs(self.to_voxel_coordinates(points) + 0.5 - half_shape) <= half_shape).all(axis=0)

    def interpolate_at(self, points: np.ndarray, order: int = 1, mode: str = "grid-constant") -> np.ndarray:
        """Return the values at world coordinates (n, 3); by default trilinear, and zero outside the grid."""
        return ndimage.map_coordinates(self.data, self.to_voxel_coordinates(points), order=order, mode=mode)

    def resample_to(self, grid: Volume, matrix: np.ndarray | None = None, mode: str = "nearest") -> Volume:
        """Interpolate linearly on `grid`. `matrix` (4, 4) maps its world coordinates to this volume's."""
        grid_affine = grid.affine if matrix is None else matrix @ grid.affine
        voxel_matrix = np.linalg.inv(self.affine) @ grid_affine
        return grid.with_data(
            ndimage.affine_transform(self.data, voxel_matrix, 0, grid.data.shape, np.float32, 1, mode)
        )

    def compute_local_mean(self, weights: np.ndarray, sigma: float) -> np.ndarray:
        """Return the Gaussian local mean under `weights`. It tends to 0 far from all non-zero weights."""
        weighted_sum, weight_sum = (
            ndimage.gaussian_filter(
                array, sigma / self.voxel_sizes, output=np.float32, mode="constant", truncate=3
            )
            for array in (self.data * weights, weights * np.float32(1))
        )
        return weighted_sum / (weight_sum + np.float32(0.005))

    def smooth_gaussian(self, sigma: float) -> Volume:
        """Convolve with a Gaussian whose standard deviation is `sigma` millimetres."""
        sigmas = sigma / self.voxel_sizes
        return self.with_data(
            ndimage.gaussian_filter(self.data, sigmas, output=np.float32, mode="nearest", truncate=3)
        )

    def crop_to_mask(self, mask: np.ndarray) -> Volume:
        """Return the bounding box of `mask`, or the whole volume if `mask` is empty."""
        for box in ndimage.find_objects(mask.astype(np.int8)):
            return Volume(self.data[box], self.affine @ from_matvec(np.eye(3), [axis.start for axis in box]))
        return self

    def downsample_to(self, voxel_size: float) -> Volume:
        """Average whole blocks of voxels whose size is closest to `voxel_size` millimetres."""
        factors = np.maximum(1, np.round(voxel_size / self.voxel_sizes)).astype(int)
        data = self.data
        for axis, factor in enumerate(factors):
            data = np.moveaxis(data, axis, 0)
            end = len(data) // factor * factor
            total = data[:end:factor].astype(np.float32)
            for start in range(1, factor):
                total += data[start:end:factor]
            data = np.moveaxis(total / np.float32(factor), 0, axis)
        block_affine = np.diag([*factors, 1.0])
        block_affine[:3, 3] = (factors - 1) / 2
        return Volume(data, self.affine @ block_affine)


class Warp(NamedTuple):
    """A transform from a scan to the template: `matrix` (4, 4), and then `displacement` (3, X, Y, Z)."""

    matrix: np.ndarray
    displacement: np.ndarray
    displacement_affine: np.ndarray

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> Warp:
        return cls(matrix, np.zeros((3, 1, 1, 1), np.float32), np.eye(4))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Warp:
        return cls(arrays["matrix"], arrays["field"], arrays["grid"])

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"matrix": self.matrix, "field": self.displacement, "grid": self.displacement_affine}

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Map a scan's world coordinates (n, 3) to template coordinates (n, 3)."""
        transformed = apply_affine(self.matrix, points)
        if not self.displacement.any():
            return transformed
        return transformed + np.column_stack(
            [
                Volume(component, self.displacement_affine).interpolate_at(transformed, mode="nearest")
                for component in self.displacement
            ]
        )

    def resample_labels(self, labels: Volume, grid: Volume) -> np.ndarray:
        """Resample `labels` from the template's space to a scan's `grid`, by nearest neighbour."""
        if self.displacement.any():
            return grid.with_data(labels.interpolate_at(self(grid.get_coordinates()), order=0)).data
        voxel_matrix = np.linalg.inv(labels.affine) @ self.matrix @ grid.affine
        return ndimage.affine_transform(
            labels.data, voxel_matrix, 0, grid.data.shape, order=0, mode="grid-constant"
        )
