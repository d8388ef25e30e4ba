"""One set of checks, run over every embedding of the benchmark."""

import doctest
import inspect

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from connembed import embedding as embeddings
from connembed.benchmark.methods import METHODS
from connembed.embedding import GNMF, Embedding, SrSSDR
from connembed.embedding.semisupervised.labels import assign_nearest_labels
from helpers.feature_sets import compute_hidden_accuracy, hide_labels, simulate_blobs

VALUES, LABELS = simulate_blobs()
VISIBLE_LABELS = hide_labels(LABELS)
CLASSES = list(
    dict.fromkeys(getattr(embeddings, method.estimator) for method in METHODS.values() if method.estimator)
)


@pytest.fixture(params=[name for name in METHODS if name != "raw"])
def model(request):
    method = METHODS[request.param]
    return getattr(embeddings, method.estimator)(**method.parameters)


@pytest.mark.parametrize(
    "estimator", [*(estimator() for estimator in CLASSES), SrSSDR(structure="adaptive")], ids=str
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_every_parameter_is_validated(model):
    for name in model.get_params():
        for invalid_value in (-1, np.nan, "many"):
            with pytest.raises(ValueError, match=f"{name} must be"):
                clone(model).set_params(**{name: invalid_value}).fit(VALUES, VISIBLE_LABELS)


@pytest.mark.parametrize("estimator", [Embedding, *CLASSES])
def test_the_docstring_lists_each_default_and_its_example_runs(estimator):
    for name, default in estimator().get_params().items():
        (line,) = (line for line in inspect.getdoc(estimator).splitlines() if line.startswith(f"{name} : "))
        assert line.replace('"', "'").endswith(f"default={default!r}")
    example = doctest.DocTestParser().get_doctest(estimator.__doc__, {}, estimator.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_seed_decides_a_random_start():
    first, second = (
        GNMF(2, random_state=np.random.RandomState(seed)).fit_transform(VALUES) for seed in (0, 1)
    )
    np.testing.assert_array_equal(first, GNMF(2, random_state=np.random.RandomState(0)).fit_transform(VALUES))
    assert not np.allclose(first, second)


def test_new_rows_are_embedded_near_their_class(model):
    fitted = np.arange(60) % 2 == 0
    visible_labels = hide_labels(LABELS[fitted])
    model.fit(VALUES[fitted], visible_labels)
    np.testing.assert_allclose(model.transform(VALUES[fitted]), model.embedding_, atol=1e-3)
    embedding = np.vstack([model.embedding_, model.transform(VALUES[~fitted])])
    predictions = assign_nearest_labels(embedding, np.append(visible_labels, [-1] * 30))[30:]
    assert (predictions == LABELS[~fitted]).mean() > 0.75


def test_one_preparation_serves_many_splits(model):
    model.prepare(VALUES).learn(hide_labels(LABELS, seed=5))
    np.testing.assert_array_equal(
        model.learn(VISIBLE_LABELS).embedding_, clone(model).fit(VALUES, VISIBLE_LABELS).embedding_
    )


def test_the_output_has_the_requested_width(model):
    for width in (1, 9):
        assert model.set_params(n_components=width).fit_transform(VALUES, VISIBLE_LABELS).shape == (60, width)


def test_units_and_the_names_of_classes_do_not_matter(model):
    names = np.array(["z", "y", "x", -1], dtype=object)[VISIBLE_LABELS]
    expected = pdist(model.fit_transform(VALUES, VISIBLE_LABELS))
    np.testing.assert_allclose(pdist(model.fit_transform(VALUES * 1e-8, names)), expected, atol=2e-3)


def test_the_order_of_rows_does_not_change_the_classes_found(model):
    order = np.random.default_rng(0).permutation(60)
    predictions = assign_nearest_labels(model.fit_transform(VALUES, VISIBLE_LABELS), VISIBLE_LABELS)[order]
    shuffled = assign_nearest_labels(
        model.fit_transform(VALUES[order], VISIBLE_LABELS[order]), VISIBLE_LABELS[order]
    )
    assert (shuffled == predictions).mean() >= (
        0.95 if isinstance(model, GNMF) else 1
    )  # GNMF starts at random


DEGENERATE_CASES = {
    "far more features than rows": (simulate_blobs(features=3000)[0], VISIBLE_LABELS),
    "more rows and features than directions, of low rank": (
        np.tile(VALUES, (4, 40)),
        np.append(VISIBLE_LABELS, [-1] * 180),
    ),
    "constant features": (np.hstack([VALUES, np.zeros((60, 2)), np.ones((60, 2))]), VISIBLE_LABELS),
    "duplicate rows": (VALUES[np.arange(60) // 20 * 20], VISIBLE_LABELS),
    "an all-zero row": (VALUES * (np.arange(60) != 7)[:, None], VISIBLE_LABELS),
    "a class with one label": (VALUES, np.append(VISIBLE_LABELS[:40], [2] + [-1] * 19)),
    "one label in every class": (VALUES, hide_labels(LABELS, 0.01)),
    "a disconnected graph": (
        np.vstack([VALUES, simulate_blobs(25, 1, seed=1)[0] + 30]),
        np.append(VISIBLE_LABELS, [-1] * 25),
    ),
}


@pytest.mark.parametrize("case", DEGENERATE_CASES)
def test_degenerate_data_gives_finite_repeatable_output(model, case):
    values, visible_labels = DEGENERATE_CASES[case]
    embedding = model.fit_transform(values, visible_labels)
    assert len(embedding) == len(values)
    assert np.isfinite(embedding).all()
    np.testing.assert_array_equal(embedding, clone(model).fit_transform(values, visible_labels))
    assert compute_hidden_accuracy(embedding[:60], visible_labels[:60], LABELS) > 0.6


def test_rows_that_are_all_the_same_give_finite_output(model):
    for value in (0, 3):
        assert np.isfinite(model.fit_transform(np.full((60, 4), value), VISIBLE_LABELS)).all()


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, np.full(60, -1), "two classes or more; got 0"),
        ({}, np.where(VISIBLE_LABELS < 0, np.nan, VISIBLE_LABELS), "NaN"),
        ({}, VISIBLE_LABELS[:-1], "inconsistent numbers of samples"),
        ({"structure": "dense"}, VISIBLE_LABELS, "got 'dense'"),
        ({"n_components": 0}, VISIBLE_LABELS, "got 0"),
        ({"alpha": 5}, VISIBLE_LABELS, "SrSSDR: alpha must be a number from 0 to 1; got 5"),
        ({"ridge": -1}, VISIBLE_LABELS, "ridge must be a number of at least 0; got -1"),
    ],
)
def test_errors_include_the_invalid_value(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        SrSSDR(**parameters).fit(VALUES, labels)


def test_minus_one_is_unlabelled_in_a_pandas_column_of_text():
    rows, labels = np.random.default_rng(0).normal(size=(20, 4)), pd.Series(["a", "b", "-1", -1] * 5)
    assert SrSSDR().fit(rows, labels).classes_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="None or NaN"):
        SrSSDR().fit(rows, labels.replace("-1", None))
