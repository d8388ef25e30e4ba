"""The public estimators, against scikit-learn's own checks and against their definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from connembed.connectivity import Connectivity
from connembed.diagnosis import (
    ComBat,
    ConfoundRegressor,
    ConnectomeModel,
    CPMClassifier,
    CPMRegressor,
    FuzzyRidgeClassifier,
    FuzzyRidgeRegressor,
    MultiKernelSVC,
    MultiKernelSVR,
    TSKClassifier,
    TSKRegressor,
    TunedClassifier,
    TunedRegressor,
)
from connembed.evaluation import BalancedGroupKFold
from helpers.studies import simulate_signals

RNG = np.random.default_rng(0)
LABELS = np.arange(40) % 2
LOW, HIGH = RNG.standard_normal((50, 6)), 30 * RNG.standard_normal((50, 4))
LOW[:40, 0] += LABELS
SMALL_GRID = {"n_rules": 2, "width": 1, "smoothing": 0, "C": 1, "cv": 2}


@parametrize_with_checks(
    [
        FuzzyRidgeClassifier(),
        FuzzyRidgeRegressor(),
        MultiKernelSVC(),
        MultiKernelSVR(),
        CPMClassifier(),
        CPMRegressor(),
        TSKClassifier(5, **SMALL_GRID),
        TSKRegressor(20, **SMALL_GRID),
        TunedClassifier(LogisticRegression(), cv=2),
        TunedRegressor(Ridge(), cv=2),
        ComBat(),
        ConfoundRegressor(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [
        FuzzyRidgeClassifier(alpha=-1),
        FuzzyRidgeClassifier(n_rules=[]),
        FuzzyRidgeClassifier(fuzzifier=1),
        FuzzyRidgeClassifier(premise="age"),
        FuzzyRidgeClassifier(blocks=[2, 2]),
        FuzzyRidgeRegressor(cv=1),
        CPMClassifier(threshold=2),
        TSKClassifier(theta=2),
        TSKClassifier(reduction="umap"),
        MultiKernelSVC([0.7, 0.7], views=[3, 3]),
        ComBat(site=9),
    ],
    ids=repr,
)
def test_an_invalid_parameter_raises_value_error(estimator):
    with pytest.raises(ValueError):
        estimator.fit(LOW[:40], LABELS)


def test_the_svm_matches_equations_19_to_21():
    kernels = [view @ view[:40].T / view[:40].var(axis=0).sum() for view in (LOW, HIGH)]
    kernel = 0.7 * kernels[0] + 0.3 * kernels[1]
    expected = SVC(kernel="precomputed", C=2).fit(kernel[:40], LABELS).decision_function(kernel[40:])
    model = MultiKernelSVC([0.7, 0.3], C=2).fit([LOW[:40], HIGH[:40]], LABELS)
    assert_allclose(model.decision_function([LOW[40:], HIGH[40:]]), expected, atol=1e-6)
    joined = np.hstack([LOW, HIGH])
    model = MultiKernelSVC([0.7, 0.3], C=2, views=[6, 4]).fit(joined[:40], LABELS)
    assert_allclose(model.decision_function(joined[40:]), expected, atol=1e-6)


def test_a_solver_that_does_not_converge_is_capped_and_reported():
    model = TSKClassifier(5, C=10.0, max_iter=2).fit(LOW[:40], LABELS)
    assert model.best_params_["unconverged_C"] == "10"
    assert np.isfinite(model.decision_function(LOW[40:])).all()


def test_one_rule_is_ridge_regression():
    train, y = LOW[:40], LOW[:40, 1] + LABELS
    expected = Ridge(2 * train.var(axis=0).sum()).fit(train, y).predict(LOW[40:]) - y.mean()
    assert_allclose(
        FuzzyRidgeRegressor(alpha=2).fit(train, y).compute_outputs(LOW[40:])[:, 0], expected, atol=1e-10
    )


def test_rules_on_age_find_an_effect_that_reverses_with_age():
    age, y = RNG.uniform(8, 40, 400), np.arange(400) % 2
    X = RNG.normal(size=(400, 20)) + 0.6 * ((2 * y - 1) * np.sign(age - 24))[:, None]
    table = pd.DataFrame(X).add_prefix("edge").assign(age=age)
    with_age = FuzzyRidgeClassifier(premise="age").fit(table[:300], y[:300])
    assert with_age.best_params_["rules"] == 5 and with_age.score(table[300:], y[300:]) > 0.9
    assert FuzzyRidgeClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) < 0.65


def test_cpm_follows_the_published_protocol():
    X = RNG.normal(size=(90, 200))
    y = X[:, :3].sum(axis=1) - X[:, 3:6].sum(axis=1) + RNG.normal(size=90)
    r, p = stats.pearsonr(X[:80], y[:80, None], axis=0)
    strengths = np.column_stack([X[:, (p < 0.01) & (sign * r > 0)].sum(axis=1) for sign in (1, -1)])
    expected = LinearRegression().fit(strengths[:80], y[:80]).predict(strengths[80:]) - y[:80].mean()
    assert_allclose(CPMRegressor().fit(X[:80], y[:80]).compute_outputs(X[80:])[:, 0], expected, atol=1e-8)


def test_series_go_through_a_pipeline_and_a_grid_search():
    series, y = (
        [simulate_signals(index, volumes=50 + index) for index in range(40)],
        np.where(LABELS, "b", "a"),
    )
    pipeline = make_pipeline(Connectivity(), FuzzyRidgeClassifier())
    grid = {"connectivity__kind": ["low", "tangent"], "fuzzyridgeclassifier__alpha": [0.1, 1]}
    search = GridSearchCV(pipeline, grid, cv=BalancedGroupKFold(3), scoring="roc_auc").fit(series, y)
    assert search.best_score_ > 0.95
    series = [scan[:50] for scan in series]  # ConnectomeModel averages the windows of a longer scan
    connectome_model = ConnectomeModel(FuzzyRidgeClassifier()).fit(series[:30], y[:30])
    expected = pipeline.fit(series[:30], y[:30]).predict_proba(series[30:])
    assert_allclose(connectome_model.predict_proba(series[30:]), expected, atol=1e-5)


def test_groups_reach_the_inner_folds_by_metadata_routing():
    """Each participant has two near-duplicate rows. Inner folds that separate them overfit."""
    X = np.repeat(RNG.normal(size=(30, 200)), 2, axis=0) + 0.1 * RNG.normal(size=(60, 200))
    participants = np.arange(60) // 2
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(FuzzyRidgeClassifier().set_fit_request(groups=True))
        results = cross_validate(
            model,
            X,
            participants % 2,
            cv=BalancedGroupKFold(3),
            params={"groups": participants},
            return_estimator=True,
        )
    ungrouped = FuzzyRidgeClassifier().fit(X, participants % 2)
    assert (
        max(fit[-1].calibration_.slope[0] for fit in results["estimator"])
        < ungrouped.calibration_.slope[0] / 2
    )


def test_a_users_estimator_is_seeded_and_tuned():
    model = TunedClassifier(RandomForestClassifier(5), {"max_depth": [1, 3]})
    first, second = (model.fit(LOW[:40], LABELS).predict_proba(LOW[40:]) for _ in range(2))
    assert_array_equal(first, second)
    assert model.best_params_["max_depth"] in (1, 3)
