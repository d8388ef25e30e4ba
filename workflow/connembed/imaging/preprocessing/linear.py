"""Rigid and affine registration of an image to a target of similar contrast.

An exhaustive search over translations locates the head. Robust Gauss-Newton iterations then refine the fit,
under a prior on head shape (Ashburner et al. 1997) that regularises a partial field of view.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from connembed.imaging.images.volume import Volume
from connembed.imaging.preprocessing.template import BRAIN_CENTER

MEAN_ZOOMS = np.array([1.07, 1.04, 1.12])  # from a brain to the template, which is larger than most
SEARCH_VOXEL_SIZE = 8.0  # millimetres
KERNEL_LENGTH = 27  # search voxels along each side of the target's bounding box
RESEL_SIZE = 18.0  # millimetres; the residuals' correlation length, which weights the data against the prior
OVERRELAXATION = 1.5  # Gauss-Newton steps are too short where image and target differ in detail
_AXIS_PAIRS = ((1, 2), (2, 0), (0, 1))
# The prior covariance of three shears and three log zooms. The zooms covary through head size.
_SHAPE_COVARIANCE = np.diag([0.03**2] * 3 + [0.04**2] * 3) + np.pad(np.full((3, 3), 0.05**2), (3, 0))


class RegistrationTarget(NamedTuple):
    """The expected image after alignment, and each voxel's weight, from 0 to 1."""

    image: Volume
    weights: Volume

    @property
    def center(self) -> np.ndarray:
        return apply_affine(self.weights.affine, ndimage.center_of_mass(self.weights.data))


def search_translations(
    image: Volume, target: RegistrationTarget, baseline: float, linear_maps: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return, for each of `linear_maps` (3, 3), the matrix (4, 4) with the best translation to `target`.

    All translations are scored at once by cross-correlation, after subtracting the intensity `baseline`.
    """
    points = image.get_coordinates()
    start, end = points.min(axis=0), points.max(axis=0)
    shape = np.ceil((end - start) / SEARCH_VOXEL_SIZE).astype(int) + 1
    grid = Volume(np.zeros(shape), from_matvec(SEARCH_VOXEL_SIZE * np.eye(3), start))
    fft_shape = [fft.next_fast_len(length + KERNEL_LENGTH - 1, real=True) for length in shape]
    spectrum = fft.rfftn(
        image.with_data(image.data - baseline).resample_to(grid, mode="grid-constant").data, fft_shape
    )

    kernel = target.image.with_data((target.image.data - baseline) * target.weights.data)
    half_width, center = SEARCH_VOXEL_SIZE * (KERNEL_LENGTH // 2), target.center
    flipped_grid = Volume(
        np.zeros([KERNEL_LENGTH] * 3), from_matvec(-SEARCH_VOXEL_SIZE * np.eye(3), [half_width] * 3)
    )
    matrices = []
    for linear_map in linear_maps:
        transformed = kernel.resample_to(flipped_grid, from_matvec(linear_map, center), mode="constant")
        scores = fft.irfftn(spectrum * fft.rfftn(transformed.data, fft_shape), fft_shape)
        peak = start + SEARCH_VOXEL_SIZE * np.array(np.unravel_index(scores.argmax(), fft_shape)) - half_width
        matrices.append(from_matvec(linear_map, center - linear_map @ peak))
    return matrices


def refine_affine(
    image: Volume,
    target: RegistrationTarget,
    matrix: np.ndarray,
    max_sample_count: int,
    max_iterations: int = 15,
    rigid: bool = False,
) -> np.ndarray:
    """Refine `matrix` (4, 4), from the world coordinates of `image` to those of `target`.

    The image is modelled as the target times a gain, plus an offset. Outliers, such as a neck, a lesion or
    signal dropout, are down-weighted.
    """
    points, center = image.get_coordinates(), target.center
    candidates = np.flatnonzero(target.weights.interpolate_at(apply_affine(matrix, points)) > 0)
    samples = np.sort(np.random.default_rng(0).permutation(candidates)[:max_sample_count])
    points, values = points[samples], image.data.ravel()[samples]
    resels_per_sample = len(candidates) * image.voxel_sizes.prod() / RESEL_SIZE**3 / max(len(samples), 1)
    gradient_maps = (
        np.stack(np.gradient(target.image.data), axis=-1) @ np.linalg.inv(target.image.affine)[:3, :3]
    )
    maps = (target.weights.data, target.image.data, *np.moveaxis(gradient_maps, -1, 0))
    parameter_count, robust_weights = 6 if rigid else 12, np.ones(len(points))
    for _ in range(max_iterations):
        target_points = apply_affine(matrix, points)
        voxels = target.image.to_voxel_coordinates(target_points)
        weights, expected, *gradient = (ndimage.map_coordinates(array, voxels, order=1) for array in maps)
        if weights.sum() < 50:
            break
        intensity_design = np.array([expected, np.ones_like(expected)])
        weighted = intensity_design * weights * robust_weights
        gain, offset = np.linalg.lstsq(weighted @ intensity_design.T, weighted @ values)[0]
        residuals = values - gain * expected - offset
        variance = np.average(residuals**2, weights=weights) + 1e-9
        robust_weights = 1 / (1 + residuals**2 / (4 * variance))

        jacobian = _compute_jacobian(np.array(gradient), target_points - center)[:parameter_count]
        design = np.vstack([max(gain, 0.2) * jacobian, intensity_design])
        weighted = design * (weights * robust_weights * resels_per_sample / variance)
        hessian, score = weighted @ design.T, weighted @ residuals
        hessian[:6, :6] += np.diag([30.0**-2] * 3 + [0.5**-2] * 3)  # damps undetermined rigid parameters
        if not rigid:
            precision = np.linalg.inv(_SHAPE_COVARIANCE)
            hessian[6:12, 6:12] += precision
            score[6:12] -= precision @ _compute_shape_parameters(matrix)
        step = np.zeros(12)
        step[:parameter_count] = (
            OVERRELAXATION * np.linalg.lstsq(hessian, score, rcond=1e-14)[0][:parameter_count]
        )
        matrix = _build_affine_matrix(step, center) @ matrix
        if np.abs(step[:3]).max() + 60 * np.abs(step[3:]).max() < image.voxel_sizes.mean() / 50:
            break
    return matrix


def _compute_jacobian(gradient: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the derivatives (12, n) by translations, rotations, shears and zooms, from `gradient` (3, n)."""
    products = gradient[:, None] * offsets.T
    rotations = [products[j, i] - products[i, j] for i, j in _AXIS_PAIRS]
    shears = [products[j, i] + products[i, j] for i, j in _AXIS_PAIRS]
    return np.vstack([gradient, rotations, shears, [products[k, k] for k in range(3)]])


def _build_affine_matrix(parameters: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Return the matrix (4, 4) of three translations, rotations, shears and log zooms about `center`."""
    strain = np.diag(np.exp(parameters[9:]))
    for (i, j), shear in zip(_AXIS_PAIRS, parameters[6:9], strict=True):
        strain[i, j] = strain[j, i] = shear
    linear_map = Rotation.from_rotvec(parameters[3:6]).as_matrix() @ strain
    return from_matvec(linear_map, parameters[:3] + center - linear_map @ center)


def compute_affine_distance(
    first: np.ndarray, second: np.ndarray, center: np.ndarray = BRAIN_CENTER
) -> float:
    """Return the mean distance in mm between two matrices (4, 4) to one target, 50 mm from its `center`."""
    points = center + 50 * np.vstack([np.eye(3), -np.eye(3)])
    return float(np.linalg.norm(apply_affine(first @ np.linalg.inv(second), points) - points, axis=1).mean())


def compute_shape_penalty(matrix: np.ndarray) -> float:
    """Return the squared Mahalanobis distance from the prior mean of the head shape that `matrix` implies."""
    parameters = _compute_shape_parameters(matrix)
    return float(parameters @ np.linalg.solve(_SHAPE_COVARIANCE, parameters))


def _compute_shape_parameters(matrix: np.ndarray) -> np.ndarray:
    """Return three shears and three log zooms along the target's axes, relative to the prior mean."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix[:3, :3] @ matrix[:3, :3].T)
    strain = eigenvectors * np.log(np.sqrt(eigenvalues)) @ eigenvectors.T - np.diag(np.log(MEAN_ZOOMS))
    return np.array([*(strain[pair] for pair in _AXIS_PAIRS), *np.diag(strain)])
