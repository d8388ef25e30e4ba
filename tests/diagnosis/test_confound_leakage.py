"""Adjusting for a confound must not let a model read that confound from noise features."""

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import ElasticNet, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC

from connembed.diagnosis import (
    ConnectomeModel,
    CPMClassifier,
    FuzzyRidgeClassifier,
    TSKClassifier,
    TunedClassifier,
)
from connembed.diagnosis.preprocessing.confound_leakage import is_linear_estimator
from connembed.errors import InputError
from helpers.errors import raises_issue
from helpers.studies import plan_study, write_study

ADJUSTMENTS = pytest.mark.parametrize("adjustment", [{"regress": ["age"]}, {"harmonise": True}], ids=str)


def simulate_sparse_noise(seed, row_count=140, feature_count=10):
    """Age and site both predict the outcome. The features are noise, and zero in 98% of the cells."""
    rng = np.random.default_rng(seed)
    site = rng.integers(4, size=row_count)
    age = site + rng.normal(size=row_count) / 2
    features = (rng.random((row_count, feature_count)) < 0.02).astype(float)
    return {"table": features, "age": age, "site": site.astype(str)}, (age > 1.5).astype(int)


@ADJUSTMENTS
@pytest.mark.parametrize(
    ("estimator", "premise"),
    [
        (FuzzyRidgeClassifier(), ["age"]),
        (FuzzyRidgeClassifier(), []),
        (CPMClassifier(), []),
        (TunedClassifier(LogisticRegression(alpha=1e-3), cv=2), []),
    ],
    ids=["fuzzy rules", "ridge", "cpm", "logistic"],
)
def test_sparse_noise_stays_at_chance(estimator, premise, adjustment):
    model, aucs = ConnectomeModel(estimator, premise=premise, **adjustment), []
    for seed in range(8):
        X, y = simulate_sparse_noise(100 + seed)
        aucs.append(roc_auc_score(y, model.fit(*simulate_sparse_noise(seed)).decision_function(X)))
    assert np.mean(aucs) < 0.56


def test_a_dense_feature_beside_sparse_ones_is_retained():
    X, y = simulate_sparse_noise(0)
    X["age"] = np.random.default_rng(1).permutation(X["age"])
    X["table"][:, 0] = 3 * y + np.random.default_rng(2).normal(size=len(y))
    model = ConnectomeModel(FuzzyRidgeClassifier(), premise=["age"], regress=["age"]).fit(X, y)
    assert model.score(X, y) > 0.85


@ADJUSTMENTS
@pytest.mark.parametrize("estimator", [TunedClassifier(RandomForestClassifier()), TSKClassifier()], ids=str)
def test_a_non_linear_estimator_raises_an_error(estimator, adjustment):
    with raises_issue("confound-leakage", error_type=InputError):
        ConnectomeModel(estimator, **adjustment).fit(*simulate_sparse_noise(0))


@pytest.mark.parametrize(
    ("estimator", "param_grid", "expected"),
    [
        (RidgeClassifier(), None, True),
        (ElasticNet(), {"alpha": [1, 2]}, True),
        (make_pipeline(StandardScaler(), PCA(), LinearSVC()), None, True),
        (SVC(kernel="linear"), None, True),
        (SVC(kernel="linear"), {"kernel": ["linear", "rbf"]}, False),
        (make_pipeline(PolynomialFeatures(), LinearSVC()), None, False),
        (KNeighborsClassifier(), None, False),
    ],
)
def test_linear_estimators_are_recognised(estimator, param_grid, expected):
    assert is_linear_estimator(estimator, param_grid) == expected


@ADJUSTMENTS
def test_the_workflow_refuses_a_forest_before_any_job(tmp_path, adjustment):
    def find_errors(**recipe):
        return list(map(str, plan_study(tmp_path, cohort | {"recipes": {"own": recipe}}).issues))

    cohort = write_study(tmp_path, methods=["extended", "own"], **adjustment)
    forest = "sklearn.ensemble.RandomForestClassifier"
    assert "own is not linear" in str(find_errors(estimator=forest)[0])
    assert not find_errors(estimator=forest, regress=[], harmonise=False)
    assert not find_errors(estimator="sklearn.svm.LinearSVC")
