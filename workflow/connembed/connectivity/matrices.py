"""Region-by-region matrices of one scan. A missing region's row and column are NaN in each."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from connembed.errors import InputError

MIN_REGION_COUNT = 5
_MAX_CORRELATION = 1 - 1e-6


def standardise_series(series: np.ndarray) -> np.ndarray:
    """Return the z scores of each column of `series`, or NaN if it is constant or has a missing value."""
    with np.errstate(invalid="ignore"):
        mean = series.mean(axis=0)
        centred = series - mean
        standard_deviation = np.sqrt(np.einsum("tp,tp->p", centred, centred) / len(series))
        centred *= 1 / np.where(standard_deviation > 1e-12 * np.abs(mean), standard_deviation, np.nan)
        return centred


def low_order(series: ArrayLike) -> np.ndarray:
    """Low-order connectivity: Pearson's correlation between regions, without shrinkage.

    Parameters
    ----------
    series : array-like of shape (n_volumes, n_regions)
        One participant's region series.

    Returns
    -------
    ndarray of shape (n_regions, n_regions)
        A region that is constant, or has a missing value, is NaN in its row and column.

    Examples
    --------
    >>> low_order([[1, 2], [2, 4], [3, 3]]).round(2)
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    values = np.asarray(series, float)
    if values.ndim != 2 or len(values) < 3:
        raise InputError(
            f"Expected (volumes, regions) with at least 3 volumes, got shape {values.shape}.",
            code="invalid-shape",
        )
    standardised = standardise_series(values)
    matrix = standardised.T @ standardised
    np.clip(np.divide(matrix, len(standardised), out=matrix), -1, 1, out=matrix)
    np.fill_diagonal(matrix, np.round(matrix.diagonal()))
    return matrix


def high_order(series: ArrayLike) -> np.ndarray:
    """Topographic high-order connectivity: how alike two regions' connections to all the others are.

    Entry (i, j) correlates rows i and j of the Fisher-transformed `low_order` matrix, leaving out
    entries i and j.

    Parameters
    ----------
    series : array-like of shape (n_volumes, n_regions)
        One participant's region series, with at least 5 regions.

    Returns
    -------
    ndarray of shape (n_regions, n_regions)
        Correlations, with a zero diagonal.

    References
    ----------
    Zhang H. et al. (2016). Topographical information-based high-order functional connectivity.
    Journal of Alzheimer's Disease 54, 1095-1112.

    Examples
    --------
    >>> high_order(np.random.default_rng(0).normal(size=(100, 8))).shape
    (8, 8)
    """
    return compute_topographic(low_order(series))


def compute_topographic(low: np.ndarray) -> np.ndarray:
    """Return the `high_order` matrix of the correlation matrix `low`."""

    def correlate_block(block: np.ndarray) -> np.ndarray:
        profiles = apply_fisher_transform(block)
        return _correlate_profiles(profiles, profiles)

    return apply_to_present_regions(low, correlate_block)


def compute_associated(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the symmetrised correlations between the regions' profiles in `low` and in `high`."""
    present = np.ix_(*[find_present_regions(low)] * 2)

    def correlate_block(block: np.ndarray) -> np.ndarray:
        asymmetric = _correlate_profiles(apply_fisher_transform(block), apply_fisher_transform(high[present]))
        return (asymmetric + asymmetric.T) / 2

    return apply_to_present_regions(low, correlate_block)


def compute_matrix_logarithm(low: np.ndarray, ridge: float) -> np.ndarray:
    """Return logm(`low` + `ridge` I). Negative eigenvalues, as after thresholding, are clipped to zero."""
    return apply_to_present_regions(
        low, lambda block: map_eigenvalues(block, lambda values: np.log(values.clip(0) + ridge))
    )


def map_eigenvalues(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `function` to the eigenvalues of the symmetric `matrix`."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T


def apply_fisher_transform(correlations: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlations, -_MAX_CORRELATION, _MAX_CORRELATION))


def pool_correlations(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Return the mean of several runs' correlation `matrices`, taken as Fisher's z."""
    if len(matrices) == 1:
        return matrices[0]
    pooled = np.tanh(apply_fisher_transform(np.array(matrices)).mean(axis=0))
    np.fill_diagonal(pooled, np.round(pooled.diagonal()))
    return pooled


def find_present_regions(matrix: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(matrix.diagonal()))


def apply_to_present_regions(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `function` to the block of present regions, so that a missing region affects no other entry."""
    present = find_present_regions(matrix)
    if len(present) < MIN_REGION_COUNT:
        raise InputError(
            f"At least {MIN_REGION_COUNT} regions must vary over time, but {len(present)} do.",
            code="too-few-regions",
        )
    if len(present) == len(matrix):
        return function(np.asarray(matrix, float))
    block = np.ix_(present, present)
    result = np.full(matrix.shape, np.nan)
    result[block] = function(matrix[block].astype(float))
    return result


@cache
def get_edge_indices(region_count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.triu_indices(region_count, 1)


def vectorize_upper_triangle(matrix: np.ndarray) -> np.ndarray:
    """Return the entries above the diagonal, row by row: (P, P) -> (P (P - 1) / 2,)."""
    return matrix.take(_get_flat_edge_indices(len(matrix)))


@cache
def _get_flat_edge_indices(region_count: int) -> np.ndarray:
    return np.ravel_multi_index(get_edge_indices(region_count), (region_count, region_count))


def _correlate_profiles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate row i of `first` with row j of `second`, without entries i and j. Zeroes both diagonals."""
    profile_length = len(first) - 2

    def compute_moments(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        np.fill_diagonal(profiles, 0)
        squares = profiles**2
        sums = profiles.sum(axis=1, keepdims=True) - profiles
        totals = squares.sum(axis=1, keepdims=True)
        scatter = totals - squares - sums**2 / profile_length
        # A constant profile gets an infinite scatter, and so a correlation of 0.
        return sums, np.where(scatter > 1e-12 * totals, scatter, np.inf)

    first_sums, first_scatter = compute_moments(first)
    second_sums, second_scatter = (first_sums, first_scatter) if second is first else compute_moments(second)
    matrix = np.clip(
        (first @ second.T - first_sums * second_sums.T / profile_length)
        / np.sqrt(first_scatter * second_scatter.T),
        -1,
        1,
    )
    np.fill_diagonal(matrix, 0)
    return matrix
