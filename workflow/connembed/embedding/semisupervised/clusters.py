"""Unsupervised graph clustering with balanced cluster sizes, and quality measures for a partition."""

import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.preprocessing import normalize

from connembed.embedding.semisupervised.labels import compute_softmax
from connembed.embedding.semisupervised.propagation import run_inverse_iteration

RESTART_COUNT, ITERATION_COUNT = 8, 25
INVERSE_TEMPERATURE = 10.0  # of the softmax over cosine similarities
BALANCE_EXPONENT = 0.9  # 1 would force equal cluster sizes


def compute_cut_fraction(graph: sparse.csr_array, assignments: np.ndarray) -> float:
    """Return the fraction of the edge weight of `graph` that joins different clusters."""
    is_crossing = assignments.repeat(np.diff(graph.indptr)) != assignments[graph.indices]
    return float(graph.data @ is_crossing / graph.data.sum())


def compute_size_imbalance(assignments: np.ndarray, cluster_count: int) -> float:
    """Return about 0 for equal cluster sizes, and more as the smallest clusters fall below the mean size."""
    return float(
        -np.log(
            (np.bincount(assignments, minlength=cluster_count) + 1)
            * cluster_count
            / (len(assignments) + cluster_count)
        ).mean()
    )


def compute_diffusion_map(
    graph: sparse.csr_array, cluster_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the normalised Laplacian's lowest eigenvectors as unit rows, damped beyond `cluster_count`."""
    sqrt_degrees = np.sqrt(graph.sum(axis=1))
    scale = sparse.diags_array(1 / sqrt_degrees)
    laplacian = (sparse.eye_array(len(sqrt_degrees)) - scale @ graph @ scale).tocsr()
    basis = run_inverse_iteration(
        laplacian,
        rng.normal(size=(len(sqrt_degrees), min(3 * cluster_count + 5, len(sqrt_degrees)))),
        1e-2,
        5,
    )
    eigenvalues, rotation = np.linalg.eigh(basis.T @ (laplacian @ basis))
    eigenvectors = basis @ rotation
    eigenvectors -= np.outer(sqrt_degrees, sqrt_degrees @ eigenvectors) / (
        sqrt_degrees @ sqrt_degrees
    )  # remove the trivial eigenvector
    decay = np.exp(
        np.maximum(-eigenvalues / (2 * max(eigenvalues[min(cluster_count, len(eigenvalues) - 1)], 1e-3)), -20)
    )
    return normalize(eigenvectors * decay).astype(np.float32)


def find_balanced_clusters(graph: sparse.csr_array, cluster_count: int, seed: int) -> np.ndarray:
    """Return (n,) cluster indices from size-balanced spherical k-means on the diffusion map of `graph`."""
    rng = np.random.default_rng(seed)
    points = compute_diffusion_map(graph, cluster_count, rng)
    initial_centres = (
        kmeans_plusplus(points, cluster_count, random_state=restart_seed)[0]
        for restart_seed in rng.integers(2**31, size=RESTART_COUNT)
    )
    partitions = [_run_balanced_k_means(points, centres) for centres in initial_centres]
    return min(
        partitions,
        key=lambda assignments: (
            compute_cut_fraction(graph, assignments)
            + 0.1 * compute_size_imbalance(assignments, cluster_count)
        ),
    )


def _run_balanced_k_means(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    scaling_factors = np.ones(len(centres), np.float32)  # Sinkhorn scaling, which favours small clusters
    for _ in range(ITERATION_COUNT):
        responsibilities = compute_softmax(
            INVERSE_TEMPERATURE * points @ (centres.T / (np.linalg.norm(centres, axis=1) + 1e-12))
        )
        for _ in range(5):
            sizes = scaling_factors * ((1 / (responsibilities @ scaling_factors)) @ responsibilities)
            scaling_factors = (scaling_factors * sizes.mean() / sizes) ** BALANCE_EXPONENT
        responsibilities *= scaling_factors / (responsibilities @ scaling_factors)[:, None]
        centres = responsibilities.T @ points
    return responsibilities.argmax(axis=1)
