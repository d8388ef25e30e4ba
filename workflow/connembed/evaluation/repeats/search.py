"""Finding repeat scans of one participant from connectivity, which identifies individuals (Finn et al. 2015).

The similarity of two scans is the cosine between their centred vectors. The search has two stages. The first
finds participants with more than `NEIGHBOUR_COUNT` scans, as tight and isolated clusters. The second links
pairs, by the cosine's robust z score among each scan's cosines with all others; the smaller z score counts.
"""

from collections.abc import Iterator

import numpy as np

from connembed.evaluation.repeats.clusters import CERTAIN_COHESION, ScanLabels, find_participant_clusters
from connembed.evaluation.repeats.similarity import (
    BLOCK_SIZE,
    NEIGHBOUR_COUNT,
    RepeatPair,
    SimilarityIndex,
    normalise_rows,
)

MIN_SITE_SIZE = 10  # subtracting a smaller site's mean would hide its repeat scans
MAX_COMPONENT_COUNT = 5


def find_repeats(
    vectors: np.ndarray, sites: np.ndarray, labels: ScanLabels | None = None
) -> list[RepeatPair]:
    """Return the pairs of rows that may be one participant, with the weakest links last.

    Parameters
    ----------
    vectors : ndarray of shape (n_scans, n_features)
        Each scan's `log` view, with NaN for a missing region. It is overwritten.
    sites : ndarray of shape (n_scans,)
    labels : ScanLabels, default=None
        They only decide whether a large cluster is a participant, or else a class or an unnamed site.

    Returns
    -------
    list of RepeatPair
        Enough pairs to connect the scans of each participant.
    """
    if len(vectors) <= NEIGHBOUR_COUNT:
        return []
    similarity, clusters = find_participant_clusters(_subtract_site_means(vectors, sites), labels)
    points, repeats, sizes = similarity.points, [], np.ones(len(vectors), int)
    for (first, *others), cohesion in clusters:
        certain = labels is not None or cohesion >= CERTAIN_COHESION
        z_scores = similarity.compute_z_between([first], others)[0].tolist()
        repeats += [RepeatPair(first, row, z, certain) for row, z in zip(others, z_scores, strict=True)]
        points[first] += points[others].sum(axis=0)  # in the second stage, the mean represents the cluster
        sizes[first], sizes[others] = NEIGHBOUR_COUNT // 2 + 1, 0  # no uncertain link can join two clusters
    rows = np.flatnonzero(sizes).tolist()
    if len(rows) <= NEIGHBOUR_COUNT:
        return repeats
    component_count = min(MAX_COMPONENT_COUNT, len(rows) // 250, points.shape[1] // 10)
    if clusters or component_count:
        points = normalise_rows(points[rows]) if clusters else points
        similarity = SimilarityIndex(_remove_components(points, component_count))
    pairs = _link_pairs(similarity, sizes[rows])
    return repeats + [pair._replace(first=rows[pair.first], second=rows[pair.second]) for pair in pairs]


def _link_pairs(similarity: SimilarityIndex, sizes: np.ndarray) -> Iterator[RepeatPair]:
    """Yield the links of an agglomerative clustering, the strongest first."""
    threshold = similarity.compute_threshold()
    members = {row: [row] for row in range(len(similarity.points))}
    for pair in similarity.find_pairs_above(threshold):
        first, second = members[pair.first], members[pair.second]
        if first is second:
            continue
        # A chain of uncertain links must not join a whole site, so the two groups must be alike on average.
        if pair.certain or (
            sizes[first + second].sum() <= NEIGHBOUR_COUNT
            and similarity.compute_z_between(first, second).mean() > threshold
        ):
            yield pair
            first += second
            members |= dict.fromkeys(second, first)


def _subtract_site_means(vectors: np.ndarray, sites: np.ndarray) -> np.ndarray:
    missing_mask = np.isnan(vectors)
    vectors[missing_mask] = 0
    names, sizes = np.unique(sites, return_counts=True)
    for rows in [slice(None), *(sites == name for name in names[sizes >= MIN_SITE_SIZE])]:
        vectors[rows] -= vectors[rows].sum(axis=0) / np.maximum((~missing_mask[rows]).sum(axis=0), 1)
        vectors[missing_mask] = 0
    return vectors


def _remove_components(points: np.ndarray, component_count: int) -> np.ndarray:
    """Project out the leading components, which hold head motion and scanners that the table does not name.

    In a small cohort they hold the participants themselves, so there `component_count` is 0.
    """
    axes = np.random.default_rng(0).standard_normal((points.shape[1], component_count), points.dtype)
    for _ in range(4):  # subspace iteration
        axes, _ = np.linalg.qr(points.T @ (points @ axes))
    for start in range(0, len(points), BLOCK_SIZE):
        block = points[start : start + BLOCK_SIZE]
        block -= (block @ axes) @ axes.T
    return normalise_rows(points)
