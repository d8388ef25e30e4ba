"""Simulated raw runs, whose motion, shape and signals are known."""

import json

import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine
from nilearn.interfaces.fmriprep import load_confounds_strategy

from connembed.datasets import phantom
from connembed.imaging.images.volume import Warp
from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.masking import compute_brain_mask
from connembed.imaging.preprocessing.realignment import (
    build_rigid_matrix,
    compute_motion_parameters,
    estimate_poses,
)
from connembed.imaging.preprocessing.registration import register_epi_to_template
from connembed.imaging.signals.confounds import MOTION_COLUMNS
from connembed.imaging.signals.quality_figure import format_measures, write_quality_figure
from helpers import scan_artifacts
from helpers.imaging_studies import (
    assert_excluded,
    correlate_columns,
    process_first_scan,
    reorient_image,
    write_nifti,
)
from helpers.real_heads import ReferenceHead

CONFOUNDS_PATH = "derivatives/sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv"


class RawStudy:
    def __init__(self):
        rng = np.random.default_rng(5)
        self.head, self.atlas = phantom.draw_head_warp(rng), phantom.build_wedge_atlas(4)
        self.image = phantom.simulate_epi_image(self.head, 6)
        self.signals = rng.standard_normal((50, 8))
        self.motion = phantom.draw_motion_parameters(rng, 50) * 4
        self.poses = phantom.build_poses(self.motion)
        regions = self.head.resample_labels(self.atlas, self.image)
        self.run = phantom.simulate_run(self.image, regions, 0.02 * self.signals, self.poses, 8, rng)

    def process_files(self, root, run=None, affine=None, sidecar=None, **settings):
        path = root / "bids/sub-01/func/sub-01_task-rest_bold.nii"
        write_nifti(path, self.run if run is None else run, self.image.affine if affine is None else affine)
        path.with_suffix(".json").write_text(json.dumps(sidecar or {}))
        atlases = {"a": {"image": str(write_nifti(root / "atlas.nii", *self.atlas))}}
        cohort = {"bids": str(root / "bids"), "atlases": atlases, "denoise": {"preset": "none"}}
        return process_first_scan(cohort | settings, root)

    def assert_recovered(self, result, skipped=0):
        assert result.record.exclusion_reason is None
        assert correlate_columns(result.arrays["series/a"], self.signals[skipped:]).min() > 0.9


@pytest.fixture(scope="module")
def raw():
    return RawStudy()


def read_confounds_table(root):
    return pd.read_csv(root / CONFOUNDS_PATH, sep="\t")


@pytest.mark.parametrize("axes", ["LAS", "LSP", "PSL"])
def test_left_and_right_signals_are_recovered_from_oblique_off_center_scans(raw, tmp_path, axes):
    distant_pose = build_rigid_matrix(np.array([300, -200, 150, 0.25, 0.1, -0.1]), phantom.HEAD_CENTER)
    result = raw.process_files(tmp_path, *reorient_image(raw.run, distant_pose @ raw.image.affine, axes))
    raw.assert_recovered(result)
    steps = np.abs(np.diff(raw.motion, axis=0)) @ [1, 1, 1, 50, 50, 50]
    # Strong activity in regions this large is estimated as a little motion: about 0.015 mm in each parameter.
    assert result.record.mean_displacement == pytest.approx(steps.mean(), abs=0.12)
    assert result.record.registration_route == "direct"


def test_the_t1_route_and_its_fallback(raw, tmp_path):
    t1 = phantom.simulate_t1_image(raw.head, 4, np.random.default_rng(0))
    t1_pose = build_rigid_matrix(np.array([20, -30, 10, 0.15, 0, 0.1]), phantom.HEAD_CENTER)
    path = write_nifti(tmp_path / "bids/sub-01/anat/sub-01_T1w.nii", t1.data, t1_pose @ t1.affine)
    raw.assert_recovered(result := raw.process_files(tmp_path))
    assert result.record.registration_route == "T1"
    assert {f"sections/{layer}" for layer in ("scan", "mask", "atlas", "t1")} <= result.arrays.keys()
    assert list(format_measures(result.record))[:2] == [
        "Route: T1",
        f"Misregistration: {result.record.misregistration:.1f} mm",
    ]
    write_quality_figure(tmp_path / "scan.png", "run", result, True)
    assert (tmp_path / "scan.png").stat().st_size > 50_000
    path.write_bytes(path.read_bytes()[:9000])
    raw.assert_recovered(result := raw.process_files(tmp_path))
    assert result.record.registration_route == "direct"
    assert "T1 image was not used: sub-01_T1w.nii is truncated" in result.record.notes[0]


def test_a_run_that_does_not_align_to_its_t1_takes_the_direct_route(raw, tmp_path):
    """The T1 image is valid, but it is another participant's, whose head is smaller."""
    t1 = phantom.simulate_t1_image(raw.head, 5, np.random.default_rng(0))
    write_nifti(
        tmp_path / "bids/sub-01/anat/sub-01_T1w.nii", t1.data, np.diag([0.86, 0.86, 0.86, 1]) @ t1.affine
    )
    raw.assert_recovered(result := raw.process_files(tmp_path))
    assert result.record.registration_route == "direct"
    assert "the run did not align to it" in result.record.notes[0]


def test_echoes_are_combined_by_t2star_weighting(raw, tmp_path):
    """T2* is 40 ms throughout, and each echo has noise of its own. So the mean and the noise are known."""
    rng, times = np.random.default_rng(1), np.array([0.012, 0.03, 0.048])
    decay, no_regions = np.exp(-times / 0.04), np.zeros(raw.image.data.shape, int)
    for echo, (time, fraction) in enumerate(zip(times, decay, strict=True), 1):
        image = raw.image.with_data(raw.image.data * fraction)
        run = phantom.simulate_run(image, no_regions, np.zeros((20, 0)), raw.poses[:20], 30, rng)
        path = write_nifti(
            tmp_path / f"bids/sub-01/func/sub-01_task-rest_echo-{echo}_bold.nii", run, image.affine, 5
        )
        path.with_suffix(".json").write_text(json.dumps({"EchoTime": time}))
    cohort = {"bids": str(tmp_path / "bids"), "denoise": {"preset": "none"}}
    cohort["atlases"] = {"a": {"image": str(write_nifti(tmp_path / "atlas.nii", *raw.atlas))}}
    combined, single = (
        process_first_scan(cohort, tmp_path),
        process_first_scan(cohort | {"filters": {"echo": 2}}, tmp_path),
    )
    assert (combined.record.echo_count, single.record.echo_count, combined.record.exclusion_reason) == (
        3,
        None,
        None,
    )
    weights = times * decay / (times @ decay)
    relative_mean = combined.arrays["means/a"].mean() / single.arrays["means/a"].mean()
    assert relative_mean == pytest.approx(weights @ decay / decay[1], rel=0.015)
    noise = [np.diff(result.arrays["carpet"], axis=0).std() for result in (combined, single)]
    assert noise[0] / noise[1] == pytest.approx(np.linalg.norm(weights), abs=0.06)


def test_non_steady_volumes_are_dropped_and_nilearn_reads_the_confounds(raw, tmp_path):
    run = raw.run * np.r_[1.3, 1.1, np.ones(48)].astype(np.float32)
    run[15, 18, 15, 20] = np.nan
    raw.assert_recovered(raw.process_files(tmp_path, run), skipped=2)
    (tmp_path / CONFOUNDS_PATH).rename(tmp_path / "sub-01_task-rest_desc-confounds_timeseries.tsv")
    image = write_nifti(tmp_path / "sub-01_task-rest_space-MNI_desc-preproc_bold.nii.gz", run[:2, :2, :2])
    table, sample_mask = load_confounds_strategy(str(image), "simple")
    assert (table.shape, sample_mask[0]) == ((50, 27), 2)


def test_a_failed_registration_is_caught_and_motion_still_written(raw, tmp_path):
    result = raw.process_files(tmp_path, affine=np.diag([-1, 1, -1, 1]) @ raw.image.affine)
    assert_excluded(result, "registration-failed")
    assert read_confounds_table(tmp_path)[list(MOTION_COLUMNS)].shape == (50, 6)


@pytest.mark.parametrize(
    ("corrupt", "codes"),
    [
        (lambda run: run[..., 0], ["wrong-image-shape"]),
        (lambda run: run * 0, ["blank-image"]),
        (lambda run: run * (np.arange(50) != 40).astype(np.int16), ["realignment-failed"]),
        (
            lambda run: np.random.default_rng(0).normal(500, 50, run.shape),
            ["realignment-failed", "registration-failed"],
        ),
        (lambda run: run[:, :, 14:17], ["realignment-failed", "registration-failed"]),
    ],
)
def test_what_is_not_a_head_is_excluded(raw, tmp_path, corrupt, codes):
    assert raw.process_files(tmp_path, corrupt(raw.run)).exclusion_code in codes
    assert {*MOTION_COLUMNS, "framewise_displacement"} <= set(read_confounds_table(tmp_path))


def test_slice_timing_comes_from_the_sidecar(raw, tmp_path):
    times = np.linspace(0, 1.9, 30).tolist()
    assert raw.process_files(tmp_path, sidecar={"SliceTiming": times}).record.slice_timing_corrected
    record = raw.process_files(tmp_path, sidecar={"SliceTiming": times[1:]}).record
    assert not record.slice_timing_corrected
    assert any("29 entries for 30 slices" in note for note in record.notes)


def test_motion_is_recovered_through_a_large_jump(raw):
    rng = np.random.default_rng(0)
    image = phantom.simulate_epi_image(raw.head, 4)
    motion = phantom.draw_motion_parameters(rng, 8) * 5
    motion[4:] += [6, -4, 3, 0.08, -0.05, 0.06]
    poses = phantom.build_poses(motion)
    run = phantom.simulate_run(image, np.zeros(image.data.shape, int), np.zeros((8, 0)), poses, 10, rng)
    actual = compute_motion_parameters(estimate_poses(np.moveaxis(run, 3, 0), image), phantom.HEAD_CENTER)
    assert np.abs((actual - motion) * [1, 1, 1, 50, 50, 50]).max() < 0.1


def test_the_nonlinear_step_reduces_the_error_and_is_deterministic(raw):
    image = correct_bias_field(phantom.simulate_epi_image(raw.head, 4))
    points, warp = image.get_coordinates(compute_brain_mask(image, raw.head)), register_epi_to_template(image)
    linear, nonlinear = (
        np.linalg.norm(estimated - raw.head(points), axis=1).mean()
        for estimated in (apply_affine(warp.matrix, points), warp(points))
    )
    assert nonlinear < 0.75 * linear
    np.testing.assert_array_equal(register_epi_to_template(image).displacement, warp.displacement)


def test_the_nonlinear_step_does_not_follow_noise_in_a_brain_without_contrast(raw):
    uniform = phantom.simulate_epi_image(raw.head, 6, (900, 900, 900))
    head = ReferenceHead(uniform, uniform.data > 450, raw.head)
    warp = register_epi_to_template(
        correct_bias_field(scan_artifacts.add_noise(uniform, head.brain, np.random.default_rng(0), 0.05))
    )
    assert head.compute_error(warp) < head.compute_error(Warp.from_matrix(warp.matrix)) + 0.3
