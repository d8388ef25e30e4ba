"""Each ABIDE site against a model of the other sixteen, on CC200: borrowing, and external validation."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier, load_model, save_model
from connembed.evaluation import BalancedGroupKFold
from connembed.storage.formats import read_json
from helpers.studies import InProcess, run_workflow, write_series
from speed import abide

DATA = Path(os.environ["CONNEMBED_DATA"])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sites")
    common = abide.build_cohort_config(DATA, directory, schemes=["kfold"])
    sizes = pd.read_csv(directory / "people.tsv", sep="\t")["site"].value_counts()
    cohorts, predict = {}, {}
    for site, size in sizes.items():
        others = {
            "keep": {"site": list(sizes.index.drop(site))},
            "methods": ["extended"],
            "repeats": 1,
            "folds": 2,
        }
        site_config = (
            {"borrow": f"not-{site}", "methods": ["pearson-ridge", "log-ridge"]}
            if size >= 50
            else {"methods": []}
        )
        cohorts |= {f"not-{site}": common | others, site: common | {"keep": {"site": [site]}} | site_config}
        predict[site] = {"model": f"results/cohorts/not-{site}/model", "cohort": site}
    run_workflow(directory, {"cohorts": cohorts, "predict": predict}, "tables", cores=abide.CORES)
    return directory / "results"


def test_borrowing_beats_the_local_models_and_the_lender_alone(results):
    table = pd.read_csv(results / "tables/diagnosis.tsv", sep="\t").query("not cohort.str.startswith('not-')")
    aucs, sizes = (
        table.pivot(index="cohort", columns="method", values="auc"),
        table.groupby("cohort")["n"].first(),
    )
    means = aucs.mul(sizes, axis=0).sum() / sizes.sum()
    print(aucs.assign(n=sizes).round(3), means.round(4), sep="\n")
    assert len(aucs) == 8 and means["borrowed"] > max(0.8, means["lender"])


def test_probabilities_are_given_at_nearly_every_site(results):
    records = {file.stem: read_json(file) for file in results.glob("predictions/*.json")}
    print(
        {
            site: (record["shifts"], record["doubtful"], record["in_training"])
            for site, record in records.items()
        }
    )
    print(
        pd.read_csv(results / "tables/validation.tsv", sep="\t")[["name", "n", "auc", "sen", "spe", "brier"]]
    )
    assert len(records) == 17 and sum(not record["shifts"] for record in records.values()) >= 15


def test_a_useless_lender_costs_little(results, tmp_path):
    participants = pd.read_csv(results.parent / "people.tsv", sep="\t").query(
        "FILE_ID not in ['Caltech_0051469', 'Caltech_0051478']"
    )
    X = pd.DataFrame(
        {
            "cc200": [abide.load_series(DATA, participant) for participant in participants["FILE_ID"]],
            "age": participants["AGE_AT_SCAN"].to_numpy(),
        }
    )
    y, model = (
        (participants["diagnosis"] == "autism").to_numpy(),
        ConnectomeModel(FuzzyRidgeClassifier(), premise=["age"]),
    )
    costs, sizes = [], []
    for site, size in participants["site"].value_counts().loc[lambda counts: counts >= 50].items():
        site_rows, aucs = (participants["site"] == site).to_numpy(), []
        for lent in (None, np.random.default_rng(size).permutation(y[~site_rows]), ~y[~site_rows]):
            if lent is not None:
                save_model(tmp_path, model.set_params(lender=None), X[~site_rows], lent)
            model.set_params(lender=None if lent is None else load_model(tmp_path))
            aucs.append(
                cross_val_score(
                    model, X[site_rows], y[site_rows], cv=BalancedGroupKFold(), scoring="roc_auc"
                ).mean()
            )
        costs.append(aucs[0] - np.array(aucs[1:]))
        sizes.append(size)
    shuffled, reversed_ = np.average(costs, axis=0, weights=sizes)
    print(f"cost in AUC: shuffled {shuffled:.4f}, reversed {reversed_:.4f}")
    assert max(shuffled, reversed_) < 0.015


def test_global_signal_regression_withholds_a_harvard_oxford_models_probabilities(tmp_path):
    common = abide.build_cohort_config(DATA, tmp_path, schemes=["kfold"], methods=["extended"])
    pattern = str(DATA / "ABIDE_pcp/cpac/filt_noglobal/{id}_rois_ho.1D")
    participants = pd.read_csv(tmp_path / "people.tsv", sep="\t")
    lender = common | {
        "timeseries": {"ho": pattern},
        "keep": {"site": sorted({*participants["site"]} - {"NYU"})},
    }
    model = InProcess(tmp_path / "lender", lender).save()
    for participant in participants.query("site == 'NYU'")["FILE_ID"]:
        path = Path(pattern.format(id=participant))
        series, names = np.loadtxt(path), path.read_text().partition("\n")[0].replace("#", "").split()
        series -= series.mean(axis=0)
        signal = series.mean(axis=1, keepdims=True)
        write_series(
            tmp_path / f"gsr/{participant}.1D", series - signal @ np.linalg.lstsq(signal, series)[0], names
        )
    for name, files, withheld in (("same", pattern, False), ("gsr", str(tmp_path / "gsr/{id}.1D"), True)):
        cohort = common | {"timeseries": {"ho": files}, "keep": {"site": ["NYU"]}, "methods": []}
        _, record = InProcess(tmp_path / name, cohort, "connectivity").predict(model)
        print(name, record.shifts)
        assert bool(record.shifts) == withheld
