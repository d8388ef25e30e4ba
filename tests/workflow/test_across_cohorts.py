"""One run in which a small cohort borrows from a large one, and another tests the large one's model."""

import shutil

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from connembed.storage.formats import read_json, read_tsv, write_tsv
from helpers.errors import assert_issue
from helpers.studies import (
    build_participant_row,
    plan_study,
    run_workflow,
    simulate_signals,
    write_series,
    write_study,
)

QUICK_SETTINGS = {"effect": 0.5, "regions": 40, "schemes": ["kfold"]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """s200 is a copy of a scan of the lender's, s201 is a repeat of one, and s202 is a relative of s200."""
    directory = tmp_path_factory.mktemp("across")
    large = write_study(directory / "large", 60, **QUICK_SETTINGS, methods=["extended"])
    small = write_study(
        directory / "small", 30, first=200, **QUICK_SETTINGS, methods=["extended"], borrow="large"
    )
    shutil.copy(directory / "large/rois/s00.1D", directory / "small/rois/s200.1D")
    for name, half in (("large/rois/s01", slice(300)), ("small/rois/s201", slice(300, None))):
        write_series(directory / f"{name}.1D", simulate_signals(1, 0.5, 600, 40)[half])
    rows = [
        build_participant_row(n) | {"family": "one" if n in (200, 202) else None} for n in range(200, 230)
    ]
    write_tsv(directory / "small/participants.tsv", rows)
    small["columns"]["family"] = "family"
    clinic = write_study(directory / "clinic", 44, first=56, **QUICK_SETTINGS, methods=[], positive="patient")
    write_tsv(
        directory / "clinic/participants.tsv",
        [build_participant_row(n) | {"group": ("patient", "HC")[n % 2]} for n in range(56, 100)],
    )
    clinic["outcome_pairs"] = {"ASD": "patient"}
    predict = {"external": {"model": "results/cohorts/large/model", "cohort": "clinic"}}
    predict["through-borrower"] = {"model": "results/cohorts/small/model", "cohort": "clinic"}
    config = {"cohorts": {"large": large, "small": small, "clinic": clinic}, "predict": predict}
    output = run_workflow(directory, config, "tables", "predict", "diagnosis", cores=2)
    assert output.index("prediction external: the model") < output.rindex("cohort large")
    return directory / "results"


def test_participants_who_are_in_both_cohorts_and_their_families_are_left_out(results):
    reasons = {row["id"]: row["reason"] for row in read_tsv(results / "cohorts/small/exclusions.tsv")}
    assert {
        participant: reason.partition(" of the cohort large")[0] for participant, reason in reasons.items()
    } == {
        "s200": "appears to be s00",
        "s201": "appears to be s01",
        "s202": "is a relative of s00",
    }
    assert not reasons.keys() & {row["id"] for row in read_tsv(results / "cohorts/small/predictions.tsv")}


def test_borrowed_is_saved_and_compared_with_extended_and_the_lender(results):
    card = read_json(results / "cohorts/small/model/model.json")
    assert card["method"] == "borrowed" and card["borrowed"]
    compared = {(row["method"], row["against"]) for row in read_tsv(results / "tables/comparisons.tsv")}
    assert {("borrowed", "extended"), ("borrowed", "lender")} <= compared


def test_validation_counts_only_participants_whom_the_model_never_saw(results):
    row, through_borrower = read_tsv(results / "tables/validation.tsv")
    assert (through_borrower["n"], through_borrower["in_training"]) == (40, 4)
    scores = pd.read_csv(results / "predictions/external.tsv", sep="\t").query("not in_training")
    patient = scores["id"].str[1:].astype(int) % 2 == 0
    assert (row["name"], row["cohort"], row["n"]) == ("external", "clinic", 40)
    assert row["auc"] == pytest.approx(roc_auc_score(patient, scores["score"]))
    assert row["sen"] == pytest.approx((scores["score"][patient] > 0).mean())
    assert row["brier"] == pytest.approx(((scores["probability"] - patient) ** 2).mean())
    assert not (results / "cohorts/clinic/model").exists()


def test_borrowed_is_primary_only_with_shares_nobody_if_the_source_data_is_missing(results, tmp_path):
    model = str(shutil.copytree(results / "cohorts/large/model", tmp_path / "shared"))
    cohort = write_study(tmp_path, first=300, **QUICK_SETTINGS, borrow=model)
    unchecked = plan_study(tmp_path, cohort).analyses["toy"]
    assert unchecked.primary_method == "extended" and "shares_nobody" in unchecked.cautions[0]
    assert plan_study(tmp_path, cohort | {"shares_nobody": True}).analyses["toy"].primary_method == "borrowed"
    number = cohort | {"outcome": "number", "columns": {"label": "severity"}, "positive": None}
    assert_issue(plan_study(tmp_path, number).issues, "outcome-mismatch", "severity")
