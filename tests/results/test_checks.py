"""The verdicts of the checks, on synthetic out-of-fold scores."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.cohort.relatedness.link_files import Link
from connembed.evaluation.outcomes import BinaryOutcome
from connembed.results.checks.verdicts import run_prediction_checks
from connembed.storage.formats import write_json, write_tsv
from connembed.storage.paths import OutputPaths
from helpers.reports import (
    BINARY_OUTCOME,
    CONTINUOUS_OUTCOME,
    MULTICLASS_OUTCOME,
    ScoredCohort,
    build_participants,
)

ROW_COUNT = 240
Y = np.arange(ROW_COUNT) % 2
SITES = np.array(list("ABCDEF"))[np.arange(ROW_COUNT) // 2 % 6]


def draw_noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape or ROW_COUNT)


def run_all_checks(directory, outcome, y, scores):
    """Return the checks, given a random baseline, both schemes and a significant permutation test."""
    participants = build_participants(outcome, y, site=SITES, motion=np.exp(draw_noise(1) / 2) / 10)
    methods = {"extended": scores, "confounds-only": draw_noise(2, *scores.shape), "combined": scores}
    row = {"cohort": "toy", "method": "extended", "permutations": 999, "p": 0.001}
    write_tsv(OutputPaths(str(directory)).get_analysis_paths("toy").get_permutations_path("extended"), [row])
    cohort = ScoredCohort(
        directory, outcome, participants, methods, schemes=("kfold", "site"), permuted_methods=("extended",)
    )
    return cohort.build_checks()


parametrize_outcomes = pytest.mark.parametrize(
    ("outcome", "y"),
    [
        (BINARY_OUTCOME, Y),
        (MULTICLASS_OUTCOME, np.arange(ROW_COUNT) % 3),
        (CONTINUOUS_OUTCOME, draw_noise(3)),
    ],
    ids=["two", "three", "number"],
)


@parametrize_outcomes
def test_a_strong_model_passes_every_check(tmp_path, outcome, y):
    checks = run_all_checks(
        tmp_path, outcome, y, 3 * outcome.encode_targets(y) + draw_noise(4, ROW_COUNT, outcome.n_outputs)
    )
    assert checks["verdict"].to_dict() == {"result": "result"} | dict.fromkeys(
        ["chance", "permutations", "confounds", "matched", "sites", "motion"], "good"
    )


@parametrize_outcomes
def test_a_model_at_chance_passes_no_check(tmp_path, outcome, y):
    checks = run_all_checks(tmp_path, outcome, y, draw_noise(4, ROW_COUNT, outcome.n_outputs))
    assert "good" not in set(checks["verdict"])
    assert checks.loc["chance", "verdict"] == "caution"
    for check in ("permutations", "motion"):  # these would pass if the model were above chance
        assert checks.loc[check, "verdict"] == "note"
        assert "may be at chance" in checks.loc[check, "text"]


def test_a_baseline_below_chance_is_clipped_to_chance(tmp_path):
    scores = {"extended": 0.1 * Y + draw_noise(5), "confounds-only": draw_noise(6) - 1.2 * Y}
    scores["combined"] = scores["extended"]
    tables = ScoredCohort(
        tmp_path, BINARY_OUTCOME, build_participants(BINARY_OUTCOME, Y, site=SITES), scores
    ).build_tables()
    auc = tables["diagnosis"].set_index("method")["auc"]
    comparison = tables["comparisons"].iloc[0]
    assert auc["confounds-only"] < 0.3 < 0.5 < auc["extended"]
    assert comparison["low"] > 0 and "under chance" in comparison["note"]
    check = tables["checks"].set_index("check").loc["confounds"]
    assert check["verdict"] == "caution"
    assert f"a gain of {auc['extended'] - 0.5:.3f}" in check["text"]


def test_a_model_of_only_the_confounds_gets_a_caution(tmp_path):
    motion = np.exp(Y + draw_noise(7)) / 10
    scores = {"extended": np.log(motion) + draw_noise(8) / 3, "confounds-only": np.log(motion)}
    scores["combined"] = scores["extended"]
    checks = ScoredCohort(
        tmp_path, BINARY_OUTCOME, build_participants(BINARY_OUTCOME, Y, motion=motion), scores
    ).build_checks()
    assert checks.loc["chance", "verdict"] == "good"
    assert set(checks.loc[["confounds", "matched", "motion"], "verdict"]) == {"caution"}


def test_motion_is_not_reported_as_missing_if_it_is_the_outcome(tmp_path):
    motion = np.exp(draw_noise(9))
    cohort = ScoredCohort(
        tmp_path,
        CONTINUOUS_OUTCOME,
        build_participants(CONTINUOUS_OUTCOME, motion, motion=motion),
        {"extended": motion + draw_noise(1)},
    )
    verdict, text = cohort.build_checks().loc["motion", ["verdict", "text"]]
    assert verdict == "not tested" and "apart from the outcome" in text


def test_one_scan_with_two_diagnoses_gets_a_caution_that_names_both(tmp_path):
    links = [
        Link("p00000", "p00001", "copy", None, True),
        Link("p00002", "p00004", "copy", None, True),  # the same class
        Link("p00006", "p00007", "connectivity", 6.0, False),  # similar, but not the same participant
    ]
    checks = ScoredCohort(
        tmp_path,
        BINARY_OUTCOME,
        build_participants(BINARY_OUTCOME, Y),
        {"extended": 3 * Y + draw_noise(1)},
        links=links,
    ).build_checks()
    assert checks.loc["copies", "verdict"] == "caution"
    assert checks.loc["copies", "text"].endswith(": p00000 (control) and p00001 (ASD).")
    assert "count the 240 scans as 238 people" in checks.loc["links", "text"]


def test_sites_are_weighted_by_participant_count(tmp_path):
    sizes = np.array([8, 176, 100, 120, 90, 140])
    sites = np.repeat(list("ABCDEF"), sizes)
    y = np.arange(len(sites)) % 2
    effects = np.where(sites == "A", -3, 1)
    scores = {"extended": effects * y + draw_noise(1, len(y)), "cpm": y / 2 + draw_noise(2, len(y))}
    tables = ScoredCohort(
        tmp_path, BINARY_OUTCOME, build_participants(BINARY_OUTCOME, y, site=sites), scores, schemes=["site"]
    ).build_tables()
    primary_aucs, baseline_aucs = (
        np.array([roc_auc_score(y[sites == site], values[sites == site]) for site in "ABCDEF"])
        for values in scores.values()
    )
    assert tables["sites"].query("method == 'extended'")["auc"].tolist() == pytest.approx(primary_aucs)

    mean = np.average(primary_aucs, weights=sizes)
    row = tables["diagnosis"].iloc[0]
    assert row["auc"] == pytest.approx(mean) and row["auc_low"] < mean - 0.05
    assert abs(mean - primary_aucs.mean()) > 0.1
    assert tables["comparisons"]["difference"][0] == pytest.approx(
        np.average(primary_aucs - baseline_aucs, weights=sizes)
    )


def test_n_auc_counts_only_sites_with_both_classes(tmp_path):
    sites = np.repeat(list("ABCDE"), 12)
    y = np.r_[np.arange(12) % 2, np.repeat([0, 1, 0, 1], 12)]
    participants = build_participants(BINARY_OUTCOME, y, site=sites)
    tables = ScoredCohort(
        tmp_path, BINARY_OUTCOME, participants, {"extended": 9 * y + draw_noise(1, 60)}, ("kfold", "site")
    ).build_tables()
    row = tables["diagnosis"].query("scheme == 'site'").iloc[0]
    assert (row["n"], row["n_auc"]) == (60, 12)
    assert tables["sites"]["auc"].notna().tolist() == [True, False, False, False, False]
    check = tables["checks"].set_index("check").loc["sites"]
    assert check["verdict"] == "caution" and "rests on 12 of the 60 people" in check["text"]


@pytest.mark.parametrize(
    ("used_t1", "verdict"), [(Y == 1, "caution"), (np.arange(ROW_COUNT) % 4 < 2, "note")]
)
def test_a_registration_route_related_to_the_outcome_gets_a_caution(tmp_path, used_t1, verdict):
    for route in ("T1", "direct"):
        write_json(tmp_path / route, {"route": route})
    participants = build_participants(BINARY_OUTCOME, Y)
    routes = np.where(used_t1, "T1", "direct")
    record_paths = {
        participant.id: [tmp_path / route] for participant, route in zip(participants, routes, strict=True)
    }
    checks = ScoredCohort(
        tmp_path, BINARY_OUTCOME, participants, {"extended": draw_noise(1)}, quality_record_paths=record_paths
    ).build_checks()
    assert checks.loc["routes", "verdict"] == verdict


def test_an_external_cohort_with_reversed_classes_gets_a_note_and_a_reversed_result_a_caution():
    record = PredictionRecord(
        "model", "extended", BINARY_OUTCOME.kind, list(BINARY_OUTCOME.names), 100, 0, False, [], 0, 0
    )

    def get_verdicts(names, low):
        checks = run_prediction_checks(
            record, BinaryOutcome(names), {"auc": low + 0.1, "auc_low": low, "auc_high": low + 0.2}
        )
        return {check.check: check.verdict for check in checks if check.check != "confounds"}

    assert get_verdicts(("HC", "autism"), 0.6) == {"chance": "good"}
    assert get_verdicts(("ASD", "control"), 0.6) == {"chance": "good", "classes": "note"}
    assert get_verdicts(("control", "ASD"), 0.2) == {"chance": "caution", "classes": "caution"}
