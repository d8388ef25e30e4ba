"""A dataset is independent of every outcome, and serves any number of analyses."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from connembed.analysis.jobs.scoring import write_scores
from connembed.analysis.splits import write_split
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.cohort.relatedness.links import link_cohort
from connembed.cohort.sample import include_participants
from connembed.cohort.store import StoredDataset, read_exclusions
from connembed.imaging.plan import ImagingPlan
from connembed.planning.jobs.analysis import AnalysisJobs
from connembed.planning.sample_plan import plan_sample
from connembed.storage.formats import read_tsv, write_tsv
from connembed.storage.input_checksums import InputChecksums
from helpers.derivative_files import write_xcpd
from helpers.errors import raises_issue
from helpers.studies import OUTCOMES, InProcess, build_participant_row, plan_study, write_study


def write_participants_table(directory, unlabelled_numbers, participant_count=24):
    rows = [
        build_participant_row(n) | ({"group": None} if n in unlabelled_numbers else {})
        for n in range(participant_count)
    ]
    write_tsv(directory / "participants.tsv", rows)


def read_dataset_files(study):
    study.get_method_job("pearson-ridge")
    paths = study.paths.dataset
    files = [paths.scans, paths.scan_exclusions, paths.regions, paths.get_features_path("toy", "low")]
    return [Path(file).read_bytes() for file in files]


def test_dataset_files_are_the_same_for_every_outcome(tmp_path):
    expected = read_dataset_files(InProcess(tmp_path, write_study(tmp_path)))
    for changes in (OUTCOMES["number"], {"positive": "control"}):
        assert read_dataset_files(InProcess(tmp_path, write_study(tmp_path, **changes))) == expected
    cohort = write_study(tmp_path)
    write_participants_table(tmp_path, {0, 7})
    assert read_dataset_files(InProcess(tmp_path, cohort)) == expected


def test_imaging_jobs_are_the_same_for_every_outcome(tmp_path):
    write_xcpd(tmp_path / "xcpd")

    def describe_jobs(group, **changes):
        write_tsv(tmp_path / "participants.tsv", [{"participant_id": "sub-01", "group": group, "score": 3}])
        cohort = {"xcpd": str(tmp_path / "xcpd"), "participants": str(tmp_path / "participants.tsv")}
        study = plan_study(tmp_path, cohort | changes, "timeseries")
        jobs = ImagingPlan(study.datasets, InputChecksums(tmp_path).attach_checksums)
        (stem,) = study.datasets["toy"].scans
        wildcards = SimpleNamespace(cohort="toy", stem=stem)
        builders = (
            jobs.build_extraction_arguments,
            jobs.build_denoising_arguments,
            jobs.build_description_arguments,
        )
        return [repr(build(wildcards)) for build in builders]

    expected = describe_jobs("ASD", positive="ASD")
    assert describe_jobs(None, positive="ASD") == expected
    assert describe_jobs("ASD", outcome="number", columns={"label": "score"}) == expected


def test_a_sample_with_missing_outcomes_gets_its_own_rows_of_the_stack(tmp_path):
    cohort = write_study(tmp_path, 30, methods=["pearson-ridge"], schemes=["kfold"])
    write_participants_table(tmp_path, {0, 7, 13}, 30)
    study = InProcess(tmp_path, cohort).score()
    excluded_ids = ["s00", "s07", "s13"]
    reference = InProcess(
        tmp_path / "reference", cohort | {"exclude": dict.fromkeys(excluded_ids, "-")}
    ).score()

    assert len(StoredDataset.read(study.paths.dataset).scans) == 30
    assert [(row.id, row.kind) for row in read_exclusions(study.paths)] == [
        (id_, "absent") for id_ in excluded_ids
    ]
    assert_array_equal(
        study.stored.load_features("toy", "low"),
        np.load(reference.paths.dataset.get_features_path("toy", "low")),
    )
    assert Path(study.paths.predictions).read_text() == Path(reference.paths.predictions).read_text()


def test_an_unusable_scan_without_an_outcome_does_not_count_against_the_analysis(tmp_path):
    cohort = write_study(tmp_path, max_excluded=0)
    write_participants_table(tmp_path, {5})
    (tmp_path / "rois/s05.1D").write_text("no numbers")
    study = InProcess(tmp_path, cohort)
    assert [(row.id, row.kind) for row in read_exclusions(study.paths)] == [("s05", "absent")]


def test_two_copies_stay_in_one_fold_if_their_original_has_no_outcome(tmp_path):
    cohort = write_study(tmp_path)
    write_participants_table(tmp_path, {0})
    for name in ("s02", "s04"):
        shutil.copy(tmp_path / "rois/s00.1D", tmp_path / f"rois/{name}.1D")
    study = InProcess(tmp_path, cohort)
    groups = dict(
        zip((row.id for row in study.stored.participants), read_grouping(study.paths).groups, strict=True)
    )
    assert groups["s02"] == groups["s04"]


def test_a_second_analysis_runs_on_the_same_dataset_and_changes_no_file_of_the_first(tmp_path):
    first = InProcess(tmp_path, write_study(tmp_path, methods=["pearson-ridge"], schemes=["kfold"])).score()
    study, key = first.study, "toy/analyses/severity"
    files = {path: path.stat().st_mtime_ns for path in Path(first.paths.path).rglob("*.*")}
    dataset, paths = study.datasets["toy"], study.paths.get_analysis_paths(key)
    config = dataset.config.apply_overrides(**OUTCOMES["number"], keep={"site": ["A", "B"]})
    study.samples[key] = plan_sample(dataset, paths, config, False, study.issues)
    jobs = AnalysisJobs(study, InputChecksums(tmp_path))
    wildcards = SimpleNamespace(analysis=key, method="pearson-ridge", split="kfold-0")

    include_participants(**jobs.build_sample_arguments(wildcards))
    link_cohort(**jobs.build_link_arguments(wildcards))
    write_split(**jobs.build_split_arguments(wildcards))
    write_scores(
        **jobs.build_scoring_arguments(wildcards), scores_path=paths.predictions, settings_path=paths.settings
    )

    assert study.issues == []
    expected = {
        row["participant_id"]: row["severity"]
        for row in map(build_participant_row, range(24))
        if row["site"] != "C"
    }
    assert {row["id"]: row["label"] for row in read_tsv(paths.predictions)} == expected
    assert {path: path.stat().st_mtime_ns for path in files} == files


def test_a_cohort_that_includes_nobody_fails_with_the_reasons(tmp_path):
    with raises_issue("empty-cohort", "s00", "max_motion"):
        InProcess(tmp_path, write_study(tmp_path, 4, max_motion=0.01), "connectivity")


@pytest.mark.parametrize("model", ["borrowed", "lender", "renamed"])
def test_a_primary_method_cannot_use_a_source_model_whose_participants_are_unknown(tmp_path, model):
    source = InProcess(tmp_path / "source", write_study(tmp_path / "source", methods=["extended"]))
    directory = str(shutil.copytree(source.save(), tmp_path / "shared"))
    recipes = {"renamed": {"like": "borrowed"}}
    cohort = write_study(
        tmp_path, first=100, borrow=directory, methods=["renamed"], recipes=recipes, model=model
    )
    assert [issue.code for issue in plan_study(tmp_path, cohort).issues] == ["overlap-unknown"]
