"""Interruptions, unusual paths and other executors all give the tables of an uninterrupted local run."""

import errno
import fcntl
import os
import re
import resource
import shutil
import signal
import site
import subprocess
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from connembed.config.loader import load_config
from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier, TSKClassifier
from connembed.storage.formats import read_tsv, write_tsv
from connembed.storage.manifest import PARTIAL_FILE_PREFIX
from helpers.studies import (
    ROOT,
    build_participant_row,
    build_workflow_command,
    copy_workflow,
    list_rules,
    run_workflow,
    simulate_signals,
    write_series,
    write_study,
)

OPTIONS = {"methods": ["paper-low", "extended"], "schemes": ["site"]}


def write_config(directory, **changes):
    return {"cohorts": {"toy": write_study(directory, 48, effect=0.3, regions=30) | OPTIONS | changes}}


def read_tables(directory):
    files = [*directory.glob("results/tables/*.tsv"), directory / "results/cohorts/toy/predictions.tsv"]
    return {file.name: file.read_text() for file in files}


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_run")
    run_workflow(directory, write_config(directory), "tables")
    return directory


def test_two_cores_unusual_paths_and_another_row_order_change_nothing(reference_run, tmp_path):
    directory = tmp_path / "Jo's study [1]"
    study = write_config(directory)
    write_tsv(directory / "participants.tsv", map(build_participant_row, reversed(range(48))))
    os.utime(directory / "rois" / "s00.1D", (4e9, 4e9))  # dated in the future
    inputs = {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in directory.glob("**/*.*")}
    python = directory / "Jo's python"
    venv.create(python, symlinks=True)
    (next(python.glob("lib/*/site-packages")) / "pinned.pth").write_text(site.getsitepackages()[0])
    copy_workflow(directory / "the code")
    invocation = build_workflow_command(directory, study, "tables", cores=2, root=directory / "the code")
    invocation["args"][0] = str(python / "bin" / "python")
    invocation["env"]["OPENBLAS_NUM_THREADS"] = "64"
    subprocess.run(**invocation, check=True)
    assert read_tables(directory) == read_tables(reference_run)
    assert inputs == {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in inputs}


def test_the_same_command_finishes_after_a_full_disk_ctrl_c_and_kill(reference_run, tmp_path):
    invocation = build_workflow_command(tmp_path, write_config(tmp_path), "tables", cores=2)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    with_logger = invocation | {"args": [*invocation["args"], "--logger=connembed"]}
    failed = subprocess.run(**with_logger, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert failed.returncode and re.search(f"The step .* failed: .*{os.strerror(errno.EFBIG)}", failed.stderr)
    assert not list(tmp_path.glob("results/cohorts/toy/embeddings/**/*.npz"))
    for signal_number, rule in ((signal.SIGINT, "embed"), (signal.SIGKILL, "svm")):
        shutil.rmtree(tmp_path / "results" / "logs" / rule, ignore_errors=True)
        process = subprocess.Popen(**invocation, start_new_session=True)
        while not list(tmp_path.glob(f"results/logs/{rule}/**/*.log")):
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal_number)
        assert process.wait()
    partial_file = tmp_path / "results/cohorts/toy" / f"{PARTIAL_FILE_PREFIX}1-people.tsv"
    partial_file.write_text("left by a killed job")
    completed = subprocess.run(**invocation, check=True, capture_output=True, text=True)
    assert read_tables(tmp_path) == read_tables(reference_run)
    assert "svm" in list_rules(completed.stderr) and "read_series" not in list_rules(completed.stderr)
    assert not list(tmp_path.glob(f"results/**/{PARTIAL_FILE_PREFIX}*"))


def test_a_second_live_run_is_refused_but_read_only_commands_work(reference_run):
    with (reference_run / "results" / ".lock").open() as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        assert "Another run is writing to" in run_workflow(
            reference_run, write_config(reference_run), "tables", "--forceall", succeeds=False
        )
        assert "digraph" in run_workflow(reference_run, write_config(reference_run), "tables", "--filegraph")
        assert "connectivity" in run_workflow(
            reference_run, write_config(reference_run), "--list-target-rules"
        )


def test_the_generic_cluster_executor_gives_the_same_tables(reference_run, tmp_path):
    submit = tmp_path / "submit"
    submit.write_text('#!/bin/sh\nsh "$1" >> "$0.log" 2>&1\necho $$\n')
    submit.chmod(0o755)
    profile = ("--profile", str(ROOT / "workflow" / "profiles" / "slurm"), "--executor", "cluster-generic")
    options = ("--cluster-generic-submit-cmd", str(submit), "--seconds-between-status-checks", "1")
    run_workflow(tmp_path, write_config(tmp_path), "tables", *profile, *options, cores=2)
    assert "rule cross_validate" in Path(f"{submit}.log").read_text()
    assert read_tables(tmp_path) == read_tables(reference_run)


def test_a_cluster_job_that_starts_in_outdir_finds_the_same_files(tmp_path, monkeypatch):
    study = write_config(tmp_path, participants="participants.tsv")
    monkeypatch.setenv("CONNEMBED_START", str(tmp_path))
    monkeypatch.chdir(tmp_path / "rois")
    assert load_config(study).cohorts["toy"].participants == str(tmp_path / "participants.tsv")


def test_the_scores_are_those_of_a_script_that_uses_the_public_classes_and_the_stored_splits(reference_run):
    directory = reference_run / "results/cohorts/toy"
    participants = pd.read_csv(reference_run / "participants.tsv", sep="\t")
    participants["toy"] = [
        np.loadtxt(reference_run / f"rois/{participant_id}.1D")
        for participant_id in participants["participant_id"]
    ]
    X, y = participants[["toy", "age", "site"]], participants["group"] == "ASD"
    groups = pd.read_csv(directory / "groups.tsv", sep="\t")["group"]
    fold = pd.read_csv(directory / "splits/site-0.tsv", sep="\t")["fold"]
    stored = pd.read_csv(directory / "predictions.tsv", sep="\t").sort_values("id")
    models = {
        "extended": ConnectomeModel(FuzzyRidgeClassifier(), premise=["age"]),
        "paper-low": ConnectomeModel(TSKClassifier(), views=["low"]),
    }
    cv = PredefinedSplit(fold.factorize()[0])
    for method, model in models.items():
        scores = cross_val_predict(model, X, y, cv=cv, method="decision_function", params={"groups": groups})
        assert scores == pytest.approx(stored["score"][stored["method"] == method].to_numpy(), abs=1e-4)


def test_a_model_trained_without_a_site_gives_it_the_site_out_scores(reference_run, tmp_path):
    cohort = write_config(tmp_path)["cohorts"]["toy"]
    clinic = {key: cohort[key] for key in ("participants", "columns", "timeseries")} | {
        "keep": {"site": ["C"]}
    }
    trained = {
        f"by-{method}": cohort | {"keep": {"site": ["A", "B"]}, "methods": [method]}
        for method in OPTIONS["methods"]
    }
    jobs = {m: {"model": f"results/cohorts/by-{m}/model", "cohort": "clinic"} for m in OPTIONS["methods"]}
    output = run_workflow(
        tmp_path, {"cohorts": trained | {"clinic": clinic}, "predict": jobs}, "predict", cores=2
    )
    assert "not a diagnosis" in output
    folds = read_tsv(reference_run / "results/cohorts/toy/predictions.tsv")
    for method in jobs:
        predictions = read_tsv(tmp_path / "results" / "predictions" / f"{method}.tsv")
        for column in ("score", "probability"):
            expected = {r["id"]: r[column] for r in folds if (r["method"], r["fold"]) == (method, "C")}
            assert {row["id"]: row[column] for row in predictions} == pytest.approx(expected, abs=1e-5)


def test_check_lists_everyone_and_every_problem_and_runs_nothing(tmp_path):
    study = write_config(tmp_path)
    (tmp_path / "rois" / "s01.1D").write_text("")
    (tmp_path / "rois" / "s02.1D").unlink()
    output = run_workflow(tmp_path, study, "check")
    assert "46 people" in output and "s01: s01.1D: the file is empty" in output and "s02: no file" in output
    assert ["B", "7", "8"] in [line.split() for line in output.splitlines()]
    study["cohorts"]["toy"] |= {"positive": "autism", "methods": ["papre"]}
    study["benchmarks"] = {"faces": {"path": "absent.mat"}}
    output = run_workflow(tmp_path, study, "check", succeeds=False)
    assert all(cause in output for cause in ("`positive` is 'autism'", "Did you mean 'paper'", "absent.mat"))
    assert "Traceback" not in output and not (tmp_path / "results" / "cohorts").exists()


def test_too_many_bad_scans_stop_the_run_before_any_learning(tmp_path):
    study = write_config(tmp_path)
    for number in range(20):
        (tmp_path / "rois" / f"s{number:02d}.1D").write_text("")
    output = run_workflow(tmp_path, study, "tables", succeeds=False)
    assert "20 of 48 people have unusable scans" in output and "Traceback" not in output
    assert not {"embed", "cross_validate"} & set(list_rules(output))


def test_one_participant_with_special_characters_in_the_id_gets_connectivity(tmp_path):
    participant_id = "=a b/c.1'$(x){y}"
    write_series(tmp_path / f"{participant_id}.1D", simulate_signals(0))
    (tmp_path / "people.csv").write_text(f"participant_id,group\n{participant_id},<b>\n")
    cohort = {"participants": "people.csv", "positive": "<b>", "timeseries": {"toy": "{id}.1D"}}
    run_workflow(tmp_path, {"cohorts": {"one": cohort}}, "connectivity")
    assert len(list(tmp_path.glob("results/cohorts/one/connectivity/toy/*.npz"))) == 1
    assert (
        (tmp_path / "results/cohorts/one/people.tsv")
        .read_text()
        .splitlines()[1]
        .startswith(f"'{participant_id}\t<b>")
    )
