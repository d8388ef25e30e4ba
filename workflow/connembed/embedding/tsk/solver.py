"""The TSK embedding of equations (7) to (18), computed from inner products alone.

Zhang et al., CAAI Transactions on Intelligent Systems 14(5), 2019. With M the firing strengths,
G = X_g X_g' = (M M') * (1 + X X'). The solutions E = G u of (15) are the leading eigenvectors of the
symmetric matrix G (I + lambda L G)^-1, with eigenvalues 1 / gamma, whatever the rank of G.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh, get_lapack_funcs, lu_factor, lu_solve
from scipy.sparse.linalg import eigsh

from connembed.core.blocks import compute_kernel_variance
from connembed.embedding.graphs import build_undirected_graph, compute_laplacian, fix_signs


def compute_leading_eigenpairs(matrix: np.ndarray, component_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `component_count` largest eigenpairs of a positive semi-definite `matrix`, descending.

    Eigenvalues that are numerically zero are omitted.
    """
    n = len(matrix)
    if n > max(200, 30 * component_count) and matrix.any():  # Lanczos takes quadratic time, not cubic
        eigenvalues, eigenvectors = eigsh(
            matrix, component_count, which="LA", v0=np.random.default_rng(0).normal(size=n)
        )
    elif n > 8 * component_count:
        eigenvalues, eigenvectors = eigh(
            matrix, subset_by_index=(n - component_count, n - 1), check_finite=False
        )
    elif n > 1.5 * component_count:
        eigenvalues, eigenvectors = _compute_partial_eigenpairs(matrix, component_count)
    else:
        eigenvalues, eigenvectors = eigh(matrix, driver="evd", check_finite=False)
    relative_tolerance = 1e-10 if matrix.dtype == float else 1e-5
    retained_indices = np.flatnonzero(eigenvalues > relative_tolerance * eigenvalues[-1])[::-1][
        :component_count
    ]
    return eigenvalues[retained_indices], fix_signs(eigenvectors[:, retained_indices])


def _compute_partial_eigenpairs(matrix: np.ndarray, component_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Run the steps of LAPACK's `syevd`, back-transforming only the last `component_count` eigenvectors."""
    sytrd, stevd, ormqr = get_lapack_funcs(("sytrd", "stevd", "ormqr"), (matrix,))
    workspace_size = 64 * len(matrix) + 8192
    reflectors, diagonal, off_diagonal, scales, _ = sytrd(matrix.T, lower=True, lwork=workspace_size)
    eigenvalues, eigenvectors, _ = stevd(diagonal, off_diagonal)
    eigenvectors = eigenvectors[:, -component_count:]
    eigenvectors[1:], *_ = ormqr("L", "N", reflectors[1:, :-1], scales, eigenvectors[1:], workspace_size)
    return eigenvalues[-component_count:], eigenvectors


def compute_principal_axes(gram: np.ndarray, component_count: int) -> np.ndarray:
    """Return the map from inner products with the training rows to the leading principal components."""
    means = gram.mean(axis=0)
    eigenvalues, eigenvectors = compute_leading_eigenpairs(
        gram - means - means[:, None] + means.mean(), component_count
    )
    return eigenvectors / np.sqrt(eigenvalues)


def build_neighbour_laplacian(gram: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Return the Laplacian of the nearest-neighbour graph, scaled to a mean degree of 1."""
    neighbour_count = min(neighbour_count, len(gram) - 1)
    distances = gram.diagonal() - 2 * gram
    np.fill_diagonal(distances, np.inf)
    neighbour_indices = distances.argpartition(neighbour_count - 1, axis=1)[:, :neighbour_count]
    return compute_laplacian(
        build_undirected_graph(neighbour_indices, np.full(neighbour_indices.shape, 1 / neighbour_count))
    )


def compute_fuzzy_kernel(
    products: np.ndarray, firing_strengths: np.ndarray, training_strengths: np.ndarray
) -> np.ndarray:
    """Return the rows of G that correspond to `products`, which are rows of X X'."""
    kernel = firing_strengths @ training_strengths.T
    kernel *= 1 + products
    return kernel


def solve_embedding(
    kernel: np.ndarray, smoothing: sparse.csr_array | None, component_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, S) embedding of the training rows, and the (n, S) vectors u of equation (16).

    `smoothing` is lambda L, for a G that is scaled to unit variance.
    """
    if smoothing is None:
        eigenvalues, embedding = compute_leading_eigenpairs(kernel, component_count)
        return embedding, embedding / eigenvalues
    system = (smoothing / compute_kernel_variance(kernel)).astype(kernel.dtype) @ kernel
    system[np.diag_indices_from(system)] += 1
    factors = lu_factor(system, overwrite_a=True, check_finite=False)
    eigenvalues, embedding = compute_leading_eigenpairs(
        lu_solve(factors, kernel, 1, check_finite=False), component_count
    )
    return embedding, lu_solve(factors, embedding / eigenvalues, check_finite=False)
