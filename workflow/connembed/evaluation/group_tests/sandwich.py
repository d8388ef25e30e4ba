"""A cluster-robust test of one design against many responses, and its wild bootstrap.

The variance estimate is the sandwich with Bell and McCaffrey's leverage correction (CR2). The statistic is
the squared effect over that variance, summed over the tested variables. It equals the square of Welch's t
for two classes and of the paired t for two visits.
"""

import numpy as np
from scipy import sparse, special

_TOLERANCE = 1e-8


class Clusters:
    """A partition of the rows, from one label for each row."""

    def __init__(self, labels: np.ndarray) -> None:
        _, self.indices, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.count, row_count = len(sizes), len(labels)
        self._indicators = sparse.csr_array(
            (np.ones(row_count, np.float32), (self.indices, range(row_count)))
        )
        order = np.argsort(self.indices, kind="stable")
        self._rows_by_size = [
            order[sizes[self.indices[order]] == size].reshape(-1, size) for size in np.unique(sizes)
        ]

    def sum_rows(self, values: np.ndarray) -> np.ndarray:
        """Sum an array of shape (n_rows, ...) to shape (n_clusters, ...)."""
        return (self._indicators @ values.reshape(len(values), -1)).reshape(self.count, *values.shape[1:])

    def sum_products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return `left.T @ right` of each cluster's rows, with shape (n_clusters, n_left, n_right)."""
        return self.sum_rows(left[:, :, None] * right[:, None])

    def subtract_means(self, values: np.ndarray, row_mask: np.ndarray) -> np.ndarray:
        """Centre each cluster's rows in `row_mask`. The other rows of `values` must be zero, and stay so."""
        counts = np.maximum(self.sum_rows(row_mask[:, None]), 1)
        return values - (self.sum_rows(values) / counts)[self.indices] * row_mask[:, None]

    def correct_leverage(self, basis: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Multiply each cluster's `values` by (I - H)^(-1/2), where H is its block of `basis @ basis.T`."""
        corrected = np.empty_like(values)
        for rows in self._rows_by_size:
            leverages, vectors = np.linalg.eigh(basis[rows] @ basis[rows].mT)
            scales = np.where(leverages < 1 - _TOLERANCE, 1 - leverages, np.inf) ** -0.5
            corrected[rows] = (vectors * scales[:, None]) @ vectors.mT @ values[rows]
        return corrected


class SandwichTest:
    """The test that `contrasts.T @ response` has expectation zero.

    Parameters
    ----------
    basis : ndarray of shape (n_rows, n_parameters)
        An orthonormal basis of the design.
    contrasts : ndarray of shape (n_rows, n_tested)
        Vectors in the span of `basis`.
    clusters : Clusters
    variances : ndarray of shape (n_clusters,)
        The clusters' working variances, which set Satterthwaite's degrees of freedom alone.
    """

    def __init__(
        self, basis: np.ndarray, contrasts: np.ndarray, clusters: Clusters, variances: np.ndarray
    ) -> None:
        self.basis, self.contrasts, self.clusters = basis, contrasts, clusters
        self.weights = clusters.correct_leverage(basis, contrasts)
        self.projections = clusters.sum_products(self.weights, basis)
        # With independent errors, the clusters' scores have the covariance diag(squares) - P P', where P
        # holds the projections.
        fitted_blocks = self.projections @ self.projections.mT
        blocks = clusters.sum_products(self.weights, self.weights) - fitted_blocks
        self.score_variances = np.trace(blocks, axis1=1, axis2=2)
        weighted = (self.projections * np.sqrt(variances)[:, None, None]).reshape(-1, basis.shape[1])
        square_sum = variances**2 @ (blocks**2 - fitted_blocks**2).sum(axis=(1, 2))
        square_sum += ((weighted.T @ weighted) ** 2).sum()
        self.degrees_of_freedom = (variances @ self.score_variances) ** 2 / max(square_sum, 1e-300)

    @property
    def is_estimable(self) -> bool:
        """False if the residuals miss part of the effect's variance, as for a class of one participant."""
        return bool(self.score_variances.sum() > 0.95 * (self.contrasts**2).sum())

    def compute_squared_scores(self, responses: np.ndarray) -> np.ndarray:
        """Return each cluster's term of the variance estimate, with shape (n_clusters, n_responses)."""
        residuals = responses - self.basis @ (self.basis.T @ responses)
        return (self.clusters.sum_products(self.weights, residuals) ** 2).sum(axis=1)

    def compute_statistics(self, responses: np.ndarray) -> np.ndarray:
        """Return F for each column of `responses`."""
        variances = self.compute_squared_scores(responses).sum(axis=0)
        return ((self.contrasts.T @ responses) ** 2).sum(axis=0) / np.maximum(variances, 1e-30)

    def bootstrap_statistics(self, residuals: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """Return F after each row of `signs` multiplies the clusters' `residuals`, in single precision.

        The sum of squared scores is expanded, so that all resamples take two matrix products for each column
        of `basis`. The result has shape (n_resamples, n_responses).
        """
        residuals, basis, weights, projections = (
            array.astype(np.float32) for array in (residuals, self.basis, self.weights, self.projections)
        )
        scores = self.clusters.sum_products(weights, residuals)
        coefficients = signs @ self.clusters.sum_products(basis, residuals).swapaxes(0, 1)
        cross_terms = signs @ np.einsum("gkj,gke->jge", -2 * projections, scores)
        gram = np.einsum("gkj,gkl->jl", projections, projections)
        cross_terms += np.einsum("jl,lbe->jbe", gram, coefficients)
        variances = np.einsum("jbe,jbe->be", cross_terms, coefficients) + (scores**2).sum(axis=(0, 1))
        effects = np.einsum("kj,jbe->kbe", self.contrasts.T.astype(np.float32) @ basis, coefficients)
        return np.einsum("kbe,kbe->be", effects, effects) / np.maximum(variances, 1e-20, out=variances)

    def compute_p_values(self, statistics: np.ndarray) -> np.ndarray:
        return special.fdtrc(self.contrasts.shape[1], self.degrees_of_freedom, statistics.astype(float))

    def compute_critical_value(self, p_value: float) -> float:
        return float(special.fdtri(self.contrasts.shape[1], self.degrees_of_freedom, 1 - p_value))
