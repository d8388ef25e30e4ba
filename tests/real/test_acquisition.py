"""Real CC200 scans whose classes differ in length, runs or missing regions."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from connembed.connectivity.equalisation import Equalisation
from connembed.datasets.abide import locate_phenotypes
from connembed.diagnosis import (
    ConnectomeModel,
    FuzzyRidgeClassifier,
    TSKClassifier,
    TunedClassifier,
    load_model,
    save_model,
)
from helpers import acquisitions
from helpers.studies import InProcess
from speed import abide

DATA = Path(os.environ["CONNEMBED_DATA"])
DRAW_COUNT = 5
UNEQUAL_LENGTHS = acquisitions.truncate_to([(115, 176), (70, 130)])
DIFFERENCES = {
    "60-115": acquisitions.truncate_to([(115, 115), (60, 60)]),
    "unequal": UNEQUAL_LENGTHS,
    "half": acquisitions.halve_length,
    "censored": acquisitions.censor_bursts,
    "runs": acquisitions.split_runs,
    "same-regions": acquisitions.remove_same_regions,
    "different-regions": acquisitions.remove_different_regions,
}


@cache
def load_scans(cohort):
    """Return the first 176 volumes and the diagnoses of NYU, or of 200 scans from the other sites."""
    table = pd.read_csv(locate_phenotypes(DATA).path).query("FILE_ID != 'no_filename'")
    table = table[(table["SITE_ID"] == "NYU") == (cohort == "nyu")].sample(frac=1, random_state=0)
    scans, labels = [], []
    for row in table.itertuples():
        if len(scans) < 200 and len(series := abide.load_series(DATA, row.FILE_ID)) >= 176:
            scans.append(series[:176])
            labels.append(int(row.DX_GROUP == 1))
    return scans, np.array(labels)


def draw_studies(cohort, degrade, shuffle=True):
    scans, labels = load_scans(cohort)
    for draw in range(DRAW_COUNT):
        rng = np.random.default_rng(draw)
        y = rng.permutation(labels) if shuffle else labels
        yield [degrade(series, label, rng) for series, label in zip(scans, y, strict=True)], y


def compute_mean_auc(name, model, studies, fold_count=10):
    aucs = [acquisitions.cross_validate_auc(model, X, y, fold_count) for X, y in studies]
    print(f"{name}: mean AUC {np.mean(aucs):.3f}, draws {np.round(aucs, 2)}", flush=True)
    return np.mean(aucs)


@pytest.mark.parametrize("difference", DIFFERENCES)
@pytest.mark.parametrize("cohort", ["nyu", "pooled"])
def test_random_labels_give_chance(cohort, difference):
    studies = draw_studies(cohort, DIFFERENCES[difference])
    model = ConnectomeModel(FuzzyRidgeClassifier(1))
    assert compute_mean_auc(f"{cohort} {difference}", model, studies, 5) < 0.56


@pytest.mark.parametrize("difference", DIFFERENCES)
def test_whole_scans_predict_random_labels(difference):
    """The reference figures. An atlas that is marked as equalised is left as it is."""
    model, studies = ConnectomeModel(FuzzyRidgeClassifier(1)), []
    for X, y in draw_studies("nyu", DIFFERENCES[difference]):
        sample = model.prepare_input(X)
        atlases = {"atlas": sample.atlases["atlas"]._replace(equalisation=Equalisation())}
        studies.append((replace(sample, atlases=atlases), y))
    auc = compute_mean_auc(f"nyu {difference}, whole scans", model, studies, 5)
    assert auc > 0.56 or difference == "censored"  # censoring in bursts loses little information


@pytest.mark.parametrize("method", ["paper", "forest"])
def test_non_linear_estimators_give_chance(method):
    model = {
        "paper": ConnectomeModel(TSKClassifier(20, C=1, theta=0.5, smoothing=0), views=["low", "high"]),
        "forest": ConnectomeModel(TunedClassifier(RandomForestClassifier(30, random_state=0), cv=2)),
    }[method]
    assert compute_mean_auc(method, model, draw_studies("nyu", acquisitions.halve_length), 3) < 0.56


def test_true_labels_are_predicted_from_unequal_lengths():
    studies = draw_studies("nyu", UNEQUAL_LENGTHS, shuffle=False)
    assert compute_mean_auc("true labels", ConnectomeModel(FuzzyRidgeClassifier(1)), studies) >= 0.70


@pytest.mark.parametrize("difference", ["60-115", "same-regions"])
def test_saved_model_gives_chance_on_another_cohort(tmp_path, difference):
    save_model(tmp_path, ConnectomeModel(FuzzyRidgeClassifier(1)), *load_scans("nyu"))
    model = load_model(tmp_path)
    aucs = [
        roc_auc_score(y, model.decision_function(X))
        for X, y in draw_studies("pooled", DIFFERENCES[difference])
    ]
    print(f"saved {difference}: mean AUC {np.mean(aucs):.3f}")
    assert abs(np.mean(aucs) - 0.5) < 0.06


def test_equalised_abide_is_still_predicted(tmp_path):
    cohort = {"dataset": "abide", "methods": ["extended"]}
    rows = InProcess(tmp_path, cohort, data_dir=str(DATA)).tables()["diagnosis"]
    aucs = {row["scheme"]: row["auc"] for row in rows if row["method"] == "extended"}
    print(aucs)
    assert aucs["kfold"] >= 0.80
