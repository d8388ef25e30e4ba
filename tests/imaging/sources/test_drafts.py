"""What `connembed init` makes of each kind of directory of images."""

import numpy as np
import pytest

from connembed.scaffold.files.images import draft_image_settings, explain_missing_images
from helpers.derivative_files import CiftiStudy, write_xcpd
from helpers.imaging_studies import (
    UNSUPPORTED_OUTPUTS,
    FmriprepStudy,
    create_bids_files,
    plan_images,
    write_nifti,
)


def plan_draft(directory, atlas=None):
    settings, subjects = draft_image_settings(directory, atlas)
    discovered = plan_images(settings, directory)
    assert {f"sub-{subject}" for subject in discovered.scans} == subjects
    return discovered


def test_cifti_runs_get_a_cifti_atlas(tmp_path):
    study = CiftiStudy(tmp_path).write_files()
    directory = tmp_path / "fmriprep"
    assert plan_draft(directory, study.dlabel).scans["01"][0].surface == str(study.dtseries)
    assert plan_draft(directory, study.atlas).scans["01"][0].surface is None
    study.image.unlink()
    assert plan_draft(directory).region_counts == {"parcels": 6}
    study.dlabel.unlink()
    assert draft_image_settings(directory, None)[0]["atlases"] == {"schaefer": {"fetch": "schaefer-200-fslr"}}


def test_a_probabilistic_atlas_nearby_is_found_with_its_table(tmp_path):
    FmriprepStudy(tmp_path).write_files()
    write_nifti(tmp_path / "msdl_rois.nii", np.random.default_rng(0).random((4, 4, 4, 5)))
    (tmp_path / "msdl_rois_labels.csv").write_text("x,name\n" + "".join(f"0.5,{name}\n" for name in "abcde"))
    assert plan_draft(tmp_path / "fmriprep").region_counts == {"msdl-rois": 5}
    assert "labels" in draft_image_settings(tmp_path / "fmriprep", None)[0]["atlases"]["msdl-rois"]


def test_echoes_are_drafted_as_raw_scans(tmp_path):
    create_bids_files(tmp_path, *(f"sub-01_task-rest_echo-{echo}_bold.nii.gz" for echo in (1, 2)))
    settings, subjects = draft_image_settings(tmp_path, None)
    assert (settings.keys(), subjects) == ({"bids", "atlases"}, {"sub-01"})


def test_xcpd_is_drafted_only_for_its_real_output(tmp_path):
    for run in ("sub-01_task-rest", "sub-01_task-movie", "sub-02_task-rest"):
        write_xcpd(tmp_path, run, atlases={"Tian": 50, "Gordon": 333})
    expected = {"xcpd": str(tmp_path), "atlases": {"Gordon": {}}, "filters": {"task": "rest"}}
    assert draft_image_settings(tmp_path, None)[0] == expected
    assert plan_draft(tmp_path).region_counts == {"Gordon": 333}
    image = tmp_path / "atlas-Tian_dseg.nii.gz"
    assert draft_image_settings(tmp_path, image)[0]["atlases"] == {"Tian": {"image": str(image)}}
    (tmp_path / "dataset_description.json").unlink()
    assert draft_image_settings(tmp_path, None)[0] == expected
    for table in (*tmp_path.rglob("*_motion.tsv"), *tmp_path.rglob("*_outliers.tsv")):
        table.unlink()
    assert draft_image_settings(tmp_path, None) is None


@pytest.mark.parametrize("tool", UNSUPPORTED_OUTPUTS)
def test_other_tools_are_not_taken_for_fmriprep(tmp_path, tool):
    endings, expected_reason = UNSUPPORTED_OUTPUTS[tool]
    create_bids_files(tmp_path, *(f"sub-01_task-rest_{ending}" for ending in endings))
    if tool == "fMRIPost-AROMA":
        assert draft_image_settings(tmp_path, None)[0]["denoise"] == {"preset": "ica_aroma"}
    else:
        assert draft_image_settings(tmp_path, None) is None
        assert expected_reason in explain_missing_images(tmp_path)
