"""Measuring a registration: its error by block matching, its overlap, and its match of tissue contrast."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from nibabel.affines import apply_affine
from scipy import fft, ndimage

from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.intensity_model import TissueIntensityModel, build_epi_model
from connembed.imaging.preprocessing.template import BrainTemplate, load_matching_template
from connembed.imaging.records import RegistrationMetrics

BLOCK_LENGTH = 64.0  # millimetres
MAX_BLOCK_SHIFT = 12.0  # millimetres along each axis
SHIFT_PENALTY = 0.0002  # correlation per squared millimetre; a shift along a smooth edge is otherwise free
MIN_INTERIOR_DEPTH = 14.0  # millimetres below the surface, where the brain's outline has no effect
CONTRAST_FLOOR = 0.02  # of the tissue intensity; weaker detail, such as a phantom's shading, is discounted
CORRELATION_LENGTH = 8.0  # millimetres, of the image's detail
MIN_INTERIOR_VOXEL_COUNT = 100

type ModelBuilder = Callable[[BrainTemplate], TissueIntensityModel]


class TemplateComparison:
    """An image and the template on one grid: the template's, before the warp's displacement."""

    def __init__(self, image: Volume, warp: Warp, build_model: ModelBuilder = build_epi_model) -> None:
        self.template = load_matching_template(image, min_voxel_size=4)
        self.model = build_model(self.template)._replace(shells=[])  # shells could absorb an error of scale
        points, inverse = self.template.t1.get_coordinates(), np.linalg.inv(warp.matrix)
        self.displaced_points = warp._replace(matrix=np.eye(4))(points)
        self.image = image.smooth_gaussian(1.5).resample_to(self.template.t1, inverse)
        self.view_mask = self.image.with_data(image.contains_points(apply_affine(inverse, points))).data
        self.weights = self._apply_displacement(self.model.weights).data * self.view_mask

    def _apply_displacement(self, volume: Volume) -> Volume:
        return self.image.with_data(volume.interpolate_at(self.displaced_points, mode="nearest"))

    def compute_contrast(self) -> float:
        """Return the multiple correlation of the high-passed image and tissue maps in the brain's interior.

        Its expectation under chance is subtracted, which is larger in a slab, with its few voxels.
        """
        depth = self._apply_displacement(self.template.depth).data
        interior = (depth > MIN_INTERIOR_DEPTH) & (self.weights > 0.5)
        if interior.sum() < MIN_INTERIOR_VOXEL_COUNT:
            return 0.0

        def apply_high_pass(volume: Volume) -> np.ndarray:
            for _ in range(2):  # one pass leaves some smooth shading at the mask's edge
                volume = volume.with_data(volume.data - volume.compute_local_mean(interior, 6))
            return volume.data[interior].astype(float)

        design = np.column_stack(
            [apply_high_pass(self._apply_displacement(tissue)) for tissue in self.model.tissues]
        )
        values = apply_high_pass(self.image)
        fitted = design @ np.linalg.lstsq(design, values)[0]
        chance = design.shape[1] * CORRELATION_LENGTH**3 / (len(values) * self.image.voxel_sizes.prod())
        return float(np.sqrt(max(0, np.mean(fitted**2) / (np.mean(values**2) + CONTRAST_FLOOR**2) - chance)))

    def estimate_misregistration(self) -> float:
        synthesized = self.model.synthesize_image(
            self.displaced_points[self.view_mask.ravel()], self.image.data[self.view_mask]
        )
        expected = self._apply_displacement(synthesized).smooth_gaussian(1.5)
        return _match_blocks(self.image, self.view_mask, expected, self.weights)


def measure_registration(
    image: Volume, warp: Warp, mask: np.ndarray | None, build_model: ModelBuilder = build_epi_model
) -> RegistrationMetrics:
    """Compare a bias-corrected `image` with the template. Without a brain `mask`, `overlap` is None."""
    comparison = TemplateComparison(image, warp, build_model)
    zooms = np.linalg.svd(warp.matrix[:3, :3], compute_uv=False)
    return RegistrationMetrics(
        misregistration=round(comparison.estimate_misregistration(), 2),
        overlap=None if mask is None else round(_compute_dice(image, warp, mask), 4),
        contrast=round(comparison.compute_contrast(), 4),
        fraction_in_view=round(
            float(np.average(comparison.view_mask, weights=comparison.template.brain.data)), 4
        ),
        stretch=round(float(max(zooms[0], 1 / zooms[-1])), 4),
    )


def _compute_dice(image: Volume, warp: Warp, mask: np.ndarray) -> float:
    brain = load_matching_template(image).brain.interpolate_at(warp(image.get_coordinates())) > 0.5
    return float(2 * (brain & mask.ravel()).sum() / (brain.sum() + mask.sum()))


def _match_blocks(image: Volume, view_mask: np.ndarray, expected: Volume, weights: np.ndarray) -> float:
    """Return the mean length, in mm, of the translations that best match blocks of `image` to `expected`.

    Each block is matched independently. The translations are near zero in a correct registration, equal to
    the error in a displaced one, and random in a failed one.
    """
    voxel_size = float(image.voxel_sizes[0])
    length, max_lag = round(BLOCK_LENGTH / voxel_size), round(MAX_BLOCK_SHIFT / voxel_size)
    observed = np.pad((image.data - image.compute_local_mean(view_mask, 8)) * view_mask, max_lag)
    visible = np.pad(view_mask.astype(np.float32), max_lag)
    expected_detail = expected.data - expected.compute_local_mean(view_mask, 8)
    fft_shape, lags = [fft.next_fast_len(length + 2 * max_lag, real=True)] * 3, slice(2 * max_lag + 1)
    # Correlations at integer lags are interpolated to thirds of a voxel.
    fine_lags = np.arange(6 * max_lag + 1) / 3
    spline = np.array(
        [ndimage.map_coordinates(row, [fine_lags], mode="nearest") for row in np.eye(2 * max_lag + 1)]
    )
    distances = voxel_size * np.linalg.norm(np.meshgrid(*[fine_lags - max_lag] * 3), axis=0)

    shifts, total_weights = [], []
    for corner in _iter_block_corners(weights, length):
        block = tuple(slice(start, start + length) for start in corner)
        window = tuple(slice(start, start + length + 2 * max_lag) for start in corner)
        block_weights, pattern = weights[block], expected_detail[block]
        if block_weights.sum() < 0.2 * length**3:
            continue
        moving = fft.rfftn(
            [observed[window], observed[window] ** 2, visible[window], visible[window]], fft_shape
        )
        fixed = fft.rfftn(
            [block_weights * pattern, block_weights, block_weights * pattern**2, block_weights], fft_shape
        )
        sums = fft.irfftn(moving * fixed.conj(), fft_shape)[:, lags, lags, lags]
        cross_product, observed_energy, expected_energy, visible_weight = sums
        correlation = cross_product / np.sqrt(
            np.maximum(observed_energy, 1e-6) * np.maximum(expected_energy, 1e-6)
        )
        correlation *= np.minimum(
            1, visible_weight / (0.6 * block_weights.sum())
        )  # penalise leaving the view
        upsampled = np.einsum("abc,ai,bj,ck->ijk", correlation, spline, spline, spline, optimize=True)
        shifts.append(distances.flat[np.argmax(upsampled - SHIFT_PENALTY * distances**2)])
        total_weights.append(block_weights.sum())
    return float(np.average(shifts, weights=total_weights)) if shifts else MAX_BLOCK_SHIFT


def _iter_block_corners(weights: np.ndarray, length: int) -> Iterator[tuple[int, ...]]:
    """Yield the corners of blocks that overlap by about a quarter and cover the voxels of weight over 0.5."""
    for box in ndimage.find_objects((weights > 0.5).astype(np.int8)):
        ranges = [(axis.start, max(axis.start, axis.stop - length)) for axis in box]
        starts = [np.linspace(low, high, round((high - low) / (0.75 * length)) + 1) for low, high in ranges]
        yield from product(*(np.round(axis).astype(int) for axis in starts))
