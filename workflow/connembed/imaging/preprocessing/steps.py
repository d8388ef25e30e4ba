"""The jobs for raw scans that need no atlas: realignment and registration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
from nibabel.affines import apply_affine

from connembed.errors import ScanError
from connembed.imaging.images.nifti import NiftiFile, open_run, read_volume, replace_non_finite
from connembed.imaging.images.sections import compute_section_coordinates, sample_sections
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.preprocessing.bias_field import correct_bias_field, normalize_t1_intensity
from connembed.imaging.preprocessing.echoes import compute_echo_weights, open_echoes
from connembed.imaging.preprocessing.intensity_model import build_t1_model
from connembed.imaging.preprocessing.masking import compute_brain_mask
from connembed.imaging.preprocessing.metrics import measure_registration
from connembed.imaging.preprocessing.realignment import (
    compute_head_center,
    compute_motion_parameters,
    count_non_steady_volumes,
    estimate_poses,
    select_reference_volumes,
)
from connembed.imaging.preprocessing.registration import (
    register_epi_through_t1,
    register_epi_to_template,
    register_t1_to_template,
)
from connembed.imaging.preprocessing.template import load_matching_template
from connembed.imaging.records import RegistrationLimits, RegistrationMetrics
from connembed.imaging.scans import find_dangling_link, raise_for_defect

LEADING_VOLUME_COUNT = 30  # held in memory, to detect non-steady volumes and to choose the reference
AVERAGED_VOLUME_COUNT = 12
T1_LIMITS = RegistrationLimits(min_contrast=0.4, min_in_view=0.7)  # a T1 image that fails these is not used
T1_CROP_MARGIN = 18.0  # millimetres around the brain


class RegistrationResult(NamedTuple):
    warp: Warp
    mask: np.ndarray
    metrics: RegistrationMetrics

    @classmethod
    def from_warp(cls, image: Volume, warp: Warp) -> Self:
        mask = compute_brain_mask(image, warp)
        return cls(warp, mask, measure_registration(image, warp, mask))


@contextmanager
def _convert_singular_matrix_errors() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise ScanError("registration failed: the image shows no head", code="registration-failed") from error


def register_anatomy(image_path: str, nonlinear: bool) -> RunIntermediate:
    """Register a T1 image to the template, at a resolution of about 2 mm."""
    result = RunIntermediate()
    with result.exclude_on_error(), _convert_singular_matrix_errors():
        raise_for_defect(find_dangling_link([image_path]))
        image = correct_bias_field(read_volume(image_path).downsample_to(2))
        warp = register_t1_to_template(image, nonlinear)
        depth = load_matching_template(image).depth.resample_to(image, warp.matrix)
        image = normalize_t1_intensity(image.crop_to_mask(depth.data > -T1_CROP_MARGIN), warp)
        metrics = result.record.registration_metrics = measure_registration(image, warp, None, build_t1_model)
        if metrics.find_violation(T1_LIMITS):
            raise ScanError(
                f"its registration to the template failed ({metrics})", code="registration-failed"
            )
        result.arrays = {"image": image.data, "affine": image.affine, **warp.to_arrays()}
    return result


def realign_and_register(
    image_path: str,
    *,
    anatomy_path: str | None = None,
    echo_paths: Sequence[str] = (),
    echo_times: Sequence[float] = (),
    defect: Sequence[str] | None = None,
    dummy_scans: int | None = None,
    nonlinear: bool = True,
) -> RunIntermediate:
    """Realign a run and register its mean image, through the T1 image if that succeeds and else directly.

    `anatomy_path` is the stored result of `register_anatomy`.
    """
    result, anatomy = RunIntermediate(), RunIntermediate.read_file(anatomy_path) if anatomy_path else None
    with result.exclude_on_error(), _convert_singular_matrix_errors():
        raise_for_defect(defect)
        image = correct_bias_field(_realign_run(result, image_path, echo_paths, echo_times, dummy_scans))
        coordinates = compute_section_coordinates(image.with_data(image.data > 0.5), np.eye(4))
        result.arrays["sections/scan"] = sample_sections(image, coordinates)
        through_t1 = anatomy and _register_through_t1(result, image, anatomy)
        warp, mask, metrics = through_t1 or RegistrationResult.from_warp(
            image, register_epi_to_template(image, nonlinear)
        )
        result.record.registration_route = "T1" if through_t1 else "direct"
        result.record.registration_metrics = metrics
        result.arrays |= {"mask": mask, **warp.to_arrays(), **_compute_tissue_masks(image, warp, mask)}
        result.arrays |= _sample_quality_sections(image, warp, mask, anatomy if through_t1 else None)
    return result


def _register_through_t1(
    result: RunIntermediate, image: Volume, anatomy: RunIntermediate
) -> RegistrationResult | None:
    """The default limits choose the route, so that a change of `quality` repeats no registration."""
    if anatomy.record.exclusion_reason:
        result.add_notes(f"The T1 image was not used: {anatomy.record.exclusion_reason}.")
        return None
    t1, t1_warp = Volume(anatomy.arrays["image"], anatomy.arrays["affine"]), Warp.from_arrays(anatomy.arrays)
    attempts = []
    for from_headers in (False, True):  # the headers may locate a slab for which the search fails
        with suppress(ScanError):
            start = None if from_headers else register_epi_to_template(image, nonlinear=False).matrix
            warp = register_epi_through_t1(image, t1, t1_warp, start)
            attempts.append(RegistrationResult.from_warp(image, warp))
            if not attempts[-1].metrics.find_violation(RegistrationLimits()):
                return attempts[-1]
    slab_limits = RegistrationLimits(min_in_view=0)
    if slab_attempts := [attempt for attempt in attempts if not attempt.metrics.find_violation(slab_limits)]:
        return max(slab_attempts, key=lambda attempt: attempt.metrics.contrast)
    details = f" ({attempts[0].metrics})" if attempts else ""
    result.add_notes(f"The T1 image was not used: the run did not align to it{details}.")
    return None


def _realign_run(
    result: RunIntermediate,
    image_path: str,
    echo_paths: Sequence[str],
    echo_times: Sequence[float],
    dummy_scans: int | None,
) -> Volume:
    """Store the motion in `result`. Return the mean of the realigned reference volumes, over all echoes."""
    run, skipped_count = open_run(image_path), dummy_scans or 0
    leading = _read_leading_volumes(run, skipped_count)
    if len(leading) < 2:
        raise ScanError(
            f"{run.path.name} has {run.volume_count} volumes, of which {skipped_count} are dummy scans",
            code="run-too-short",
        )
    non_steady_count = count_non_steady_volumes(leading) if dummy_scans is None else 0
    indices = non_steady_count + select_reference_volumes(leading[non_steady_count:], AVERAGED_VOLUME_COUNT)
    reference = run.grid.with_data(leading[indices[0]])
    poses = estimate_poses(run.iter_volumes(), reference)
    result.arrays |= {
        "poses": poses,
        "motion": compute_motion_parameters(poses, compute_head_center(reference)),
    }
    result.record.non_steady_count = skipped_count + non_steady_count

    def average_realigned(volumes: list[np.ndarray]) -> np.ndarray:
        realigned = [
            reference.with_data(volumes[index]).resample_to(reference, poses[skipped_count + index]).data
            for index in indices
        ]
        return np.mean(realigned, axis=0)

    if not echo_paths:
        return reference.with_data(average_realigned(leading))
    means = np.array(
        [average_realigned(_read_leading_volumes(echo, skipped_count)) for echo in open_echoes(echo_paths)]
    )
    weights = result.arrays["echo_weights"] = compute_echo_weights(means, echo_times)
    result.record.echo_count = len(weights)
    return reference.with_data((weights * means).sum(axis=0))


def _read_leading_volumes(run: NiftiFile, skipped_count: int) -> list[np.ndarray]:
    volumes = islice(run.iter_volumes(), skipped_count, skipped_count + LEADING_VOLUME_COUNT)
    return list(map(replace_non_finite, volumes))


def _compute_tissue_masks(image: Volume, warp: Warp, mask: np.ndarray) -> dict[str, np.ndarray]:
    """Return the template's brain on the grid of `image`, and conservative masks of white matter and CSF."""
    template, points = load_matching_template(image), warp(image.get_coordinates())
    deep_csf = template.csf.with_data(template.csf.data * (template.depth.data > 20))

    def threshold_tissue(tissue: Volume, relative_threshold: float) -> np.ndarray:
        fractions = image.with_data(tissue.smooth_gaussian(2).interpolate_at(points)).data * mask
        return fractions > relative_threshold * fractions.max()

    return {
        "brain": image.with_data(template.brain.interpolate_at(points)).data > 0.5,
        "white_matter": threshold_tissue(template.white_matter, 0.93),
        "csf": threshold_tissue(deep_csf, 0.75),
    }


def _sample_quality_sections(
    image: Volume, warp: Warp, mask: np.ndarray, anatomy: RunIntermediate | None
) -> dict[str, np.ndarray]:
    template = load_matching_template(image)
    coordinates = compute_section_coordinates(image.with_data(mask), warp.matrix)
    template_coordinates = warp(coordinates.reshape(-1, 3)).reshape(coordinates.shape)
    sections = {
        "sections/scan": sample_sections(image, coordinates),
        "sections/mask": sample_sections(image.with_data(mask), coordinates),
        "sections/brain": sample_sections(template.brain, template_coordinates),
        "sections/white": sample_sections(template.white_matter, template_coordinates),
    }
    if anatomy:
        t1 = Volume(anatomy.arrays["image"], anatomy.arrays["affine"])
        epi_to_t1 = np.linalg.inv(anatomy.arrays["matrix"]) @ warp.matrix
        sections["sections/t1"] = sample_sections(t1, apply_affine(epi_to_t1, coordinates))
    return sections
