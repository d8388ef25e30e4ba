"""Age from ABIDE's `log` features, against julearn's nested ridge: 3 penalties, 5 inner folds.

julearn needs older packages, so JULEARN_PYTHON names the Python of another environment. It runs the first
2 of the 10 folds, and its time is scaled.
"""

import os
import subprocess

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_predict

from connembed.connectivity import Connectivity
from connembed.diagnosis import FuzzyRidgeRegressor
from speed import abide

PEER_SCALE = 10 / 2
FOLDS = KFold(10, shuffle=True, random_state=0)
JULEARN = """
import sys, numpy as np, pandas as pd
from julearn import run_cross_validation
from julearn.pipeline import PipelineCreator
from sklearn.model_selection import KFold

stored = np.load(sys.argv[1])
table = pd.DataFrame(stored["X"]).add_prefix("edge").assign(age=stored["age"])
alphas = np.array([0.35, 2, 0.05]) * stored["X"].var(axis=0).sum()
model = PipelineCreator("regression", apply_to="*").add("ridge", alpha=list(alphas))
folds = list(KFold(10, shuffle=True, random_state=0).split(table))[:2]
inner = {"cv": KFold(5, shuffle=True, random_state=0)}
scores = run_cross_validation(
    ["edge.*"], "age", model, table, cv=folds, scoring="r_corr", search_params=inner, n_jobs=int(sys.argv[2])
)
print(scores["test_score"].mean())
"""


def prepare_inputs(data, scratch):
    abide.build_cohort_config(data, scratch)
    participants = pd.read_csv(scratch / "people.tsv", sep="\t")
    X = Connectivity(equalise=False).fit_transform(
        [abide.load_series(data, participant) for participant in participants["FILE_ID"]]
    )
    np.savez(scratch / "log.npz", X=np.nan_to_num(X), age=participants["AGE_AT_SCAN"])


def run_connembed(data, scratch):
    with np.load(scratch / "log.npz") as stored:
        X, age = stored["X"], stored["age"]
    predicted = cross_val_predict(FuzzyRidgeRegressor(), X, age, cv=FOLDS)
    return np.mean([np.corrcoef(age[test], predicted[test])[0, 1] for _, test in FOLDS.split(X)][:2])


def run_peer(data, scratch):
    command = [os.environ["JULEARN_PYTHON"], "-c", JULEARN, scratch / "log.npz", str(abide.CORES)]
    return float(subprocess.check_output(command, text=True).split()[-1])


def compare_results(result, peer):
    assert result > peer - 0.01
    return f"r {result:.3f} against {peer:.3f}"
