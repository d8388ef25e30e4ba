"""Registering a bias-corrected EPI or T1 image to the MNI template, directly or through a T1 image."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec

from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.bias_field import normalize_t1_intensity
from connembed.imaging.preprocessing.initialization import (
    initialize_epi_registration,
    initialize_t1_registration,
)
from connembed.imaging.preprocessing.intensity_model import (
    TissueIntensityModel,
    build_epi_model,
    build_participant_epi_model,
    build_t1_model,
)
from connembed.imaging.preprocessing.linear import RegistrationTarget, compute_affine_distance, refine_affine
from connembed.imaging.preprocessing.metrics import TemplateComparison
from connembed.imaging.preprocessing.nonlinear import estimate_displacement
from connembed.imaging.preprocessing.template import BRAIN_CENTER, load_matching_template


def register_epi_to_template(image: Volume, nonlinear: bool = True) -> Warp:
    template = load_matching_template(image)
    model = build_epi_model(template)
    matrix, *alternatives = (
        _fit_tissue_model(image, model, start, rigid=False) for start in initialize_epi_registration(image)
    )
    if alternatives:  # the outline is ambiguous, so the ventricles and the white matter decide
        matrix = max(
            matrix,
            *alternatives,
            key=lambda candidate: TemplateComparison(image, Warp.from_matrix(candidate)).compute_contrast(),
        )
    if not nonlinear:
        return Warp.from_matrix(matrix)
    # Near the sinuses the brain's edge is partly lost and partly displaced, so only this step uses it.
    return estimate_displacement(image, build_epi_model(template, dropout_weight=0.5), matrix)


def register_t1_to_template(image: Volume, nonlinear: bool = True) -> Warp:
    """Register a T1 `image`, with or without its skull."""
    start = initialize_t1_registration(image)
    model = build_t1_model(load_matching_template(image))
    image = normalize_t1_intensity(image, Warp.from_matrix(start))
    matrix = _fit_tissue_model(image, model, start, rigid=False)
    return estimate_displacement(image, model, matrix) if nonlinear else Warp.from_matrix(matrix)


def register_epi_through_t1(image: Volume, t1: Volume, t1_warp: Warp, start: np.ndarray | None) -> Warp:
    """Align an EPI `image` rigidly to `t1`, from `normalize_t1_intensity`, and compose with `t1_warp`.

    `start` is an approximate matrix (4, 4) from `image` to the template; with None, the headers give it.
    """
    matrix = np.eye(4)
    if start is not None:
        epi_to_t1 = np.linalg.inv(t1_warp.matrix) @ start
        center = apply_affine(np.linalg.inv(start), BRAIN_CENTER)
        left, _, right = np.linalg.svd(epi_to_t1[:3, :3])
        matrix = from_matvec(left @ right, apply_affine(epi_to_t1, center) - left @ right @ center)
    model = build_participant_epi_model(load_matching_template(t1), t1, t1_warp)
    return t1_warp._replace(matrix=t1_warp.matrix @ _fit_tissue_model(image, model, matrix, rigid=True))


def _fit_tissue_model(
    image: Volume, model: TissueIntensityModel, matrix: np.ndarray, rigid: bool
) -> np.ndarray:
    """Fit the tissue intensities and `matrix` (4, 4) alternately, until `matrix` converges."""
    image, model = image.downsample_to(3).smooth_gaussian(2), model.smooth_maps(1.5)
    points = image.get_coordinates()
    for _ in range(5):
        target = RegistrationTarget(
            model.synthesize_image(apply_affine(matrix, points), image.data.ravel()), model.weights
        )
        previous, matrix = matrix, refine_affine(image, target, matrix, 10_000, 10, rigid)
        if compute_affine_distance(previous, matrix, target.center) < 0.5:
            break
    return matrix
