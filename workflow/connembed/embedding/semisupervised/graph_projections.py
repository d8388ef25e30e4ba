"""Linear baselines that preserve the neighbourhoods of a graph: LPP, SLPP, CLPP and NPE."""

import numpy as np
from scipy import linalg, sparse

from connembed.embedding.graphs import (
    build_directed_graph,
    build_heat_graph,
    build_undirected_graph,
    compute_heat_weights,
    compute_laplacian,
    find_nearest_neighbours,
    fix_signs,
)
from connembed.embedding.semisupervised.base import Embedding, Seed
from connembed.embedding.semisupervised.labels import compute_class_means


def solve_generalised_eigenproblem(
    cost_scatter: np.ndarray, total_scatter: np.ndarray, ridge: float
) -> np.ndarray:
    """Return unit vectors a by ascending a'(C + r I)a / a' T a.

    C is `cost_scatter`, T is `total_scatter`, and r = ridge * trace(T) / 1000.
    """
    scaled_identity = np.eye(len(total_scatter)) * max(np.trace(total_scatter), 1e-12) / 1000
    _, eigenvectors = linalg.eigh(
        cost_scatter + ridge * scaled_identity, total_scatter + 1e-7 * scaled_identity
    )
    return fix_signs(eigenvectors / np.linalg.norm(eigenvectors, axis=0))


def compute_graph_scatters(centred: np.ndarray, weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return X'LX and X'DX for the graph with these `weights`."""
    return centred.T @ (compute_laplacian(weights) @ centred), (centred.T * weights.sum(axis=1)) @ centred


def compute_pairwise_scatter(points: np.ndarray) -> np.ndarray:
    """Return the sum over all pairs of (x_i - x_j)(x_i - x_j)'."""
    centred = points - points.mean(axis=0)
    return len(points) * centred.T @ centred


def compute_reconstruction_weights(points: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Return the weights, summing to 1, that best reconstruct each point from its neighbours, as in LLE."""
    neighbour_indices, _ = find_nearest_neighbours(points, neighbour_count)
    offsets = points[neighbour_indices] - points[:, None]
    gram = offsets @ offsets.mT
    gram += (1e-3 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-12) * np.eye(
        neighbour_indices.shape[1]
    )
    weights = np.linalg.solve(gram, np.ones(neighbour_indices.shape[1]))
    return build_directed_graph(neighbour_indices, weights / weights.sum(axis=1, keepdims=True))


class GraphProjection(Embedding):
    """A projection onto the directions that minimise a graph's cost relative to the total scatter."""

    def __init__(self, n_components: int | None, n_neighbors: int, ridge: float, random_state: Seed) -> None:
        super().__init__(n_components, random_state=random_state)
        self.n_neighbors = n_neighbors
        self.ridge = ridge

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        self.projection_ = solve_generalised_eigenproblem(
            *self._compute_scatters(self.points_ - self.mean_, labels), self.ridge
        )
        return self._map_points(self.points_)


class LPP(GraphProjection):
    """Locality preserving projections [1]_, which keep neighbours close. They use no labels.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    n_neighbors : int, default=3
        Number of neighbours in the graph.
    ridge : float, default=0.001
        Penalty on the length of a direction, in thousandths of the rows' total scatter.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] He and Niyogi (2003). Locality preserving projections. NIPS.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import LPP
    >>> X, y = load_iris(return_X_y=True)
    >>> LPP(n_components=2).fit_transform(X).shape
    (150, 2)
    """

    uses_labels = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        ridge: float = 0.001,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, n_neighbors, ridge, random_state)

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return compute_graph_scatters(centred, build_heat_graph(centred, self.n_neighbors))


class SLPP(GraphProjection):
    """Supervised locality preserving projections [1]_, on a graph that joins labelled rows of one class.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    n_neighbors : int, default=10
        Number of labelled rows of its own class that the graph joins to a labelled row.
    ridge : float, default=1.0
        Penalty on the length of a direction, in thousandths of the rows' total scatter.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] He and Niyogi (2003). Locality preserving projections. NIPS.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import SLPP
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1  # unlabelled
    >>> SLPP(n_components=2).fit_transform(X, y).shape
    (150, 2)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 10,
        ridge: float = 1.0,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, n_neighbors, ridge, random_state)

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points_by_class = [centred[labels == label] for label in range(labels.max() + 1)]
        points = np.concatenate(points_by_class)
        neighbour_indices = np.tile(np.arange(len(points))[:, None], self.n_neighbors)
        weights, start = np.zeros(neighbour_indices.shape), 0
        for class_points in points_by_class:
            if len(class_points) == 1:
                weights[start, 0] = 1  # a self-loop includes a singleton class in the total scatter
            else:
                class_neighbours, squared_distances = find_nearest_neighbours(class_points, self.n_neighbors)
                class_slice = np.s_[start : start + len(class_points), : class_neighbours.shape[1]]
                neighbour_indices[class_slice], weights[class_slice] = (
                    start + class_neighbours,
                    compute_heat_weights(squared_distances),
                )
            start += len(class_points)
        return compute_graph_scatters(points, build_undirected_graph(neighbour_indices, weights))


class CLPP(GraphProjection):
    """Constrained locality preserving projections [1]_.

    Besides the neighbour graph, pairs of labelled rows attract if they share a class, and repel if not.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    n_neighbors : int, default=3
        Number of neighbours in the graph.
    ridge : float, default=0.001
        Penalty on the length of a direction, in thousandths of the rows' total scatter.
    strength : float, default=0.001
        Total weight of each kind of pair, relative to that of the graph.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] Cevikalp, Verbeek, Jurie and Klaser (2008). Semi-supervised dimensionality reduction using
       pairwise equivalence constraints. VISAPP.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import CLPP
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1  # unlabelled
    >>> CLPP(n_components=2).fit_transform(X, y).shape
    (150, 2)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 3,
        ridge: float = 0.001,
        strength: float = 0.001,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, n_neighbors, ridge, random_state)
        self.strength = strength

    def _precompute_state(self, rows: np.ndarray) -> None:
        graph = build_heat_graph(self.points_, self.n_neighbors)
        self._constraint_weight = self.strength * graph.sum() / 2
        self._cost_scatter, self._total_scatter = compute_graph_scatters(self.points_ - self.mean_, graph)

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points, classes = centred[labels >= 0], labels[labels >= 0]
        class_sizes, offsets = np.bincount(classes), points - compute_class_means(points, classes)[classes]
        must_link_scatter = (offsets.T * class_sizes[classes]) @ offsets
        cannot_link_scatter = compute_pairwise_scatter(points) - must_link_scatter
        must_link_count, cannot_link_count = (
            class_sizes @ (class_sizes - 1) / 2,
            (class_sizes.sum() ** 2 - class_sizes @ class_sizes) / 2,
        )
        return self._cost_scatter + self._constraint_weight * (
            must_link_scatter / max(must_link_count, 1) - cannot_link_scatter / cannot_link_count
        ), self._total_scatter


class NPE(GraphProjection):
    """Neighbourhood preserving embedding [1]_, the linear form of locally linear embedding.

    It uses no labels.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    n_neighbors : int, default=2
        Number of neighbours from which a row is reconstructed.
    ridge : float, default=1.0
        Penalty on the length of a direction, in thousandths of the rows' total scatter.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] He, Cai, Yan and Zhang (2005). Neighborhood preserving embedding. ICCV.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import NPE
    >>> X, y = load_iris(return_X_y=True)
    >>> NPE(n_components=2).fit_transform(X).shape
    (150, 2)
    """

    uses_labels = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 2,
        ridge: float = 1.0,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, n_neighbors, ridge, random_state)

    def _compute_scatters(self, centred: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        residual = centred - compute_reconstruction_weights(centred, self.n_neighbors) @ centred
        return residual.T @ residual, centred.T @ centred
