import gzip
import re
from pathlib import Path

import pytest

from connembed.errors import StudyError
from helpers.errors import raises_issue
from helpers.imaging_studies import (
    SPACE_ENTITY,
    UNSUPPORTED_OUTPUTS,
    build_block_labels,
    create_bids_files,
    discover_scans,
    write_nifti,
)
from helpers.studies import plan_study

CONFOUNDS = "sub-01_task-rest_desc-confounds_timeseries.tsv"


def discover_runs(root, source_key="bids", **settings):
    return discover_scans(**{source_key: str(root)}, **settings)[:2]


def format_notices(root):
    return " ".join(discover_scans(bids=str(root)).notices)


def list_image_names(root, source_key="bids", **settings):
    return [
        scan.image.rpartition("/")[2]
        for runs in discover_runs(root, source_key, **settings)[0].values()
        for scan in runs
    ]


def test_only_real_scans_are_planned_and_each_participant_once(tmp_path):
    create_bids_files(
        tmp_path,
        "sub-01_ses-1_task-rest_run-1_bold.nii.gz",
        "sub-01_ses-1_task-rest_run-2_bold.nii.gz",
        "sub-01_ses-1_task-rest_run-2_sbref.nii.gz",
        "sub-02_ses-b_task-rest_bold.nii",
        "sub-02/ses-b/func/._sub-02_ses-b_task-rest_bold.nii",
        ".git/sub-09/func/sub-09_task-rest_bold.nii.gz",
        "derivatives/sub-08/func/sub-08_task-rest_bold.nii.gz",
        "sub-03_T1w.nii.gz",
    )
    scans, defects = discover_runs(tmp_path)
    assert {subject: [scan.stem for scan in runs] for subject, runs in scans.items()} == {
        "01": [f"sub-01/ses-1/func/sub-01_ses-1_task-rest_run-{run}" for run in (1, 2)],
        "02": ["sub-02/ses-b/func/sub-02_ses-b_task-rest"],
    }
    assert defects == {"03": ("no-run", "no BOLD run")}
    assert len(list_image_names(tmp_path, filters={"run": "01"})) == 2
    assert discover_runs(tmp_path, filters={"session": "ses-b"})[1]["01"] == (
        "no-run",
        "no BOLD run with session b",
    )


def test_several_tasks_need_a_choice(tmp_path):
    create_bids_files(tmp_path, "sub-01_task-rest_bold.nii", "sub-01_task-nback_bold.nii")
    with raises_issue("several-tasks", "nback, rest"):
        discover_runs(tmp_path)
    with raises_issue("no-matching-run", "resting", "nback, rest"):
        discover_runs(tmp_path, filters={"task": "resting"})
    assert list_image_names(tmp_path, filters={"task": "rest"}) == ["sub-01_task-rest_bold.nii"]


def test_echoes_and_parts_are_one_run(tmp_path):
    names = [
        f"sub-01_task-rest_echo-{echo}_part-{part}_bold" for echo in (1, 2, 3) for part in ("mag", "phase")
    ]
    create_bids_files(tmp_path, *(f"{name}.nii.gz" for name in names))
    assert list_image_names(tmp_path) == [f"{names[2]}.nii.gz"]
    assert "only one is used" in format_notices(tmp_path)
    for name, time in zip(names[::2], (0.008, 0.018, 0.028), strict=True):
        create_bids_files(tmp_path, f"{name}.json", text=f'{{"EchoTime": {time}}}')
    (scan,) = discover_runs(tmp_path)[0]["01"]
    assert scan.image.endswith(f"{names[4]}.nii.gz") and scan.echo_times == (0.008, 0.018, 0.028)
    assert [Path(path).name for path in scan.echoes] == [f"{name}.nii.gz" for name in names[::2]]
    assert set(scan.echoes) <= set(scan.input_files)
    assert format_notices(tmp_path) == "1 run(s) have several echoes, which are combined by T2* weighting."
    assert discover_runs(tmp_path, filters={"echo": [1, 3]})[0]["01"][0].echo_times == (0.008, 0.028)


def test_field_maps_get_a_notice(tmp_path):
    create_bids_files(tmp_path, "sub-01_task-rest_bold.nii", "sub-02_ses-a_task-rest_bold.nii")
    assert not format_notices(tmp_path)
    create_bids_files(
        tmp_path, "sub-01/fmap/sub-01_dir-PA_epi.nii.gz", "sub-02/ses-a/fmap/sub-02_ses-a_phasediff.nii"
    )
    assert re.search(
        r"Field maps were found for 2 subject.*does not use them.*fMRIPrep", format_notices(tmp_path)
    )


@pytest.mark.parametrize("space_format", ["MNIPediatricAsym_cohort-{}", "MNIPediatricAsym+{}"])
@pytest.mark.parametrize(
    "atlas",
    [
        {"image": "/tpl-MNIPediatricAsym_cohort-4_res-2_dseg.nii.gz"},
        {"image": "/tpl-MNIPediatricAsym+4_dseg.nii.gz"},
        {"image": "/atlas.nii", "space": "MNIPediatricAsym:cohort-4"},
        {"image": "/atlas.nii", "space": "MNIPediatricAsym_cohort-4"},
    ],
)
def test_an_atlas_gets_the_run_of_its_own_cohort(tmp_path, space_format, atlas):
    def write_run(cohort):
        stem = f"sub-01_task-rest_space-{space_format.format(cohort)}"
        create_bids_files(
            tmp_path, CONFOUNDS, f"{stem}_desc-preproc_bold.nii.gz", f"{stem}_desc-brain_mask.nii.gz"
        )

    write_run(1)
    with raises_issue("space-mismatch", "MNIPediatricAsym+1", "MNIPediatricAsym+4"):
        discover_runs(tmp_path, "fmriprep", atlases={"a": atlas})
    write_run(4)
    (scan,) = discover_runs(tmp_path, "fmriprep", atlases={"a": atlas})[0]["01"]
    assert scan.space == "MNIPediatricAsym+4"
    assert space_format.format(4) in scan.image and space_format.format(4) in scan.mask


@pytest.mark.parametrize(
    ("endings", "expected_reason"), UNSUPPORTED_OUTPUTS.values(), ids=UNSUPPORTED_OUTPUTS
)
def test_other_programs_output_is_rejected_with_its_cause(tmp_path, endings, expected_reason):
    create_bids_files(tmp_path, *(f"sub-01_task-rest_{ending}" for ending in endings))
    with pytest.raises(StudyError, match=expected_reason):
        discover_runs(tmp_path, "fmriprep", atlases={"aal": None})


def test_fmripost_aromas_runs_need_fmripreps_confounds(tmp_path):
    create_bids_files(
        tmp_path, *(f"sub-01_task-rest_{ending}" for ending in UNSUPPORTED_OUTPUTS["fMRIPost-AROMA"][0])
    )
    defect = discover_runs(tmp_path, "fmriprep", denoise={"preset": "ica_aroma"})[1]["01"]
    assert defect.code == "missing-confounds-file" and "fMRIPost-AROMA" in defect.message


def test_spaces_and_resolutions_are_one_run(tmp_path):
    versions = [f"{SPACE_ENTITY}_res-1", f"{SPACE_ENTITY}_res-2", "space-MNI152NLin6Asym_res-2", "space-T1w"]
    names = [f"sub-01_task-rest_{version}_desc-preproc_bold.nii.gz" for version in versions]
    create_bids_files(
        tmp_path, CONFOUNDS, *names, *(name.replace("preproc_bold", "brain_mask") for name in names)
    )
    assert list_image_names(tmp_path, "fmriprep") == [names[0]]
    assert list_image_names(tmp_path, "fmriprep", atlases={"schaefer-100": None}) == [names[2]]
    (scan,) = discover_runs(tmp_path, "fmriprep", filters={"resolution": 2})[0]["01"]
    assert scan.mask.endswith(f"{SPACE_ENTITY}_res-2_desc-brain_mask.nii.gz")


@pytest.mark.parametrize(
    ("image", "confounds"),
    [
        (f"{SPACE_ENTITY}_desc-preproc_bold.nii.gz", "desc-confounds_timeseries.tsv"),
        (f"{SPACE_ENTITY}_desc-preproc_bold.nii.gz", "desc-confounds_regressors.tsv"),
        (f"bold_{SPACE_ENTITY}_preproc.nii.gz", "bold_confounds.tsv"),
    ],
)
def test_confounds_are_matched_by_entities(tmp_path, image, confounds):
    runs = [f"sub-01_task-rest_acq-mb_dir-{end}" for end in ("AP", "AP_run-1", "AP_run-10", "PA_run-1")]
    create_bids_files(
        tmp_path, *(f"{run}_{image}" for run in runs), *(f"{run}_{confounds}" for run in runs[:3])
    )
    *matched, unmatched = discover_runs(tmp_path, "fmriprep")[0]["01"]
    assert [scan.confounds.rpartition("/")[2] for scan in matched] == [
        f"{run}_{confounds}" for run in runs[:3]
    ]
    assert f"sought {runs[3]}_desc-confounds_timeseries.tsv" in unmatched.defect.message


def test_a_dangling_link_is_the_reason(tmp_path):
    for name in ("sub-01_task-rest_bold.nii.gz", "sub-02_task-rest_run-1_bold.nii.gz"):
        link = create_bids_files(tmp_path, name)
        link.unlink()
        link.symlink_to("../../.git/annex/absent")
    create_bids_files(tmp_path, "sub-02_task-rest_run-2_bold.nii.gz")
    scans, defects = discover_runs(tmp_path)
    assert defects["01"].code == "dangling-link"
    assert [bool(scan.defect) for scan in scans["02"]] == [True, False]


def test_the_t1_of_the_same_session_is_preferred(tmp_path):
    create_bids_files(tmp_path, *(f"sub-01_ses-{k}_task-rest_bold.nii" for k in "abc"))
    create_bids_files(tmp_path, *(f"sub-01_ses-{k}_T1w.nii" for k in "ab"))
    assert [scan.anatomy_stem[-1] for scan in discover_runs(tmp_path)[0]["01"]] == ["a", "b", "a"]
    assert not discover_runs(tmp_path, registration={"use_t1": False})[0]["01"][0].anatomy


@pytest.mark.parametrize(
    ("source_key", "ending", "code", "offending_value"),
    [
        ("fmriprep", "space-T1w_desc-preproc_bold.nii.gz", "space-mismatch", "T1w"),
        ("fmriprep", "desc-preproc_bold.nii.gz", "space-mismatch", "native"),
        ("fmriprep", "space-MNIInfant_cohort-1_desc-preproc_bold.nii.gz", "space-mismatch", "MNIInfant+1"),
        ("fmriprep", "space-fsLR_den-91k_bold.dtseries.nii", "no-matching-run", "dlabel"),
        ("fmriprep", "hemi-L_space-fsaverage5_bold.func.gii", "unsupported-output", "GIFTI"),
        ("fmriprep", "bold.nii.gz", "no-matching-run", "`bids`"),
        ("bids", f"{SPACE_ENTITY}_desc-preproc_bold.nii.gz", "wrong-source", "preproc"),
        ("bids", "events.tsv", "no-runs", "sub-"),
    ],
)
def test_a_directory_of_another_source_is_rejected(tmp_path, source_key, ending, code, offending_value):
    create_bids_files(tmp_path, CONFOUNDS, f"sub-01_task-rest_{ending}")
    with raises_issue(code, offending_value):
        discover_runs(tmp_path, source_key, atlases={"aal": None})


@pytest.mark.parametrize("denoise", [{"preset": "ica_aroma"}, {"high_pass": 0.1, "low_pass": 0.01}])
def test_impossible_denoising_is_rejected(tmp_path, denoise):
    create_bids_files(tmp_path, "sub-01_task-rest_bold.nii")
    with pytest.raises(StudyError, match=next(iter(denoise))):
        discover_runs(tmp_path, denoise=denoise)


def test_a_file_counts_only_in_its_own_subjects_directory(tmp_path):
    name = "sub-01_task-rest_bold.nii"
    create_bids_files(tmp_path, name, f"sub-01.bak/func/{name}")
    create_bids_files(tmp_path, *(f"sub-03/ses-{k}/func/sub-03_task-rest_bold.nii" for k in "ab"))
    scans, defects = discover_runs(tmp_path)
    assert [scan.image for scan in scans["01"]] == [f"{tmp_path}/sub-01/func/{name}"]
    assert [scan.stem for scan in scans["03"]] == [
        f"sub-03/ses-{k}/func/sub-03_ses-{k}_task-rest" for k in "ab"
    ]
    assert "named sub-01" in defects["01.bak"].message


def test_two_files_of_one_run_must_agree(tmp_path):
    unpacked = create_bids_files(tmp_path, "sub-01_task-rest_run-1_bold.nii", text="scan")
    unpacked.with_name("sub-01_task-rest_run-01_bold.nii.gz").write_bytes(gzip.compress(b"scan"))
    assert len(list_image_names(tmp_path)) == 1
    unpacked.write_text("another")
    assert discover_runs(tmp_path)[1]["01"].code == "conflicting-files"


def test_the_newer_name_of_the_confounds_is_preferred(tmp_path):
    image = f"sub-01_task-rest_{SPACE_ENTITY}_desc-preproc_bold.nii.gz"
    create_bids_files(tmp_path, image, CONFOUNDS, CONFOUNDS.replace("timeseries", "regressors"))
    assert discover_runs(tmp_path, "fmriprep")[0]["01"][0].confounds.endswith(CONFOUNDS)


def test_participants_without_the_task_are_absent_and_the_parent_table_is_used(tmp_path):
    root, tasks = tmp_path / "derivatives/fmriprep", ["rest", "nback", "nback"]
    for n, task in enumerate(tasks):
        endings = (f"{SPACE_ENTITY}_desc-preproc_bold.nii", "desc-confounds_timeseries.tsv")
        create_bids_files(root, *(f"sub-{n}_task-{task}_{ending}" for ending in endings))
    (tmp_path / "participants.tsv").write_text("participant_id\tgroup\n0\ta\n1\tb\n2\ta\n")
    atlases = {"blocks": {"image": str(write_nifti(tmp_path / "atlas.nii", build_block_labels()))}}
    cohort = {"fmriprep": str(root), "positive": "a", "filters": {"task": "rest"}, "atlases": atlases}
    assert [row.kind for row in plan_study(tmp_path, cohort, "timeseries").datasets["toy"].exclusions] == [
        "absent"
    ] * 2


def test_several_reconstructions_of_a_run_need_a_choice(tmp_path):
    names = [f"sub-01_task-rest{entity}_bold.nii" for entity in ("", "_rec-moco", "_rec-norm")]
    create_bids_files(tmp_path, *names, other := "sub-02_task-rest_rec-moco_bold.nii")
    with raises_issue("several-reconstructions", "sub-01_task-rest", "moco", "norm"):
        discover_runs(tmp_path)
    assert list_image_names(tmp_path, filters={"reconstruction": ["norm", "moco"]}) == [names[2], other]
    assert list_image_names(tmp_path, filters={"reconstruction": ""}) == [names[0]]
