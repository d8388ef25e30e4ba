"""The imaging rules, run by Snakemake on simulated CIFTI runs and XCP-D output."""

from fnmatch import fnmatch

import pytest

from connembed.storage.formats import read_json, read_tsv
from helpers.derivative_files import CiftiStudy, build_region_names, write_xcpd
from helpers.studies import run_workflow


@pytest.fixture(scope="module")
def cohorts(tmp_path_factory):
    directory = tmp_path_factory.mktemp("derived")
    write_xcpd(directory / "xcpd", censored=[10, 11], interpolated=True)
    atlases = {"parcels": {"image": str(CiftiStudy(directory).write_files().dlabel)}}
    config = {"xcpd": {"xcpd": "xcpd"}, "cifti": {"fmriprep": "fmriprep", "atlases": atlases}}
    run_workflow(directory, {"cohorts": config}, "timeseries")
    return directory / "results/cohorts"


def test_xcpds_names_motion_and_censoring_reach_the_cohort(cohorts):
    (participant,) = read_tsv(cohorts / "xcpd/people.tsv")
    assert (participant["volumes"], participant["motion"]) == (78, pytest.approx(0.1 + 2 / 79))
    (series,) = (cohorts / "xcpd").rglob("*_seg-Gordon_desc-denoised_timeseries.tsv")
    assert list(read_tsv(series)[0]) == build_region_names(8)
    assert read_json(series.with_suffix(".json"))["RemovedVolumes"] == [10, 11]


@pytest.mark.parametrize("name", ["xcpd", "cifti"])
def test_a_run_has_its_record_and_bidsignore_covers_the_files_outside_bids(cohorts, name):
    directory = cohorts / name / "derivatives"
    record = read_json(directory / "sub-01/func/sub-01_task-rest_desc-quality_bold.json")
    assert (record["excluded"], record["route"], record["overlap"]) == (None, None, None)
    assert record["volumes"] == read_tsv(cohorts / name / "people.tsv")[0]["volumes"]
    patterns, files = (directory / ".bidsignore").read_text().split(), list(directory.rglob("sub-*.*"))
    assert len(files) == 4
    assert all(any(fnmatch(file.name, pattern) for pattern in patterns) for file in files)
