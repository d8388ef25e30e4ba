"""Correcting the bias field: the receive coil's smooth gain, which differs between scanners."""

import numpy as np
from scipy import ndimage

from connembed.errors import ScanError
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.template import COARSE_VOXEL_SIZE, load_template

SMOOTHING_SIGMAS = (30.0, 20.0, 15.0, 15.0)  # millimetres, of each iteration's update
TISSUE_THRESHOLD = 0.45  # as a fraction of the local tissue intensity
MAX_RELATIVE_INTENSITY = 2.5  # fat and vessels are clipped to this multiple of the tissue intensity


def correct_bias_field(image: Volume) -> Volume:
    """Divide `image` by the local tissue intensity, so that tissue is near 1 and air near 0.

    The tissue mask and the field are estimated alternately. The dark centre of a multi-channel coil thus
    enters the mask from the outside in, whereas a global threshold would exclude it.
    """
    image = image.with_data(np.maximum(image.data, 0))
    coarse = image.downsample_to(COARSE_VOXEL_SIZE)
    foreground = coarse.data[coarse.data > coarse.data.mean()]
    if not foreground.size:
        raise ScanError("registration failed: the image is blank", code="blank-image")
    log_intensity = np.log(np.maximum(coarse.data / np.median(foreground), 1e-3))
    log_field = np.zeros_like(log_intensity)
    for sigma in SMOOTHING_SIGMAS:
        mask = ndimage.binary_erosion(log_intensity > log_field + np.log(TISSUE_THRESHOLD), border_value=1)
        log_field += coarse.with_data(log_intensity - log_field).compute_local_mean(mask, sigma)
    field = coarse.with_data(np.median(foreground) * np.exp(log_field)).resample_to(image)
    return image.with_data(np.minimum(image.data / field.data, MAX_RELATIVE_INTENSITY, dtype=np.float32))


def normalize_t1_intensity(t1: Volume, warp: Warp) -> Volume:
    """Divide a registered T1 image by its smoothed ratio to the template, so that white matter is near 1.

    Only the brain is used. In `correct_bias_field`, a bright scalp biases the estimate near the surface.
    """
    template, coarse = load_template(COARSE_VOXEL_SIZE), t1.downsample_to(COARSE_VOXEL_SIZE)
    points = warp(coarse.get_coordinates())
    mask = coarse.with_data(template.depth.interpolate_at(points, mode="nearest") > 5).data
    if not mask.any():
        raise ScanError("registration failed: the image shows no head", code="registration-failed")
    expected = coarse.with_data(template.t1.interpolate_at(points)).data / 0.85
    log_ratio = np.log(np.maximum(coarse.data, 0.05) / np.maximum(expected, 0.05))
    log_field = np.full_like(log_ratio, np.median(log_ratio[mask]))
    for sigma in (SMOOTHING_SIGMAS[0], SMOOTHING_SIGMAS[-1]):
        log_field += coarse.with_data(log_ratio - log_field).compute_local_mean(mask, sigma)
    return t1.with_data(np.minimum(t1.data / coarse.with_data(np.exp(log_field)).resample_to(t1).data, 1.2))
