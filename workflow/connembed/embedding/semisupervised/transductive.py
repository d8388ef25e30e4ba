"""Baselines that embed only the fitted rows. A new row is interpolated from its nearest fitted rows."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import normalize

from connembed.embedding.graphs import (
    build_heat_graph,
    build_undirected_graph,
    compute_heat_weights,
    find_nearest_neighbours,
)
from connembed.embedding.semisupervised.base import Embedding, Seed, compute_leading_directions
from connembed.embedding.semisupervised.labels import assign_nearest_labels, encode_one_hot
from connembed.embedding.semisupervised.propagation import FALLBACK_WEIGHT, LaplacianSolver, propagate_labels


def solve_graph_nmf(
    factors: Sequence[np.ndarray], weights: sparse.csr_array, rank: int, iteration_count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return non-negative V (n, rank) and U (d, rank) that minimise ||X - V U'||^2 + tr(V'LV).

    It uses multiplicative updates. X is the product of the two `factors`, which is fast at a low rank.
    """
    rng = np.random.default_rng(seed)
    (left, right), weights = (factor.astype(np.float32) for factor in factors), weights.astype(np.float32)
    codes, basis = (rng.random((size, rank), dtype=np.float32) for size in (len(left), right.shape[1]))
    basis /= np.linalg.norm(basis, axis=0)
    codes /= rank
    degrees = weights.sum(axis=1)[:, None]
    for _ in range(iteration_count):
        _apply_multiplicative_update(basis, right.T @ (left.T @ codes), basis @ (codes.T @ codes))
        _apply_multiplicative_update(
            codes, left @ (right @ basis) + weights @ codes, codes @ (basis.T @ basis) + degrees * codes
        )
    return codes.astype(float), basis.astype(float)


def _apply_multiplicative_update(factor: np.ndarray, numerator: np.ndarray, denominator: np.ndarray) -> None:
    """Multiply `factor` by numerator / denominator in place. Clipping prevents slow subnormal numbers."""
    denominator += 1e-12
    numerator /= denominator
    factor *= numerator
    np.maximum(factor, 1e-12, out=factor)


class TransductiveEmbedding(Embedding):
    """An embedding without an explicit map: a new row gets the weighted mean of its five nearest rows."""

    def _map_points(self, points: np.ndarray) -> np.ndarray:
        regressor = KNeighborsRegressor(min(5, len(self.points_)), weights="distance")
        return regressor.fit(self.points_, self.embedding_).predict(points)


class GNMF(TransductiveEmbedding):
    """Graph-regularised non-negative matrix factorisation [1]_. It uses no labels.

    It factorises the features themselves, as far as their 200 leading singular directions give them. A
    feature that has negative values is shifted first.

    Parameters
    ----------
    n_components : int or None, default=10
        Rank of the factorisation. Each rank needs a fit of its own.
    n_neighbors : int, default=3
        Number of neighbours in the graph.
    smoothness : float, default=1000.0
        Weight of the graph's penalty.
    max_iter : int, default=150
        Number of multiplicative updates.
    random_state : int, RandomState or None, default=0
        Seeds the first factors, and the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The non-negative codes of the fitted rows.
    n_iter_ : int
        Number of updates made.

    References
    ----------
    .. [1] Cai, He, Han and Huang (2011). Graph regularized nonnegative matrix factorization for data
       representation. IEEE Transactions on Pattern Analysis and Machine Intelligence 33(8).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import GNMF
    >>> GNMF(n_components=2).fit_transform(load_iris().data).shape
    (150, 2)
    """

    uses_labels = False

    def __init__(
        self,
        n_components: int | None = 10,
        *,
        n_neighbors: int = 3,
        smoothness: float = 1000.0,
        max_iter: int = 150,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.n_neighbors = n_neighbors
        self.smoothness = smoothness
        self.max_iter = max_iter

    def _precompute_state(self, rows: np.ndarray) -> None:
        non_negative_rows = rows - np.minimum(rows.min(axis=0), 0)
        directions = (
            compute_leading_directions(non_negative_rows, self._seed) if rows.min() < 0 else self.directions_
        )
        self._factors = non_negative_rows @ directions, normalize(directions.T)
        self._graph = build_heat_graph(self.points_, self.n_neighbors)

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        rank, graph = self.n_components or self.points_.shape[1], self.smoothness * self._graph
        codes, basis = solve_graph_nmf(self._factors, graph, rank, self.max_iter, self._seed)
        self.n_iter_ = self.max_iter
        return codes * np.linalg.norm(basis, axis=0)


class LaplaceLearning(TransductiveEmbedding):
    """Laplace learning [1]_: each unlabelled row's class scores are the mean of its neighbours'.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. The method gives one for each class.
    candidates : tuple of int, default=(2, 3, 5, 10, 20)
        Numbers of neighbours in the graph. Cross-validation on the labelled rows chooses one.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The class scores of the fitted rows.
    n_neighbors_ : int
        The chosen number of neighbours.

    References
    ----------
    .. [1] Zhu, Ghahramani and Lafferty (2003). Semi-supervised learning using Gaussian fields and harmonic
       functions. ICML.

    Examples
    --------
    >>> from connembed.embedding import LaplaceLearning
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], [0, -1, -1, -1, -1, 1]
    >>> LaplaceLearning().fit_transform(X, y).argmax(axis=1).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        candidates: tuple[int, ...] = (2, 3, 5, 10, 20),
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.candidates = candidates

    def _precompute_state(self, rows: np.ndarray) -> None:
        self._neighbour_indices, squared_distances = find_nearest_neighbours(
            self.points_, max(self.candidates)
        )
        self._graphs = [
            build_undirected_graph(
                self._neighbour_indices[:, :k], compute_heat_weights(squared_distances[:, :k])
            )
            for k in self.candidates
        ]
        self._solvers = [LaplacianSolver(graph) for graph in self._graphs]

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        class_count = len(self.classes_)
        targets = encode_one_hot(labels[labels >= 0], class_count)
        errors = [
            ((solver.compute_validation_scores(labels) - targets) ** 2).sum() for solver in self._solvers
        ]
        best_index = int(np.argmin(errors))
        self.n_neighbors_ = self.candidates[best_index]
        fallback_scores = encode_one_hot(
            assign_nearest_labels(self.points_, labels, self._neighbour_indices), class_count
        )
        return propagate_labels(self._graphs[best_index], labels, fallback_scores)


class PoissonLearning(TransductiveEmbedding):
    """Poisson learning [1]_: labelled rows are sources and sinks of heat, and class scores its steady state.

    The equation has no solution on a disconnected graph, so each connected component is solved separately,
    for the classes that are labelled in it. In a component without labels, a row takes the class of the
    nearest labelled row.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. The method gives one for each class.
    n_neighbors : int, default=10
        Number of neighbours in the graph.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The class scores of the fitted rows. A labelled row is placed at its one-hot label, so that the
        labelled row nearest to any other is of the class with the highest score.

    References
    ----------
    .. [1] Calder, Cook, Thorpe and Slepcev (2020). Poisson learning: graph based semi-supervised learning
       at very low label rates. ICML.

    Examples
    --------
    >>> from connembed.embedding import PoissonLearning
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], [0, -1, -1, -1, -1, 1]
    >>> PoissonLearning().fit_transform(X, y).argmax(axis=1).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self, n_components: int | None = None, *, n_neighbors: int = 10, random_state: Seed = 0
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.n_neighbors = n_neighbors

    def _precompute_state(self, rows: np.ndarray) -> None:
        self._neighbour_indices, squared_distances = find_nearest_neighbours(self.points_, self.n_neighbors)
        graph = build_undirected_graph(self._neighbour_indices, compute_heat_weights(squared_distances))
        self._component_labels = connected_components(graph)[1]
        self._component_indicators = sparse.csr_array(
            (np.ones(len(rows)), (self._component_labels, np.arange(len(rows))))
        )
        self._degrees = graph.sum(axis=1)[:, None]
        self._solver = LaplacianSolver(graph, FALLBACK_WEIGHT, float)

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        is_labelled, one_hot_labels = labels >= 0, encode_one_hot(labels, len(self.classes_))
        label_counts = (self._component_indicators @ one_hot_labels)[
            self._component_labels
        ]  # per class, in the row's component
        label_fractions = label_counts / np.maximum(label_counts.sum(axis=1, keepdims=True), 1)
        scores = self._solver.compute_potentials(one_hot_labels, label_fractions)
        scores -= (
            self._component_indicators
            @ (self._degrees * scores)
            / (self._component_indicators @ self._degrees)
        )[self._component_labels]
        scores[label_counts == 0] = scores.min() - 1
        is_clamped = is_labelled | ~label_counts.any(axis=1)
        scores[is_clamped] = encode_one_hot(
            assign_nearest_labels(self.points_, labels, self._neighbour_indices)[is_clamped],
            len(self.classes_),
        )
        return scores
