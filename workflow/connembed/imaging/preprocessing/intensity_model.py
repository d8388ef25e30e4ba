"""Synthesising the template, or a T1 image, in the contrast of another image.

Tissue intensities differ between scanners and sequences, so they are fitted and never assumed.
"""

from typing import NamedTuple

import numpy as np

from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.template import BrainTemplate, compute_dropout_weights

EPI_MARGIN, T1_MARGIN = 10.0, 3.0  # millimetres around the brain that a registration uses
SHELL_WIDTHS = (4.0, 8.0)  # millimetres; the layers outside the brain that model CSF and skull
MAX_SAMPLE_COUNT = 8000


class TissueIntensityModel(NamedTuple):
    """Basis maps on one grid, whose linear combination models a head image, and each voxel's weight."""

    brain: Volume
    tissues: list[Volume]
    shells: list[Volume]
    weights: Volume

    def synthesize_image(self, points: np.ndarray, values: np.ndarray) -> Volume:
        """Return the combination of the maps that fits `values` (n,) at `points` (n, 3) by least squares."""
        maps = [self.brain, *self.tissues, *self.shells, self.brain.with_data(np.ones_like(self.brain.data))]
        weights = self.weights.interpolate_at(points)
        indices = np.flatnonzero(weights)
        indices = indices[:: len(indices) // MAX_SAMPLE_COUNT + 1]
        root_weights = np.sqrt(weights[indices])
        design = np.column_stack([basis.interpolate_at(points[indices], mode="nearest") for basis in maps])
        intensities = np.linalg.lstsq(
            design * root_weights[:, None], values[indices] * root_weights, rcond=1e-4
        )[0]
        return self.brain.with_data(
            np.tensordot(intensities.astype(np.float32), [basis.data for basis in maps], 1)
        )

    def smooth_maps(self, sigma: float) -> TissueIntensityModel:
        tissues, shells = (
            [basis.smooth_gaussian(sigma) for basis in maps] for maps in (self.tissues, self.shells)
        )
        return TissueIntensityModel(self.brain.smooth_gaussian(sigma), tissues, shells, self.weights)


def build_t1_model(template: BrainTemplate) -> TissueIntensityModel:
    exterior = 1 - template.brain.data
    shells = [
        template.brain.with_data(exterior * np.clip(1 + template.depth.data / width, 0, 1))
        for width in SHELL_WIDTHS
    ]
    tissues = [template.t1, template.gray_matter, template.white_matter]
    return TissueIntensityModel(template.brain, tissues, shells, template.compute_brain_weights(T1_MARGIN))


def build_epi_model(template: BrainTemplate, dropout_weight: float = 0) -> TissueIntensityModel:
    """Give no weight to the neck, and `dropout_weight` to signal dropout, which mimics a smaller brain."""
    brain_weights = template.compute_brain_weights(EPI_MARGIN)
    points = brain_weights.get_coordinates()
    weights = (
        brain_weights.data.ravel()
        * (1 - (1 - dropout_weight) * compute_dropout_weights(points))
        * ~template.is_in_neck(points)
    )
    return build_t1_model(template)._replace(weights=brain_weights.with_data(weights.astype(np.float32)))


def build_participant_epi_model(template: BrainTemplate, t1: Volume, warp: Warp) -> TissueIntensityModel:
    """Build the model on the grid of `t1`, from `normalize_t1_intensity`, whose values give the tissues."""
    template_model, points = build_epi_model(template), warp(t1.get_coordinates())
    brain, weights, *shells = (
        t1.with_data(volume.interpolate_at(points))
        for volume in (template_model.brain, template_model.weights, *template_model.shells)
    )
    # CSF, grey matter and white matter.
    fractions = [np.clip(1 - np.abs(t1.data - intensity) / 0.3, 0, 1) for intensity in (0.4, 0.7, 1.0)]
    tissues = [t1.with_data(brain.data * fraction) for fraction in fractions]
    return TissueIntensityModel(brain, tissues, shells, weights)
