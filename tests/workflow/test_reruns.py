"""A change reruns what depends on it and nothing else. Each test starts from one finished study."""

import base64
import json
import os
import re
import shutil

import numpy as np
import pytest
import yaml

from connembed.storage.formats import read_tsv, write_tsv
from helpers.studies import (
    OUTCOMES,
    build_participant_row,
    copy_workflow,
    list_rules,
    run_workflow,
    simulate_signals,
    write_series,
    write_study,
)

TABLE_RULES = ["claims_table", "collect_scores", "diagnosis_tables"]
PROVENANCE_RULES = {"record_run", "cohort_checksums"}
COHORT = {
    "participants": "participants.tsv",
    "timeseries": {"toy": "rois/{id}.1D"},
    "methods": ["paper-low", "pearson-ridge"],
    "schemes": ["kfold"],
}


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    """A study, and a copy of the workflow whose library the tests may edit."""
    base = tmp_path_factory.mktemp("reruns")
    directory = base / "live"
    copy_workflow(directory / "code")
    cohort = write_study(directory) | COHORT
    run_workflow(directory, {"cohorts": {"toy": cohort}}, "tables", root=directory / "code")
    shutil.copytree(directory, base / "snapshot")
    return directory, cohort


@pytest.fixture
def study(finished_study):
    directory, cohort = finished_study

    def rerun_workflow(*arguments, **changes):
        config = {"cohorts": {"toy": cohort | changes}}
        rerun_workflow.output = run_workflow(directory, config, "tables", *arguments, root=directory / "code")
        return [rule for rule in list_rules(rerun_workflow.output) if rule not in PROVENANCE_RULES]

    yield directory, rerun_workflow
    shutil.rmtree(directory)
    shutil.copytree(directory.parent / "snapshot", directory)


def test_a_second_run_does_nothing_and_the_first_left_its_record(study):
    directory, rerun_workflow = study
    assert rerun_workflow() == []
    results = directory / "results"
    assert [row["method"] for row in read_tsv(results / "tables" / "diagnosis.tsv")] == COHORT["methods"]
    assert "min_regions: 0.75" in (results / "provenance" / "config.yaml").read_text()
    assert "numpy" in (results / "provenance" / "software.json").read_text()
    assert len(read_tsv(results / "provenance" / "cohorts" / "toy.tsv")) == 25
    assert not list(results.glob("**/*extended*")) and not (results / "report.html").exists()
    assert np.load(results / "cohorts/toy/connectivity/toy/s00.npz")["high"].shape == (12, 12)


def test_each_setting_reruns_its_own_stage(study):
    _, rerun_workflow = study
    assert rerun_workflow("-n", recipes={"paper-low": {"C": [2]}}) == sorted(["svm", *TABLE_RULES])
    assert rerun_workflow("-n", recipes={"paper-low": {"rules": [2]}}) == sorted(
        ["embed", "svm", *TABLE_RULES]
    )
    assert rerun_workflow("-n", repeats=2) == sorted(
        ["draw_splits", "embed", "svm", "cross_validate", *TABLE_RULES]
    )
    assert rerun_workflow("-n", "--forcerun", "svm") == sorted(["svm", *TABLE_RULES])


def test_another_outcome_reruns_the_analysis_but_no_job_of_the_dataset(study):
    directory, rerun_workflow = study
    thickness = np.random.default_rng(0).normal(size=24)
    write_tsv(
        directory / "thickness.tsv",
        [{"participant_id": f"s{n:02d}", "cuneus": thickness[n]} for n in range(24)],
    )
    settings = {"features": {"thickness": "thickness.tsv"}, "methods": ["extended"]}
    assert {"read_features", "include_scans", "stack_view"} <= set(
        rerun_workflow("--until", "stack_view", **settings)
    )
    analysis_rules = {"include_people", "link_people", "draw_splits", "cross_validate", *TABLE_RULES}

    assert set(rerun_workflow("-n", **settings, positive="control")) == analysis_rules
    assert set(rerun_workflow("-n", **settings, **OUTCOMES["number"])) == analysis_rules
    groups = {0: "control", 1: "ASD", 2: None}
    rows = [build_participant_row(n) | ({"group": groups[n]} if n in groups else {}) for n in range(24)]
    write_tsv(directory / "participants.tsv", rows)
    assert set(rerun_workflow("-n", **settings)) == analysis_rules


def test_an_edited_module_reruns_the_rules_that_use_it(study):
    directory, rerun_workflow = study
    with (directory / "code/workflow/connembed/analysis/methods/staged_svm.py").open("a") as file:
        file.write("# edited\n")
    assert rerun_workflow("-n") == sorted(["embed", "svm", *TABLE_RULES])


def test_a_removed_method_leaves_the_tables(study):
    directory, rerun_workflow = study
    assert rerun_workflow(methods=["pearson-ridge"]) == TABLE_RULES
    assert re.search(
        "Left over .*: cohorts/toy/embeddings/paper-low, cohorts/toy/scores/svm/paper-low",
        rerun_workflow.output,
    )
    for table in ("tables/diagnosis.tsv", "cohorts/toy/predictions.tsv"):
        assert "paper-low" not in (directory / "results" / table).read_text()


def test_a_removed_participant_leaves_every_result(study):
    directory, rerun_workflow = study
    write_tsv(directory / "participants.tsv", map(build_participant_row, range(23)))
    rerun_workflow()
    assert "s23" not in (directory / "results/cohorts/toy/predictions.tsv").read_text()
    assert not list((directory / "results").glob("**/s23.npz"))


def test_participants_who_leave_and_return_with_their_batch_are_read_again(study):
    directory, rerun_workflow = study
    plan = directory / "code/workflow/connembed/planning/dataset_plan.py"
    plan.write_text(re.sub(r"(?m)^MAX_BATCH_SIZE = \S+", f"MAX_BATCH_SIZE = {24 * 12}", plan.read_text()))
    before = (directory / "results/cohorts/toy/people.tsv").read_text()
    for participant_count, batch_count in ((24, 2), (23, 1), (24, 2)):
        write_tsv(directory / "participants.tsv", map(build_participant_row, range(participant_count)))
        rerun_workflow("--until", "include_people")
        assert len(list(directory.glob("results/cohorts/toy/timeseries/batch-*"))) == batch_count
        assert len(list(directory.glob("results/cohorts/toy/connectivity/toy/*"))) == participant_count
    assert (directory / "results/cohorts/toy/people.tsv").read_text() == before


def test_an_input_replaced_by_an_older_file_is_noticed(study):
    directory, rerun_workflow = study
    write_series(directory / "rois" / "s00.1D", simulate_signals(99))
    os.utime(directory / "rois" / "s00.1D", (1e9, 1e9))
    assert {"read_series", "svm", "cross_validate", *TABLE_RULES} <= set(rerun_workflow("-n"))


def test_a_changed_scan_reaches_the_scores_stage_by_stage_with_snakemakes_own_defaults(study):
    directory, rerun_workflow = study
    no_profile, scores = ("--profile", "none"), directory / "results/cohorts/toy/predictions.tsv"
    rerun_workflow(*no_profile, methods=["pearson-ridge"])
    before = scores.read_text()
    write_series(directory / "rois" / "s00.1D", simulate_signals(99))
    for stage in ("read_series", "include_scans", "include_people"):
        assert stage in rerun_workflow(*no_profile, "--until", stage, methods=["pearson-ridge"])
    rerun_workflow(*no_profile, methods=["pearson-ridge"])
    assert scores.read_text() != before


def test_a_table_saved_again_in_another_order_redoes_no_analysis(study):
    directory, rerun_workflow = study
    write_tsv(directory / "participants.tsv", map(build_participant_row, reversed(range(24))))
    assert rerun_workflow("-n") == []


def test_two_files_of_one_size_and_time_that_are_swapped_are_noticed(study):
    directory, rerun_workflow = study
    files = [directory / "rois" / name for name in ("s00.1D", "s01.1D")]
    for number, file in enumerate(files):
        np.savetxt(file, simulate_signals(number), "%+.6f", header="\t".join(map(str, range(1, 13))))
        os.utime(file, (1e9, 1e9))
    rerun_workflow("--until", "read_series")
    assert "read_series" not in rerun_workflow("-n")
    files[0].rename(directory / "temporary")
    files[1].rename(files[0])
    (directory / "temporary").rename(files[1])
    assert "read_series" in rerun_workflow("-n")


def test_a_copied_study_with_a_copied_workflow_redoes_no_analysis(finished_study, tmp_path):
    directory, cohort = finished_study
    copy = shutil.copytree(directory, tmp_path / "elsewhere", copy_function=shutil.copy)  # with new times
    assert (
        set(list_rules(run_workflow(copy, {"cohorts": {"toy": cohort}}, "tables", root=copy / "code")))
        <= PROVENANCE_RULES
    )
    assert "elsewhere" in (copy / "results/provenance/cohorts/toy.tsv").read_text()


def find_metadata_file(directory, output):
    return directory / "results/.snakemake/metadata" / base64.urlsafe_b64encode(output.encode()).decode()


def test_labels_that_change_after_lost_metadata_and_an_interrupted_run_are_used(study):
    directory, rerun_workflow = study
    shutil.rmtree(directory / "results/.snakemake")
    rerun_workflow("--until", "record_run")  # as if it had been interrupted after this job
    assert {"read_series", "draw_splits", "svm", "cross_validate"} <= set(rerun_workflow("-n"))
    rerun_workflow("--until", "include_people", positive="control")
    participants = read_tsv(directory / "results/cohorts/toy/people.tsv")
    assert {row["group"] for row in participants if row["label"] == 1} == {"control"}
    assert "read_series" not in rerun_workflow("-n", positive="control")


@pytest.mark.parametrize("damage", ["deleted", "truncated", "older than the file"])
def test_one_result_without_valid_metadata_is_made_again(study, damage):
    directory, _ = study
    output = "cohorts/toy/predictions.tsv"
    metadata_file = find_metadata_file(directory, output)
    older_metadata = json.loads(metadata_file.read_text()) | {"endtime": 1e9}
    metadata_file.write_text(json.dumps(older_metadata) if damage == "older than the file" else "{")
    if damage == "deleted":
        metadata_file.unlink()
    config = yaml.safe_load((directory / "study.yaml").read_text())
    assert list_rules(run_workflow(directory, config, output, "-n", root=directory / "code")) == [
        "collect_scores"
    ]
