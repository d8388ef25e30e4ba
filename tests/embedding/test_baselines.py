"""Each baseline against its defining equations, written out with dense matrices."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import cdist, pdist
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import LocallyLinearEmbedding

from connembed.embedding import (
    CLPP,
    DUDR,
    GNMF,
    LDA,
    LPP,
    NPE,
    PCA,
    SLPP,
    LaplaceLearning,
    PoissonLearning,
)
from connembed.embedding.semisupervised import propagation
from connembed.embedding.semisupervised.graph_projections import compute_reconstruction_weights
from connembed.embedding.semisupervised.transductive import solve_graph_nmf
from helpers.feature_sets import compute_hidden_accuracy, hide_labels, simulate_blobs

VALUES, LABELS = simulate_blobs(gap=1)
CENTRED, VISIBLE_LABELS = VALUES - VALUES.mean(axis=0), hide_labels(LABELS, 0.4)
IS_LABELLED = VISIBLE_LABELS >= 0


def build_dense_heat_graph(points, k):
    squared_distances = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squared_distances, np.inf)
    kth_distances = np.sort(squared_distances, axis=1)[:, [k - 1]]
    weights = np.exp(-4 * squared_distances / kth_distances) * (squared_distances <= kth_distances)
    return (weights + weights.T) / 2


def compute_pairwise_cost(points, weights):
    pairs = combinations(range(len(points)), 2)
    return sum(weights[i, j] * np.outer(points[i] - points[j], points[i] - points[j]) for i, j in pairs)


def compute_weighted_scatter(points, weights):
    return points.T @ np.diag(weights.sum(axis=1)) @ points


def assert_same_columns(actual, expected):
    """Up to each column's sign and scale."""
    for actual_column, reference in zip(actual.T, expected.T, strict=True):
        assert abs(np.corrcoef(actual_column, reference)[0, 1]) == pytest.approx(1, abs=1e-8)


def assert_solves(model, cost, total_scatter):
    ridge = model.ridge * np.trace(total_scatter) / 1000 * np.eye(6)
    assert_same_columns(model.embedding_, CENTRED @ linalg.eigh(cost + ridge, total_scatter)[1])


def test_pca():
    assert_same_columns(PCA(4).fit_transform(VALUES), decomposition.PCA(4).fit_transform(VALUES))


def test_lda():
    reference = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3).fit(
        VALUES[IS_LABELLED], VISIBLE_LABELS[IS_LABELLED]
    )
    assert_same_columns(LDA(shrinkage=0.3).fit_transform(VALUES, VISIBLE_LABELS), reference.transform(VALUES))


def test_lpp():
    weights = build_dense_heat_graph(VALUES, 4)
    assert_solves(
        LPP(n_neighbors=4).fit(VALUES),
        compute_pairwise_cost(CENTRED, weights),
        compute_weighted_scatter(CENTRED, weights),
    )


def test_slpp():
    weights = linalg.block_diag(
        *(build_dense_heat_graph(VALUES[label == VISIBLE_LABELS], 4) for label in range(3))
    )
    points = CENTRED[IS_LABELLED]
    assert_solves(
        SLPP(n_neighbors=4).fit(VALUES, VISIBLE_LABELS),
        compute_pairwise_cost(points, weights),
        compute_weighted_scatter(points, weights),
    )


def test_clpp():
    weights, both_labelled = (
        build_dense_heat_graph(VALUES, 4),
        np.outer(IS_LABELLED, IS_LABELLED) & ~np.eye(60, dtype=bool),
    )
    must_link, cannot_link = (
        both_labelled & (VISIBLE_LABELS[:, None] == VISIBLE_LABELS),
        both_labelled & (VISIBLE_LABELS[:, None] != VISIBLE_LABELS),
    )
    signed = weights + 0.5 * weights.sum() * (must_link / must_link.sum() - cannot_link / cannot_link.sum())
    assert_solves(
        CLPP(n_neighbors=4, strength=0.5).fit(VALUES, VISIBLE_LABELS),
        compute_pairwise_cost(CENTRED, signed),
        compute_weighted_scatter(CENTRED, weights),
    )


def test_npe():
    residual = np.eye(60) - compute_reconstruction_weights(VALUES, 8).toarray()
    cost = residual.T @ residual
    lle = LocallyLinearEmbedding(n_neighbors=8, eigen_solver="dense").fit(VALUES)
    assert np.linalg.eigvalsh(cost)[1:3].sum() == pytest.approx(lle.reconstruction_error_, rel=1e-4)
    assert_solves(NPE(n_neighbors=8).fit(VALUES), CENTRED.T @ cost @ CENTRED, CENTRED.T @ CENTRED)


def test_dudr_cuts_its_graph_into_the_clusters():
    values, _ = simulate_blobs(gap=1, seed=1)
    graphs = [DUDR(n_clusters=3, max_iter=rounds).fit(values).affinity_ for rounds in (1, 15)]
    assert [sparse.csgraph.connected_components(graph > 0)[0] for graph in graphs] == [1, 3]


def test_dudr_projects_by_its_last_graph_and_logs_too_few_components(caplog):
    with caplog.at_level("INFO"):
        model = DUDR(n_clusters=3, max_iter=5).fit(VALUES)
    assert "2 connected components, not 3, after 5 rounds" in caplog.text
    assert model.affinity_.sum() == pytest.approx(60)
    assert_solves(model, compute_pairwise_cost(CENTRED, model.affinity_.toarray()), CENTRED.T @ CENTRED)


def test_gnmf_descends_its_objective_to_a_stationary_point():
    rows, weights = np.abs(VALUES), build_dense_heat_graph(VALUES, 4)
    L = np.diag(weights.sum(axis=1)) - weights
    fits = [
        solve_graph_nmf([rows, np.eye(6)], sparse.csr_array(weights), 3, steps, 0)
        for steps in (1, 2, 5, 20, 2000)
    ]
    costs = [((rows - V @ U.T) ** 2).sum() + np.trace(V.T @ L @ V) for V, U in fits]
    assert all(later < earlier for earlier, later in pairwise(costs))
    V, U = fits[-1]
    assert min(V.min(), U.min()) >= 0
    np.testing.assert_allclose(V * ((V @ U.T - rows) @ U + L @ V), 0, atol=0.02)
    np.testing.assert_allclose(U * ((V @ U.T - rows).T @ V), 0, atol=0.2)


def test_gnmf_smoothness_reduces_neighbour_distances():
    def compute_roughness(smoothness):
        codes = GNMF(3, smoothness=smoothness).fit_transform(VALUES)
        return (
            np.trace(compute_pairwise_cost(codes, build_dense_heat_graph(VALUES, 5)))
            / pdist(codes, "sqeuclidean").sum()
        )

    assert compute_roughness(1000) < compute_roughness(0) / 2


def test_laplace_learning_gives_each_unlabelled_row_the_mean_of_its_neighbours():
    model = LaplaceLearning(candidates=(6, 10)).fit(VALUES, VISIBLE_LABELS)
    scores, weights = model.embedding_, build_dense_heat_graph(VALUES, model.n_neighbors_)
    np.testing.assert_array_equal(scores[IS_LABELLED], np.eye(3)[VISIBLE_LABELS[IS_LABELLED]])
    np.testing.assert_allclose(
        scores[~IS_LABELLED], (weights @ scores / weights.sum(axis=1)[:, None])[~IS_LABELLED], atol=1e-6
    )


def solve_dense_poisson(weights, visible_labels):
    """The solution of L u = sources whose mean, weighted by degree, is zero."""
    one_hot_labels = (visible_labels[:, None] == np.unique(visible_labels[visible_labels >= 0])).astype(float)
    sources = one_hot_labels - (visible_labels >= 0)[:, None] * one_hot_labels[visible_labels >= 0].mean(
        axis=0
    )
    scores = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights) @ sources
    return scores - np.average(scores, axis=0, weights=weights.sum(axis=1))


@pytest.mark.parametrize("direct_limit", [0, 1000])
def test_poisson_learning_solves_its_equation_and_is_scored_by_its_highest_class(monkeypatch, direct_limit):
    monkeypatch.setattr(propagation, "MAX_DIRECT_SOLVER_SIZE", direct_limit)
    visible_labels = np.append(VISIBLE_LABELS[:40], [2] + [-1] * 19)
    scores, expected = (
        PoissonLearning().fit_transform(VALUES, visible_labels),
        solve_dense_poisson(build_dense_heat_graph(VALUES, 10), visible_labels),
    )
    np.testing.assert_allclose(scores[visible_labels < 0], expected[visible_labels < 0], atol=5e-3)
    assert compute_hidden_accuracy(scores, visible_labels, expected.argmax(axis=1)) == 1


def test_poisson_learning_solves_each_component_of_a_graph_among_its_own_classes():
    """The connected components hold labels of three classes, of a fourth, and none."""
    noise = simulate_blobs(gap=0)[0]
    values = np.vstack([VALUES, noise[:20] + 100, noise[20:40] + 150])
    visible_labels = np.concatenate([VISIBLE_LABELS, [3], np.full(39, -1)])
    scores = PoissonLearning().fit_transform(values, visible_labels)
    np.testing.assert_allclose(
        scores[:60, :3][~IS_LABELLED],
        solve_dense_poisson(build_dense_heat_graph(VALUES, 10), VISIBLE_LABELS)[~IS_LABELLED],
        atol=1e-4,
    )
    assert (scores[:60].argmax(axis=1) < 3).all()
    assert (scores[60:].argmax(axis=1) == 3).all()
