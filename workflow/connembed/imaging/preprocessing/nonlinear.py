"""Non-linear registration: the maximum a posteriori displacement field, by robust Gauss-Newton iterations.

The field is a sum of Gaussian basis functions whose coefficients have a normal prior (after Ashburner and
Friston 1999). It follows an edge in proportion to its contrast-to-noise ratio, and stays near zero in a brain
without contrast, where the demons algorithm would fit the noise.
"""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg

from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.intensity_model import TissueIntensityModel

BASIS_SIGMA = 10.0  # millimetres
PRIOR_SIGMA = 2.0  # millimetres, of the displacement along each axis
RESEL_SIZE = 10.0  # millimetres; the residuals' correlation length, which weights the data against the prior
INTENSITY_FIT_COUNT = 2
ITERATIONS_PER_FIT = 3
SMOOTHING_SIGMA = 1.5  # millimetres


class GaussianBasis:
    """Gaussian functions on a lattice over `grid`. They are separable, so a sum is three matrix products."""

    def __init__(self, grid: Volume) -> None:
        self.axis_matrices: list[np.ndarray] = []
        for voxel_count, voxel_size in zip(grid.data.shape, grid.voxel_sizes, strict=True):
            coordinates = voxel_size * np.arange(voxel_count)
            centers = np.arange(-BASIS_SIGMA, voxel_size * voxel_count + BASIS_SIGMA, 1.3 * BASIS_SIGMA)
            values = np.exp(-0.5 * ((coordinates[:, None] - centers) / BASIS_SIGMA) ** 2)
            self.axis_matrices.append(
                (values / np.linalg.norm(values, axis=1, keepdims=True)).astype(np.float32)
            )
        self.shape = (3, *(matrix.shape[1] for matrix in self.axis_matrices))

    def compute_field(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the displacement (3, X, Y, Z) for flat `coefficients`, in units of `PRIOR_SIGMA`."""
        return _multiply_along_axes(self.axis_matrices, PRIOR_SIGMA * coefficients.reshape(self.shape))

    def project_field(self, field: np.ndarray) -> np.ndarray:
        """Apply the transpose of `compute_field`."""
        return PRIOR_SIGMA * _multiply_along_axes([matrix.T for matrix in self.axis_matrices], field).ravel()


def _multiply_along_axes(matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    x, y, z = matrices
    values = y @ (values.astype(np.float32, copy=False) @ z.T)
    return (x @ values.reshape(3, values.shape[1], -1)).reshape(3, len(x), len(y), len(z))


def estimate_displacement(image: Volume, model: TissueIntensityModel, matrix: np.ndarray) -> Warp:
    """Add a displacement field to `matrix` (4, 4), from `image` to the axis-aligned grid of `model`."""
    grid, inverse = model.weights.crop_to_mask(model.weights.data > 0), np.linalg.inv(matrix)
    is_in_view = image.contains_points(apply_affine(inverse, grid.get_coordinates()))
    weights = grid.data * grid.with_data(is_in_view).data
    mask, brain_weights = weights > 0, weights * model.brain.resample_to(grid).data
    if not mask.any():
        return Warp.from_matrix(matrix)
    observed = image.smooth_gaussian(SMOOTHING_SIGMA).resample_to(grid, inverse)
    model, points, basis = model.smooth_maps(SMOOTHING_SIGMA), grid.get_coordinates(mask), GaussianBasis(grid)
    observed_mean = observed.compute_local_mean(brain_weights, 15) + 0.01
    coefficients = np.zeros(np.prod(basis.shape), np.float32)

    def unmask_values(values: np.ndarray) -> np.ndarray:
        data = np.zeros(grid.data.shape, np.float32)
        data[mask] = values
        return data

    for _ in range(INTENSITY_FIT_COUNT):
        target = model.synthesize_image(
            points + basis.compute_field(coefficients)[:, mask].T, observed.data[mask]
        )
        maps = [target.data, *np.gradient(target.data, *target.voxel_sizes)]
        for iteration in range(ITERATIONS_PER_FIT):
            voxels = target.to_voxel_coordinates(points + basis.compute_field(coefficients)[:, mask].T)
            expected, *gradient = (
                unmask_values(ndimage.map_coordinates(array, voxels, order=1, mode="nearest"))
                for array in maps
            )
            if iteration == 0:  # estimate the residual bias field
                gain = observed_mean / np.maximum(
                    grid.with_data(expected).compute_local_mean(brain_weights, 15) + 0.01, 0.01
                )
            residuals = observed.data / np.clip(gain, 0.5, 2) - expected
            variance = np.average(residuals**2, weights=weights) + 1e-6
            precision = weights / (variance + residuals**2 / 4) * (grid.voxel_sizes.prod() / RESEL_SIZE**3)
            coefficients += _solve_gauss_newton_step(
                basis, coefficients, np.array(gradient), residuals, precision.astype(np.float32)
            )
    return Warp(matrix, basis.compute_field(coefficients), grid.affine)


def _solve_gauss_newton_step(
    basis: GaussianBasis,
    coefficients: np.ndarray,
    gradient: np.ndarray,
    residuals: np.ndarray,
    precision: np.ndarray,
) -> np.ndarray:
    """Return the update of `coefficients` for `residuals` (X, Y, Z) and `gradient` (3, X, Y, Z)."""
    weighted = precision * gradient

    def apply_hessian(update: np.ndarray) -> np.ndarray:
        return basis.project_field(weighted * (gradient * basis.compute_field(update)).sum(axis=0)) + update

    hessian = LinearOperator((len(coefficients), len(coefficients)), apply_hessian, dtype=np.float32)
    return cg(hessian, basis.project_field(weighted * residuals) - coefficients, rtol=0.01, maxiter=12)[0]
