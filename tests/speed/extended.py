"""ABIDE CC200, from files to the 10-fold table: the command against nilearn's tangent space and ridge.

The peer gets the same people and folds, and runs one fold on each core.
"""

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from connembed.storage.formats import read_tsv
from speed import abide


def prepare_inputs(data, scratch):
    assert len(abide.list_series_files(data)) == 1035


def run_connembed(data, scratch):
    settings = abide.build_cohort_config(data, scratch, methods=["extended"], schemes=["kfold"], repeats=1)
    abide.run_afresh(scratch, settings, "tables")
    return read_tsv(scratch / "results/tables/diagnosis.tsv")[0]["auc"]


def run_peer(data, scratch):
    rows = read_tsv(scratch / "results/cohorts/abide/predictions.tsv")
    rows = [row for row in rows if (row["scheme"], row["repeat"]) == ("kfold", 0)]
    tangent = ConnectivityMeasure(kind="tangent", vectorize=True, discard_diagonal=True)
    return cross_val_score(
        make_pipeline(tangent, RidgeClassifierCV(np.logspace(-2, 5, 8))),
        [_standardise_series(abide.load_series(data, row["id"])) for row in rows],
        [row["label"] for row in rows],
        cv=PredefinedSplit([row["fold"] for row in rows]),
        scoring="roc_auc",
        n_jobs=abide.CORES,
    ).mean()


def _standardise_series(series):
    """nilearn leaves the scale in for `tangent`, and sites differ in scale."""
    return (series - series.mean(axis=0)) / np.maximum(series.std(axis=0), 1e-12)


def compare_results(result, peer):
    assert result > peer
    return f"AUC {result:.3f} against {peer:.3f}"
