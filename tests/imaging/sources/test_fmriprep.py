"""Runs from fMRIPrep: agreement with nilearn, and irregular inputs."""

import errno
import json

import nibabel as nib
import numpy as np
import pytest
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker

from connembed.datasets import phantom
from connembed.imaging.derivatives import write_denoised_series
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.images.volume import Warp
from connembed.imaging.signals.quality_figure import write_quality_figure
from connembed.scaffold.files.images import draft_image_settings
from helpers.errors import raises_issue
from helpers.imaging_studies import (
    AFFINE,
    REGION_IDS,
    FmriprepStudy,
    assert_excluded,
    correlate_columns,
    create_bids_files,
    reorient_image,
    write_nifti,
)

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def study(tmp_path):
    return FmriprepStudy(tmp_path)


def get_series(result):
    assert result.record.exclusion_reason is None
    return result.arrays["series/a"]


@pytest.mark.parametrize(
    ("preset", "options", "band"),
    [
        ("simple", {}, {}),
        ("simple", {"global_signal": "derivatives", "motion": "power2"}, {}),
        ("simple", {"motion": "basic"}, {"low_pass": 0.1}),
        ("simple", {"motion": "basic"}, {"high_pass": 0.01, "low_pass": 0.1}),
        ("scrubbing", {}, {}),
        ("scrubbing", {"scrub": 0, "fd_threshold": 0.7}, {}),
        ("compcor", {}, {}),
        ("compcor", {"n_compcor": 2}, {}),
        ("ica_aroma", {}, {}),
    ],
)
def test_presets_equal_nilearns_masker(study, preset, options, band):
    study.table.loc[[3, 30, 34, 70, 117], "framewise_displacement"] = [0.6, 0.9, 0.6, 0.8, 0.6]
    study.table.loc[50, "std_dvars"] = 2
    study.table["non_steady_state_outlier00"] = np.eye(120)[0]
    if preset == "ica_aroma":
        study.image = (
            study.directory / "sub-01_task-rest_space-MNI152NLin6Asym_desc-smoothAROMAnonaggr_bold.nii.gz"
        )
    actual = get_series(study.write_and_process(denoise={"preset": preset, **options, **band}))
    confounds, sample_mask = load_confounds_strategy(str(study.image), preset, **options)
    masker = NiftiLabelsMasker(study.atlas, standardize="zscore_sample", t_r=2.0, **band)
    np.testing.assert_allclose(
        actual, masker.fit_transform(study.image, confounds=confounds, sample_mask=sample_mask), atol=1e-7
    )


def test_old_column_names_without_expansions_give_the_same(study):
    expected = get_series(study.write_and_process(denoise={"preset": "scrubbing"}))
    legacy_names = dict(
        zip(
            ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"),
            ["X", "Y", "Z", "RotX", "RotY", "RotZ"],
            strict=True,
        )
    )
    legacy_names |= {
        "csf": "CSF",
        "white_matter": "WhiteMatter",
        "std_dvars": "stdDVARS",
        "cosine00": "Cosine00",
    }
    legacy_names |= {"framewise_displacement": "FramewiseDisplacement"}
    study.table = study.table.filter(regex="^(?!.*(derivative|power))").rename(columns=legacy_names)
    np.testing.assert_allclose(
        get_series(study.write_and_process(denoise={"preset": "scrubbing"})), expected, atol=1e-7
    )


@pytest.mark.parametrize(
    ("header", "unit", "sidecar", "expected"),
    [
        (1500, "msec", None, 1.5),
        (1000, "msec", None, 1.0),
        (1500, "sec", None, 1.5),
        (0.8, "unknown", None, 0.8),
        (1500, "msec", 1.5, 1.5),
        (0, "sec", 1.5, 1.5),
        (1, "sec", 1.5, 1.5),
        (0, "sec", None, None),
        (1, "sec", None, None),
    ],
)
def test_repetition_time_is_never_a_default(study, header, unit, sidecar, expected):
    write_nifti(study.write_files().image, study.data, repetition_time=header, time_unit=unit)
    study.sidecar.write_text(json.dumps({"RepetitionTime": sidecar} if sidecar else {}))
    if expected:
        assert study.process_files().record.repetition_time == expected
    else:
        with raises_issue("missing-repetition-time", "repetition_time"):
            study.process_files()
    record = study.process_files(repetition_time=2.5).record
    assert (record.repetition_time, record.exclusion_reason) == (sidecar or 2.5, None)


def test_unevenly_spaced_volumes_exclude_the_run(study):
    """The header's time step is no help here: it is one number."""
    onsets = np.arange(120) * 2.0
    study.write_files().sidecar.write_text(
        json.dumps({"VolumeTiming": (onsets + 6 * (onsets // 20)).tolist()})
    )
    assert_excluded(study.process_files(), "uneven-volume-timing", "2 to 8")
    study.sidecar.write_text(json.dumps({"VolumeTiming": (1.5 * onsets).tolist()}))
    record = study.process_files().record
    assert (record.exclusion_reason, record.repetition_time) == (None, 3)


def test_fmripost_aromas_runs_are_read_like_fmripreps(study):
    aroma, name = {"preset": "ica_aroma"}, "sub-01_task-rest_space-MNI152NLin6Asym_res-2_desc-{}_bold.nii.gz"
    study.image = study.directory / name.format("smoothAROMAnonaggr")
    expected = get_series(study.write_and_process(denoise=aroma))
    study.image.rename(study.directory / name.format("nonaggrDenoised"))
    np.testing.assert_array_equal(get_series(study.process_files(denoise=aroma)), expected)


def test_the_nearest_sidecar_that_applies_takes_precedence(study):
    study.write_files()
    (study.directory.parent / "sub-01_task-rest_bold.json").write_text('{"RepetitionTime": 1.2}')
    (study.directory / "sub-01_task-rest_run-2_bold.json").write_text('{"RepetitionTime": 3}')
    assert study.process_files().record.repetition_time == 1.2


def test_an_atlas_on_another_grid_keeps_every_column(study):
    expected = get_series(study.write_and_process())
    fine = np.pad(np.kron(study.labels, np.ones((4, 4, 4), np.int16)), ((0, 0), (0, 0), (0, 40)))
    fine[0, 0, 0] = 30  # lost in resampling
    fine[:8, :8, 50:] = 31  # outside the field of view
    fine[8:16, :8, 36:52] = 32  # a quarter inside
    write_nifti(study.atlas, fine, AFFINE @ nib.affines.from_matvec(np.eye(3) / 4, [-0.375] * 3))
    result = study.process_files()
    np.testing.assert_allclose(get_series(result)[:, :6], expected, atol=1e-9)
    np.testing.assert_allclose(result.arrays["coverage/a"], [1] * 6 + [0, 0, 0.25])
    assert np.isnan(get_series(result)[:, 6:]).all()
    assert result.record.missing_regions == {"a": [30, 31, 32]}


def test_an_atlas_outside_the_image_excludes_the_run(study):
    write_nifti(study.write_files().atlas, study.labels, nib.affines.from_matvec(4 * np.eye(3), [200, 0, 0]))
    assert_excluded(study.process_files(), "no-atlas-overlap")


@pytest.mark.parametrize("axes", ["LAS", "LSP", "PSL", "IRA"])
def test_axes_and_scaled_integers_give_the_same_regions(study, axes):
    expected = get_series(study.write_and_process())
    write_nifti(study.image, *reorient_image(study.data, AFFINE, axes), dtype=np.int16)
    assert nib.load(study.image).dataobj.slope != 1
    np.testing.assert_allclose(get_series(study.process_files()), expected, atol=1e-3)


def test_several_atlases_cost_one_pass(study, monkeypatch):
    expected, read_lengths = get_series(study.write_and_process()), []
    volumes = NiftiFile.iter_volumes
    monkeypatch.setattr(
        NiftiFile,
        "iter_volumes",
        lambda self: (read_lengths.append(self.volume_count) or v for v in volumes(self)),
    )
    halves = write_nifti(
        study.root / "halves.nii", np.where(study.labels > 5, 2, study.labels > 0).astype(np.int16)
    )
    result = study.process_files(atlases={"halves": {"image": str(halves)}, "a": {"image": str(study.atlas)}})
    assert read_lengths.count(120) == 121  # the first volume is also read for the picture
    np.testing.assert_allclose(get_series(result), expected, atol=1e-9)
    assert result.arrays["series/halves"].shape == (120, 2)


def test_unusable_voxels_are_left_out_of_mean_and_coverage(study):
    study.data[1, 1, 1] = np.nan
    study.data[1, 1, 2, 60] = np.nan
    study.data[1, 1, 3, 70] = np.inf
    study.data[1, 1, 4] = 0
    mask = np.ones(study.labels.shape, np.uint8)
    mask[1, 1, 5] = 0
    write_nifti(study.image.with_name(study.image.name.replace("preproc_bold", "brain_mask")), mask)
    result = study.write_and_process()
    usable = study.labels == REGION_IDS[0]
    usable[1, 1, 1:6] = False
    np.testing.assert_allclose(result.arrays["means/a"][:, 0], study.data[usable].mean(axis=0))
    assert result.arrays["coverage/a"][0] == 155 / 160


def test_a_constant_region_is_missing(study):
    study.data[study.labels == REGION_IDS[1]] = 500.1
    assert study.write_and_process(denoise={"low_pass": 0.2}).record.missing_regions == {"a": [REGION_IDS[1]]}


def test_mean_displacement_skips_the_first_row_and_unsteady_volumes(study):
    assert study.write_and_process().record.mean_displacement == pytest.approx(0.1)
    study.table.loc[1:2, "framewise_displacement"] = 5
    record = study.write_and_process(dummy_scans=2).record
    assert (record.mean_displacement, record.retained_count) == (pytest.approx(0.1), 118)


def test_too_few_retained_volumes_exclude_the_run(study):
    narrow_band = {"high_pass": 0.01, "low_pass": 0.08}
    assert_excluded(study.write_and_process(denoise=narrow_band), "too-few-degrees-of-freedom")
    study.table.loc[30:, "framewise_displacement"] = 1
    assert_excluded(study.write_and_process(denoise={"preset": "scrubbing"}), "too-much-censored", "75%")
    lenient = {"denoise": {"preset": "scrubbing"}, "quality": {"max_censored": 1, "min_seconds": 0}}
    assert_excluded(study.write_and_process(**lenient), "too-few-degrees-of-freedom", 35, 30)
    study.table["framewise_displacement"] = 1
    assert_excluded(study.write_and_process(**lenient), "run-too-short", 0)


def test_censored_ends_are_trimmed_and_censored_values_never_leak(study, tmp_path):
    denoise = {"preset": "none", "censor": True, "high_pass": 0.01, "low_pass": 0.1}
    censored = [*range(7), 40, 41, *range(111, 120)]
    study.table.loc[censored, "framewise_displacement"] = 2
    trimmed = FmriprepStudy(tmp_path / "trimmed")
    trimmed.data, trimmed.table = study.data[..., 7:111].copy(), study.table[7:111]
    study.data[..., censored] *= 3
    np.testing.assert_allclose(
        get_series(study.write_and_process(denoise=denoise)),
        get_series(trimmed.write_and_process(denoise=denoise)),
        atol=1e-9,
    )


def test_a_row_too_many_excludes_with_both_counts(study):
    study.data = study.data[..., :-1]
    assert_excluded(study.write_and_process(), "length-mismatch", 120, 119)


def test_a_short_run_needs_no_cosines(tmp_path):
    study = FmriprepStudy(tmp_path, volume_count=60, repetition_time=1.0)
    assert not study.table.filter(like="cosine").size
    assert study.write_and_process(quality={"min_seconds": 60}).record.degrees_of_freedom == 60 - 26 - 1


def test_defaults_leave_an_ordinary_short_run_most_degrees_of_freedom(tmp_path):
    result = FmriprepStudy(tmp_path, volume_count=100).write_and_process()
    assert (get_series(result).shape, result.record.degrees_of_freedom) == ((100, 6), 70)


def test_a_cutoff_above_nyquist_is_dropped_and_recorded(tmp_path):
    study = FmriprepStudy(tmp_path, repetition_time=6.0)
    result = study.write_and_process(denoise={"high_pass": 0.01, "low_pass": 0.1})
    assert any("low-pass edge of 0.1 Hz was dropped" in note for note in result.record.notes)
    assert (
        correlate_columns(
            get_series(result), get_series(study.write_and_process(denoise={"high_pass": 0.01}))
        )
        > 1 - 1e-12
    ).all()


@pytest.mark.parametrize(
    ("corrupt", "code", "offending_value"),
    [
        (lambda s: write_nifti(s.image, s.data[..., 0]), "wrong-image-shape", "bold.nii.gz"),
        (lambda s: s.image.write_bytes(s.image.read_bytes()[:-90_000]), "truncated-file", "bold.nii.gz"),
        (lambda s: s.image.write_bytes(s.image.read_bytes()[:-8] + bytes(8)), "corrupt-file", "bold.nii.gz"),
        (lambda s: s.image.write_text("/annex/objects/MD5E-s1--0.nii.gz"), "corrupt-file", "bold.nii.gz"),
        (lambda s: write_nifti(s.image, s.data, None), "missing-orientation", "bold.nii.gz"),
        (lambda s: write_nifti(s.image, s.data * np.nan), "no-atlas-overlap", "atlas"),
        (lambda s: s.sidecar.write_text("{,}"), "invalid-sidecar", "task-rest_bold.json"),
        (lambda s: s.confounds.write_text(""), "corrupt-file", "confounds_timeseries.tsv"),
        (
            lambda s: s.confounds.write_text(s.confounds.read_text().replace("csf", "x")),
            "missing-confound",
            "csf",
        ),
    ],
)
def test_an_invalid_file_excludes_with_its_cause(study, tmp_path, corrupt, code, offending_value):
    corrupt(study.write_files())
    result = study.process_files()
    assert_excluded(result, code, offending_value)
    result.record.source_file = "run"
    write_denoised_series(tmp_path / "series.tsv", result, "a", {})
    write_quality_figure(tmp_path / "scan.png", "run", result, False)
    assert (tmp_path / "series.tsv").read_text() == ""


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), OSError(errno.EACCES, "Denied")])
@pytest.mark.parametrize("failing_file", ["image", "sidecar", "confounds"])
def test_a_system_error_fails_the_job_and_excludes_nothing(study, monkeypatch, error, failing_file):
    failing_path = getattr(study.write_files(), failing_file)

    def fail_on_path(open_file):
        def open_or_fail(path, *args, **kwargs):
            if str(path) == str(failing_path):
                raise error
            return open_file(path, *args, **kwargs)

        return open_or_fail

    with monkeypatch.context() as patch, raises_issue("unreadable-input", failing_path.name):
        patch.setattr("io.open", fail_on_path(open))
        patch.setattr("builtins.open", fail_on_path(open))
        study.process_files()
    assert study.process_files().record.exclusion_reason is None


def test_a_memory_error_fails_the_job(study, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    study.write_files()
    monkeypatch.setattr("connembed.imaging.signals.regions._select_evenly", raise_memory_error)
    with pytest.raises(MemoryError):
        study.process_files()


def test_different_templates_are_both_named(study):
    record = study.write_and_process(
        atlases={"a": {"image": str(study.atlas), "space": "MNI152NLin6Asym"}}
    ).record
    assert any("MNI152NLin2009cAsym" in note and "MNI152NLin6Asym" in note for note in record.notes)


def test_a_run_without_a_repetition_time_among_others_is_excluded(study):
    write_nifti(study.write_files().image, study.data, repetition_time=1)
    study.sidecar.unlink()
    _, image = (
        create_bids_files(study.root / "fmriprep", path.name.replace("sub-01", "sub-02"))
        for path in (study.confounds, study.image)
    )
    with raises_issue("missing-repetition-time"):  # a corrupt run does not hide that no run has one
        study.process_files()
    write_nifti(image, study.data)
    assert_excluded(study.process_files(), "missing-repetition-time", "repetition_time")


@pytest.mark.parametrize("subdirectory", ["", "sub-01"])
def test_a_flat_directory_gives_the_same_series(study, subdirectory):
    expected, root = get_series(study.write_and_process()), study.root / "fmriprep"
    for path in list(study.directory.iterdir()):
        path.rename(root / subdirectory / path.name)
    assert draft_image_settings(root, study.atlas)[1] == {"sub-01"}
    np.testing.assert_array_equal(get_series(study.process_files()), expected)


@pytest.mark.parametrize("is_demeaned", [False, True])
def test_without_a_mask_file_air_and_dropout_do_not_count_as_coverage(study, is_demeaned):
    """Region 1 is in the brain, 2 in a frontal signal dropout, and 3 in the air."""
    head, rng = phantom.simulate_epi_image(Warp.from_matrix(np.eye(4)), 6), np.random.default_rng(0)
    points, centers = head.get_coordinates(), np.array([[30, -30, 20], [0, 50, -5], [80, 75, 80]])
    distances = np.linalg.norm(points[:, None] - centers, axis=2)
    labels = head.with_data(((distances < 12) @ [1, 2, 3]).astype(np.int16)).data
    intensity = head.data * head.with_data(distances[:, 1] > 25).data
    noise = rng.normal(0, 10, (*labels.shape, 120))
    data = noise * (intensity > 450)[..., None] if is_demeaned else np.abs(intensity[..., None] + noise)
    write_nifti(study.write_files().image, data.astype(np.float32), head.affine)
    write_nifti(study.atlas, labels, head.affine)
    result = study.process_files()
    np.testing.assert_allclose(result.arrays["coverage/a"], [1, 0, 0], atol=0.05)
    assert result.record.missing_regions == {"a": [2, 3]}
