"""An extension of Sr-SSDR with several graphs, soft labels and a kernel map. It is not in the paper."""

import numpy as np
from scipy import linalg, optimize

from connembed.embedding.graphs import (
    build_convex_graph,
    build_heat_graph,
    find_nearest_neighbours,
    fix_signs,
)
from connembed.embedding.semisupervised.base import Embedding, Seed
from connembed.embedding.semisupervised.clusters import (
    compute_cut_fraction,
    compute_size_imbalance,
    find_balanced_clusters,
)
from connembed.embedding.semisupervised.coordinates import (
    NormalisedProjection,
    apply_tfidf,
    compute_idf_weights,
    compute_plain_and_whitened_axes,
)
from connembed.embedding.semisupervised.kernel_ridge import KernelBasis
from connembed.embedding.semisupervised.labels import compute_class_means, compute_softmax, encode_one_hot
from connembed.embedding.semisupervised.propagation import LaplacianSolver

KERNEL_WIDTH = 6.0  # in units of the mean squared distance to the tenth neighbour
KERNEL_RIDGE = 0.04
DEFAULT_ENSEMBLE_WEIGHTS = (8.0, 3.5, 3.5, 2.5)  # of the kernel and the three harmonic graphs
ENSEMBLE_PENALTY = 0.02  # on the squared distance from the default weights
# The weight of the Poisson scores before and during the refinement, at one label per class.
POISSON_INITIAL_WEIGHT, POISSON_BIAS_WEIGHT = 3.0, 1.5
NOISE_WEIGHT = 2.5  # of the variance of a class's scores, against their squared contrast
SIZE_PRIOR_WEIGHT = 0.5  # of the logarithm of a class's inferred size
MAX_SIZE_PRIOR_LABEL_COUNT = 5  # labels per class; with more, the size prior is not needed
DAMPING = 0.3  # the fraction of the previous soft labels that a round retains; it prevents oscillation
CONVERGENCE_TOLERANCE = 0.003  # on the mean change of the soft labels, at one label per class
MAX_CLUSTER_COUNT, MAX_CLUSTER_LABEL_COUNT = 100, 3  # classes and labels per class; no clustering beyond
MIN_CLUSTER_AGREEMENT = 0.9  # the fraction of labels that must lie in the cluster of their class
CLUSTER_INITIAL_WEIGHT, CLUSTER_BIAS_WEIGHT = 6.0, 2.0  # as for the Poisson scores
IMBALANCE_PENALTY = 3.0  # on unequal class sizes, relative to the logarithm of the cut fraction
MAX_EXAMPLE_COUNT = 1500  # labelled points used for the ensemble weights and the initial kernel scores


def fit_ensemble_weights(scores: np.ndarray, labels: np.ndarray, default_weights: np.ndarray) -> np.ndarray:
    """Return weights w >= 0, shrunk to `default_weights`, such that softmax(w . scores) predicts `labels`.

    `scores` has shape (n_models, n, C), and holds out-of-sample scores.
    """
    row_indices, flat_scores = np.arange(len(labels)), scores.reshape(len(scores), -1)
    true_class_scores = scores[:, row_indices, labels].sum(axis=1, dtype=float)

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = compute_softmax(
            (weights.astype(flat_scores.dtype) @ flat_scores).reshape(scores.shape[1:])
        )
        offset = weights - default_weights
        value = ENSEMBLE_PENALTY * offset @ offset - np.log(probabilities[row_indices, labels]).sum(
            dtype=float
        )
        return value, flat_scores @ probabilities.ravel() - true_class_scores + 2 * ENSEMBLE_PENALTY * offset

    return optimize.minimize(
        compute_loss, default_weights, jac=True, bounds=[(0, None)] * len(default_weights), tol=1e-3
    ).x


def compute_poisson_scores(solvers: list[LaplacianSolver], labels: np.ndarray) -> np.ndarray:
    """Return (n, C) potentials summed over the graphs, scaled so that the mean row maximum is 1.

    A class's potential has a higher variance if its labels are outliers, or if the class is small. Only the
    first cause should be corrected, so each potential is divided by the square root of its SD.
    """
    sources = encode_one_hot(labels, labels.max() + 1, np.float32)
    sources /= sources.sum(axis=0)
    scores = np.zeros_like(sources)
    unlabelled_mask = (labels < 0).astype(np.float32)  # the potential is singular at a labelled point
    for solver in solvers:
        potentials = solver.compute_potentials(sources, 1 / sources.shape[1])
        potentials -= potentials.mean(axis=0)
        standard_deviations = np.sqrt(unlabelled_mask @ potentials**2 / len(labels)) + 1e-6
        scores += potentials / np.sqrt(standard_deviations * standard_deviations.mean())
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / (scores.max(axis=1).mean() + 1e-6)


def rescale_class_scores(scores: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
    """Rescale each class's `scores` to 0 on other rows and to 1 on its members, or less if they are noisy.

    Regression shrinks the scores of a small class most, so without rescaling that class would vanish.
    Rescaling noisy scores in full would move rows of a large class into a small one.
    """
    class_sizes, weighted_scores = soft_labels.sum(axis=0), scores * soft_labels
    member_means = weighted_scores.sum(axis=0) / class_sizes
    other_means = (scores.sum(axis=0) - member_means * class_sizes) / (len(soft_labels) - class_sizes)
    variances = np.maximum(np.einsum("nc,nc->c", weighted_scores, scores) / class_sizes - member_means**2, 0)
    contrasts = np.maximum(member_means - other_means, 0)
    return (scores - other_means) * (contrasts / (contrasts**2 + NOISE_WEIGHT * variances + 1e-4))


def compute_class_contrasts(class_means: np.ndarray) -> np.ndarray:
    """Return (C, C - 1) orthonormal contrasts, by descending separation of the (C, m) `class_means`."""
    contrasts = linalg.helmert(len(class_means)).T
    mean_contrasts = contrasts.T @ class_means
    return fix_signs(contrasts @ np.linalg.eigh(mean_contrasts @ mean_contrasts.T)[1][:, ::-1])


class ExtendedSrSSDR(Embedding):
    """A kernel embedding of classes that are inferred from as little as one label a class.

    Poisson learning [1]_ and Laplace learning [2]_ on several graphs give the first soft labels. Each row's
    soft label is then predicted anew, by kernel ridge regression, from those of all the other rows. With very
    few labels, a second start from clusters is kept if it agrees with the labels and fits the graphs better.
    A kernel map onto the resulting classes is the embedding. The class proportions need not be known.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. The method gives one fewer than there are classes.
    n_neighbors : int, default=20
        Number of nearest rows that may take part in a row's convex combination, in two of the graphs.
    max_iter : int, default=15
        Maximum number of rounds that refine the soft labels. They stop earlier on convergence.
    n_landmarks : int, default=2000
        With more rows than this, the kernel is approximated on a sample of this size.
    random_state : int, RandomState or None, default=0
        Seeds that sample, and the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.
    transduction_ : ndarray of shape (n_samples,)
        The given or inferred class of each fitted row.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        The soft labels of the fitted rows. They are not calibrated probabilities.
    trust_ : ndarray of shape (4,)
        The weights of the kernel's scores and of the three graphs' harmonic scores.
    idf_ : ndarray of shape (n_features,) or None
        The weight of each feature, if X was mostly zeros and never negative, and so was read as counts.
    from_clusters_ : bool
        Whether the selected solution was initialised from clusters, not from Poisson learning.
    n_iter_ : int
        Number of rounds run.

    References
    ----------
    .. [1] Calder, Cook, Thorpe and Slepcev (2020). Poisson learning: graph based semi-supervised learning
       at very low label rates. ICML.
    .. [2] Zhu, Ghahramani and Lafferty (2003). Semi-supervised learning using Gaussian fields and harmonic
       functions. ICML.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_digits
    >>> from connembed.embedding import ExtendedSrSSDR
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> partial_y = np.where(np.arange(len(y)) < 3, y, -1)  # one per class
    >>> model = ExtendedSrSSDR().fit(X, partial_y)
    >>> model.embedding_.shape
    (537, 2)
    >>> bool((model.transduction_ == y).mean() > 0.9)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = 20,
        max_iter: int = 15,
        n_landmarks: int = 2000,
        random_state: Seed = 0,
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.n_landmarks = n_landmarks

    def _fit_rescaling(self, rows: np.ndarray) -> np.ndarray:
        self.idf_ = compute_idf_weights(rows)
        return self._rescale_features(rows)

    def _rescale_features(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.idf_ is None else apply_tfidf(rows, self.idf_)

    def _precompute_state(self, rows: np.ndarray) -> None:
        centred = self.points_ - self.mean_
        plain_axes, whitened_axes = compute_plain_and_whitened_axes(centred)

        def project_points(axes: np.ndarray) -> np.ndarray:
            return NormalisedProjection.fit(centred, axes)(centred)

        coarse_points = project_points(plain_axes[:, :30])
        convex_solver = LaplacianSolver(
            build_convex_graph(project_points(whitened_axes[:, :50]), self.n_neighbors)
        )
        heat_graphs = [
            build_heat_graph(points, 10)
            for points in (centred, coarse_points, project_points(plain_axes[:, :15]))
        ]
        self._cluster_graph = heat_graphs[0] + heat_graphs[1]
        self._poisson_solvers = [convex_solver, *map(LaplacianSolver, heat_graphs)]
        self._harmonic_solvers = [
            convex_solver,
            LaplacianSolver(build_convex_graph(coarse_points, self.n_neighbors)),
            LaplacianSolver(build_heat_graph(project_points(plain_axes), 4)),
        ]

        self._cluster_cache: dict[int, np.ndarray] = {}  # by cluster count

        self._kernel_projection = NormalisedProjection.fit(centred, whitened_axes)
        self._kernel_points = self._kernel_projection(centred)
        self._shuffled_indices = np.random.default_rng(self._seed).permutation(len(rows))
        landmarks = self._kernel_points[np.sort(self._shuffled_indices[: self.n_landmarks])]
        width = KERNEL_WIDTH * max(float(find_nearest_neighbours(landmarks, 10)[1][:, -1].mean()), 1e-3)
        self._basis = KernelBasis(self._kernel_points, landmarks, width, KERNEL_RIDGE)

    def _compute_initial_scores(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, C) kernel scores and weighted graph scores, and fit `trust_` on held-out labels."""
        example_indices = self._shuffled_indices[labels[self._shuffled_indices] >= 0][:MAX_EXAMPLE_COUNT]
        example_labels = labels[example_indices]
        kernel_scores = self._basis.predict_from_examples(
            example_indices, encode_one_hot(example_labels, len(self.classes_), np.float32)
        )
        # On a well-connected graph a class's harmonic score is nearly constant, so it is centred.
        harmonic_scores = [solver.compute_harmonic_scores(labels) for solver in self._harmonic_solvers]
        scores = np.array(
            [kernel_scores, *(class_scores - class_scores.mean(axis=0) for class_scores in harmonic_scores)],
            np.float32,
        )

        validation_indices = example_indices[
            np.bincount(example_labels)[example_labels] > 1
        ]  # leave-one-out needs two
        self.trust_ = np.array(DEFAULT_ENSEMBLE_WEIGHTS)
        if len(validation_indices):
            self.trust_ = fit_ensemble_weights(
                scores[:, validation_indices], labels[validation_indices], self.trust_
            )
        self.trust_[0] = max(self.trust_[0], DEFAULT_ENSEMBLE_WEIGHTS[0])
        return kernel_scores, np.tensordot(self.trust_[1:].astype(np.float32), scores[1:], 1)

    def _refine_soft_labels(
        self, labels: np.ndarray, initial_scores: np.ndarray, bias_scores: np.ndarray
    ) -> tuple[np.ndarray, int]:
        """Return the refined soft labels and the number of rounds. `bias_scores` is added in every round."""
        is_labelled = labels >= 0
        one_hot_labels = encode_one_hot(labels[is_labelled], len(self.classes_), np.float32)
        labels_per_class = len(one_hot_labels) / len(self.classes_)
        tolerance, size_prior = (
            CONVERGENCE_TOLERANCE * labels_per_class**0.5,
            SIZE_PRIOR_WEIGHT if labels_per_class <= MAX_SIZE_PRIOR_LABEL_COUNT else 0,
        )

        def compute_clamped_softmax(scores: np.ndarray) -> np.ndarray:
            soft_labels = compute_softmax(scores)
            soft_labels[is_labelled] = one_hot_labels
            return soft_labels

        soft_labels, round_count, mean_change = compute_clamped_softmax(initial_scores), 0, np.inf
        while round_count < self.max_iter and mean_change > tolerance:
            predicted_scores = float(self.trust_[0]) * rescale_class_scores(
                self._basis.predict_leave_one_out(soft_labels), soft_labels
            )
            step = (
                compute_clamped_softmax(
                    bias_scores + predicted_scores + size_prior * np.log(soft_labels.sum(axis=0))
                )
                - soft_labels
            )
            step *= 1 - DAMPING
            soft_labels += step
            round_count, mean_change = round_count + 1, np.abs(step).sum() / (2 * len(soft_labels))
        return soft_labels, round_count

    def _match_clusters_to_classes(self, labels: np.ndarray, soft_labels: np.ndarray) -> np.ndarray | None:
        """Return (n, C) one-hot classes from one cluster per class, or None if they contradict `labels`."""
        class_count, is_labelled = len(self.classes_), labels >= 0
        if (
            class_count > MAX_CLUSTER_COUNT
            or is_labelled.sum() > MAX_CLUSTER_LABEL_COUNT * class_count
            or len(labels) < 2 * class_count
        ):
            return None
        if class_count not in self._cluster_cache:
            self._cluster_cache[class_count] = find_balanced_clusters(
                self._cluster_graph, class_count, self._seed
            )
        memberships = encode_one_hot(self._cluster_cache[class_count], class_count, np.float32)
        votes = memberships.T @ soft_labels / np.maximum(memberships.sum(axis=0), 1)[:, None]
        votes += memberships[is_labelled].T @ soft_labels[is_labelled] * class_count / is_labelled.sum() / 2
        classes = optimize.linear_sum_assignment(votes, maximize=True)[1][self._cluster_cache[class_count]]
        return (
            encode_one_hot(classes, class_count, np.float32)
            if (classes == labels)[is_labelled].mean() >= MIN_CLUSTER_AGREEMENT
            else None
        )

    def _compute_partition_cost(self, soft_labels: np.ndarray) -> float:
        """Return the mean log cut fraction over the graphs, plus a penalty on unequal class sizes.

        Two labels often fall in two clusters by chance, so the penalty is zero for two classes.
        """
        hard_labels = soft_labels.argmax(axis=1)
        cut_fractions = np.array(
            [
                compute_cut_fraction(solver.weights, hard_labels)
                for solver in (*self._poisson_solvers, *self._harmonic_solvers[1:])
            ]
        )
        return np.log(cut_fractions + 1e-3).mean() + IMBALANCE_PENALTY * (
            1 - 2 / soft_labels.shape[1]
        ) * compute_size_imbalance(hard_labels, soft_labels.shape[1])

    def _infer_soft_labels(self, labels: np.ndarray) -> np.ndarray:
        # Poisson learning is best at one label per class; with more, the kernel dominates.
        inverse_label_count = len(self.classes_) / int((labels >= 0).sum())
        poisson_scores = inverse_label_count * compute_poisson_scores(self._poisson_solvers, labels)
        kernel_scores, graph_scores = self._compute_initial_scores(labels)
        initial_scores = (
            graph_scores
            + POISSON_INITIAL_WEIGHT * poisson_scores
            + (1 - inverse_label_count) * float(self.trust_[0]) * kernel_scores
        )
        soft_labels, self.n_iter_ = self._refine_soft_labels(
            labels, initial_scores, graph_scores + POISSON_BIAS_WEIGHT * poisson_scores
        )

        # If a class's label is an outlier, a neighbouring class can absorb it. Clustering recovers it.
        self.from_clusters_ = False
        if (cluster_scores := self._match_clusters_to_classes(labels, soft_labels)) is not None:
            initial_scores = graph_scores + CLUSTER_INITIAL_WEIGHT * cluster_scores
            cluster_labels, round_count = self._refine_soft_labels(
                labels,
                initial_scores,
                graph_scores + CLUSTER_BIAS_WEIGHT * inverse_label_count * cluster_scores,
            )
            if self._compute_partition_cost(cluster_labels) < self._compute_partition_cost(soft_labels):
                soft_labels, self.n_iter_, self.from_clusters_ = cluster_labels, round_count, True
        return soft_labels

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        self.label_distributions_ = self._infer_soft_labels(labels).astype(float)
        hard_labels = self.label_distributions_.argmax(axis=1)
        self.transduction_ = self.classes_[hard_labels]
        axes = compute_class_contrasts(compute_class_means(self._kernel_points, hard_labels))
        self._coefficients = self._basis.fit_coefficients(axes[hard_labels], KERNEL_RIDGE / 100)
        return (self._basis.features @ self._coefficients).astype(float)

    def _map_points(self, points: np.ndarray) -> np.ndarray:
        return self._basis.predict(self._kernel_projection(points - self.mean_), self._coefficients)
