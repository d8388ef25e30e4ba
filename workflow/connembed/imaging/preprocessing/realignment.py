"""Estimating head motion, by inverse-compositional Gauss-Newton iterations (Baker and Matthews 2004)."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat, mat2euler
from scipy import ndimage

from connembed.errors import ScanError
from connembed.imaging.images.nifti import replace_non_finite
from connembed.imaging.images.volume import Volume

MAX_SAMPLE_COUNT = 12_000
TOLERANCE = 0.005  # millimetres
MAX_ITERATIONS = 60
GAIN_DEGREE = 2


def build_rigid_matrix(parameters: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Return the matrix (4, 4) of three translations (mm) and rotations about `center` (radians; x, y, z)."""
    rotation = euler2mat(*parameters[:2:-1])
    return from_matvec(rotation, parameters[:3] + center - rotation @ center)


def compute_motion_parameters(poses: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Invert `build_rigid_matrix`: convert `poses` (T, 4, 4) to parameters (T, 6)."""
    translations = poses[:, :3, :3] @ center + poses[:, :3, 3] - center
    return np.column_stack([translations, [mat2euler(pose[:3, :3])[::-1] for pose in poses]])


def count_non_steady_volumes(volumes: Sequence[np.ndarray]) -> int:
    """Count the leading volumes whose mean exceeds the median by a modified z-score of 3.5 and by 1%."""
    means = np.array([volume.mean() for volume in volumes])
    median = np.median(means)
    margin = max(3.5 * np.median(np.abs(means - median)) / 0.6745, 0.01 * abs(median))
    return int(np.argmin(means > median + margin))


def select_reference_volumes(volumes: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Return `count` indices: the volume nearest the median image, and then its nearest neighbours."""
    samples = np.array([volume[::2, ::2, ::2].ravel() for volume in volumes])
    central_index = np.abs(samples - np.median(samples, axis=0)).sum(axis=1).argmin()
    return np.argsort(np.abs(samples - samples[central_index]).sum(axis=1), kind="stable")[:count]


def compute_head_center(reference: Volume) -> np.ndarray:
    return reference.get_coordinates(reference.data > reference.data.mean()).mean(axis=0)


def estimate_poses(volumes: Iterable[np.ndarray], reference: Volume) -> np.ndarray:
    """Return the matrices (T, 4, 4) that map world coordinates in `reference` to those in each volume."""
    sigma = 0.9 * reference.voxel_sizes.mean()
    smoothed = reference.smooth_gaussian(sigma)
    if not np.ptp(smoothed.data):
        raise ScanError("the images are blank", code="blank-image")
    gradient_maps = np.stack(np.gradient(smoothed.data), axis=-1)
    voxels = np.argwhere(smoothed.data > smoothed.data.mean())
    voxels = voxels[np.unique(np.linspace(0, len(voxels) - 1, MAX_SAMPLE_COUNT).astype(int))]

    world_to_voxel, center = np.linalg.inv(reference.affine), compute_head_center(reference)
    points = reference.affine @ np.vstack([voxels.T, np.ones(len(voxels))])
    gradient = gradient_maps[tuple(voxels.T)] @ world_to_voxel[:3, :3]
    intensities = smoothed.data[tuple(voxels.T)]
    offsets = points[:3].T - center
    # The model is gain * (reference + its first-order change under motion) + offset. The gain is a spatial
    # polynomial, so that neural activity and the bias field are not fitted as motion.
    powers = [power for power in product(range(GAIN_DEGREE + 1), repeat=3) if sum(power) <= GAIN_DEGREE]
    gains = [intensities * np.prod((offsets / 50) ** power, axis=1) for power in powers]
    design = np.vstack(
        [
            gradient.T,
            np.cross(offsets, gradient).T / 50,
            *gains,
            np.full_like(intensities, intensities.mean()),
        ]
    )
    max_indices = np.array(reference.data.shape)[:, None] - 1

    def compute_edge_weights(coordinates: np.ndarray) -> np.ndarray:
        """Return weights that fall to 0 at the edge of the field of view, where smoothing is biased."""
        return np.clip(np.minimum(coordinates, max_indices - coordinates).min(axis=0) - 0.5, 0, 1)

    reference_weights = compute_edge_weights(voxels.T)
    pose, poses = np.eye(4), []
    for volume_number, volume in enumerate(volumes, 1):
        data = reference.with_data(replace_non_finite(volume)).smooth_gaussian(sigma).data
        for _ in range(MAX_ITERATIONS):
            coordinates = (world_to_voxel @ pose)[:3] @ points
            weighted = design * (reference_weights * compute_edge_weights(coordinates))
            values = ndimage.map_coordinates(data, coordinates, order=1, mode="nearest")
            solution = np.linalg.lstsq(weighted @ design.T, weighted @ values, rcond=1e-15)[0]
            if not solution[6] > 0.05:
                raise ScanError(
                    f"realignment failed: volume {volume_number} is blank or unlike the others",
                    code="realignment-failed",
                )
            step = solution[:6] / solution[6] / [1, 1, 1, 50, 50, 50]
            pose = pose @ np.linalg.inv(build_rigid_matrix(step, center))
            if np.abs(step[:3]).max() + 50 * np.abs(step[3:]).max() < TOLERANCE:
                break
        poses.append(pose)
    return np.array(poses)
