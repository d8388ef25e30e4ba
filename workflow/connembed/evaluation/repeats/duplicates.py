"""Finding rows of a feature table that are duplicates, exactly or apart from rounding, noise and NaN.

In d dimensions, a row lies within r times the distance to the k-th nearest neighbour with a probability of
about k r^d. A pair is a duplicate if that is small after a Bonferroni correction. No distance counts as less
than the resolution of the values, so rows that coincide in a few or in discrete columns are not linked.
"""

import numpy as np
from scipy.special import ndtri
lazy from scipy.stats import rankdata
lazy from sklearn.utils.extmath import randomized_svd

SIGNIFICANCE = 0.01  # for a whole table
MAX_DISTANCE_RATIO = 0.6  # to the reference neighbour's distance
REFERENCE_RANK = 5  # of that neighbour, in a table where most rows have no duplicate
MAX_NEIGHBOUR_COUNT = 300
MAX_COLUMN_COUNT = 2048  # of a wider table, evenly spaced columns are compared
MIN_SHARED_FRACTION = 0.3  # of the columns, which both rows must have
SHRUNK_COMPONENT_COUNT = 3
BLOCK_SIZE = 512  # rows


def find_duplicate_rows(values: np.ndarray) -> list[tuple[int, int]]:
    """Return sorted pairs of row indices that connect the duplicates in `values`, which may hold NaN."""
    values = np.ascontiguousarray(values[:, :: values.shape[1] // MAX_COLUMN_COUNT + 1], float)
    first_index: dict[bytes, int] = {}
    originals = np.array([first_index.setdefault(row.tobytes(), i) for i, row in enumerate(values)], int)
    rows = np.unique(originals)
    points = standardise_columns(values[rows])
    points = points[:, np.isfinite(points).any(axis=0)]
    if len(rows) <= REFERENCE_RANK or not points.size:
        return []
    is_duplicate, nearest = _test_neighbours(points)
    pairs = {(rows[i], rows[nearest[i, j]]) for i, j in np.argwhere(is_duplicate)}
    pairs |= {(original, row) for row, original in enumerate(originals) if (original, original) in pairs}
    return sorted({(int(min(pair)), int(max(pair))) for pair in pairs if pair[0] != pair[1]})


def standardise_columns(values: np.ndarray) -> np.ndarray:
    """Return each column's z scores. A missing value and a constant column become NaN."""
    masked = np.ma.masked_invalid(values)
    varies = np.ma.filled(masked.max(axis=0) > masked.min(axis=0), False)
    return np.where(varies, np.ma.filled((masked - masked.mean(axis=0)) / masked.std(axis=0), np.nan), np.nan)


def _test_neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each row's nearest neighbours are its duplicates, and their indices.

    Column 0 is the row itself, and stands for its exact duplicates.
    """
    resolutions, column_count = _compute_squared_resolutions(points), points.shape[1]
    # A row that is mostly at the floor or the ceiling of its columns varies in few dimensions.
    free_counts = np.minimum((points > np.nanmin(points, 0)).sum(1), (points < np.nanmax(points, 0)).sum(1))
    points = _shrink_leading_components(_compute_normal_scores(points))
    mean_squares = np.ma.masked_invalid(points**2).mean(axis=1).filled(0)
    nearest, distances, shared_counts = _find_neighbours(points)
    distances += mean_squares.mean() * np.maximum(resolutions[:, None], resolutions[nearest])
    rank = _choose_reference_rank(distances)
    dimension = _estimate_dimension(distances, rank, column_count)
    reference, nearest, distances = distances[:, rank], nearest[:, :rank], distances[:, :rank]
    dimensions = np.minimum(dimension * shared_counts[:, :rank] / column_count, free_counts[nearest])
    with np.errstate(invalid="ignore"):
        ratios = np.sqrt(distances / np.minimum(reference[:, None], reference[nearest])).clip(max=1)
    is_duplicate = (ratios < MAX_DISTANCE_RATIO) & (rank * ratios**dimensions < SIGNIFICANCE / len(points))
    # Rows at the column means, such as imputed ones, are close to each other without being duplicates.
    is_duplicate &= distances < mean_squares[:, None]
    return is_duplicate & np.isfinite(reference)[:, None], nearest


def _compute_normal_scores(points: np.ndarray) -> np.ndarray:
    """Transform each column by its ranks, since a skewed column brings most rows close together."""
    ranks = rankdata(points, axis=0, nan_policy="omit")
    return standardise_columns(ndtri(ranks / (np.isfinite(points).sum(axis=0) + 1)))


def _shrink_leading_components(points: np.ndarray) -> np.ndarray:
    """Keep a few shared factors, such as head size, from dominating the distances."""
    if min(points.shape) < 4 * SHRUNK_COMPONENT_COUNT:
        return points
    u, s, vt = randomized_svd(np.nan_to_num(points), SHRUNK_COMPONENT_COUNT + 1, random_state=0)
    return points - (u * (s - np.maximum(s[-1], s / 8))) @ vt


def _find_neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nearest rows, their mean squared differences over the shared columns, and those counts."""
    present, filled = np.isfinite(points).astype(float), np.nan_to_num(points)
    squares, has_gaps = filled**2, not present.all()
    shape = (len(points), min(MAX_NEIGHBOUR_COUNT, len(points)))
    nearest, distances, shared_counts = np.empty(shape, np.int32), *np.empty((2, *shape), np.float32)
    for start in range(0, len(points), BLOCK_SIZE):
        rows = slice(start, start + BLOCK_SIZE)
        if has_gaps:
            sums, counts = squares[rows] @ present.T + present[rows] @ squares.T, present[rows] @ present.T
        else:
            sums = squares[rows].sum(axis=1, keepdims=True) + squares.sum(axis=1)
            counts = np.broadcast_to(points.shape[1], sums.shape)
        block = (sums - 2 * filled[rows] @ filled.T) / counts.clip(1)
        block[counts < MIN_SHARED_FRACTION * points.shape[1]] = np.inf
        np.fill_diagonal(block[:, start:], -1)
        candidates = np.argpartition(block, shape[1] - 1)[:, : shape[1]]
        nearest[rows] = np.take_along_axis(candidates, np.take_along_axis(block, candidates, 1).argsort(), 1)
        distances[rows] = np.take_along_axis(block, nearest[rows], 1).clip(0)
        shared_counts[rows] = np.take_along_axis(counts, nearest[rows], 1)
    return nearest, distances, shared_counts


def _compute_squared_resolutions(points: np.ndarray) -> np.ndarray:
    """Return, for each row, the least mean squared difference that its values can resolve.

    That is a sixth of the squared half-width of its cell. A value's width is its column's smallest step,
    or more if other rows share the value.
    """
    log_widths = np.zeros(points.shape)
    for index, column in enumerate(points.T):
        present = np.isfinite(column)
        levels, inverse, counts = np.unique(column[present], return_inverse=True, return_counts=True)
        widths = np.maximum(np.diff(levels).min(), np.sqrt(12) * (counts - 1) / counts.sum())
        log_widths[present, index] = np.log(widths.clip(1e-6, 1.5))[inverse]
    return np.exp(2 * log_widths.sum(axis=1) / np.isfinite(points).sum(axis=1).clip(1)) / 24


def _choose_reference_rank(distances: np.ndarray) -> int:
    """Return a rank beyond a typical row's duplicates, which end at a jump in the median distance."""
    profile = np.median(distances[:, : len(distances) // 8 + 2], axis=0)
    jumps = np.flatnonzero(profile[:-1] < MAX_DISTANCE_RATIO**2 * profile[1:])
    return max(min(REFERENCE_RANK + 2 * int(jumps.max(initial=0)), 2 * distances.shape[1] // 3), 1)


def _estimate_dimension(distances: np.ndarray, rank: int, column_count: int) -> float:
    """Estimate the intrinsic dimension from the growth of the squared distance beyond neighbour `rank`."""
    outer_rank = min(2 * rank, distances.shape[1] - 1)
    inner, outer = np.median(distances[:, [rank, outer_rank]], axis=0).tolist()
    if not np.isfinite(outer) or outer <= inner:
        return column_count
    return min(2 * np.log(outer_rank / rank) / np.log(outer / inner), column_count)
