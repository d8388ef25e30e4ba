"""Simulated heads and runs, built from the MNI template's tissue maps."""

from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.realignment import build_rigid_matrix
from connembed.imaging.preprocessing.template import load_template
from connembed.storage.formats import write_atomically

HEAD_CENTER = np.array([0.0, -20.0, 8.0])
FIELD_OF_VIEW = np.array([180, 216, 180])  # millimetres


def build_scanner_grid(voxel_size: float) -> Volume:
    shape = np.round(FIELD_OF_VIEW / voxel_size).astype(int)
    affine = from_matvec(voxel_size * np.eye(3), HEAD_CENTER - voxel_size * (shape - 1) / 2)
    return Volume(np.zeros(tuple(shape), np.float32), affine)


def build_wedge_atlas(pair_count: int) -> Volume:
    """Divide grey matter into mirrored wedges, with odd labels on the left and even ones on the right."""
    gray_matter = load_template(3).gray_matter
    mask = gray_matter.data > 0.3
    offsets = gray_matter.get_coordinates(mask) - HEAD_CENTER
    # A golden-angle spiral distributes the directions evenly over a hemisphere.
    lateral = (np.arange(pair_count) + 0.5) / pair_count
    angles, radii = np.arange(pair_count) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - lateral**2)
    directions = np.array([lateral, radii * np.cos(angles), radii * np.sin(angles)])
    wedges = (np.column_stack([np.abs(offsets[:, 0]), offsets[:, 1:]]) @ directions).argmax(axis=1)
    labels = np.zeros(mask.shape, np.int16)
    labels[mask] = 2 * wedges + 1 + (offsets[:, 0] > 0)
    return gray_matter.with_data(labels)


def draw_head_warp(rng: np.random.Generator) -> Warp:
    """Return the warp to the template of a head with a random position, size and shape."""
    pose = build_rigid_matrix(rng.normal(0, [3, 3, 3, 0.08, 0.04, 0.04]), HEAD_CENTER)
    scales = rng.uniform(1.03, 1.13, 3)
    grid = build_scanner_grid(12)
    field = np.array(
        [
            grid.with_data(noise).smooth_gaussian(20).data
            for noise in rng.standard_normal((3, *grid.data.shape))
        ]
    )
    matrix = from_matvec(np.diag(scales), HEAD_CENTER * (1 - scales)) @ pose
    return Warp(matrix, 1.5 * field / field.std(), grid.affine)


def simulate_epi_image(
    warp: Warp, voxel_size: float, intensities: tuple[float, float, float] = (900, 680, 1200)
) -> Volume:
    """Return an image with the `intensities` of grey matter, white matter and CSF, under a bias field."""
    template, grid = load_template(3), build_scanner_grid(voxel_size)
    gray, white, csf = intensities
    data = gray * template.gray_matter.data + white * template.white_matter.data + csf * template.csf.data
    points = grid.get_coordinates()
    values = template.t1.with_data(data).smooth_gaussian(voxel_size / 3).interpolate_at(warp(points))
    return grid.with_data(values * (1 - points[:, 1] / 900))


def simulate_t1_image(warp: Warp, voxel_size: float, rng: np.random.Generator) -> Volume:
    """Return the template's brain inside a dark skull and a bright scalp."""
    template, grid = load_template(3), build_scanner_grid(voxel_size)
    scalp = np.exp(-(((template.depth.data + 11) / 3) ** 2))
    head = template.t1.with_data(800 * template.t1.data + 700 * scalp)
    values = head.interpolate_at(warp(grid.get_coordinates()))
    return grid.with_data(np.abs(values + rng.normal(0, 10, values.shape)))


def draw_motion_parameters(rng: np.random.Generator, volume_count: int) -> np.ndarray:
    """Return motion parameters (T, 6): a random walk with two large steps."""
    steps = rng.standard_normal((volume_count, 6)) * rng.uniform(0.01, 0.03)
    steps[rng.choice(volume_count, 2)] *= 8
    return np.cumsum(steps, axis=0) / [1, 1, 1, 50, 50, 50]


def build_poses(motion: np.ndarray) -> np.ndarray:
    """Convert `motion` (T, 6) to matrices (T, 4, 4) that rotate about HEAD_CENTER."""
    return np.array([build_rigid_matrix(parameters, HEAD_CENTER) for parameters in motion])


def simulate_run(
    image: Volume,
    labels: np.ndarray,
    signals: np.ndarray,
    poses: np.ndarray,
    noise_deviation: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a run (X, Y, Z, T) whose `labels` 1 to P change by the fractions `signals` (T, P)."""
    voxel_matrices = np.linalg.inv(image.affine) @ np.linalg.inv(poses) @ image.affine
    run = np.empty((*image.data.shape, len(poses)), np.int16, order="F")
    # Only the voxels that the head can reach are interpolated. The other two thirds are air.
    head_indices = np.argwhere(image.data != 0).T
    homogeneous = np.vstack([head_indices, np.ones(head_indices.shape[1])])
    max_shift = max(np.abs((matrix - np.eye(4)) @ homogeneous[:, ::20]).max() for matrix in voxel_matrices)
    mask = ndimage.maximum_filter(image.data > 1e-3 * image.data.max(), 2 * round(max_shift + 0.5) + 1)
    voxels, volume = np.vstack([*np.nonzero(mask), np.ones(mask.sum())]), np.zeros(mask.shape, np.float32)
    for index, (signal, matrix) in enumerate(zip(signals, voxel_matrices, strict=True)):
        modulated = image.data * (1 + np.r_[0, signal][labels])
        volume[mask] = ndimage.map_coordinates(modulated, matrix[:3] @ voxels, order=2, mode="mirror")
        noise = noise_deviation * rng.standard_normal(volume.shape, np.float32)
        run[..., index] = np.rint(np.abs(volume + noise))
    return run


def write_image(
    path: Path, data: np.ndarray, affine: np.ndarray, repetition_time: float | None = None
) -> None:
    image = nib.Nifti1Image(data.astype(np.int16, copy=False), affine)
    image.header.set_xyzt_units("mm", "sec")
    if repetition_time:
        image.header.set_zooms((*image.header.get_zooms()[:3], repetition_time))
    with write_atomically(path) as temporary:
        image.to_filename(temporary)
