"""An error in the config gets a message that names it, and destroys no result."""

import sys

import pytest

from connembed import cli
from connembed.storage.formats import write_tsv
from helpers.errors import assert_issue
from helpers.studies import InProcess, build_participant_row, plan_study, run_workflow, write_study
from helpers.user_files import run_check


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (b"seed: 0", ["nope.yaml"], "nope.yaml: No such file"),
        (b"# To do", ["study.yaml"], "holds no `key: value` lines"),
        (b"seed: 0", ["study.yaml", "predict"], "a target goes first"),
        (b"seed: 0  # Ren\xe9", ["study.yaml"], "not UTF-8"),
        (b"seed: 0\ntimeseries: {cc200: data/{id}.1D}", ["study.yaml"], "line 2: .* single quotes"),
        (b'outdir: "C:\\data"', ["study.yaml"], "line 1: .* backslash"),
    ],
)
def test_a_config_that_cannot_be_read(tmp_path, monkeypatch, content, arguments, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["connembed", "--cores", "1", "--configfile", *arguments])
    monkeypatch.setattr(cli, "execute_command", lambda *_: None)
    (tmp_path / "study.yaml").write_bytes(content)
    with pytest.raises(SystemExit, match=cause):
        cli.main()


@pytest.mark.parametrize(
    ("changes", "code", "value"),
    [
        ({"methods": ["pearson-ridge"], "model": "extended"}, "untested-model", "extended"),
        ({"columns": {}, "max_motion": 0.2}, "missing-motion", "max_motion"),
    ],
)
def test_settings_that_cannot_work_together(tmp_path, changes, code, value):
    assert_issue(plan_study(tmp_path, write_study(tmp_path, **changes)).issues, code, value)


def test_check_opens_feature_tables_and_compares_a_models_atlas(tmp_path):
    (tmp_path / "set.csv").write_text("a,label\n1,x\nbig,y\n")
    new = {"timeseries": write_study(tmp_path / "new", 2, regions=16)["timeseries"]}
    checked = run_check(
        tmp_path,
        write_study(tmp_path),
        others={"new": new},
        benchmarks={"set": {"path": str(tmp_path / "set.csv")}},
        predict={"clinic": {"model": str(tmp_path / "results/cohorts/toy/model"), "cohort": "new"}},
    )
    table, atlas = map(str, checked.study.issues)
    assert "line 3: 'big'" in table and "it has 16 regions" in atlas


def test_neither_the_demo_nor_one_stage_leaves_stale_tables(tmp_path):
    cohort = write_study(tmp_path, methods=["pearson-ridge"], schemes=["kfold"])
    results = tmp_path / "results"
    first_output = run_workflow(tmp_path, {"cohorts": {"toy": cohort}}, cores=2)
    manuscript_copies = [results / "tables/diagnosis.md", results / "tables/diagnosis.tex"]
    assert all(path.exists() for path in manuscript_copies)
    assert "holds the results of toy" in run_workflow(
        tmp_path, {"cohorts": None}, "benchmarks", succeeds=False
    )
    output = run_workflow(tmp_path, {"cohorts": {"toy": cohort | {"folds": 4}}}, "tables")
    for message in ("figures are from an earlier run", "explanation of toy are from an earlier"):
        assert message in output and message not in first_output
    assert not any(path.exists() for path in manuscript_copies)


def test_a_site_that_holds_a_whole_class_stops_the_run_at_once(tmp_path):
    cohort = write_study(tmp_path)
    rows = [build_participant_row(n) | {"site": "AB"[n % 4 // 2] if n % 2 else "C"} for n in range(24)]
    write_tsv(tmp_path / "participants.tsv", rows)
    assert_issue(plan_study(tmp_path, cohort).issues, "training-fold-too-small", "'C'")


def test_a_model_that_needs_another_atlas_stops_the_run_before_any_job(tmp_path):
    cohort = write_study(tmp_path)
    new = {"timeseries": {"other": cohort["timeseries"]["toy"]}}
    predict = {"clinic": {"model": str(tmp_path / "results/cohorts/toy/model"), "cohort": "new"}}
    issues = plan_study(tmp_path, cohort, others={"new": new}, predict=predict).issues
    assert_issue(issues, "missing-source", "toy", "other")


def test_one_site_is_not_said_to_be_harmonised_and_every_method_is_compared_with_the_primary_one(tmp_path):
    methods = ["extended", "log-ridge", "confounds-only"]
    study = InProcess(
        tmp_path, write_study(tmp_path, 60, keep={"site": ["A"]}, harmonise=True, methods=methods)
    )
    assert not study.plan.method_configs["extended"].harmonise and "only one site" in study.plan.notes[0]
    assert "site" not in study.plan.method_configs["confounds-only"].covariates
    pairs = {(row["method"], row["against"]) for row in study.tables()["comparisons"]}
    assert pairs == {
        ("log-ridge", "extended"),
        ("log-ridge", "confounds-only"),
        ("extended", "confounds-only"),
        ("combined", "confounds-only"),
        ("combined", "extended"),
    }
