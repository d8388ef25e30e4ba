"""1,000 shuffles of `pearson-ridge` on NYU's 175 people, against scikit-learn's `permutation_test_score`.

The peer chooses its penalty by leave-one-out, its quickest way. It does 20 shuffles, and its time is scaled.
"""

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import PredefinedSplit, permutation_test_score

from connembed.analysis.cross_validation import score_permutations
from connembed.analysis.data import AnalysisData
from connembed.storage.formats import read_tsv
from helpers.studies import InProcess, plan_study
from speed import abide

PEER_SCALE = 1001 / 21


def _cohort(data, scratch):
    return abide.build_cohort_config(
        data, scratch, keep={"site": ["NYU"]}, methods=["pearson-ridge"], repeats=1
    )


def _method(data, scratch):
    return (analysis := plan_study(scratch, _cohort(data, scratch)).analyses["toy"]).get_method_job(
        analysis.method_configs["pearson-ridge"]
    )


def prepare_inputs(data, scratch):
    InProcess(scratch, _cohort(data, scratch)).get_method_job("pearson-ridge")


def run_connembed(data, scratch):
    method = _method(data, scratch)
    participants = AnalysisData(method)
    aucs = score_permutations(method, participants, participants.iterate_folds("kfold-0"), 1000)
    return aucs[0], aucs[1:].mean()


def run_peer(data, scratch):
    method = _method(data, scratch)
    values = np.nan_to_num(np.load(method.paths.get_features_path("cc200", "low")))
    model = RidgeClassifierCV(np.multiply(method.method_config.penalty, values.var(axis=0).sum()))
    folds = PredefinedSplit([row["fold"] for row in read_tsv(method.paths.get_split_path("kfold-0"))])
    y = [row["label"] for row in read_tsv(method.paths.participants)]
    auc, null, _ = permutation_test_score(
        model, values, y, cv=folds, scoring="roc_auc", n_permutations=20, n_jobs=abide.CORES
    )
    return auc, null.mean()


def compare_results(result, peer):
    assert np.abs(np.subtract(result, peer)).max() < 0.04
    return "AUC {:.3f} against {:.3f}; shuffled {:.3f} against {:.3f}".format(
        *np.transpose([result, peer]).ravel()
    )
