"""The extended model's closed forms, and its defaults on data of several kinds, most of it simulated."""

from functools import partial

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine, make_circles, make_moons
from sklearn.kernel_ridge import KernelRidge

from connembed.embedding import PCA, ExtendedSrSSDR, LaplaceLearning, PoissonLearning
from connembed.embedding.graphs import build_convex_graph
from connembed.embedding.semisupervised import extended, propagation
from connembed.embedding.semisupervised.extended import fit_ensemble_weights
from connembed.embedding.semisupervised.kernel_ridge import KernelBasis, compute_gaussian_kernel
from connembed.embedding.semisupervised.propagation import solve_leave_one_out
from helpers.feature_sets import (
    compute_hidden_accuracy,
    hide_labels,
    simulate_blobs,
    simulate_documents,
    simulate_faces,
    simulate_handwriting,
    simulate_speech,
)


def test_both_leave_one_out_forms_equal_refitting():
    values, labels = simulate_blobs(per_class=8)
    gram, targets, expected = compute_gaussian_kernel(values, values, 16), np.eye(3)[labels], []
    for training_mask in ~np.eye(24, dtype=bool):
        model = KernelRidge(alpha=0.02, kernel="precomputed").fit(
            gram[training_mask][:, training_mask], targets[training_mask]
        )
        expected.append(model.predict(gram[~training_mask][:, training_mask])[0])
    np.testing.assert_allclose(solve_leave_one_out(gram + 0.02 * np.eye(24), targets)[1], expected, atol=1e-9)
    np.testing.assert_allclose(
        KernelBasis(values, values, 16, 0.02).predict_leave_one_out(targets), expected, atol=1e-4
    )


def test_the_convex_graph_joins_each_point_of_a_curve_to_the_one_on_either_side():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    graph = build_convex_graph(np.column_stack([np.cos(angles), np.sin(angles)]), 10).toarray()
    ring = np.roll(np.eye(40), 1, axis=0)
    np.testing.assert_allclose(graph, (ring + ring.T) / 4, atol=0.01)


def test_ensemble_weights_favour_the_informative_model():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=200)
    scores = np.array([np.eye(4)[labels] + rng.normal(0, 0.5, (200, 4)), rng.random((200, 4))])
    informative_weight, noise_weight = fit_ensemble_weights(scores, labels, np.array([2.0, 2.0]))
    assert informative_weight > 3
    assert noise_weight < 1


@pytest.mark.parametrize(
    "make_dataset", [make_moons, partial(make_circles, factor=0.5)], ids=["moons", "circles"]
)
def test_two_labels_are_enough_for_two_curves(make_dataset):
    values, labels = make_dataset(300, noise=0.04, random_state=0)
    visible_labels = hide_labels(labels, 1)
    assert (
        compute_hidden_accuracy(
            ExtendedSrSSDR().fit_transform(values, visible_labels), visible_labels, labels
        )
        > 0.95
    )


def test_classes_of_very_different_size_keep_their_sizes():
    values, labels = load_digits(return_X_y=True)
    retained_rows = np.flatnonzero((labels == 0) | (np.arange(len(labels)) < 250))
    visible_labels = np.full(len(retained_rows), -1)
    visible_labels[:30] = labels[:30]
    assert (
        ExtendedSrSSDR().fit(values[retained_rows], visible_labels).transduction_ == labels[retained_rows]
    ).mean() > 0.9


def test_clusters_find_a_class_whose_only_label_is_an_outlier(monkeypatch):
    """Four classes lie in a row. The first's label is in a small group of its own, behind the second."""
    values, labels = simulate_blobs(per_class=60, classes=4, gap=0)
    values[:, 0] += 7 * labels
    values[:12, :2] += 7
    visible_labels, model = np.where(np.arange(240) % 60 == 0, labels, -1), ExtendedSrSSDR().prepare(values)
    assert compute_hidden_accuracy(model.learn(visible_labels).embedding_, visible_labels, labels) > 0.98
    assert model.from_clusters_
    monkeypatch.setattr(extended, "MAX_CLUSTER_COUNT", 0)
    assert compute_hidden_accuracy(model.learn(visible_labels).embedding_, visible_labels, labels) < 0.85


@pytest.mark.parametrize("budget", [1, 3])
def test_small_classes_do_not_absorb_a_large_one_in_noisy_data(budget):
    values, labels = simulate_blobs(per_class=140, classes=5, features=3000, gap=0.25)
    retained_rows = np.arange(700) % 140 < np.array([140, 17, 21, 20, 6])[labels]
    values, labels, model = (
        values[retained_rows],
        labels[retained_rows],
        ExtendedSrSSDR().prepare(values[retained_rows]),
    )
    for seed in range(3):
        assert (model.learn(hide_labels(labels, budget, seed)).transduction_ == labels).mean() > 0.95
        assert not model.from_clusters_


def test_only_sparse_counts_are_weighted_and_new_rows_get_the_same_weights():
    values, labels = simulate_documents(40)
    model = ExtendedSrSSDR().fit(values, hide_labels(labels, 3))
    document_frequencies = np.count_nonzero(values, axis=0)
    assert model.idf_[document_frequencies == 10].min() > max(
        model.idf_[document_frequencies.argmax()], model.idf_[document_frequencies == 1].max()
    )
    np.testing.assert_allclose(model.transform(3 * values[:5]), model.embedding_[:5], atol=1e-3)
    assert ExtendedSrSSDR().fit(values + 1, hide_labels(labels, 3)).idf_ is None


def test_the_solvers_for_large_sets_find_nearly_the_same_classes(monkeypatch):
    values, labels = load_digits(n_class=4, return_X_y=True)
    values, visible_labels = values[:300], hide_labels(labels[:300], 2)
    exact = ExtendedSrSSDR().fit(values, visible_labels)
    monkeypatch.setattr(propagation, "MAX_DIRECT_SOLVER_SIZE", 0)
    large = ExtendedSrSSDR(n_landmarks=120).fit_transform(values, visible_labels)
    assert compute_hidden_accuracy(large, visible_labels, exact.transduction_) > 0.97


@pytest.mark.parametrize(
    ("make_dataset", "min_margin"),
    [
        pytest.param(simulate_faces, 0.2, id="faces"),
        pytest.param(partial(simulate_speech, 20), 0.03, id="speech"),
        pytest.param(simulate_documents, 0.03, id="documents"),
        pytest.param(partial(load_wine, return_X_y=True), -0.01, id="wine, not rescaled"),
        pytest.param(partial(simulate_blobs, 20, 4, 2000, 0.2), -0.01, id="far more features than rows"),
        pytest.param(partial(simulate_handwriting, 500), -0.03, id="handwriting"),
    ],
)
def test_accuracy_margin_over_the_best_of_poisson_learning_laplace_learning_and_pca(make_dataset, min_margin):
    values, labels = make_dataset()
    extended_model, *baselines = (
        model().prepare(values) for model in (ExtendedSrSSDR, PoissonLearning, LaplaceLearning)
    )
    components = PCA().fit_transform(values)
    for budget in (1, 5):
        scores = []
        for visible_labels in (hide_labels(labels, budget, seed) for seed in range(4)):
            embeddings = [model.learn(visible_labels).embedding_ for model in (extended_model, *baselines)]
            embeddings += [components[:, :dim] for dim in (5, 20, 100)]
            scores.append(
                [compute_hidden_accuracy(embedding, visible_labels, labels) for embedding in embeddings]
            )
        extended_accuracy, *baseline_accuracies = np.mean(scores, axis=0)
        assert extended_accuracy >= max(baseline_accuracies) + min_margin
