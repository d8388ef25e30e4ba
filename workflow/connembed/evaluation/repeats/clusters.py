"""Finding participants with more than `NEIGHBOUR_COUNT` scans, as tight and isolated clusters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from connembed.evaluation.outcomes import MIN_CLASS_SIZE
from connembed.evaluation.repeats.similarity import (
    BLOCK_SIZE,
    NEIGHBOUR_COUNT,
    SimilarityIndex,
    normalise_rows,
)

MIN_COHESION = 0.04
CERTAIN_COHESION = 0.2  # within ABIDE's sites, the mean cosine is at most 0.07
MAX_DISPERSION_RATIO = 0.35  # of the outcome within a participant, to that in the cohort
MAX_COUNTERPART_RATIO = 0.75
MAX_ROUND_COUNT = 3
MIN_CLUSTER_GAP = 0.2  # between a cluster and the nearest other scan, as a fraction of the cosine within it
MAX_CLASS_FRACTION = 0.55  # a cluster that holds more of a class is that class
SEED_BLOCK_SIZE = 256  # rows


class ScanLabels(NamedTuple):
    values: np.ndarray  # each scan's class index or number, or NaN
    categorical: bool


class ScanCluster(NamedTuple):
    rows: list[int]
    cohesion: float  # the cosine that most of its pairs reach


def find_participant_clusters(
    vectors: np.ndarray, labels: ScanLabels | None
) -> tuple[SimilarityIndex, list[ScanCluster]]:
    """A cluster that is a class or a site hides its participants, so it is centred and searched again."""
    for remaining_rounds in reversed(range(MAX_ROUND_COUNT)):
        similarity = SimilarityIndex(normalise_rows(vectors))
        clusters = list(_find_clusters(similarity))
        participants = _select_participants(clusters, similarity.points, labels)
        others = [
            cluster.rows
            for cluster in clusters
            if cluster not in participants and not _may_be_two_participants(cluster, vectors)
        ]
        if not (others and remaining_rounds):
            break
        for rows in others:
            vectors[rows] -= vectors[rows].mean(axis=0)
    return similarity, participants


def _may_be_two_participants(cluster: ScanCluster, points: np.ndarray) -> bool:
    """Return whether `cluster` is small and uneven. Centring it would then hide the participants in it."""
    is_small = len(cluster.rows) <= 2 * NEIGHBOUR_COUNT
    return is_small and _compute_cohesion(points[cluster.rows], 0.75) > 2 * cluster.cohesion


def _find_clusters(similarity: SimilarityIndex) -> Iterator[ScanCluster]:
    """Yield disjoint clusters, each grown from a seed scan and its nearest neighbours."""
    points = similarity.points
    visited_mask, clustered_mask = np.zeros((2, len(points)), bool)
    order = np.argsort(-similarity.z.min(axis=1), kind="stable")
    for block in np.array_split(order, len(order) // SEED_BLOCK_SIZE + 1):
        seeds = []
        for seed in block:
            rows = np.append(similarity.nearest[seed], seed)
            if not visited_mask[seed] and _compute_cohesion(points[rows]) >= MIN_COHESION:
                visited_mask[rows] = True
                seeds.append(rows)
        centres = np.array([points[rows].sum(axis=0) for rows in seeds]).reshape(-1, points.shape[1])
        for rows, sums in zip(seeds, centres.astype(points.dtype) @ points.T, strict=True):
            rows, threshold = _cut_at_gap(sums, rows)
            if threshold == np.inf or clustered_mask[rows].any():
                continue
            rows, threshold = _cut_at_gap(points @ points[rows].sum(axis=0), rows)
            cohesion = _compute_cohesion(points[rows[:: len(rows) // BLOCK_SIZE + 1]])
            if cohesion > max(threshold, MIN_COHESION) and not clustered_mask[rows].any():
                visited_mask[rows] = clustered_mask[rows] = True
                yield ScanCluster(sorted(rows.tolist()), cohesion)


def _compute_cohesion(points: np.ndarray, quantile: float = 0.25) -> float:
    """Return a `quantile` of the cosines among `points`."""
    return float(np.quantile((points @ points.T)[np.triu_indices(len(points), 1)], quantile))


def _cut_at_gap(sums: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Rank all scans by their mean cosine with `rows`, and return those above the widest gap.

    `sums` holds each scan's summed cosines with `rows`. The second result is the cohesion that the returned
    scans need in order to be one cluster, which is infinite if no gap is wide enough.
    """
    cosines = sums / len(rows)
    cosines[rows] = (sums[rows] - 1) / (len(rows) - 1)
    min_gap = MIN_CLUSTER_GAP * np.median(cosines[rows])
    order = np.argsort(-cosines, kind="stable")
    ranked = cosines[order]
    gaps = np.where(ranked[:-1] > 0, -np.diff(ranked), 0)
    gaps[:NEIGHBOUR_COUNT] = 0
    size = gaps.argmax() + 1
    return (order[:size], float(ranked[size] + min_gap / 2)) if gaps.max() > min_gap > 0 else (rows, np.inf)


def _select_participants(
    clusters: list[ScanCluster], points: np.ndarray, labels: ScanLabels | None
) -> list[ScanCluster]:
    """Drop the clusters that are a class or an unnamed site.

    Sites are few and large, and mix the outcomes. A participant's scans mostly share one outcome.
    """
    if labels is None:
        return [cluster for cluster in clusters if MIN_CLASS_SIZE * len(cluster.rows) < len(points)]
    max_dispersion = MAX_DISPERSION_RATIO * _compute_dispersion(slice(None), labels)
    # A number varies a little within a diagnosis, whereas a participant's is usually constant.
    if any(
        labels.categorical
        or 1e-9 * max_dispersion < _compute_dispersion(cluster.rows, labels) <= max_dispersion
        for cluster in clusters
    ):
        class_masks = _build_class_masks(labels, 3 if len(clusters) == 3 else 2)
        class_means = class_masks.astype(points.dtype) @ points / class_masks.sum(axis=1, keepdims=True)
        clusters = [
            cluster
            for cluster in clusters
            if not _is_class_effect(cluster.rows, points, class_masks, class_means)
        ]
    uniform = [cluster for cluster in clusters if _compute_dispersion(cluster.rows, labels) <= max_dispersion]
    tight_count = sum(cluster.cohesion >= CERTAIN_COHESION for cluster in clusters)
    are_participants = tight_count >= 2 * MIN_CLASS_SIZE or len(uniform) > max(len(clusters) / 2, 1)
    return clusters if are_participants else uniform


def _build_class_masks(labels: ScanLabels, level_count: int) -> np.ndarray:
    """Return a mask of scans for each class. A number is divided into `level_count` classes by k-means.

    A number such as a symptom score differs between diagnoses, which form clusters as classes do.
    """
    classes = labels.values.astype(float)
    non_missing_mask = np.isfinite(classes)
    if not labels.categorical:
        values = classes[non_missing_mask]
        centres = np.linspace(values.min(), values.max(), level_count)
        for _ in range(10):
            levels = classes[non_missing_mask] = np.abs(values[:, None] - centres).argmin(axis=1)
            centres = np.array([values[levels == level].mean() for level in np.unique(levels)])
    return np.unique(classes[non_missing_mask])[:, None] == classes


def _is_class_effect(
    rows: list[int], points: np.ndarray, class_masks: np.ndarray, class_means: np.ndarray
) -> bool:
    """Return whether `rows` are most of a class, or the part of a site that belongs to one class."""
    counts = class_masks[:, rows].sum(axis=1)
    if not counts.any() or (counts > MAX_CLASS_FRACTION * class_masks.sum(axis=1)).any():
        return bool(counts.any())
    # Without the class means, such a site's other classes lie as far in this direction as `rows` do.
    residuals = points[rows] - class_masks[:, rows].T @ class_means
    direction = residuals.sum(axis=0).astype(points.dtype)
    cluster_level = (direction @ direction - (residuals**2).sum()) / (len(rows) - 1)
    levels = points @ direction - (class_means @ direction) @ class_masks
    other_mask = ~class_masks[counts.argmax()]
    other_mask[rows] = False
    return bool((levels[other_mask] > MAX_COUNTERPART_RATIO * cluster_level).sum() > 1)


def _compute_dispersion(rows: list[int] | slice, labels: ScanLabels) -> float:
    """Return the Gini impurity of classes, or the variance of numbers."""
    values = labels.values[rows][np.isfinite(labels.values[rows])]
    if not len(values):
        return 0
    fractions = np.unique(values, return_counts=True)[1] / len(values)
    return float(1 - fractions @ fractions if labels.categorical else values.var())
