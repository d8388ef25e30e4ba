"""ABIDE through the workflow: the public classes, other outcomes, repeat scans and shuffled labels."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from connembed.analysis.cross_validation import summarise_folds
from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier, TSKClassifier
from connembed.storage.formats import write_tsv
from helpers.studies import InProcess, run_workflow, write_series
from speed import abide

DATA = Path(os.environ["CONNEMBED_DATA"])


def read_table(path):
    return pd.read_csv(path, sep="\t")


def test_nyus_scores_equal_those_of_a_script_with_the_public_classes(tmp_path):
    cohort = {"dataset": "abide", "keep": {"site": ["NYU"]}, "methods": ["extended", "paper"], "repeats": 1}
    run_workflow(tmp_path, {"data_dir": str(DATA), "cohorts": {"nyu": cohort}}, "tables", cores=2)
    directory = tmp_path / "results/cohorts/nyu"
    participants, stored = (
        read_table(directory / "people.tsv"),
        read_table(directory / "predictions.tsv").sort_values("id"),
    )
    X = participants[["age"]].assign(
        cc200=[abide.load_series(DATA, participant) for participant in participants["id"]],
        ho=[
            np.loadtxt(DATA / f"ABIDE_pcp/cpac/filt_noglobal/{participant}_rois_ho.1D")
            for participant in participants["id"]
        ],
    )
    folds, groups = (
        PredefinedSplit(read_table(directory / "splits/kfold-0.tsv")["fold"]),
        read_table(directory / "groups.tsv")["group"],
    )
    for method, model in (
        ("extended", ConnectomeModel(FuzzyRidgeClassifier(), premise=["age"])),
        ("paper", ConnectomeModel(TSKClassifier(), views=["low", "high"], atlases=["cc200"])),
    ):
        scores = cross_val_predict(
            model, X, participants["label"], cv=folds, method="decision_function", params={"groups": groups}
        )
        difference = np.abs(scores - stored["score"][stored["method"] == method]).max()
        print(f"{method}: scores differ by at most {difference:.0e}")
        assert difference < 1e-4


def test_age_and_iq_are_predicted_better_than_by_the_baselines(tmp_path):
    common = abide.build_cohort_config(
        DATA, tmp_path, outcome="number", methods=["extended", "pearson-ridge", "cpm", "confounds-only"]
    )
    del common["positive"]
    labels = {"age": "AGE_AT_SCAN", "iq": "FIQ"}
    cohorts = {
        name: common | {"columns": common["columns"] | {"label": label}} for name, label in labels.items()
    }
    run_workflow(tmp_path, {"cohorts": cohorts}, "tables", cores=2)
    results = read_table(tmp_path / "results/tables/regression.tsv")
    print(
        results[["cohort", "scheme", "method", "n", "r", "r_low", "r_high", "r2", "mae", "r_within_site"]]
        .round(3)
        .to_string()
    )
    r = results.query("scheme == 'kfold'").set_index(["cohort", "method"])["r"]
    assert r["age", "extended"] > 0.8 and r["iq", "extended"] > 0.28


@pytest.mark.parametrize("regions", [200, 28])
@pytest.mark.parametrize("scans", [2, 4])
def test_parts_of_one_scan_under_unrelated_ids_give_chance(tmp_path, scans, regions):
    """Three draws of 30 people, each with 20 draws of random labels."""
    aucs, files = [], abide.list_series_files(DATA)
    for draw in range(3):
        rng, directory = np.random.default_rng(draw), tmp_path / str(draw)
        participant = rng.permutation(np.repeat(np.arange(30), scans))
        complete = (series for series in map(np.loadtxt, rng.permutation(files)) if series.std(axis=0).all())
        for one, series in zip(range(30), complete, strict=False):
            for row, part in zip(
                np.flatnonzero(participant == one), np.array_split(series, scans), strict=True
            ):
                write_series(directory / f"p{row:03d}.1D", part[:, :regions])
        write_tsv(
            directory / "t.tsv",
            [{"participant_id": f"p{i:03d}", "group": one % 2} for i, one in enumerate(participant)],
        )
        cohort = {"participants": str(directory / "t.tsv"), "timeseries": {"toy": str(directory / "{id}.1D")}}
        study = InProcess(
            directory, cohort | {"positive": "1", "methods": ["extended"], "repeats": 1, "rows": "time"}
        )
        data = study.load_data("extended")
        for _ in range(20):
            data.y = (rng.permutation(30) % 2)[participant]
            aucs.append(
                summarise_folds(study.get_method_job("extended"), data, data.iterate_folds("kfold-0"))["auc"]
            )
    print(f"{scans} scans, {regions} regions: mean AUC {np.nanmean(aucs):.3f}")
    assert np.nanmean(aucs) < 0.56


def test_shuffles_of_nyus_labels_seldom_pass_the_checks_and_the_true_labels_do(tmp_path):
    cohort = abide.build_cohort_config(
        DATA, tmp_path, keep={"site": ["NYU"]}, methods=["extended", "confounds-only"]
    )
    participants, passed = read_table(tmp_path / "people.tsv").query("site == 'NYU'"), []
    for shuffle in range(101):
        if shuffle:
            participants["diagnosis"] = np.random.default_rng(shuffle).permutation(participants["diagnosis"])
        participants.to_csv(tmp_path / "people.tsv", sep="\t", index=False)
        verdicts = {line["check"]: line["verdict"] for line in InProcess(tmp_path, cohort).tables()["checks"]}
        passed.append([verdicts[check] == "good" for check in ("chance", "confounds")])
    print(f"true labels: {passed[0]}; of 100 shuffles, chance and confounds: {np.sum(passed[1:], axis=0)}")
    assert all(passed[0]) and np.any(passed[1:], axis=1).sum() <= 10


def test_extended_leads_pearson_ridge_on_average_at_single_sites(tmp_path):
    recipes = {
        f"{method}_{atlas}": {"like": method, "atlases": [atlas]}
        for atlas in ("cc200", "ho")
        for method in ("extended", "pearson-ridge")
    }
    common = {"dataset": "abide", "methods": list(recipes), "recipes": recipes, "repeats": 3}
    cohorts = {site: common | {"keep": {"site": [site]}} for site in ("NYU", "UM", "UCLA", "USM")}
    run_workflow(tmp_path, {"data_dir": str(DATA), "cohorts": cohorts}, "tables", cores=2)
    aucs = read_table(tmp_path / "results/tables/diagnosis.tsv").pivot(
        index="cohort", columns="method", values="auc"
    )
    gains = aucs.filter(like="extended").to_numpy() - aucs.filter(like="pearson").to_numpy()
    print(f"mean gain {gains.mean():.3f}, from {gains.min():.3f} to {gains.max():.3f}")
    assert gains.mean() > 0
