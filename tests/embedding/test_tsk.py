import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh, orth
from sklearn.utils.estimator_checks import parametrize_with_checks

from connembed.embedding import TSKEmbedding
from connembed.embedding.tsk.premises import compute_memberships
from connembed.embedding.tsk.solver import compute_leading_eigenpairs
from helpers import reference_tsk


def simulate_rows(n, features, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, features)) + 1.5 * (np.arange(n) % 3)[:, None] + 1


def assert_equal_up_to_sign(actual, expected):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-6)


@pytest.mark.parametrize("smoothing", [0, 0.5])
@pytest.mark.parametrize("center", [True, False])
def test_it_matches_equations_5_to_18(smoothing, center):
    train, new = simulate_rows(20, 30), simulate_rows(5, 30, 1)
    model = TSKEmbedding(4, premise="all", width=0.2, smoothing=smoothing, n_neighbors=4, center=center).fit(
        train
    )
    x, y = (part - train.mean(axis=0) * center for part in (train, new))
    scores = (x - x.mean(axis=0)) @ np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[2].T
    memberships = compute_memberships(scores, 3, 1.5)
    centres = (memberships**1.5).T @ x / (memberships**1.5).sum(axis=0)[:, None]
    variances = reference_tsk.compute_rule_variances(x, memberships, centres, h=0.2 * 30)
    x_g, y_g = (
        reference_tsk.expand_features(part, reference_tsk.compute_firing_strengths(part, centres, variances))
        for part in (x, y)
    )
    b = reference_tsk.solve_consequents(x_g, reference_tsk.build_laplacian(x, 4), smoothing, 5)
    b = b[:, :4] if center else b[:, 1:]
    assert_equal_up_to_sign(model.transform(np.vstack([train, new])), np.vstack([x_g, y_g]) @ b)
    assert_allclose(model.embedding_, model.transform(train), atol=1e-9)


def test_it_minimises_objective_14_when_g_is_singular():
    train = simulate_rows(30, 3)
    train[1] = train[0]
    model = TSKEmbedding(3, n_rules=2, smoothing=1.0, n_neighbors=29).fit(train)
    x_g = reference_tsk.expand_features(train - train.mean(axis=0), model.firing_)
    x_g, g = x_g @ orth(x_g.T), x_g @ x_g.T
    complete_laplacian = (30 * np.eye(30) - 1) / 29
    penalty = x_g.T @ complete_laplacian @ x_g / (g.diagonal().mean() - g.mean())
    _, b = eigh(np.eye(len(penalty)) + penalty, x_g.T @ x_g)
    assert_equal_up_to_sign(model.embedding_, x_g @ b[:, :3])


def test_memberships_are_a_fixed_point_of_fuzzy_c_means():
    points = simulate_rows(40, 2)
    memberships = compute_memberships(points, 3, 2.0)
    centres = (memberships**2).T @ points / (memberships**2).sum(axis=0)[:, None]
    inverse_distances = 1 / ((points[:, None] - centres) ** 2).sum(axis=2)
    assert_allclose(memberships, inverse_distances / inverse_distances.sum(axis=1, keepdims=True), atol=1e-3)


@pytest.mark.parametrize("premise", [5, "all"])
def test_rules_partition_wide_data_without_underflow(premise):
    model = TSKEmbedding(3, premise=premise, width=0.3).fit(simulate_rows(30, 5000))
    assert np.isfinite(model.embedding_).all()
    assert model.firing_.max(axis=1).mean() > 0.6


@parametrize_with_checks([TSKEmbedding()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("rank", [3, 40])
def test_many_rows_get_the_same_leading_directions(rank):
    points = np.random.default_rng(0).normal(size=(2100, rank))
    values, vectors = compute_leading_eigenpairs(points @ points.T, 5)
    left, singular, _ = np.linalg.svd(points, full_matrices=False)
    assert values == pytest.approx(singular[:5] ** 2)
    assert np.abs(vectors) == pytest.approx(np.abs(left[:, :5]), abs=1e-8)
