"""The brain mask of an EPI image. It comes from intensities, so it can verify a registration."""

from contextlib import suppress

import numpy as np
from scipy import ndimage

from connembed.errors import ScanError
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.template import load_matching_template

TISSUE_THRESHOLD = 0.5  # as a fraction of the tissue intensity
OPENING_RADIUS = 7.0  # millimetres; thinner connections to the eyes or the scalp are removed
NECK_MARGIN = 4.0  # millimetres below the template's brain


def compute_brain_mask(image: Volume, warp: Warp) -> np.ndarray:
    """Return the largest connected component of tissue in a bias-corrected `image`, with its holes filled.

    `warp` only locates the neck, which no threshold separates from the brain stem.
    """
    template = load_matching_template(image)
    neck = image.with_data(template.is_in_neck(warp(image.get_coordinates()), NECK_MARGIN))
    tissue = _fill_holes(image.smooth_gaussian(1).data > TISSUE_THRESHOLD) & ~neck.data
    components, component_count = ndimage.label(
        ndimage.distance_transform_edt(tissue, image.voxel_sizes) > OPENING_RADIUS
    )
    if not component_count:
        raise ScanError("registration failed: the image shows no head", code="registration-failed")
    largest = components == np.bincount(components.ravel())[1:].argmax() + 1
    dilated = ndimage.distance_transform_edt(~largest, image.voxel_sizes) <= OPENING_RADIUS + 2
    return _fill_holes(tissue & dilated)


def estimate_mask_in_template_space(image: Volume) -> np.ndarray:
    """Return the brain mask of a preprocessed `image`, which may be skull-stripped or demeaned already.

    If the intensities show no head, as after demeaning, the mask is every non-zero voxel.
    """
    mask = image.data != 0
    if image.data.sum() > 0.5 * np.abs(image.data).sum():
        with suppress(ScanError):
            mask &= compute_brain_mask(correct_bias_field(image), Warp.from_matrix(np.eye(4)))
    return mask


def _fill_holes(mask: np.ndarray) -> np.ndarray:
    """Fill holes, including those that touch the edge of the field of view, such as a slab's ventricles."""
    mask = mask.copy()
    for axis in range(3):
        slices = np.moveaxis(mask, axis, 0)
        for index in (0, -1):
            slices[index] = ndimage.binary_fill_holes(slices[index])
    return ndimage.binary_fill_holes(mask)
