"""The evidence in one symmetric matrix for the measure that it holds, such as correlation or covariance."""

from typing import Literal, NamedTuple

import numpy as np

type DiagonalKind = Literal["empty", "unit", "saturated", "positive", "other"]

MAX_CORRELATION = 1.001  # it allows for rounding
MAX_FISHER_Z = 8  # of a correlation of 0.9999998
STRONG_CORRELATION = 0.8
_MAX_DENSE_ZERO_FRACTION = 0.005
_MIN_SATURATED_Z = 2.5  # tools write a constant such as 4 in place of arctanh(1)
_MIN_CONSTANT_FRACTION = 0.6
_MIN_MEAN_CORRELATION = 0.05
_RIDGE = 0.01  # a covariance matrix is singular if it has more regions than volumes


class MeasureEvidence(NamedTuple):
    diagonal: DiagonalKind
    max_value: float  # the largest finite absolute value off the diagonal
    resembles_covariance: bool
    resembles_partial: bool
    declared_measure: str | None
    is_valid_correlation: bool  # without tanh
    is_implausible: bool  # both as correlations and as Fisher's z


def collect_evidence(matrix: np.ndarray, declared_measure: str | None = None) -> MeasureEvidence:
    edges, diagonal = _zero_diagonal(matrix), classify_diagonal(matrix)
    max_value = float(np.abs(edges).max())
    return MeasureEvidence(
        diagonal,
        max_value,
        diagonal == "positive" and _resembles_covariance(_zero_diagonal(scale_to_unit_diagonal(matrix))),
        diagonal in ("unit", "empty") and max_value <= MAX_CORRELATION and _resembles_partial(edges),
        declared_measure,
        max_value <= MAX_CORRELATION and _is_semidefinite(edges),
        diagonal == "empty" and _is_implausible(edges),
    )


def classify_diagonal(matrix: np.ndarray) -> DiagonalKind:
    """Classify by most of the cells, so that a missing region or a corrupt cell has no effect.

    `empty` is 0 or NaN, `saturated` is Fisher's z of 1, and `positive` may be variances or precisions.
    """
    diagonal = np.nan_to_num(matrix.diagonal(), posinf=np.inf)
    cells = diagonal[np.abs(diagonal) > 1e-6 * _get_max_edge(matrix)]
    if 2 * len(cells) < len(diagonal):
        return "empty"
    # arctanh(1 - epsilon) is about 8.5 in single precision, and 18.5 in double precision.
    is_infinite = np.isinf(cells) | (np.abs(cells - 8.5) < 0.6) | (np.abs(cells - 18.5) < 0.6)
    median = np.sort(cells)[len(cells) // 2]
    is_constant = np.isclose(cells, median, rtol=0.002).mean() > _MIN_CONSTANT_FRACTION
    if is_constant and abs(median - 1) < 0.03:
        return "unit"
    is_saturated = is_infinite.mean() > _MIN_CONSTANT_FRACTION or (is_constant and median > _MIN_SATURATED_Z)
    if is_saturated and _get_max_edge(matrix) < MAX_FISHER_Z:
        return "saturated"
    return "positive" if cells.min() > 0 and _get_max_edge(scale_to_unit_diagonal(matrix)) < 1.02 else "other"


def scale_to_unit_diagonal(matrix: np.ndarray) -> np.ndarray:
    """Return NaN for each region whose diagonal entry is not positive and finite."""
    diagonal = matrix.diagonal()
    scales = np.sqrt(np.where((diagonal > 0) & np.isfinite(diagonal), diagonal, np.nan))
    return matrix / np.outer(scales, scales)


def is_correlation_matrix(matrix: np.ndarray) -> bool:
    """Whether the edges, as correlations or as Fisher's z, form a positive semidefinite matrix."""
    edges = _zero_diagonal(matrix)
    return _is_semidefinite(edges) or _is_semidefinite(np.tanh(edges))


def _is_semidefinite(edges: np.ndarray, tolerance_factor: float = 1) -> bool:
    """Whether `edges` with a unit diagonal are positive semidefinite, up to rounding."""
    diagonal = 1 + tolerance_factor * _get_rounding_tolerance(edges)
    try:
        np.linalg.cholesky(edges + diagonal * np.eye(len(edges)))
    except np.linalg.LinAlgError:
        return False
    return True


def _is_implausible(edges: np.ndarray) -> bool:
    """Whether neither a threshold nor rounding explains why `edges` form no correlation matrix.

    A threshold leaves zeros. Distances such as 1 - r are recognised at the normal tolerance, by their
    complement. Other values get the tolerance for one decimal.
    """
    edges = edges[np.ix_(is_present := edges.any(axis=0), is_present)]
    zero_count = edges.size - len(edges) - np.count_nonzero(edges)
    if zero_count >= _MAX_DENSE_ZERO_FRACTION * edges.size or is_correlation_matrix(edges):
        return False
    return _is_semidefinite(_zero_diagonal(1 - edges)) or not _is_semidefinite(np.tanh(edges), 10)


def _resembles_partial(edges: np.ndarray) -> bool:
    """Partial correlations, without their diagonal, have a largest eigenvalue just below 1.

    That of full correlations between brain regions is far larger. The mean row sum is a lower bound on it.
    """
    upper_bound = 1 + _get_rounding_tolerance(edges)
    return bool(edges.sum() / len(edges) < upper_bound and 0.8 < np.linalg.eigvalsh(edges)[-1] < upper_bound)


def _resembles_covariance(edges: np.ndarray) -> bool:
    """Whether scaled `edges` are positive on average, and vary more than those of their inverse.

    A precision matrix is positive on average only after global signal regression. Its scaled edges are then
    partial correlations, which vary less than the full correlations of its inverse.
    """
    indices = np.triu_indices(len(edges), 1)
    if edges[indices].mean() <= _MIN_MEAN_CORRELATION:
        return False
    inverse = np.linalg.pinv(edges + (1 + _RIDGE) * np.eye(len(edges)), hermitian=True)
    return bool(edges[indices].std() > scale_to_unit_diagonal(inverse)[indices].std())


def _get_rounding_tolerance(matrix: np.ndarray) -> float:
    """Return a bound on the change of an eigenvalue when `matrix` is rounded to two decimals."""
    return 0.007 * len(matrix) ** 0.5


def _get_max_edge(matrix: np.ndarray) -> float:
    return float(np.abs(_zero_diagonal(matrix)).max())


def _zero_diagonal(matrix: np.ndarray) -> np.ndarray:
    """Return a copy with 0 on the diagonal and in place of each value that is not finite."""
    edges = np.nan_to_num(matrix, posinf=0, neginf=0)
    np.fill_diagonal(edges, 0)
    return edges
