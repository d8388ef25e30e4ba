"""Real heads from several scanners, and trials with simulated artifacts and misregistrations."""

from functools import cache
from typing import NamedTuple

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.registration import register_epi_to_template
from connembed.imaging.preprocessing.steps import RegistrationResult
from connembed.imaging.records import RegistrationLimits
from helpers import scan_artifacts

HEADS = (
    "heads/ge_bold",
    "heads/philips_bold",
    "heads/prisma_bold",
    "heads/siemens64_bold",
    "heads/spinecho_AP",
    "heads/spinecho_PA",
    "epi/ax_asc_35sl_6",
    "epi/ax_desc_35sl_7",
    "epi/ax_int_36sl_12",
    "epi/cor_asc_35sl_16",
    "epi/fMRI_MB_int_26",
    "epi/sag_asc_35sl_22",
)


class ReferenceHead(NamedTuple):
    """An image, its brain mask, and its warp to the template, which serves as the ground truth."""

    image: Volume
    brain: np.ndarray
    warp: Warp

    def compute_error(self, warp):
        """Return the mean distance in mm, over the brain, between `warp` and the ground truth."""
        points = self.image.get_coordinates(self.brain)[::10]
        return np.linalg.norm(warp(points) - self.warp(points), axis=1).mean()


def read_head_volume(data, name):
    """Read the first volume, since the head moves later in `epi/`; but GE's first has an overlay."""
    run = NiftiFile(data / f"{name}.nii.gz")
    volumes = run.iter_volumes()
    if name == "heads/ge_bold":
        next(volumes)
    return run.grid.with_data(next(volumes).astype(np.float32))


@cache
def register_real_head(data, name):
    image = read_head_volume(data, name).downsample_to(3)
    corrected = correct_bias_field(image)
    warp, mask, _ = RegistrationResult.from_warp(corrected, register_epi_to_template(corrected))
    return ReferenceHead(image, mask, warp)


def add_random_artifacts(head, rng, slab_thickness=None):
    """Tilt and scale `head`. Low contrast, a neck, bias and noise each occur in about half the draws.

    `slab_thickness` crops the slices to that many millimetres.
    """
    image, brain, warp = head
    if rng.random() < 0.4:
        image = scan_artifacts.reduce_contrast(image, brain, rng.uniform(0.2, 0.7))
    if rng.random() < 0.4:
        image, brain = scan_artifacts.add_neck(image, brain, warp, rng, rng.uniform(0.3, 0.9))
    if rng.random() < 0.5:
        image = scan_artifacts.add_bias_field(image, brain, rng, rng.uniform(1.5, 4))
    if rng.random() < 0.5:
        image = scan_artifacts.add_noise(image, brain, rng, rng.uniform(0.02, 0.12))
    if slab_thickness:
        image, brain = scan_artifacts.crop_to_slab(image, brain, slab_thickness, rng.random())
    tilt = scan_artifacts.draw_tilt(rng) @ np.diag([*[rng.uniform(0.9, 1.08)] * 3, 1])
    tilted_warp = warp._replace(matrix=warp.matrix @ np.linalg.inv(tilt))
    return ReferenceHead(Volume(image.data, tilt @ image.affine), brain, tilted_warp)


class TrialResult(NamedTuple):
    error: float  # mm; infinite if the registration failed
    estimate: float  # the error that the check estimates
    accepted: bool


def run_trial(head, displacement=0.0, rng=None):
    """Register the head or, given a `displacement` in mm, displace its true warp; then apply the check."""
    image = correct_bias_field(head.image)
    try:
        if displacement:
            points = head.warp(head.image.get_coordinates(head.brain)[::10])
            error_matrix = scan_artifacts.draw_misregistration(points, rng, displacement)
            warp = head.warp._replace(matrix=error_matrix @ head.warp.matrix)
        else:
            warp = register_epi_to_template(image)
        metrics = RegistrationResult.from_warp(image, warp).metrics
    except ScanError:
        return TrialResult(np.inf, np.nan, False)
    return TrialResult(
        head.compute_error(warp), metrics.misregistration, not metrics.find_violation(RegistrationLimits())
    )
