"""Metrics, their intervals and the calibration, against scikit-learn and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from connembed.evaluation.metrics import compute_auc
from connembed.evaluation.uncertainty.intervals import (
    build_claim_row,
    compute_t_interval,
    compute_wilson_interval,
)
from connembed.evaluation.uncertainty.matched import compute_matched_metric
from helpers.predictions import BINARY, CONTINUOUS, MULTICLASS, build_predictions

RNG = np.random.default_rng(0)


def test_auc_matches_scikit_learn_with_ties():
    y, scores = np.arange(40) % 2, RNG.integers(0, 5, (40, 6)).astype(float)
    scores[:, 0] = 1
    assert_allclose(
        compute_auc(y[:, None], scores), [metrics.roc_auc_score(y, column) for column in scores.T]
    )


def test_the_auc_of_one_class_is_nan():
    actual = BINARY.compute_metrics(np.ones(4), np.array([[1, 1, 1, -1.0]]).T, np.ones((4, 1)), 0.5)
    assert actual["sen"] == actual["acc"] == 0.75
    assert np.isnan([actual["auc"], actual["spe"], actual["bac"]]).all()


def test_several_classes_are_each_scored_against_the_rest():
    y = RNG.integers(3, size=90)
    scores = RNG.normal(size=(90, 3)) + np.eye(3)[y]
    actual, predicted = (
        MULTICLASS.compute_metrics(y, scores, np.full((90, 3), 1 / 3), 1),
        scores.argmax(axis=1),
    )
    assert actual["auc"] == pytest.approx(metrics.roc_auc_score(np.eye(3)[y], scores))
    assert actual["bac"] == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert actual["ppv"] == pytest.approx(metrics.precision_score(y, predicted, average="macro"))


def test_r_squared_is_measured_against_the_training_mean():
    y = np.array([1.0, 2, 3, 4])
    assert CONTINUOUS.compute_metrics(y, y[:, None] + 1, y[:, None], 0) == pytest.approx(
        {"r": 1, "r2": 1 - 4 / 30, "mae": 1}
    )


@pytest.mark.parametrize(("success_count", "trial_count"), [(0, 10), (7, 10), (24, 24), (81, 263)])
def test_wilsons_bounds_are_exact(success_count, trial_count):
    expected = stats.binomtest(success_count, trial_count).proportion_ci(method="wilson")
    assert compute_wilson_interval(success_count / trial_count, trial_count) == pytest.approx(
        tuple(expected), abs=1e-7
    )


def test_a_claim_follows_the_t_interval_of_its_differences():
    differences = [0.01, 0.03, 0.02, 0.00, 0.04]
    assert compute_t_interval(differences)[1:] == pytest.approx((0.000368, 0.039632, 0.04742), abs=1e-5)
    assert build_claim_row(*"abcde", compute_t_interval(differences))["verdict"] == "held"
    assert build_claim_row(*"abcde", compute_t_interval(differences[:4]))["verdict"] == "not shown"
    assert build_claim_row(*"abcde", compute_t_interval(np.negative(differences)))["verdict"] == "reversed"


def test_an_unbalanced_cohort_gets_a_balanced_threshold_and_calibrated_probabilities():
    y = (RNG.random(5000) < 0.7).astype(int)
    outputs = 0.1 * (RNG.standard_normal((5000, 1)) + y[:, None]) + 3
    calibration = BINARY.fit_calibration(y, outputs)
    probabilities = BINARY.compute_probabilities(calibration, outputs)
    actual = BINARY.compute_metrics(y, BINARY.compute_scores(calibration, outputs), probabilities, 0.7)
    assert abs(actual["sen"] - actual["spe"]) < 0.03
    expected = LogisticRegression(alpha=1e-9, tol=1e-9).fit(outputs, y).predict_proba(outputs)[:, 1:]
    assert_allclose(probabilities, expected, atol=0.005)


def test_shrunken_outputs_are_rescaled_and_keep_their_order():
    outputs = np.sort(RNG.normal(size=(500, 1)), axis=0)
    age = 20 + 5 * np.exp(outputs[:, 0] / 2) + RNG.normal(0, 0.3, 500)
    predicted = CONTINUOUS.compute_scores(CONTINUOUS.fit_calibration(age, outputs / 50), outputs / 50)[:, 0]
    assert (
        metrics.r2_score(age, predicted)
        > 0.94
        > metrics.r2_score(age, np.polyval(np.polyfit(outputs[:, 0], age, 1), outputs[:, 0]))
    )
    assert (np.diff(predicted) > 0).all()


def test_a_score_that_reads_only_site_and_motion_is_at_chance_among_matched_participants():
    site, motion = RNG.integers(2, size=1000), np.exp(RNG.normal(size=1000))
    risk = 2 * site + np.log(motion)
    y = (risk + RNG.normal(size=1000) > 1).astype(int)
    predictions = build_predictions(BINARY, y, risk + 0.3 * RNG.normal(size=1000))
    matched = compute_matched_metric(predictions, site.astype(str), motion).estimate
    assert predictions.estimate_metric("auc").value > 0.85 and matched.low < 0.52 and matched.value < 0.58
    unconfounded = compute_matched_metric(
        build_predictions(BINARY, y, y + RNG.normal(size=1000)), site.astype(str), motion
    ).estimate
    assert unconfounded.low < stats.norm.cdf(2**-0.5) < unconfounded.high


def test_a_score_that_reads_only_the_site_has_no_r_within_site():
    site = RNG.integers(3, size=600)
    predictions = build_predictions(
        CONTINUOUS, 10.0 * site + RNG.normal(size=600), 10.0 * site + RNG.normal(size=600)
    )
    within = compute_matched_metric(predictions, site.astype(str), np.full(600, np.nan)).estimate
    assert predictions.estimate_metric("r").value > 0.95 and within.low < 0 < within.high
