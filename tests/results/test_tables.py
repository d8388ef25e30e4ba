"""Each table against independently computed values."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.cohort.records import Exclusion
from connembed.evaluation.uncertainty.intervals import build_claim_row, compute_t_interval
from connembed.results.checks.verdicts import run_prediction_checks
from connembed.results.demographics import count_participant_flow, summarise_characteristics
from connembed.results.tables.builders import build_validation_site_table, build_validation_table
from connembed.results.validation import ExternalValidation
from connembed.storage.formats import write_json, write_tsv
from helpers.reports import (
    BINARY_OUTCOME,
    CONTINUOUS_OUTCOME,
    MULTICLASS_OUTCOME,
    ScoredCohort,
    build_participants,
    compute_probabilities,
)

RNG = np.random.default_rng(0)
ROW_COUNT = 180
COLUMNS = {
    "site": RNG.choice(["A", "B"], ROW_COUNT),
    "age": RNG.uniform(8, 40, ROW_COUNT).round(2),
    "sex": RNG.choice(["F", "M"], ROW_COUNT),
    "motion": np.exp(RNG.normal(-2, 0.5, ROW_COUNT)).round(4),
}
Y = np.arange(ROW_COUNT) % 2
SCORES = Y - 0.5 + RNG.normal(size=ROW_COUNT) + 3 * (COLUMNS["motion"] - 0.15)
BASELINE_SCORES = Y / 2 + RNG.normal(size=ROW_COUNT)
FOLD_MASKS = [np.arange(ROW_COUNT) // 6 % 5 == fold for fold in range(5)]


def build_scored_cohort(directory, outcome, y, scores, **context_fields):
    return ScoredCohort(
        directory, outcome, build_participants(outcome, y, **COLUMNS), scores, **context_fields
    )


def average_over_folds(metric, *arrays, **options):
    return np.mean([metric(*(array[fold] for array in arrays), **options) for fold in FOLD_MASKS])


@pytest.fixture(scope="module")
def binary_tables(tmp_path_factory):
    return build_scored_cohort(
        tmp_path_factory.mktemp("two"), BINARY_OUTCOME, Y, {"extended": SCORES, "cpm": BASELINE_SCORES}
    ).build_tables()


def test_the_metrics_of_two_classes(binary_tables):
    predicted = (SCORES > 0).astype(int)
    expected = {
        "auc": average_over_folds(metrics.roc_auc_score, Y, SCORES),
        "acc": average_over_folds(metrics.accuracy_score, Y, predicted),
        "bac": average_over_folds(metrics.balanced_accuracy_score, Y, predicted),
        "sen": average_over_folds(metrics.recall_score, Y, predicted),
        "spe": average_over_folds(metrics.recall_score, Y, predicted, pos_label=0),
        "ppv": metrics.precision_score(Y, predicted),
        "npv": metrics.precision_score(Y, predicted, pos_label=0),
        "brier": average_over_folds(
            metrics.brier_score_loss, Y, compute_probabilities(BINARY_OUTCOME, SCORES)
        ),
    }
    row = binary_tables["diagnosis"].iloc[0]
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert all(row[f"{name}_low"] < row[name] < row[f"{name}_high"] for name in expected)
    assert row[["n", "folds", "positive", "data"]].tolist() == [ROW_COUNT, 5, "ASD", "given"]


def test_the_matched_auc_counts_pairs_from_one_fold_and_site_with_similar_motion(binary_tables):
    scaled_motion = np.log(COLUMNS["motion"]) / np.log(COLUMNS["motion"]).std()
    strata = list(zip(np.argmax(FOLD_MASKS, axis=0), COLUMNS["site"], strict=True))
    wins = [
        SCORES[i] > SCORES[j]
        for i, j in product(np.flatnonzero(Y == 1), np.flatnonzero(Y == 0))
        if strata[i] == strata[j] and abs(scaled_motion[i] - scaled_motion[j]) < 0.2
    ]
    row = binary_tables["diagnosis"].iloc[0]
    assert (row["auc_matched"], row["n_matched"]) == pytest.approx((np.mean(wins), len(wins)))


def test_a_comparison_has_delongs_paired_variance_doubled_for_overlap(binary_tables):
    gains = [
        metrics.roc_auc_score(Y[fold], SCORES[fold]) - metrics.roc_auc_score(Y[fold], BASELINE_SCORES[fold])
        for fold in FOLD_MASKS
    ]

    def compute_wins(scores):
        return np.array(
            [scores[fold & (Y == 1), None] > scores[fold & (Y == 0)] for fold in FOLD_MASKS], float
        )

    wins = compute_wins(SCORES) - compute_wins(BASELINE_SCORES)
    error = np.sqrt(2 * sum(stats.sem(wins.mean(axis), axis=None) ** 2 for axis in (1, 2)))
    row = binary_tables["comparisons"].iloc[0]
    assert row[["method", "against", "metric"]].tolist() == ["extended", "cpm", "auc"]
    assert row["difference"] == pytest.approx(np.mean(gains))
    assert (row["low"], row["high"]) == pytest.approx(
        stats.norm.interval(0.95, np.mean(gains), error), abs=0.003
    )


def test_sites_that_agree_by_chance_do_not_prove_a_difference(tmp_path):
    y, index_in_site = np.arange(60) % 2, np.arange(60) % 20
    scores = {
        name: (y - 0.5) * (index_in_site - error_count + 0.5)
        for name, error_count in (("extended", 2), ("pearson-ridge", 4))
    }
    participants = build_participants(BINARY_OUTCOME, y, site=np.repeat(list("ABC"), 20))
    row = (
        ScoredCohort(tmp_path, BINARY_OUTCOME, participants, scores, ["site"])
        .build_tables()["comparisons"]
        .iloc[1]
    )
    assert (row["metric"], row["difference"]) == ("acc", pytest.approx(0.1))
    assert row["low"] < 0 and row["p"] > 0.05


def test_a_claim_is_judged_by_its_interval(tmp_path):
    differences = [0.01, 0.03, 0.02, 0.00, 0.04]
    assert build_claim_row(*"abcde", compute_t_interval(differences))["verdict"] == "held"
    assert build_claim_row(*"abcde", compute_t_interval(differences[:4]))["verdict"] == "not shown"
    scores = {
        "paper": SCORES,
        "paper-linear": -SCORES,
        "paper-pca": SCORES + 9 * Y,
        "paper-unreduced": SCORES,
    }
    claims = build_scored_cohort(tmp_path, BINARY_OUTCOME, Y, scores, simulated=True).build_tables()["claims"]
    assert claims["verdict"].tolist() == ["held", "reversed", "not shown"]
    assert set(claims["data"]) == {"toy (simulated)"}


def test_a_table_without_rows_keeps_its_columns(binary_tables):
    assert binary_tables["sites"].empty and {"site", "n_positive", "auc"} <= set(binary_tables["sites"])
    assert binary_tables["permutations"].empty and {"auc", "p"} <= set(binary_tables["permutations"])


def test_correlations_with_motion(binary_tables):
    motion = COLUMNS["motion"]
    within = [values - pd.Series(values).groupby(Y).transform("mean") for values in (motion, SCORES)]
    expected = [
        stats.pearsonr(*within)[0],
        stats.pearsonr(motion[Y == 1], SCORES[Y == 1])[0],
        stats.pearsonr(motion[Y == 0], SCORES[Y == 0])[0],
    ]
    assert binary_tables["motion"].loc[0, ["r", "r_positive", "r_negative"]].tolist() == pytest.approx(
        expected
    )


def test_results_by_sex_and_age_tertile(binary_tables):
    tertiles = pd.qcut(COLUMNS["age"], 3, labels=False)
    groups = [COLUMNS["sex"] == "F", COLUMNS["sex"] == "M", tertiles == 0, tertiles == 1, tertiles == 2]
    table = binary_tables["subgroups"]
    assert table["n"].tolist() == [group.sum() for group in groups]
    assert table["auc"].tolist() == pytest.approx([metrics.roc_auc_score(Y[g], SCORES[g]) for g in groups])
    is_detected = SCORES[groups[0] & (Y == 1)] > 0
    wilson = stats.binomtest(int(is_detected.sum()), len(is_detected)).proportion_ci(method="wilsoncc")
    low, high = table.loc[0, ["sen_low", "sen_high"]]
    assert 1 < (high - low) / (wilson.high - wilson.low) < np.sqrt(2)  # widened for overlapping training sets


def test_calibration(binary_tables):
    frequency, probability = calibration_curve(
        Y, compute_probabilities(BINARY_OUTCOME, SCORES), n_bins=9, strategy="quantile"
    )
    assert binary_tables["calibration"]["frequency"].tolist() == pytest.approx(frequency)
    assert binary_tables["calibration"]["probability"].tolist() == pytest.approx(probability)


def test_the_metrics_of_several_classes(tmp_path):
    y = np.arange(ROW_COUNT) % 3
    scores = np.eye(3)[y] + np.random.default_rng(1).normal(size=(ROW_COUNT, 3))
    tables = build_scored_cohort(tmp_path, MULTICLASS_OUTCOME, y, {"extended": scores}).build_tables()
    counts = tables["confusion"].pivot(index="observed", columns="predicted", values="count")
    names = list(MULTICLASS_OUTCOME.names)
    assert (counts.loc[names, names].to_numpy() == metrics.confusion_matrix(y, scores.argmax(axis=1))).all()
    row = tables["diagnosis"].iloc[0]
    assert row["auc"] == pytest.approx(average_over_folds(metrics.roc_auc_score, np.eye(3)[y], scores))
    assert row["bac"] == pytest.approx(
        average_over_folds(metrics.balanced_accuracy_score, y, scores.argmax(axis=1))
    )


def test_the_metrics_of_a_continuous_outcome(tmp_path):
    y = COLUMNS["age"] + 20 * (COLUMNS["site"] == "A")
    scores = y + np.random.default_rng(1).normal(0, 8, ROW_COUNT)
    row = (
        build_scored_cohort(tmp_path, CONTINUOUS_OUTCOME, y, {"extended": scores})
        .build_tables()["regression"]
        .iloc[0]
    )
    values = pd.DataFrame({"y": y, "score": scores})
    within = values - values.groupby([np.argmax(FOLD_MASKS, axis=0), COLUMNS["site"]]).transform("mean")
    baseline_error = sum(((y[fold] - y[~fold].mean()) ** 2).sum() for fold in FOLD_MASKS)
    expected = {
        "r2": 1 - ((y - scores) ** 2).sum() / baseline_error,
        "mae": average_over_folds(metrics.mean_absolute_error, y, scores),
    }
    correlations = [stats.pearsonr(y, scores)[0], within.corr().iloc[0, 1]]
    assert row[["r", "r_within_site"]].tolist() == pytest.approx(correlations, abs=0.01)
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def test_predicting_the_subgroup_mean_gives_zero_r_squared(tmp_path):
    ages = COLUMNS["age"]
    band_means = pd.Series(ages).groupby(pd.qcut(ages, 3, labels=False)).transform("mean")
    table = build_scored_cohort(tmp_path, CONTINUOUS_OUTCOME, ages, {"extended": band_means}).build_tables()[
        "subgroups"
    ]
    assert table.query("by == 'age'")["r2"].tolist() == pytest.approx([0, 0, 0], abs=1e-6)


def test_every_table_of_a_simulated_cohort_is_marked_as_simulated(tmp_path):
    tables = build_scored_cohort(
        tmp_path, BINARY_OUTCOME, Y, {"extended": SCORES, "cpm": BASELINE_SCORES}, simulated=True
    ).build_tables()
    non_empty = {name: table for name, table in tables.items() if len(table)}
    assert len(non_empty) >= 9
    assert all(set(table["data"]) == {"simulated"} for table in non_empty.values())


def test_the_flow_of_participants_sums_to_the_input_count():
    participants = build_participants(BINARY_OUTCOME, [0, 1, 0, 1])
    participants[0] = replace(participants[0], label=None)
    exclusions = [Exclusion("a", "", "scan"), Exclusion("b", "", "scan"), Exclusion("c", "", "lender")]
    assert count_participant_flow(participants, exclusions, unselected_count=5)["n"].tolist() == [
        12,
        5,
        2,
        1,
        4,
        3,
    ]


def test_demographics():
    ages, sexes = [10, 20, 30, None, 50, 44], ["F", "M", "F", "M", None, "F"]
    participants = build_participants(
        BINARY_OUTCOME, [0, 1] * 3, age=ages, sex=sexes, confounds=[{"volume": 1234567.0}] * 6
    )
    summaries = summarise_characteristics(participants, BINARY_OUTCOME).set_index(
        ["group", "characteristic"]
    )["summary"]
    assert summaries["control"].to_dict() == {
        "n": "3",
        "age (years)": "30 (SD 20; 10 to 50)",
        "age (years): missing": "0 (0%)",
        "sex: F": "2 (67%)",
        "sex: M": "0 (0%)",
        "sex: missing": "1 (33%)",
        "volume": "1234567",
    }
    assert summaries["everyone", "age (years): missing"] == "1 (17%)"


def build_validation(directory, outcome, y, model_outcome, scores, probabilities, in_training):
    cohort = build_scored_cohort(directory, outcome, y, {"extended": scores})
    columns = {"id": [f"p{i:05d}" for i in range(ROW_COUNT)], "in_training": in_training}
    columns |= model_outcome.build_prediction_columns(scores, probabilities)
    write_tsv(cohort.paths.get_prediction_path("new"), pd.DataFrame(columns).to_dict("records"))
    names = list(model_outcome.names)
    record = PredictionRecord("model", "extended", outcome.kind, names, 99, 25.0, False, [], 0, 0)
    write_json(cohort.paths.get_prediction_path("new", "json"), record.to_json())
    return ExternalValidation("new", cohort.paths, cohort.context.paths, outcome)


def test_external_validation_omits_training_participants_and_withheld_probabilities(tmp_path):
    in_training, is_withheld = np.arange(ROW_COUNT) < 30, np.arange(ROW_COUNT) >= 170
    probabilities = np.where(is_withheld, np.nan, compute_probabilities(BINARY_OUTCOME, SCORES))
    validation = build_validation(
        tmp_path, BINARY_OUTCOME, Y, BINARY_OUTCOME, SCORES[:, None], probabilities[:, None], in_training
    )
    has_probability = ~in_training & ~is_withheld
    expected = {
        "n": 150,
        "auc": metrics.roc_auc_score(Y[~in_training], SCORES[~in_training]),
        "sen": metrics.recall_score(Y[~in_training], SCORES[~in_training] > 0),
        "brier": metrics.brier_score_loss(Y[has_probability], probabilities[has_probability]),
    }
    assert build_validation_table(validation).loc[0, list(expected)].to_dict() == pytest.approx(expected)
    sites = [~in_training & (COLUMNS["site"] == site) for site in "AB"]
    assert build_validation_site_table(validation)["auc"].tolist() == pytest.approx(
        [metrics.roc_auc_score(Y[s], SCORES[s]) for s in sites]
    )
    assert validation.pooled.compute_calibration()["n"].sum() == has_probability.sum()


@pytest.mark.parametrize(("effect", "expected_verdict"), [(0, "caution"), (2, "good")])
def test_external_validation_checks_that_scores_add_to_the_confounds(tmp_path, effect, expected_verdict):
    rng, is_site_a = np.random.default_rng(0), COLUMNS["site"] == "A"
    y = (rng.random(ROW_COUNT) < np.where(is_site_a, 0.8, 0.2)).astype(int)
    scores = (3 * is_site_a + effect * y + rng.normal(size=ROW_COUNT))[:, None]
    validation = build_validation(tmp_path, BINARY_OUTCOME, y, BINARY_OUTCOME, scores, scores * np.nan, False)
    row = build_validation_table(validation).iloc[0].to_dict()
    checks = run_prediction_checks(validation.record, BINARY_OUTCOME, row)
    verdicts = {check.check: check.verdict for check in checks}
    assert (verdicts["chance"], verdicts["confounds"]) == ("good", expected_verdict)


def test_external_validation_counts_a_family_once(tmp_path, monkeypatch):
    rows = np.arange(ROW_COUNT) // 4
    monkeypatch.setitem(COLUMNS, "family", rows.astype(str))
    scores = SCORES[rows, None]
    validation = build_validation(
        tmp_path,
        BINARY_OUTCOME,
        Y[rows],
        BINARY_OUTCOME,
        scores,
        compute_probabilities(BINARY_OUTCOME, scores),
        np.zeros(ROW_COUNT, bool),
    )
    correct = (SCORES > 0)[: ROW_COUNT // 4] == Y[: ROW_COUNT // 4]
    expected = stats.binomtest(int(correct.sum()), ROW_COUNT // 4).proportion_ci(method="wilsoncc")
    assert build_validation_table(validation).loc[0, ["acc_low", "acc_high"]].tolist() == pytest.approx(
        expected, abs=0.01
    )


def test_external_validation_matches_classes_by_name(tmp_path):
    y = np.arange(ROW_COUNT) % 3
    model_outcome = replace(MULTICLASS_OUTCOME, names=MULTICLASS_OUTCOME.names[::-1])
    scores = np.eye(3)[2 - y]
    validation = build_validation(tmp_path, MULTICLASS_OUTCOME, y, model_outcome, scores, scores, False)
    assert build_validation_table(validation).loc[0, ["auc", "acc", "brier"]].tolist() == [1, 1, 0]


def test_external_r_squared_is_against_the_training_mean(tmp_path):
    y = COLUMNS["age"]
    scores = y[:, None] + 5
    validation = build_validation(
        tmp_path, CONTINUOUS_OUTCOME, y, CONTINUOUS_OUTCOME, scores, scores * np.nan, False
    )
    row = build_validation_table(validation).iloc[0]
    assert row[["r", "mae", "r2"]].tolist() == pytest.approx([1, 5, 1 - 25 / ((y - 25) ** 2).mean()])


def test_a_model_is_not_tested_on_its_training_participants(tmp_path):
    validation = build_validation(
        tmp_path, BINARY_OUTCOME, Y, BINARY_OUTCOME, SCORES[:, None], SCORES[:, None], True
    )
    row = build_validation_table(validation).iloc[0]
    assert row["n"] == 0 and np.isnan(row["auc"]) and "cannot be tested" in row["summary"]
