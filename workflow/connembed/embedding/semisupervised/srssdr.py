"""Structure-regularised semi-supervised dimensionality reduction (Zhang Xilian, Liu and Fan).

The paper's equations are not available; these are reconstructed from its prose. See docs/benchmarks.md.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from connembed.embedding.graphs import (
    build_undirected_graph,
    compute_adaptive_weights,
    compute_laplacian,
    compute_neighbour_distances,
    find_nearest_neighbours,
    fix_signs,
)
from connembed.embedding.semisupervised.base import Embedding, Seed, compute_total_variance
from connembed.embedding.semisupervised.labels import (
    assign_nearest_labels,
    compute_class_sums,
    encode_one_hot,
)
from connembed.embedding.semisupervised.propagation import propagate_labels
from connembed.embedding.semisupervised.self_expression import AdmmState, SelfExpression

ADAPTIVE_NEIGHBOUR_COUNT = 3


class SoftStructure(NamedTuple):
    """The graph of one round."""

    graph: sparse.csr_array
    laplacian_scatter: np.ndarray  # X'LX
    solution: AdmmState | None  # of the self-expression; it initialises the next round


def compute_class_products(centred: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (m, C) products of the `centred` points with targets that span the class indicators.

    The targets are scaled so that classes of equal size are as far apart as their one-hot labels.
    """
    class_sizes = np.bincount(labels)
    return compute_class_sums(centred, labels).T * np.sqrt(class_sizes.mean() / class_sizes)


def solve_spectral_regression(scatter: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Return the (m, C) projection that regresses points onto their targets, for a penalised `scatter`."""
    return linalg.cho_solve(linalg.cho_factor(scatter, check_finite=False), products, check_finite=False)


def rotate_to_principal_order(projection: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Rotate `projection`, of rank C - 1, so that its first d columns are the best d dimensions."""
    _, rotation = np.linalg.eigh(products.T @ projection)
    return fix_signs(projection @ rotation[:, :0:-1])


class SrSSDR(Embedding):
    """Structure-regularised semi-supervised dimensionality reduction.

    A linear projection is fitted in turn with a graph of the rows (the soft structure) and with the classes
    that the graph implies (the hard structure). The equations are reconstructed from the prose of [1]_.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. The method gives one fewer than there are classes.
    structure : {"self-expression", "adaptive"}, default="self-expression"
        Whether the graph writes each row as a sparse combination of others, or uses adaptive neighbours.
    hard_structure : bool, default=True
        If False, inferred classes are used nowhere, and one round is run.
    max_iter : int, default=5
        Maximum number of rounds. They stop earlier if the inferred classes repeat.
    n_neighbors : int, default=10
        Number of nearest rows that the graph may join to a row.
    coupling : float, default=10.0
        How strongly the projection and the classes shape the graph.
    alpha : float, default=0.9
        The fraction of that coupling that is due to the projection, from 0 to 1. The rest is the classes'.
    fidelity : float, default=10.0
        Cost of the part of a row that its neighbours do not explain, relative to that of the coefficients.
    ridge : float, default=1.0
        Penalty on the size of the projection, in units of the total variance.
    smoothness : float, default=20.0
        Penalty on the change of the embedding along the graph.
    tol : float, default=0.003
        The residual at which the solver of the self-expression stops.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.
    transduction_ : ndarray of shape (n_samples,)
        The given or inferred class of each fitted row.
    label_history_ : ndarray of shape (n_iter_, n_samples)
        The same after each round.
    affinity_ : sparse array of shape (n_samples, n_samples)
        The graph of the last round.
    n_iter_ : int
        Number of rounds run.

    References
    ----------
    .. [1] Zhang Xilian, Liu Xinwei and Fan Mingyu. Structure-regularised semi-supervised dimensionality
       reduction (in Chinese). Wenzhou University.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import SrSSDR
    >>> X, y = load_iris(return_X_y=True)
    >>> partial_y = np.where(np.arange(150) % 10 == 0, y, -1)
    >>> model = SrSSDR().fit(X, partial_y)
    >>> model.embedding_.shape
    (150, 2)
    >>> bool((model.transduction_ == y).mean() > 0.9)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        structure: str = "self-expression",
        hard_structure: bool = True,
        max_iter: int = 5,
        n_neighbors: int = 10,
        coupling: float = 10.0,
        alpha: float = 0.9,
        fidelity: float = 10.0,
        ridge: float = 1.0,
        smoothness: float = 20.0,
        tol: float = 3e-3,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.structure = structure
        self.hard_structure = hard_structure
        self.max_iter = max_iter
        self.n_neighbors = n_neighbors
        self.coupling = coupling
        self.alpha = alpha
        self.fidelity = fidelity
        self.ridge = ridge
        self.smoothness = smoothness
        self.tol = tol

    def _precompute_state(self, rows: np.ndarray) -> None:
        self._centred = self.points_ - self.mean_
        self._centred_float32 = self._centred.astype(np.float32)
        self._scatter = self._centred.T @ self._centred
        self._variance = compute_total_variance(self.points_)
        self._neighbour_indices, self._squared_distances = find_nearest_neighbours(
            self.points_, self.n_neighbors
        )
        if self.structure == "self-expression":
            self._self_expression = SelfExpression(
                self.points_, self._neighbour_indices, self.fidelity, self.tol
            )
        self._initial_structure = self._fit_soft_structure(
            self._squared_distances, np.full(len(rows), -1), None
        )

    def _fit_soft_structure(
        self, squared_distances: np.ndarray, hard_labels: np.ndarray, previous_structure: SoftStructure | None
    ) -> SoftStructure:
        """Return the graph for `hard_labels` and the (n, k) projected `squared_distances` to neighbours."""
        row_labels, neighbour_labels = hard_labels[:, None], hard_labels[self._neighbour_indices]
        labels_differ = (row_labels != neighbour_labels) & (row_labels >= 0) & (neighbour_labels >= 0)
        costs = self.coupling * (self.alpha * squared_distances / 2 + (1 - self.alpha) * labels_differ)
        if self.structure == "adaptive":
            solution, edge_weights = (
                None,
                compute_adaptive_weights(self._squared_distances + costs, ADAPTIVE_NEIGHBOUR_COUNT),
            )
        else:
            solution = self._self_expression.solve_coefficients(
                1 + costs, previous_structure.solution if previous_structure else None
            )
            edge_weights = solution.coefficients
        graph = build_undirected_graph(self._neighbour_indices, edge_weights)
        return SoftStructure(
            graph,
            self._centred_float32.T @ (compute_laplacian(graph).astype(np.float32) @ self._centred_float32),
            solution,
        )

    def _build_regression_system(
        self, hard_labels: np.ndarray, laplacian_scatter: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the penalised scatter and the class products of the rows that have a hard label."""
        centred, scatter = self._centred, self._scatter
        if (hard_labels < 0).any():
            centred = centred[hard_labels >= 0] - centred[hard_labels >= 0].mean(axis=0)
            scatter = centred.T @ centred
        penalty = self.smoothness * laplacian_scatter
        # The lower bound absorbs rounding errors in the penalty, and directions of zero variance.
        ridge = max(self.ridge * self._variance, 1e-7 * float(np.trace(penalty)), 1e-12)
        return scatter + penalty + ridge * np.eye(len(scatter)), compute_class_products(
            centred, hard_labels[hard_labels >= 0]
        )

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        fallback_scores = encode_one_hot(
            assign_nearest_labels(self.points_, labels, self._neighbour_indices), len(self.classes_)
        )
        structure, squared_distances, hard_labels, label_history = (
            self._initial_structure,
            self._squared_distances,
            labels,
            [],
        )
        for _ in range(self.max_iter):
            if self.hard_structure:
                structure = self._fit_soft_structure(squared_distances, hard_labels, structure)
            label_history.append(propagate_labels(structure.graph, labels, fallback_scores).argmax(axis=1))
            previous_labels, hard_labels = hard_labels, label_history[-1] if self.hard_structure else labels
            scatter, products = self._build_regression_system(hard_labels, structure.laplacian_scatter)
            projection = solve_spectral_regression(scatter, products)
            if (hard_labels == previous_labels).all() or len(label_history) == self.max_iter:
                break
            squared_distances = compute_neighbour_distances(
                self._centred_float32 @ projection.astype(np.float32), self._neighbour_indices
            )
        self.affinity_, self.projection_ = structure.graph, rotate_to_principal_order(projection, products)
        self.n_iter_, self.label_history_ = len(label_history), self.classes_[np.array(label_history)]
        self.transduction_ = self.label_history_[-1]
        return self._centred @ self.projection_
