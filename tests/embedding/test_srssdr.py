"""Sr-SSDR's optimised solvers against dense reference implementations."""

import numpy as np
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import normalize

from connembed.embedding import PCA, SrSSDR, graphs
from connembed.embedding.semisupervised import propagation, self_expression
from connembed.embedding.semisupervised.self_expression import SelfExpression
from connembed.embedding.semisupervised.srssdr import (
    compute_class_products,
    rotate_to_principal_order,
    solve_spectral_regression,
)
from helpers.feature_sets import compute_hidden_accuracy, hide_labels, simulate_blobs
from helpers.reference_srssdr import fit_dense_srssdr, solve_dense_admm


@pytest.fixture
def problem():
    points = normalize(simulate_blobs(per_class=10, features=8)[0])
    return points, 1 + 3 * cdist(points, points, "sqeuclidean")


def solve_self_expression(points, weights, k, tol, warm=False):
    index, _ = graphs.find_nearest_neighbours(points, k)
    solver = SelfExpression(points, index, 10, tol)
    start = solver.solve_coefficients(np.ones(index.shape)) if warm else None
    values = solver.solve_coefficients(np.take_along_axis(weights, index, axis=1), start).coefficients
    return graphs.build_directed_graph(index, values).toarray(), index, solver.error_weight


def compute_objective(points, weights, lam, Z):
    return (weights * np.abs(Z)).sum() + lam * np.abs(points - Z @ points).sum()


def test_with_every_neighbour_the_fast_form_agrees_with_the_dense_admm(problem):
    fast, _, lam = solve_self_expression(*problem, 29, 1e-6)
    dense = solve_dense_admm(problem[0].T, problem[1], lam).T
    assert compute_objective(*problem, lam, fast) == pytest.approx(
        compute_objective(*problem, lam, dense), rel=0.002
    )
    np.testing.assert_allclose(fast, dense, atol=0.05)


@pytest.mark.parametrize(("k", "warm"), [(8, False), (8, True), (29, False)])
@pytest.mark.parametrize(("growth", "tol", "slack"), [(1.1, SrSSDR().tol, 0.02), (1.002, 1e-6, 3e-4)])
def test_the_objective_is_that_of_a_linear_programme(monkeypatch, problem, k, warm, growth, tol, slack):
    """A penalty that grows by a tenth freezes ADMM just short of the optimum; a slow one reaches it."""
    monkeypatch.setattr(self_expression, "PENALTY_GROWTH", growth)
    monkeypatch.setattr(self_expression, "MAX_ITERATION_COUNT", 3000)
    points, weights = problem
    Z, index, lam = solve_self_expression(points, weights, k, tol, warm)
    objective_value = compute_objective(points, weights, lam, Z)
    optimum = 0
    for point, others, row in zip(points, index, weights, strict=True):
        atoms, costs = np.hstack([points[others].T, np.eye(8)]), np.append(row[others], [lam] * 8)
        optimum += optimize.linprog(np.tile(costs, 2), A_eq=np.hstack([atoms, -atoms]), b_eq=point).fun
    assert optimum - 1e-6 <= objective_value <= optimum * (1 + slack)


def test_the_whole_alternation_matches_the_reference(monkeypatch):
    """Only the fast form starts from the last round, so both raise the penalty slowly enough to converge."""
    monkeypatch.setattr(self_expression, "PENALTY_GROWTH", 1.01)
    monkeypatch.setattr(self_expression, "MAX_ITERATION_COUNT", 3000)
    monkeypatch.setattr(self_expression, "WARM_START", self_expression.WARM_START._replace(penalty=1))
    values, labels = simulate_blobs(per_class=15, features=8, gap=0.9)
    visible_labels = hide_labels(labels)
    model = SrSSDR(n_neighbors=len(values), tol=1e-6).fit(values, visible_labels)
    # The L1 error depends on the axes, so the reference starts from the same singular directions.
    embedding, hard_labels = fit_dense_srssdr(model.points_, visible_labels, model.get_params(), growth=1.01)
    assert len(model.label_history_) > 1
    np.testing.assert_array_equal(model.transduction_, hard_labels)
    np.testing.assert_allclose(np.abs(model.embedding_), np.abs(embedding), atol=2e-3)


def fit_unpenalised_projection(values, labels):
    centred = values - values.mean(axis=0)
    products = compute_class_products(centred, labels)
    return rotate_to_principal_order(solve_spectral_regression(centred.T @ centred, products), products)


def test_unpenalised_spectral_regression_gives_the_discriminant_directions_in_order():
    values, labels = (part[7:] for part in simulate_blobs(classes=4))
    actual = fit_unpenalised_projection(values, labels)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(values, labels).scalings_[:, :3]
    np.testing.assert_allclose(np.abs(np.diag(normalize(actual.T) @ normalize(expected.T).T)), 1)


def test_adaptive_neighbours_solve_their_quadratic_programme():
    costs = np.random.default_rng(0).random(9)
    (actual,) = graphs.compute_adaptive_weights(costs[None], 3)
    mu = (3 * np.sort(costs)[3] - np.sort(costs)[:3].sum()) / 2
    best = optimize.minimize(
        lambda s: costs @ s + mu * s @ s,
        np.full(9, 1 / 9),
        bounds=[(0, 1)] * 9,
        constraints={"type": "eq", "fun": lambda s: s.sum() - 1},
        tol=1e-14,
    )
    assert np.count_nonzero(actual) == 3
    np.testing.assert_allclose(actual, best.x, atol=1e-5)


def test_neighbours_found_in_blocks_are_the_nearest(monkeypatch):
    monkeypatch.setattr(graphs, "BATCH_SIZE", 7)
    values, _ = simulate_blobs()
    index, squared_distances = graphs.find_nearest_neighbours(values, 4)
    np.testing.assert_array_equal(index, cdist(values, values).argsort(axis=1)[:, 1:5])
    np.testing.assert_allclose(squared_distances, graphs.compute_neighbour_distances(values, index))


@pytest.mark.parametrize("direct_limit", [0, 1000])
def test_propagation_is_harmonic_by_either_solver(monkeypatch, direct_limit):
    monkeypatch.setattr(propagation, "MAX_DIRECT_SOLVER_SIZE", direct_limit)
    values, labels = simulate_blobs(gap=0.5)
    visible_labels, graph = hide_labels(labels), graphs.build_heat_graph(values, 6)
    labelled, L = visible_labels >= 0, np.diag(graph.sum(axis=1)) - graph.toarray()
    expected = (
        -np.linalg.inv(L[~labelled][:, ~labelled])
        @ L[~labelled][:, labelled]
        @ np.eye(3)[visible_labels[labelled]]
    )
    np.testing.assert_allclose(
        propagation.propagate_labels(graph, visible_labels, np.zeros((60, 3)))[~labelled], expected, atol=2e-3
    )


@pytest.mark.parametrize("direct_limit", [0, 1000])
def test_a_component_without_labels_takes_the_nearest_labelled_class(monkeypatch, direct_limit):
    monkeypatch.setattr(propagation, "MAX_DIRECT_SOLVER_SIZE", direct_limit)
    noise, component = simulate_blobs(gap=0)
    values = noise + np.array([0, 100, 140])[component, None]
    model = SrSSDR(n_neighbors=5).fit(values, np.where(component == 2, -1, hide_labels(component)))
    assert sparse.csgraph.connected_components(model.affinity_)[0] >= 3
    np.testing.assert_array_equal(model.transduction_, np.minimum(component, 1))


@pytest.mark.parametrize("direct_limit", [0, 1000])
def test_held_out_scores_are_those_of_a_solve_without_that_label(monkeypatch, direct_limit):
    monkeypatch.setattr(propagation, "MAX_DIRECT_SOLVER_SIZE", direct_limit)
    monkeypatch.setattr(propagation, "FOLD_COUNT", 12)
    values, labels = simulate_blobs(gap=0.5)
    visible_labels, graph, zero_scores = (
        hide_labels(labels),
        graphs.build_heat_graph(values, 6),
        np.zeros((60, 3)),
    )
    solver = propagation.LaplacianSolver(graph)
    expected = propagation.propagate_labels(graph, visible_labels, zero_scores, solver.shift)
    for row in np.flatnonzero(visible_labels >= 0):
        others = np.where(np.arange(60) == row, -1, visible_labels)
        expected[row] = propagation.propagate_labels(graph, others, zero_scores, solver.shift)[row]
    np.testing.assert_allclose(solver.compute_harmonic_scores(visible_labels), expected, atol=1e-3)
    np.testing.assert_allclose(
        solver.compute_validation_scores(visible_labels), expected[visible_labels >= 0], atol=1e-3
    )


def test_rounds_stop_when_the_classes_repeat_or_at_max_iter():
    separated_values, labels = simulate_blobs(gap=5)
    assert len(SrSSDR().fit(separated_values, hide_labels(labels)).label_history_) == 2
    assert len(SrSSDR(max_iter=1).fit(separated_values, hide_labels(labels)).label_history_) == 1


def test_without_the_hard_structure_only_given_labels_are_regressed():
    values, labels = simulate_blobs(gap=0.7)
    visible_labels = hide_labels(labels)
    model = SrSSDR(hard_structure=False, ridge=1e-9, smoothness=0).fit(values, visible_labels)
    labelled = values[visible_labels >= 0]
    expected = fit_unpenalised_projection(labelled, visible_labels[visible_labels >= 0])
    np.testing.assert_allclose(pdist(model.embedding_), pdist(values @ expected), rtol=1e-5)


@pytest.mark.parametrize("structure", ["self-expression", "adaptive"])
def test_it_beats_pca_on_digits_with_few_labels(structure):
    values, labels = load_digits(return_X_y=True)
    visible_labels = hide_labels(labels, 0.02)
    actual = compute_hidden_accuracy(
        SrSSDR(9, structure=structure).fit_transform(values, visible_labels), visible_labels, labels
    )
    assert actual > compute_hidden_accuracy(PCA(30).fit_transform(values), visible_labels, labels) + 0.02
