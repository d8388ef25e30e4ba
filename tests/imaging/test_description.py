"""The methods text and the record of denoising say what the settings and the files say."""

import json

from connembed.config.imaging import ImagingConfig
from connembed.imaging.scans import PlannedAtlas
from connembed.imaging.sources.registry import find_image_source
from helpers.derivative_files import write_xcpd
from helpers.imaging_studies import create_bids_files


def describe_methods(settings, **atlas_kinds):
    config = ImagingConfig(**settings)
    atlases = {
        name: PlannedAtlas("", None, "", 0, kind) for name, kind in (atlas_kinds or {"a": "labels"}).items()
    }
    return " ".join(find_image_source(config).describe_methods(config, atlases))


def summarize_denoising(settings):
    config = ImagingConfig(**settings)
    return find_image_source(config).summarize_denoising(config)


def test_the_text_describes_only_the_steps_that_ran(tmp_path):
    raw = {"bids": str(tmp_path)}
    assert "through the person's T1" in describe_methods(
        raw
    ) and "(a) was the mean of its voxels" in describe_methods(raw)
    assert not any(
        word in describe_methods(raw) for word in ("echoes", "censored", "filter", "least-squares", "CIFTI")
    )
    create_bids_files(tmp_path, "sub-01_task-rest_echo-1_bold.nii", "sub-01_task-rest_echo-2_bold.nii")
    assert "T2* weighting" in describe_methods(raw) and "T2*" not in describe_methods(
        raw | {"filters": {"echo": 2}}
    )
    minimal = describe_methods(
        raw | {"registration": {"use_t1": False, "nonlinear": False}, "slice_timing": False}
    )
    assert not any(word in minimal for word in ("T1", "non-linear", "slice"))
    actual = describe_methods(
        {"fmriprep": ".", "denoise": {"preset": "scrubbing", "low_pass": 0.1}},
        b="maps",
        msdl="maps",
        s="surface",
    )
    for words in (
        "fMRIPrep",
        "(b, msdl) was its coefficient",
        "(s) was the mean of its CIFTI",
        "0.5 mm",
        "0.1 Hz",
    ):
        assert words in actual


def test_denoising_is_plain_values_with_none_for_the_unknown(tmp_path):
    actual = summarize_denoising(
        {"fmriprep": ".", "denoise": {"preset": "scrubbing", "global_signal": "basic"}}
    )
    assert json.loads(json.dumps(actual)) == actual
    assert [actual[key] for key in ("wm_csf", "global_signal", "censor", "low_pass")] == [
        "full",
        "basic",
        True,
        0,
    ]
    write_xcpd(tmp_path)
    reference = summarize_denoising({"xcpd": str(tmp_path)})
    assert reference.keys() == actual.keys()
    assert [reference[key] for key in ("preset", "global_signal", "low_pass")] == ["27P", "basic", 0.08]
    assert "(Gordon) with XCP-D" in describe_methods({"xcpd": str(tmp_path)})
    design = next(tmp_path.rglob("*_design.tsv"))
    design.write_text("trans_x\tcsf\n0\t0\n")
    assert summarize_denoising({"xcpd": str(tmp_path)})["global_signal"] == "none"
    design.unlink()
    assert summarize_denoising({"xcpd": str(tmp_path)})["global_signal"] is None
