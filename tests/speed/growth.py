"""Time and memory at the usual size and at ten times that, on simulated data.

`PYTHONPATH=tests python -m speed.growth [people] [features] [regions] [rows] [biobank]`
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from connembed.connectivity import Connectivity
from connembed.diagnosis import CPMClassifier, FuzzyRidgeClassifier
from connembed.diagnosis.estimators import fuzzy_kernel
from connembed.embedding import ExtendedSrSSDR, SrSSDR, TSKEmbedding
from connembed.storage.formats import read_tsv, write_tsv
from helpers.feature_sets import hide_labels, simulate_handwriting
from helpers.studies import build_participant_row, run_workflow, simulate_signals
from speed.abide import CORES, run_afresh
from speed.measure import measure_call

COHORT = {"participants": "people.tsv", "columns": {"age": "age"}, "positive": "ASD", "repeats": 1}
COHORT |= {"timeseries": {"toy": "{id}.npy"}, "rows": "time"}


def write_cohort(directory, participants, regions):
    for number in range(participants):
        np.save(
            directory / f"s{number:02d}.npy", simulate_signals(number, 0.03, 200, regions).astype(np.float32)
        )
    write_tsv(directory / "people.tsv", map(build_participant_row, range(participants)))


def connectivity(directory):
    run_afresh(directory, COHORT, "connectivity")


def nothing_to_do(directory):
    assert "Nothing to be done" in run_workflow(
        directory, {"cohorts": {"abide": COHORT}}, "connectivity", cores=CORES
    )


def tables(directory):
    run_afresh(directory, COHORT, "tables")


def _go_on(directory, *words, **changes):
    """Run the command on the results so far, with `extended` as the only method."""
    cohort = COHORT | {"methods": ["extended"], "repeats": 5} | changes
    run_workflow(directory, {"cohorts": {"abide": cohort}}, *words, cores=CORES)


def log_view(directory):
    _go_on(directory, "tables", "--forcerun", "stack_view", "--until", "stack_view")


def repeat_scans(directory):
    _go_on(directory, "tables", "--forcerun", "link_people", "--until", "link_people")


def fifty_folds_of_extended(directory):
    _go_on(directory, "tables", "--forcerun", "cross_validate")
    return read_tsv(directory / "results/tables/diagnosis.tsv")[0]["auc"]


def rest_of_the_report(directory):
    _go_on(directory, "report", "--forcerun", "save_model", "explain", "cohort_overview")


def group_tests(directory):
    _go_on(
        directory, "tables", "--forcerun", "test_connections", "--until", "test_connections", group_tests=True
    )


def learning_curve(directory):
    _go_on(
        directory, "tables", "--forcerun", "learning_curve", "--until", "learning_curve", learning_curve=True
    )


def write_features(directory, participants):
    """The `log` view of 200 regions, with each person's age as a last column."""
    view = Connectivity().fit([simulate_signals(0, 0, 200, 200)])
    rows = np.lib.format.open_memmap(directory / "X.npy", "w+", np.float32, (participants, 20_101))
    for number in range(participants):
        rows[number] = [
            *view.transform([simulate_signals(number, 0.03, 200, 200)])[0],
            build_participant_row(number)["age"],
        ]


def _fit(directory, model):
    """Fit on all but a tenth of the rows, or all but 2,000, and return the AUC on those."""
    X = np.load(directory / "X.npy")
    y, train = 1 - np.arange(len(X)) % 2, len(X) - min(2000, len(X) // 10)
    return roc_auc_score(y[train:], model.fit(X[:train], y[:train]).decision_function(X[train:]))


def one_fit_of_fuzzy_ridge(directory):
    return _fit(directory, FuzzyRidgeClassifier(premise=-1))


def the_same_by_the_exact_solver(directory):
    fuzzy_kernel.MAX_EXACT_ROW_COUNT = np.inf
    return one_fit_of_fuzzy_ridge(directory)


def one_fit_of_cpm(directory):
    return _fit(directory, CPMClassifier())


def one_tsk_embedding(directory):
    TSKEmbedding(50).fit(np.load(directory / "X.npy", mmap_mode="r")[:, :-1])


def write_rows(directory, rows):
    values, labels = simulate_handwriting(rows)
    np.savez(directory / "rows.npz", X=values, y=hide_labels(labels))


def sr_ssdr(directory):
    SrSSDR().fit_transform(**np.load(directory / "rows.npz"))


def sr_ssdr_extended(directory):
    ExtendedSrSSDR().fit_transform(**np.load(directory / "rows.npz"))


# The sizes, what writes the data, and the steps.
GROWTHS = {
    "people": (
        (1000, 10_000),
        lambda directory, size: write_cohort(directory, size, 200),
        [
            connectivity,
            nothing_to_do,
            log_view,
            repeat_scans,
            fifty_folds_of_extended,
            rest_of_the_report,
            group_tests,
            learning_curve,
        ],
    ),
    "features": (
        (1000, 10_000),
        write_features,
        [one_fit_of_fuzzy_ridge, the_same_by_the_exact_solver, one_fit_of_cpm, one_tsk_embedding],
    ),
    "regions": ((100, 1000), lambda directory, size: write_cohort(directory, 100, size), [tables]),
    "rows": ((1500, 15_000), write_rows, [sr_ssdr, sr_ssdr_extended]),
    "biobank": ((52_000,), write_features, [one_fit_of_fuzzy_ridge]),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or GROWTHS:
        sizes, write, steps = GROWTHS[name]
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                write(Path(scratch), size)
                for step in steps:
                    auc, seconds, megabytes = measure_call(step, Path(scratch))
                    scored = f", AUC {auc:.4f}" if auc else ""
                    print(
                        f"{name} {size}, {step.__name__}: {seconds:.1f} s, {megabytes:.0f} MB{scored}",
                        flush=True,
                    )
