"""The initial affine registration to the template, from several starting rotations of the head."""

from collections.abc import Sequence

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from connembed.errors import ScanError
from connembed.imaging.images.volume import Volume
from connembed.imaging.preprocessing.intensity_model import build_epi_model
from connembed.imaging.preprocessing.linear import (
    MEAN_ZOOMS,
    RESEL_SIZE,
    RegistrationTarget,
    compute_affine_distance,
    compute_shape_penalty,
    refine_affine,
    search_translations,
)
from connembed.imaging.preprocessing.template import COARSE_VOXEL_SIZE, load_template

type EulerAngles = tuple[int, int, int]  # degrees about x, y and z

PITCH_ROTATIONS = [(degrees, 0, 0) for degrees in (0, -20, 20, -40, 40)]
FLIP_ROTATIONS = {"back to front": (0, 0, 180), "upside down": (0, 180, 0)}
SKULL_ZOOMS = (0.94, 1.02, 1.1, 1.18)  # the skull is thin, so its fit converges only from a close scale
CLOSING_WIDTH = 18.0  # millimetres; the thickest dark layer that is detected


def initialize_epi_registration(image: Volume) -> list[np.ndarray]:
    """Return the candidate matrices (4, 4) from an EPI `image` to the template, ignoring its origin.

    There is one, unless a neck or a small field of view makes the outline ambiguous.
    """
    coarse, pitch_count = image.downsample_to(COARSE_VOXEL_SIZE), len(PITCH_ROTATIONS)
    matrices = _fit_outline(image, [*PITCH_ROTATIONS, *FLIP_ROTATIONS.values()])
    scores = [_score_alignment(coarse, matrix) for matrix in matrices]
    best_score = max(scores[:pitch_count])
    flipped_score, flip = max(zip(scores[pitch_count:], FLIP_ROTATIONS, strict=True))
    if flipped_score - best_score > 0.05 * abs(best_score):
        raise ScanError(
            f"registration failed: the head fits better {flip}; check the orientation in the header",
            code="registration-failed",
        )
    candidates: list[np.ndarray] = []
    for index in np.argsort(scores[:pitch_count])[::-1]:
        is_near_best = best_score - scores[index] <= 0.1 * abs(best_score)
        if is_near_best and all(compute_affine_distance(matrices[index], kept) > 5 for kept in candidates):
            candidates.append(matrices[index])
    return candidates


def initialize_t1_registration(image: Volume) -> np.ndarray:
    """Return the matrix (4, 4) from a T1 `image` to the template, fitted to its skull or to its outline."""
    image = image.with_data(np.minimum(image.data, 1.5))
    template, smoothed = load_template(COARSE_VOXEL_SIZE), image.smooth_gaussian(2)
    mask = template.depth.data > 3
    expected = template.t1.data[mask] - template.t1.data[mask].mean()

    def compute_similarity(matrix: np.ndarray) -> float:
        points = apply_affine(np.linalg.inv(matrix), template.t1.get_coordinates(mask))
        values = smoothed.interpolate_at(points, mode="nearest")
        return float(values @ expected / (values.std() + 1e-6))

    return max(
        [*_fit_skull(image, PITCH_ROTATIONS), *_fit_outline(image, PITCH_ROTATIONS[:3])],
        key=compute_similarity,
    )


def _fit_from_starts(
    image: Volume,
    target: RegistrationTarget,
    baseline: float,
    rotations: Sequence[EulerAngles],
    zooms: Sequence[float] = (1,),
) -> list[np.ndarray]:
    linear_maps = np.diag(MEAN_ZOOMS) @ Rotation.from_euler("xyz", rotations, degrees=True).as_matrix()
    starts = search_translations(
        image, target, baseline, [zoom * linear_map for zoom in zooms for linear_map in linear_maps]
    )
    return [refine_affine(image, target, start, 2500) for start in starts]


def _fit_outline(image: Volume, rotations: Sequence[EulerAngles]) -> list[np.ndarray]:
    """Fit a bright brain on a dark background, which holds for EPI of any tissue contrast."""
    template = load_template(COARSE_VOXEL_SIZE)
    outline = image.with_data(np.minimum(image.data, 1)).downsample_to(COARSE_VOXEL_SIZE).smooth_gaussian(3)
    brain = template.brain.with_data(0.15 + 0.85 * template.brain.data).smooth_gaussian(3)
    target = RegistrationTarget(brain, build_epi_model(template).weights)
    return _fit_from_starts(outline, target, 0.55, rotations)


def _fit_skull(image: Volume, rotations: Sequence[EulerAngles]) -> list[np.ndarray]:
    """Fit the dark layers of `image` to those of the template with a synthetic skull and scalp."""
    template = load_template(3)
    head = template.t1.data / 0.7 + 0.25 * (1 - template.brain.data) + (template.depth.data < -8)
    dark_layers = _detect_dark_layers(template.t1.with_data(head))
    weights = template.compute_brain_weights(12).resample_to(dark_layers)
    baseline = float(np.average(dark_layers.data, weights=weights.data))
    target = RegistrationTarget(dark_layers, weights)
    return _fit_from_starts(_detect_dark_layers(image), target, baseline, rotations, SKULL_ZOOMS)


def _detect_dark_layers(image: Volume) -> Volume:
    """Return the ratio of `image` to its closing, which is below 1 in the skull, ventricles and sulci.

    It is 1 in the air, so the scalp's edge, the strongest in the image, cannot be matched to the brain's.
    """
    image = image.downsample_to(3).smooth_gaussian(1)
    closed = ndimage.grey_closing(image.data, np.round(CLOSING_WIDTH / image.voxel_sizes).astype(int) | 1)
    ratio = image.with_data((image.data + 0.1) / (closed + 0.1))
    return ratio.downsample_to(COARSE_VOXEL_SIZE).smooth_gaussian(2)


def _score_alignment(image: Volume, matrix: np.ndarray) -> float:
    """Return the mutual information of `image` and the template's layers, minus the shape penalty.

    Every `matrix` is scored on the same voxels, so one that leaves part of the head unexplained scores lower.
    """
    template, points = load_template(COARSE_VOXEL_SIZE), apply_affine(matrix, image.get_coordinates())
    depth = template.depth.interpolate_at(points, mode="nearest")
    outer_layer = np.clip(depth / 3 + 6, 0, 6)
    tissue_layer = 7 + np.minimum(10 * template.t1.interpolate_at(points), 9)
    layers = np.select([template.is_in_neck(points), depth > 3], [17, tissue_layer], outer_layer)
    joint = (
        0.1 + np.histogram2d(layers, np.minimum(image.data.ravel(), 1.55), (18, 16), [(0, 18), (0, 1.6)])[0]
    )
    joint /= joint.sum()
    information = np.sum(joint * np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True)))
    return float(
        information * image.data.size * image.voxel_sizes.prod() / RESEL_SIZE**3
        - compute_shape_penalty(matrix)
    )
