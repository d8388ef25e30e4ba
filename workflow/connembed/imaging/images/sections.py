"""The three orthogonal sections that a run's quality figure shows."""

import numpy as np
from nibabel.affines import apply_affine

from connembed.imaging.images.volume import Volume

PIXEL_COUNT = 104  # along each side of a section
PIXEL_SIZE = 2.0  # millimetres


def compute_section_coordinates(mask: Volume, matrix: np.ndarray) -> np.ndarray:
    """Return the world coordinates (3, PIXEL_COUNT, PIXEL_COUNT, 3) of three sections through `mask`.

    They are sagittal, coronal and axial in the template, to which `matrix` (4, 4) maps.
    """
    mask_points = mask.get_coordinates(mask.data) if mask.data.any() else mask.affine[None, :3, 3]
    template_points = apply_affine(matrix, mask_points)
    center = (template_points.min(axis=0) + template_points.max(axis=0)) / 2
    vertical, horizontal = PIXEL_SIZE * (np.indices((PIXEL_COUNT, PIXEL_COUNT)) - (PIXEL_COUNT - 1) / 2)
    zeros = np.zeros_like(vertical)
    planes = np.array(
        [
            (zeros + 8, horizontal, vertical),
            (horizontal, zeros, vertical),
            (horizontal, vertical, zeros + template_points[:, 2].mean() - center[2]),
        ]
    )
    return apply_affine(np.linalg.inv(matrix), np.moveaxis(planes, 1, -1) + center)


def sample_sections(volume: Volume, coordinates: np.ndarray, order: int = 1) -> np.ndarray:
    """Return the values (3, PIXEL_COUNT, PIXEL_COUNT) of `volume` at the sections' `coordinates`."""
    volume = volume.with_data(volume.data.astype(np.float32, copy=False))
    return volume.interpolate_at(coordinates.reshape(-1, 3), order).reshape(coordinates.shape[:-1])
