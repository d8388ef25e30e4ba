"""`check` predicts from headers, sidecars and confounds which runs the jobs exclude, and why."""

import gzip
import shutil

import nibabel as nib
import numpy as np
import pytest

from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlases import provide_atlases
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.preview import ScanPreviewer
from connembed.imaging.sources.registry import find_image_source, plan_scans
from helpers.derivative_files import VERTEX_COUNT, CiftiStudy, build_brain_models, write_cifti, write_xcpd
from helpers.errors import assert_issue
from helpers.imaging_studies import AFFINE, FmriprepStudy, assert_excluded, process_first_scan, write_nifti
from helpers.user_files import run_check, write_rows


def build_settings(study, **overrides):
    return {
        "fmriprep": str(study.root / "fmriprep"),
        "atlases": {"a": {"image": str(study.atlas)}},
    } | overrides


def preview_first_scan(settings, directory):
    config = ImagingConfig(**settings)
    source, atlases = find_image_source(config), provide_atlases(config, directory)
    scan = next(iter(plan_scans(source, config, atlases).scans.values()))[0]
    return ScanPreviewer(source, config, atlases).preview_scan(scan)


def assert_preview_matches_jobs(settings, directory, expected_code):
    predicted, actual = preview_first_scan(settings, directory), process_first_scan(settings, directory)
    assert (predicted.exclusion_code, actual.exclusion_code) == (expected_code, expected_code)
    assert predicted.record.exclusion_reason == actual.record.exclusion_reason
    if not expected_code:
        for name in ("repetition_time", "retained_count", "mean_displacement", "degrees_of_freedom"):
            assert getattr(predicted.record, name) == getattr(actual.record, name)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])


def write_confounds(study, table):
    table.to_csv(study.confounds, sep="\t", index=False, na_rep="n/a")


def copy_participant(study, label):
    directory = shutil.copytree(study.directory, study.root / f"fmriprep/sub-{label}/func")
    return [
        path.rename(path.with_name(path.name.replace("sub-01", f"sub-{label}")))
        for path in sorted(directory.iterdir())
    ]


@pytest.mark.parametrize(
    ("expected_code", "change_files", "settings"),
    [
        ("", lambda study: None, {"denoise": {"preset": "scrubbing", "high_pass": 0.01}, "dummy_scans": 3}),
        ("wrong-image-shape", lambda study: write_nifti(study.image, study.data[..., 0]), {}),
        ("truncated-file", lambda study: truncate_file(study.image), {}),
        ("corrupt-file", lambda study: study.image.write_text("<html>"), {}),
        ("invalid-sidecar", lambda study: study.sidecar.write_text("{"), {}),
        ("invalid-repetition-time", lambda study: study.sidecar.write_text('{"RepetitionTime": 60}'), {}),
        ("length-mismatch", lambda study: write_confounds(study, study.table[:-1]), {}),
        ("missing-confound", lambda study: write_confounds(study, study.table.drop(columns="csf")), {}),
        (
            "too-much-censored",
            lambda study: write_confounds(study, study.table.assign(framewise_displacement=2)),
            {"denoise": {"preset": "scrubbing"}},
        ),
        ("run-too-short", lambda study: None, {"dummy_scans": 80}),
        (
            "too-few-degrees-of-freedom",
            lambda study: None,
            {"denoise": {"high_pass": 0.01, "low_pass": 0.08}},
        ),
        (
            "no-atlas-overlap",
            lambda study: write_nifti(study.image, study.data, AFFINE + np.eye(4, k=3) * 500),
            {},
        ),
        (
            "wrong-image-shape",
            lambda study: write_nifti(
                study.directory / study.image.name.replace("preproc_bold", "brain_mask"), study.data
            ),
            {},
        ),
    ],
)
def test_fmriprep_preview_matches_the_jobs(tmp_path, expected_code, change_files, settings):
    change_files(study := FmriprepStudy(tmp_path).write_files())
    assert_preview_matches_jobs(build_settings(study, **settings), tmp_path, expected_code)


@pytest.mark.parametrize("expected_code", ["", "truncated-file", "density-mismatch"])
def test_cifti_preview_matches_the_jobs(tmp_path, expected_code):
    study = CiftiStudy(tmp_path).write_files()
    if expected_code == "truncated-file":
        truncate_file(study.dtseries)
    elif expected_code:
        models = build_brain_models(False, 2 * VERTEX_COUNT)
        write_cifti(study.dtseries, np.ones((120, len(models))), nib.cifti2.SeriesAxis(0, 2, 120), models)
    settings = build_settings(study, atlases={"a": {"image": str(study.dlabel)}})
    assert_preview_matches_jobs(settings, tmp_path, expected_code)


@pytest.mark.parametrize(("expected_code", "min_seconds"), [("", 10), ("run-too-short", 9000)])
def test_xcpd_preview_matches_the_jobs(tmp_path, expected_code, min_seconds):
    write_xcpd(tmp_path / "xcpd", "sub-01_task-rest")
    settings = {"xcpd": str(tmp_path / "xcpd"), "quality": {"min_seconds": min_seconds}}
    assert_preview_matches_jobs(settings, tmp_path, expected_code)


@pytest.mark.parametrize(
    ("expected_code", "volume_count", "denoise"),
    [
        ("", 120, {"preset": "scrubbing"}),
        ("", 120, {"preset": "compcor"}),
        ("wrong-image-shape", 1, {}),
        ("run-too-short", 40, {}),
        ("too-few-degrees-of-freedom", 120, {"high_pass": 0.01, "low_pass": 0.08}),
    ],
)
def test_raw_run_is_previewed_without_registration(tmp_path, expected_code, volume_count, denoise):
    study = FmriprepStudy(tmp_path).write_files()
    write_nifti(tmp_path / "bids/sub-01/func/sub-01_task-rest_bold.nii", study.data[..., :volume_count])
    settings = build_settings(study, fmriprep=None, bids=str(tmp_path / "bids"), denoise=denoise)
    assert preview_first_scan(settings, tmp_path).exclusion_code == expected_code


def test_truncated_raw_run_is_excluded(tmp_path):
    study = FmriprepStudy(tmp_path).write_files()
    truncate_file(write_nifti(tmp_path / "bids/sub-01/func/sub-01_task-rest_bold.nii", study.data))
    settings = build_settings(study, fmriprep=None, bids=str(tmp_path / "bids"))
    assert_excluded(preview_first_scan(settings, tmp_path), "truncated-file", "sub-01_task-rest_bold.nii")


def test_complete_file_is_read_only_if_its_gzip_trailer_differs(tmp_path, monkeypatch):
    path = write_nifti(tmp_path / "a.nii.gz", np.ones((4, 4, 4, 9)))
    with monkeypatch.context() as patch:
        patch.delattr(NiftiFile, "iter_volumes")
        NiftiFile(path).check_complete()
    content = gzip.decompress(path.read_bytes())
    path.write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    NiftiFile(path).check_complete()


def test_check_lists_the_predicted_exclusions(tmp_path):
    study = FmriprepStudy(tmp_path).write_files()
    paths = {label: copy_participant(study, label) for label in ("02", "03", "04")}
    truncate_file(paths["02"][-1])
    paths["03"][-1].unlink()
    paths["03"][-1].symlink_to("missing")
    study.table.assign(framewise_displacement=0.4).to_csv(paths["04"][1], sep="\t", index=False)
    result = run_check(tmp_path, build_settings(study, max_motion=0.3))
    assert not result.study.issues
    assert "1 person, 6 regions of a" in result.text and "sub-01: 1 run and 120 volumes" in result.text
    for participant_id, reason in (("sub-02", "truncated"), ("sub-03", "dangling"), ("sub-04", "max_motion")):
        assert reason in result.text.partition(f"left out: {participant_id}: ")[2].splitlines()[0]


def test_check_fails_if_no_participant_can_be_included(tmp_path):
    study = FmriprepStudy(tmp_path).write_files()
    write_confounds(study, study.table[:-1])
    assert_issue(run_check(tmp_path, build_settings(study)).study.issues, "empty-cohort", "119 rows")


def test_check_fails_if_too_few_participants_can_be_included(tmp_path):
    study = FmriprepStudy(tmp_path, volume_count=60).write_files()
    images = [copy_participant(study, f"{index:02}")[-1] for index in range(2, 13)]
    rows = [["participant_id", "group"], *([f"sub-{index:02}", "AB"[index % 2]] for index in range(1, 13))]
    table = write_rows(tmp_path / "participants.csv", rows)
    cohort = build_settings(study, participants=str(table), positive="A", folds=3, methods=["pearson-ridge"])
    assert not run_check(tmp_path, cohort).study.issues
    for image in images[:6]:
        truncate_file(image)
    assert_issue(run_check(tmp_path, cohort).study.issues, "too-many-exclusions", "6 of 12")
