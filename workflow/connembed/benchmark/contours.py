"""Descriptors of silhouettes that ignore position, scale, rotation and mirroring.

Three versions of each shape give an outline: the shape itself, the shape stretched to be equally wide in
all directions, and the shape with its narrow cuts filled. Each outline becomes histograms of its
fragments over codebooks, which are fitted from all shapes without labels. The first two versions also give
the Fourier magnitudes of rings about the centre, which see holes.
"""

import math
import warnings
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator
from scipy import ndimage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

CANVAS_SIZE, SHAPE_RADIUS = 126, 61  # pixels: each shape is redrawn at this radius
CLOSING_RADIUS = 8  # pixels; the closing fills cuts narrower than twice this
OUTLINE_POINT_COUNT = 128  # along an outline
FRAGMENT_LENGTHS = (8, 16, 32, 64)  # of fragments, in points
CODEWORD_COUNT = 200  # for each version and length
CODEBOOK_SAMPLE_SIZE = 10_000
BATCH_SIZE = 32  # outlines per batch


class TracedShape(NamedTuple):
    outlines: np.ndarray  # (3, POINTS), complex
    rings: np.ndarray  # both versions' magnitudes


def _normalise_pose(mask: np.ndarray) -> list[np.ndarray]:
    """Return `mask` centred and rotated to its principal axes: unstretched, and with equal variances."""
    rows, columns = np.arange(mask.shape[0]), np.arange(mask.shape[1])
    image = np.pad(mask, 1).astype(np.float32)
    row_areas, column_areas = mask.sum(axis=1), mask.sum(axis=0)
    area = row_areas.sum()
    centre = np.array([rows @ row_areas, columns @ column_areas]) / area
    row_offsets, column_offsets = rows - centre[0], columns - centre[1]
    cross_moment = row_offsets @ mask @ column_offsets
    moments = np.array(
        [[row_offsets**2 @ row_areas, cross_moment], [cross_moment, column_offsets**2 @ column_areas]]
    )
    variances, axes = np.linalg.eigh(moments / area + np.eye(2) / 12)
    # The pixel farthest from the centre is the first or the last of its row.
    ends = mask.argmax(axis=1), len(columns) - 1 - mask[:, ::-1].argmax(axis=1)
    boundary = np.concatenate(
        [np.column_stack([row_offsets, column_offsets[end]])[row_areas > 0] for end in ends]
    )

    def resample_shape(widths: np.ndarray) -> np.ndarray:
        radius = np.linalg.norm(boundary @ (axes / widths), axis=1).max() + 1 / widths.min()
        matrix = axes * widths * radius / SHAPE_RADIUS
        shift = centre - matrix @ np.full(2, (CANVAS_SIZE - 1) / 2)
        resampled = ndimage.affine_transform(image, matrix, shift + 1, (CANVAS_SIZE,) * 2, order=1)
        return resampled >= 0.4 * resampled.max()

    return [resample_shape(np.ones(2)), resample_shape(np.sqrt(variances))]


def _apply_closing(mask: np.ndarray) -> np.ndarray:
    """Return the morphological closing of `mask` by a disc of CLOSING_RADIUS."""
    return ~_dilate_mask(~_dilate_mask(np.pad(mask, CLOSING_RADIUS)))[
        CLOSING_RADIUS:-CLOSING_RADIUS, CLOSING_RADIUS:-CLOSING_RADIUS
    ]


def _dilate_mask(mask: np.ndarray) -> np.ndarray:
    """Dilate a square image by each row of the disc in turn, which is much faster than SciPy's routines."""
    padded, size = np.pad(mask, CLOSING_RADIUS), len(mask)
    dilated_rows = [padded[:, CLOSING_RADIUS:-CLOSING_RADIUS]]
    for step in range(1, CLOSING_RADIUS + 1):
        left, right = (
            padded[:, CLOSING_RADIUS + shift : CLOSING_RADIUS + shift + size] for shift in (-step, step)
        )
        dilated_rows.append(dilated_rows[-1] | left | right)
    offsets = range(-CLOSING_RADIUS, CLOSING_RADIUS + 1)
    return np.any(
        [
            dilated_rows[math.isqrt(CLOSING_RADIUS**2 - offset**2)][
                CLOSING_RADIUS + offset : CLOSING_RADIUS + offset + size
            ]
            for offset in offsets
        ],
        axis=0,
    )


def _trace_outline(mask: np.ndarray) -> np.ndarray:
    """Return the largest closed contour, as equally spaced complex points from its lowest point."""
    # Just under a half, so that pixels which touch at a corner are joined.
    contours = contour_generator(z=np.pad(mask, 1).astype(float), line_type="Separate").lines(0.5 - 1e-9)
    path = np.asarray(max(contours, key=lambda contour: np.ptp(contour, axis=0).prod()))[:-1] @ [1j, 1]
    smoothed_path = ndimage.gaussian_filter1d(np.roll(path, -np.round(path, 3).argmax()), 1.5, mode="wrap")
    closed_path = np.append(smoothed_path, smoothed_path[0])
    arc_lengths = np.append(0, np.cumsum(np.abs(np.diff(closed_path))))
    return np.interp(
        np.linspace(0, arc_lengths[-1], OUTLINE_POINT_COUNT, endpoint=False), arc_lengths, closed_path
    )


def _compute_ring_spectra(mask: np.ndarray) -> np.ndarray:
    radii, angles = np.linspace(2, SHAPE_RADIUS, 16)[:, None], np.linspace(0, 2 * np.pi, 128, endpoint=False)
    coordinates = (CANVAS_SIZE - 1) / 2 + np.array([radii * np.cos(angles), radii * np.sin(angles)])
    polar = ndimage.map_coordinates(mask.astype(float), coordinates, order=1)
    magnitudes = np.sqrt(np.abs(np.fft.rfft(polar)[:, :17])).ravel()
    return magnitudes / (np.linalg.norm(magnitudes) or 1)


def trace_shape(mask: np.ndarray) -> TracedShape:
    """Return the outlines and ring spectra of the boolean image `mask`, which must not be empty."""
    unstretched, stretched = _normalise_pose(mask)
    outlines = np.array(
        [_trace_outline(version) for version in (unstretched, stretched, _apply_closing(unstretched))]
    )
    return TracedShape(
        outlines, np.concatenate([_compute_ring_spectra(unstretched), _compute_ring_spectra(stretched)])
    )


def _extract_fragments(outlines: np.ndarray, length: int) -> np.ndarray:
    """Return (n, 2 * n_points, 20) fragments of `length` points, from (n, n_points) `outlines`.

    Each holds nine points and the outline's centre, in the fragment's own frame. Mirror images are included.
    """
    outlines = outlines - outlines.mean(axis=1, keepdims=True)
    fragments = outlines[
        :, (np.arange(9)[:, None] * (length // 8) + np.arange(OUTLINE_POINT_COUNT)) % OUTLINE_POINT_COUNT
    ]
    centroids = fragments.mean(axis=1, keepdims=True)
    fragments -= centroids
    rotations = np.exp(-1j * np.angle(np.linspace(-1, 1, 9) @ fragments))[:, None]
    fragments *= rotations / np.linalg.norm(fragments, axis=1, keepdims=True)
    centre = -0.3 * centroids * rotations / outlines.std(axis=1)[:, None, None]
    with_mirror_images = np.block([[fragments, -fragments[:, ::-1].conj()], [centre, -centre.conj()]])
    return with_mirror_images.mT.astype(np.complex64, order="C").view(np.float32)


def _compute_histograms(outlines: np.ndarray, length: int) -> np.ndarray:
    """Return the (n, CODEWORD_COUNT) square roots of the soft codeword counts of `outlines`."""
    rng = np.random.default_rng(0)
    order = rng.permutation(len(outlines))
    training_fragments = np.concatenate(
        [_extract_fragments(batch, length) for batch in _split_batches(outlines[order[:2000]])]
    )
    sample = training_fragments.reshape(-1, 20)[
        rng.permutation(len(training_fragments) * 2 * OUTLINE_POINT_COUNT)[:CODEBOOK_SAMPLE_SIZE]
    ]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # few distinct fragments
        codebook = KMeans(CODEWORD_COUNT, n_init=1, max_iter=10, random_state=0).fit(sample)
    temperature = np.float32(max(codebook.inertia_ / len(sample) / 2, 1e-6))
    scaled_codewords = 2 * codebook.cluster_centers_ / temperature
    squared_norms = (codebook.cluster_centers_**2).sum(axis=1, keepdims=True) / temperature

    def compute_histogram(fragments: np.ndarray) -> np.ndarray:
        votes = scaled_codewords @ fragments.T  # minus `squared_norms`: -distance^2 / temperature + constant
        votes -= squared_norms
        votes -= votes.max(axis=0)
        np.exp(np.maximum(votes, -30, out=votes), out=votes)
        return votes @ (1 / votes.sum(axis=0)) / len(fragments)

    counts = np.empty((len(outlines), CODEWORD_COUNT), np.float32)
    remaining_fragments = (
        outline_fragments
        for batch in _split_batches(outlines[order[len(training_fragments) :]])
        for outline_fragments in _extract_fragments(batch, length)
    )
    counts[order] = [
        compute_histogram(fragments) for fragments in chain(training_fragments, remaining_fragments)
    ]
    return np.sqrt(counts)


def _split_batches(outlines: np.ndarray) -> list[np.ndarray]:
    return [outlines[start : start + BATCH_SIZE] for start in range(0, len(outlines), BATCH_SIZE)]


def compute_shape_descriptors(shapes: Sequence[TracedShape]) -> np.ndarray:
    """Return (n, 2944) descriptors, in five parts of unit norm: three outlines and two ring spectra."""
    versions = np.stack([shape.outlines for shape in shapes], axis=1)
    histograms = [
        _compute_histograms(outlines, length) / np.sqrt(len(FRAGMENT_LENGTHS))
        for outlines in versions
        for length in FRAGMENT_LENGTHS
    ]
    return np.hstack([*histograms, [shape.rings for shape in shapes]])
