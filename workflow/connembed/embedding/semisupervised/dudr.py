"""DUDR, a baseline that fits a projection and a graph alternately."""

import logging

import numpy as np
from scipy.sparse.csgraph import connected_components

from connembed.embedding.graphs import (
    build_undirected_graph,
    compute_adaptive_weights,
    compute_laplacian,
    compute_neighbour_distances,
    find_nearest_neighbours,
)
from connembed.embedding.semisupervised.base import Seed, compute_total_variance
from connembed.embedding.semisupervised.graph_projections import (
    GraphProjection,
    compute_graph_scatters,
    solve_generalised_eigenproblem,
)
from connembed.embedding.semisupervised.propagation import run_inverse_iteration


class DUDR(GraphProjection):
    """Discriminative unsupervised dimensionality reduction [1]_. It uses no labels.

    A projection and a graph of adaptive neighbours are fitted in turn, while a spectral penalty drives the
    graph towards one connected component for each cluster.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    n_clusters : int, default=8
        Target number of connected components of the graph.
    n_neighbors : int, default=5
        Number of neighbours in the graph.
    ridge : float, default=0.03
        Penalty on the length of a direction, in thousandths of the rows' total scatter.
    max_iter : int, default=15
        Maximum number of rounds. They stop earlier if the graph has `n_clusters` connected components.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.
    affinity_ : sparse array of shape (n_samples, n_samples)
        The graph of the last round.
    n_iter_ : int
        Number of rounds run.

    References
    ----------
    .. [1] Wang, Liu, Nie and Huang (2015). Discriminative unsupervised dimensionality reduction. IJCAI.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import DUDR
    >>> X, y = load_iris(return_X_y=True)
    >>> DUDR(n_components=2, n_clusters=3).fit_transform(X).shape
    (150, 2)
    """

    uses_labels = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_clusters: int = 8,
        n_neighbors: int = 5,
        ridge: float = 0.03,
        max_iter: int = 15,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, n_neighbors, ridge, random_state)
        self.n_clusters = n_clusters
        self.max_iter = max_iter

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        neighbour_indices, costs = find_nearest_neighbours(centred, 4 * self.n_neighbors)
        total_scatter, spectral_weight = centred.T @ centred, 1.0
        spectral_basis = np.random.default_rng(self._seed).normal(
            size=(len(centred), min(self.n_clusters, len(centred)))
        )
        for round_index in range(self.max_iter):
            self.affinity_ = build_undirected_graph(
                neighbour_indices, compute_adaptive_weights(costs, self.n_neighbors)
            )
            cost_scatter, _ = compute_graph_scatters(centred, self.affinity_)
            component_count, _ = connected_components(self.affinity_ > 0)
            if round_index and component_count == self.n_clusters:
                break
            spectral_weight *= 2 if component_count < self.n_clusters else 0.5
            spectral_basis = run_inverse_iteration(compute_laplacian(self.affinity_), spectral_basis, 1e-5, 2)
            projected = (
                centred
                @ solve_generalised_eigenproblem(cost_scatter, total_scatter, self.ridge)[
                    :, : max(self.n_clusters, 10)
                ]
            )
            costs = compute_neighbour_distances(projected, neighbour_indices) / compute_total_variance(
                projected
            )
            costs += (
                spectral_weight
                * compute_neighbour_distances(spectral_basis, neighbour_indices)
                / compute_total_variance(spectral_basis)
            )
        self.n_iter_ = round_index + 1
        if component_count != self.n_clusters:
            logging.info(
                "DUDR stopped with %d connected components, not %d, after %d rounds",
                component_count,
                self.n_clusters,
                self.n_iter_,
            )
        return cost_scatter, total_scatter
