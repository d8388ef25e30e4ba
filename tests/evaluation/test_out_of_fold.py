"""Estimates and intervals against references. `calibration.designs.intervals` measures their coverage."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from connembed.results.pooled import PooledScores
from helpers.predictions import BINARY, CONTINUOUS, MULTICLASS, build_predictions


def test_the_auc_is_the_mean_over_folds_and_classes_with_ties():
    rng, y = np.random.default_rng(0), np.arange(95) % 3
    predictions = build_predictions(MULTICLASS, y, np.round(rng.normal(size=(95, 3)) + np.eye(3)[y]))
    expected = [
        roc_auc_score(np.eye(3)[y[rows]], predictions.scores[rows])
        for rows in predictions.fold_entries.values()
    ]
    assert predictions.estimate_metric("auc").value == pytest.approx(np.mean(expected))


def test_a_model_that_is_never_refitted_gets_an_interval_like_delongs():
    y = np.arange(170) % 2
    scores = np.random.default_rng(0).normal(size=170) + 0.6 * y
    wins = scores[y == 1, None] > scores[y == 0]
    expected_width = 2 * 1.96 * np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1)))
    lender = build_predictions(BINARY, y, scores, refitted=False)
    validation = PooledScores.from_first_repeat(lender).estimate_metrics(0.5)
    _, low, high = lender.estimate_metric("auc")
    assert high - low == pytest.approx(expected_width, rel=0.1)
    assert validation["auc_high"] - validation["auc_low"] == pytest.approx(expected_width, rel=0.1)


@pytest.mark.parametrize("field", ["participant_indices", "groups"])
def test_copies_within_a_participant_or_a_family_do_not_narrow_an_interval(field):
    y = np.arange(100) % 2
    scores, copies = np.random.default_rng(0).normal(size=100) + y - 0.5, np.arange(400) // 4
    copied = build_predictions(BINARY, y[copies], scores[copies], **{field: copies})
    for metric in ("auc", "acc", "sen"):
        assert copied.estimate_metric(metric) == pytest.approx(
            build_predictions(BINARY, y, scores).estimate_metric(metric), abs=0.01
        )


def test_perfect_accuracy_gets_wilsons_interval():
    y = np.arange(80) % 2
    estimate = build_predictions(BINARY, y, y - 0.5, refitted=False).estimate_metric("acc")
    assert estimate[1:] == pytest.approx(stats.binomtest(80, 80).proportion_ci(method="wilsoncc"), abs=0.002)


def test_r_of_a_skewed_outcome_is_not_the_mean_over_small_folds():
    latent, noise = np.random.default_rng(0).normal(size=(2, 5000))
    y, scores = np.exp(latent), latent + noise
    predictions = build_predictions(CONTINUOUS, y, scores, fold_count=500)
    expected = stats.pearsonr(y, scores).statistic
    assert np.mean([metrics["r"] for metrics in predictions.fold_metrics.values()]) > expected + 0.025
    assert predictions.estimate_metric("r").value == pytest.approx(expected, abs=0.015)
    assert build_predictions(CONTINUOUS, y, y, fold_count=500).estimate_metric("r").value == pytest.approx(1)


@pytest.mark.parametrize("weight_by_size", [False, True])
@pytest.mark.parametrize("outcome", [BINARY, CONTINUOUS])
def test_the_p_value_agrees_with_the_interval(outcome, weight_by_size):
    y, noise = np.arange(100) % 2, np.random.default_rng(0).normal(size=100)
    studies = [
        build_predictions(outcome, y, noise + effect * y, weight_by_size=weight_by_size)
        for effect in np.arange(0, 3, 0.1)
    ]
    assert {(predictions.p_value < 0.025, predictions.above_chance) for predictions in studies} == {
        (False, False),
        (True, True),
    }


def test_constant_scores_are_at_chance_and_equal_to_themselves():
    predictions = build_predictions(CONTINUOUS, np.arange(50.0) % 7, np.full(50, 0.1))
    assert predictions.estimate_metric("r").value == 0 and not predictions.above_chance
    assert predictions.estimate_difference(predictions, "r").p == 1
