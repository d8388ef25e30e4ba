"""Real scanner EPI and a real T1 image. `pytest -s` prints the figures that docs/imaging.md gives."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from isal import igzip
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec

from connembed.config.imaging import DenoiseConfig
from connembed.datasets import phantom
from connembed.errors import ScanError
from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.images.nifti import read_volume
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.linear import RegistrationTarget, refine_affine
from connembed.imaging.preprocessing.masking import compute_brain_mask
from connembed.imaging.preprocessing.realignment import build_rigid_matrix, estimate_poses
from connembed.imaging.preprocessing.registration import register_epi_through_t1, register_epi_to_template
from connembed.imaging.preprocessing.steps import RegistrationResult, register_anatomy
from connembed.imaging.preprocessing.template import load_matching_template
from connembed.imaging.records import RegistrationLimits
from connembed.imaging.signals.confounds import read_confounds, resolve_preset, select_regressors
from helpers.imaging_studies import correlate_columns, process_first_scan, write_nifti
from helpers.moving_epi import (
    AXIAL,
    CORONAL,
    MULTIBAND,
    SAGITTAL,
    apply_motion,
    compute_pose_error,
    read_first_volume,
    read_motion_trace,
)

DATA = Path(os.environ["CONNEMBED_DATA"])
MRICRON = Path("/usr/share/mricron/templates")
SCANS = (AXIAL, CORONAL, SAGITTAL, MULTIBAND)
AAL = {"image": str(DATA / "atlases/aal.nii.gz"), "labels": str(DATA / "atlases/aal.nii.txt")}


@pytest.fixture(scope="module")
def heads():
    images = {name: correct_bias_field(read_first_volume(DATA, name)) for name in SCANS}
    warps = {name: register_epi_to_template(image) for name, image in images.items()}
    return {
        name: (image, compute_brain_mask(image, warps[name]), warps[name]) for name, image in images.items()
    }


@pytest.mark.parametrize("name", SCANS)
@pytest.mark.parametrize("trace", ["sub-01", "sub-02", "sub-03", "test-v21"])
def test_realignment(name, trace):
    image = read_first_volume(DATA, name)
    poses = read_motion_trace(DATA, trace, image, 30)
    run = apply_motion(image, poses)
    error = compute_pose_error(
        image, estimate_poses(np.moveaxis(run, 3, 0), image.with_data(run[..., 0])), poses
    )
    print(f"{name} along {trace}: {error:.3f} mm")
    assert error < 0.1


@pytest.mark.parametrize("name", [AXIAL, CORONAL, SAGITTAL])
@pytest.mark.parametrize("rotation", [(0, 0, np.pi), (0, np.pi, 0), (np.pi / 2, 0, 0), (0, 0, np.pi / 2)])
def test_a_wrong_orientation_is_caught(heads, name, rotation):
    image = Volume(
        heads[name][0].data, build_rigid_matrix(np.r_[0, 0, 0, rotation], np.zeros(3)) @ heads[name][0].affine
    )
    try:
        print(
            name,
            violation := RegistrationResult.from_warp(
                image, register_epi_to_template(image)
            ).metrics.find_violation(RegistrationLimits()),
        )
        assert violation
    except ScanError as error:
        assert "orientation" in str(error)


@pytest.mark.parametrize("name", [AXIAL, CORONAL, MULTIBAND])
def test_regions_agree_in_world_space(heads, name):
    """Against the sagittal scan; the head moved between scans, so also with that motion taken out."""
    (base, base_mask, base_warp), (image, mask, warp) = heads[SAGITTAL], heads[name]
    atlas, points = read_atlas(**AAL), base.get_coordinates(base_mask)
    target = RegistrationTarget(image.smooth_gaussian(2), image.with_data(1.0 * mask).smooth_gaussian(3))
    for kind, matrix in (
        ("as scanned", np.eye(4)),
        ("aligned", refine_affine(base.smooth_gaussian(2), target, np.eye(4), 30_000, 100, rigid=True)),
    ):
        moved_points = apply_affine(matrix, points)
        shared = image.with_data(mask).interpolate_at(moved_points, 0)
        first, second = (
            atlas.labels.interpolate_at(points[shared], 0)
            for points in (base_warp(points), warp(moved_points))
        )
        large = [k for k in range(1, 117) if min((first == k).sum(), (second == k).sum()) >= 50]
        distances = [
            np.linalg.norm(points[shared][first == k].mean(0) - points[shared][second == k].mean(0))
            for k in large
        ]
        print(
            f"{name}, {kind}: "
            f"centres of {len(large)} regions differ by a median {np.median(distances):.1f} mm"
        )
    assert np.median(distances) < 3.6  # one slice


@pytest.mark.parametrize("name", SCANS)
def test_simulated_signals_are_recovered_from_a_warped_moved_run(heads, tmp_path, name):
    """Signals are added before the head is warped. Left is checked against the scanner's own axes."""
    image, mask, warp = heads[name]
    atlas, rng = read_atlas(**AAL), np.random.default_rng(0)
    regions = warp.resample_labels(atlas.labels, image) * mask
    active_labels = [1, 2, 7, 8, 11, 12, 29, 30, 81, 82]  # odd labels are on the left
    active_labels = [
        k
        for k in active_labels
        if (regions == k).sum() * image.voxel_sizes.prod() > 0.5 * (atlas.labels.data == k).sum()
    ]
    middle = image.get_coordinates(mask)[:, 0].mean()
    assert all((image.get_coordinates(regions == k)[:, 0].mean() < middle) == k % 2 for k in active_labels)
    signals = rng.standard_normal((60, 117)) * np.isin(np.arange(117), active_labels)
    shape = phantom.draw_head_warp(rng)
    bend = Warp(
        np.eye(4),
        shape.displacement,
        from_matvec(np.eye(3), image.get_coordinates(mask).mean(0)) @ shape.displacement_affine,
    )
    points, raw = bend(image.get_coordinates()), read_first_volume(DATA, name)
    volumes = [
        raw.with_data(
            raw.with_data(raw.data * (1 + 0.02 * row[regions])).interpolate_at(points, 3, "nearest")
        ).data
        for row in signals
    ]
    run = apply_motion(raw, read_motion_trace(DATA, "sub-02", raw, 60), volumes)
    write_nifti(tmp_path / "bids/sub-01/func/sub-01_task-rest_bold.nii", run, raw.affine, repetition_time=3)
    result = process_first_scan(
        {"bids": str(tmp_path / "bids"), "atlases": {"a": AAL}, "denoise": {"preset": "none"}}, tmp_path
    )
    actual = correlate_columns(
        result.arrays["series/a"][:, np.subtract(active_labels, 1)], signals[:, active_labels]
    )
    print(f"{name}: r of {actual.min():.3f} to {actual.max():.3f} in {len(active_labels)} regions")
    assert len(active_labels) >= 6
    assert actual.min() > 0.9


@pytest.mark.skipif(not MRICRON.exists(), reason="needs Debian's mricron-data")
def test_the_t1_route_on_a_real_head_with_its_skull(tmp_path):
    """The head is tilted and far from the origin. Its EPI image is simulated from its own stripped brain."""
    pose = build_rigid_matrix(np.array([40, -70, 55, 0.25, -0.1, 0.15]), np.zeros(3))
    head, brain = (read_volume(MRICRON / name) for name in ("ch2.nii.gz", "ch2bet.nii.gz"))
    result = register_anatomy(
        write_nifti(tmp_path / "T1w.nii", head.data, pose @ head.affine), nonlinear=True
    )
    t1, warp = Volume(result.arrays["image"], result.arrays["affine"]), Warp.from_arrays(result.arrays)
    actual = load_matching_template(t1).brain.interpolate_at(warp(t1.get_coordinates())) > 0.5
    reference = Volume(brain.data, pose @ brain.affine).interpolate_at(t1.get_coordinates(), 0) > 0
    dice = 2 * (actual & reference).sum() / (actual.sum() + reference.sum())
    epi = brain.with_data((200.0 - brain.data) * (brain.data > 0)).downsample_to(3)
    points = epi.get_coordinates(epi.data > 50)
    epi = correct_bias_field(epi)
    actual = register_epi_through_t1(epi, t1, warp, register_epi_to_template(epi, nonlinear=False).matrix)
    error = np.linalg.norm(actual(points) - warp(apply_affine(pose, points)), axis=1).mean()
    print(
        f"ch2: Dice {dice:.3f} with ch2bet, "
        f"{result.record.registration_metrics}, EPI to T1 within {error:.2f} mm"
    )
    assert dice > 0.9
    assert error < 1


@pytest.mark.parametrize("path", sorted((DATA / "confounds").glob("*.tsv")), ids=lambda path: path.name[:8])
@pytest.mark.parametrize("preset", ["simple", "scrubbing", "compcor"])
def test_real_confounds_serve_each_preset(path, preset):
    columns = read_confounds(str(path), len(path.read_text().splitlines()) - 1)
    regressors = select_regressors(columns, resolve_preset(DenoiseConfig(preset=preset)))
    assert len(regressors) > 26
    assert np.isfinite(list(regressors.values())).all()


def test_1200_volumes_at_2_mm_take_under_2_gb(tmp_path):
    """A simulated raw run of 4.5 GB as floats, through every step, in a process of its own."""
    rng = np.random.default_rng(0)
    image = phantom.simulate_epi_image(phantom.draw_head_warp(rng), 2)
    header = Nifti1Image(np.broadcast_to(np.int16(0), (*image.data.shape, 1200)), image.affine).header
    header["vox_offset"], header["pixdim"][4] = 352, 0.72
    path = tmp_path / "bids/sub-01/func/sub-01_task-rest_bold.nii.gz"
    path.parent.mkdir(parents=True)
    path.with_name("sub-01_task-rest_bold.json").write_text(f'{{"SliceTiming": {[0, 0.24, 0.48] * 30}}}')
    with igzip.open(path, "wb", compresslevel=1) as file:
        file.write(header.binaryblock + bytes(4))
        for _ in range(1200):
            file.write(
                (image.data + rng.integers(0, 30, image.data.shape, np.int16)).astype("i2").tobytes("F")
            )
    code = (
        "import pathlib, resource, sys, helpers.imaging_studies as studies; root = pathlib.Path(sys.argv[1]);"
        f"result = studies.process_first_scan(dict(bids=str(root / 'bids'), atlases=dict(a={AAL})), root);"
        "print(len(result.arrays['series/a']), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path], cwd=Path(__file__).parents[1])
    path.unlink()
    volumes, megabytes = map(int, output.split())
    print(f"peak memory {megabytes} MB")
    assert volumes == 1200
    assert megabytes < 2000
