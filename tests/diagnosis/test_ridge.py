"""The optimised ridge solvers against direct fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from connembed.core.blocks import Block, GramCache
from connembed.diagnosis import FuzzyRidgeClassifier
from connembed.diagnosis.estimators import fuzzy_kernel
from connembed.diagnosis.estimators.ridge import solve_ridge_exactly, solve_ridge_iteratively

RNG = np.random.default_rng(0)
ROWS, TEST_ROWS = RNG.normal(size=(40, 60)), RNG.normal(size=(10, 60))
TARGETS = RNG.normal(size=(40, 2)) + ROWS[:, :2]
VALIDATION_FOLDS = [np.arange(i, 40, 3) for i in range(3)]


def test_closed_form_validation_equals_refitting():
    fit = solve_ridge_exactly(ROWS @ ROWS.T, 2.0, TARGETS, VALIDATION_FOLDS)
    expected = Ridge(2.0).fit(ROWS, TARGETS).predict(TEST_ROWS) - TARGETS.mean(axis=0)
    assert_allclose(TEST_ROWS @ ROWS.T @ fit.dual_weights + fit.intercept, expected, atol=1e-10)
    for fold_rows in VALIDATION_FOLDS:
        training_values = np.delete(TARGETS, fold_rows, 0)
        refit = Ridge(2.0).fit(np.delete(ROWS, fold_rows, 0), training_values).predict(
            ROWS[fold_rows]
        ) - training_values.mean(axis=0)
        assert_allclose(fit.validation_outputs[fold_rows], refit, atol=1e-10)


def test_conjugate_gradients_reach_the_exact_fit():
    kernel = ROWS @ ROWS.T
    for alpha, actual in zip(
        (5, 50), solve_ridge_iteratively(kernel.__matmul__, (5, 50), TARGETS, VALIDATION_FOLDS), strict=True
    ):
        for part, expected in zip(
            actual, solve_ridge_exactly(kernel, alpha, TARGETS, VALIDATION_FOLDS), strict=True
        ):
            assert_allclose(part, expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize("has_missing_values", [False, True])
def test_iterative_and_exact_solvers_give_the_same_probabilities(monkeypatch, has_missing_values):
    y = np.arange(300) % 3
    X = RNG.normal(size=(300, 81)).astype(np.float32) + 0.3 * np.eye(81)[y] * 5
    X[::7, 5] = np.nan if has_missing_values else 0
    model = FuzzyRidgeClassifier(3, premise=-1, blocks=[50, 30])
    exact = model.fit(X[:250], y[:250]).predict_proba(X[250:])
    monkeypatch.setattr(fuzzy_kernel, "MAX_EXACT_ROW_COUNT", 100)
    assert_allclose(model.fit(X[:250], y[:250]).predict_proba(X[250:]), exact, atol=0.005)


def test_gram_cache_gives_the_products_of_each_fold():
    values = ROWS + 3
    values[[2, 3, 35], 10:20] = values[:32, 59] = values[36, 15:30] = np.nan
    cached_block = Block(values, product_source=GramCache(values).compute_imputed_products)
    for train, test in ((np.arange(32), np.arange(32, 40)), (np.arange(4, 40), np.arange(4))):
        masked_values = np.ma.masked_invalid(values)
        centred = np.ma.filled(masked_values - masked_values[train].mean(axis=0).filled(0), 0)
        for block in (cached_block, Block(values)):
            assert_allclose(block[train].training.gram, centred[train] @ centred[train].T, atol=1e-9)
            actual = block[train].training.compute_products(block[test])
            assert_allclose(actual, centred[test] @ centred[train].T, atol=1e-9)
