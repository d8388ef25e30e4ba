"""A small simulated study starts from the model of a large one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from connembed.diagnosis import (
    ConnectomeModel,
    CPMClassifier,
    FuzzyRidgeClassifier,
    FuzzyRidgeRegressor,
    load_model,
    save_model,
)
from connembed.errors import InputError
from helpers.errors import raises_issue
from helpers.studies import simulate_signals

SERIES = [simulate_signals(number, 0.2, regions=24) for number in range(1000)]
AFFECTED = 1 - np.arange(1000) % 2
LARGE, TEST = slice(400), slice(700, 1000)
SMALL_STUDIES = [slice(start, start + 50) for start in range(400, 700, 50)]


def build_lender(directory, y, estimator=None, positive=None):
    save_model(
        directory, ConnectomeModel(estimator or FuzzyRidgeClassifier()), SERIES[LARGE], y, positive=positive
    )
    return load_model(directory)


def compute_mean_auc(source_model):
    model = ConnectomeModel(FuzzyRidgeClassifier(), lender=source_model)
    scores = [
        model.fit(SERIES[rows], AFFECTED[rows]).decision_function(SERIES[TEST]) for rows in SMALL_STUDIES
    ]
    return np.mean([roc_auc_score(AFFECTED[TEST], study_scores) for study_scores in scores])


def test_an_informative_lender_raises_the_auc_and_an_uninformative_one_hardly_lowers_it(tmp_path):
    baseline_auc, y = compute_mean_auc(None), AFFECTED[LARGE]
    assert compute_mean_auc(build_lender(tmp_path / "good", y)) > baseline_auc + 0.04
    assert compute_mean_auc(build_lender(tmp_path / "reversed", 1 - y)) > baseline_auc - 0.015
    assert (
        compute_mean_auc(build_lender(tmp_path / "shuffled", np.random.default_rng(0).permutation(y)))
        > baseline_auc - 0.015
    )


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (FuzzyRidgeClassifier(), AFFECTED),
        (FuzzyRidgeClassifier(), np.where(AFFECTED, 1 + np.arange(1000) // 2 % 2, 0)),
        (FuzzyRidgeRegressor(), 10.0 * AFFECTED + np.arange(1000) % 3),
    ],
)
def test_a_borrowed_model_is_saved_with_its_lender(tmp_path, estimator, y):
    model = ConnectomeModel(estimator, lender=build_lender(tmp_path / "lender", y[LARGE], estimator))
    training_data = SERIES[400:520], y[400:520]
    save_model(tmp_path / "borrowed", model, *training_data)
    assert model.fit(*training_data).estimator_.best_params_["borrowed"] > 0
    assert_allclose(
        load_model(tmp_path / "borrowed").compute_outputs(SERIES[-9:]),
        model.compute_outputs(SERIES[-9:]),
        atol=1e-5,
    )


def test_classes_are_matched_by_name(tmp_path):
    names = np.array(["control", "autism"])[AFFECTED]
    source_model, rows = build_lender(tmp_path, names[LARGE], positive="autism"), SMALL_STUDIES[0]
    model = ConnectomeModel(FuzzyRidgeClassifier(), lender=source_model)
    lower, upper = (
        model.fit(SERIES[rows], y).predict_proba(SERIES[-9:])
        for y in (names[rows], np.char.replace(names[rows], "control", "CONTROL"))
    )
    assert_allclose(lower, upper[:, ::-1], atol=1e-6)


def test_only_ridge_regression_can_borrow(tmp_path):
    with raises_issue("lender-unsupported", "CPMClassifier", error_type=InputError):
        ConnectomeModel(CPMClassifier(), lender=build_lender(tmp_path, AFFECTED[LARGE])).fit(
            SERIES[:20], AFFECTED[:20]
        )
