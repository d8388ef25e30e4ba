"""The cosine similarity of scans, as robust z scores, and each scan's nearest neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

CERTAIN_Z = 8.5  # no pair of different participants was seen to reach it
NEIGHBOUR_COUNT = 10  # also the largest group that uncertain links may form
BLOCK_SIZE = 1024  # rows


class RepeatPair(NamedTuple):
    first: int
    second: int
    z: float
    certain: bool  # the two may be counted as one participant


def normalise_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row of `vectors` to unit length, in place."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + 1e-12
    return vectors


class SimilarityIndex:
    """The median and robust standard deviation of each row's cosines, and its nearest neighbours."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        row_count, neighbour_count = len(points), NEIGHBOUR_COUNT
        self.median, self.deviation = np.empty(row_count), np.empty(row_count)
        self.nearest, cosines = (
            np.empty((row_count, neighbour_count), int),
            np.empty((row_count, neighbour_count)),
        )
        for start in range(0, row_count, 4 * BLOCK_SIZE):
            rows = slice(start, start + 4 * BLOCK_SIZE)
            block = points[rows] @ points.T
            sample = block[:, :: row_count // 2000 + 1]
            self.median[rows] = np.median(sample, axis=1)
            self.deviation[rows] = 1.4826 * np.median(np.abs(sample - self.median[rows, None]), axis=1) + 1e-6
            np.fill_diagonal(block[:, start:], -np.inf)
            self.nearest[rows] = [np.argpartition(row, -neighbour_count)[-neighbour_count:] for row in block]
            cosines[rows] = np.take_along_axis(block, self.nearest[rows], axis=1)
        self.z = self._compute_z(cosines, np.arange(row_count)[:, None], self.nearest)

    def compute_threshold(self) -> float:
        """Return the z that an unrelated scan reaches for 1% of scans, or less if most scans have a repeat.

        Short scans of few regions have low z scores, so that a cohort of them would otherwise leak.
        """
        other_count = len(self.points) - 1
        strict, expected_best = ndtri(1 - 0.01 / other_count), ndtri(0.5 ** (1 / other_count))
        best = np.median(self.z.max(axis=1))
        # Within a class or a site, the tenth nearest neighbour is too near as well.
        crowding = np.median(self.z.min(axis=1)) - ndtri(1 - (NEIGHBOUR_COUNT - 0.3) / (other_count + 0.4))
        if best - expected_best > 0.6 + max(crowding, 0):
            return float(np.clip(best - 3, 1, strict))
        return float(strict)

    def find_pairs_above(self, threshold: float) -> Iterator[RepeatPair]:
        rows, ranks = np.nonzero(self.z > threshold)
        for i in np.argsort(-self.z[rows, ranks], kind="stable"):
            first, second = sorted((int(rows[i]), int(self.nearest[rows[i], ranks[i]])))
            z = float(self.z[rows[i], ranks[i]])
            yield RepeatPair(first, second, z, bool(z >= CERTAIN_Z and z > 2 * self.z[rows[i]].min()))

    def compute_z_between(self, first: list[int], second: list[int]) -> np.ndarray:
        cosines = self.points[first] @ self.points[second].T
        return self._compute_z(cosines, np.array(first)[:, None], np.array(second))

    def _compute_z(self, cosines: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return np.minimum(*((cosines - self.median[side]) / self.deviation[side] for side in (rows, columns)))
