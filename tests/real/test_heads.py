"""Real heads from three vendors' scanners, through every step.

`pytest -s` prints the figures in docs/imaging.md.
Each run's picture is left in pytest's temporary directory (`--basetemp` chooses it), to be looked at.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.images.nifti import read_volume
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.preprocessing.bias_field import correct_bias_field, normalize_t1_intensity
from connembed.imaging.preprocessing.intensity_model import build_t1_model
from connembed.imaging.preprocessing.metrics import measure_registration
from connembed.imaging.preprocessing.registration import register_t1_to_template
from connembed.imaging.preprocessing.steps import T1_LIMITS, realign_and_register, register_anatomy
from connembed.imaging.preprocessing.template import load_template
from connembed.imaging.signals.quality_figure import write_quality_figure
from helpers import scan_artifacts
from helpers.imaging_studies import correlate_columns, process_first_scan, write_nifti
from helpers.real_heads import HEADS, ReferenceHead, read_head_volume, register_real_head

DATA = Path(os.environ["CONNEMBED_DATA"])
AAL = {"image": str(DATA / "atlases/aal.nii.gz"), "labels": str(DATA / "atlases/aal.nii.txt")}
THALAMI = (77, 78)
WITH_T1 = ("philips", "siemens64")


def process_head(root, name, t1=None):
    """A head's run. A scan of one or two volumes is repeated, with a little noise, to make one."""
    path = root / "bids/sub-01/func/sub-01_task-rest_bold.nii.gz"
    path.parent.mkdir(parents=True)
    if name.removeprefix("heads/").removesuffix("_bold") in WITH_T1:
        shutil.copy(DATA / f"{name}.nii.gz", path)
    else:
        image = read_head_volume(DATA, name)
        run = image.data[..., None] * np.random.default_rng(0).normal(1, 0.01, (*image.data.shape, 20))
        write_nifti(path := path.with_suffix(""), run.astype(np.float32), image.affine)
    shutil.copy(DATA / f"{name}.json", path.parent / "sub-01_task-rest_bold.json")
    if t1:
        (root / "bids/sub-01/anat").mkdir()
        shutil.copy(DATA / f"heads/{t1}_T1w.nii.gz", root / "bids/sub-01/anat/sub-01_T1w.nii.gz")
    short = {"denoise": {"preset": "none"}, "quality": {"min_seconds": 0}}
    cohort = {"bids": str(root / "bids"), "atlases": {"aal": AAL}}
    result = process_first_scan(cohort if "philips" in name else cohort | short, root)
    write_quality_figure(root / "picture.png", name, result, is_simulated=False)
    return result


@pytest.mark.parametrize("name", HEADS)
def test_every_head_is_included_with_both_thalami(tmp_path, name):
    result, head = process_head(tmp_path, name), register_real_head(DATA, name)
    covered = result.arrays["coverage/aal"][np.subtract(THALAMI, 1)]
    in_view = read_atlas(**AAL).resample_to(head.image, head.warp).fraction_in_view[np.subtract(THALAMI, 1)]
    print(
        f"\n{name}: {tuple(result.record.registration_metrics)}; "
        f"thalami covered {covered.round(3)}, in view {in_view.round(3)}"
    )
    assert result.record.exclusion_reason is None
    assert result.record.overlap >= 0.9
    assert (covered >= 0.9 * in_view).all()


def test_the_phantom_is_excluded(tmp_path):
    record = process_head(tmp_path, "heads/phantom_bold").record
    print(f"\nphantom: {record.exclusion_reason}")
    assert "registration failed" in record.exclusion_reason


@pytest.mark.parametrize("name", WITH_T1)
def test_both_t1_images_are_used_and_the_routes_agree(tmp_path, name):
    result = process_head(tmp_path, f"heads/{name}_bold", name)
    assert (result.record.exclusion_reason, result.record.registration_route) == (None, "T1")
    assert (result.arrays["coverage/aal"][np.subtract(THALAMI, 1)] >= 0.9).all()
    image_path, anatomy_path = str(DATA / f"heads/{name}_bold.nii.gz"), tmp_path / "anatomy.npz"
    register_anatomy(DATA / f"heads/{name}_T1w.nii.gz", True).write_file(anatomy_path)
    direct, through = (
        realign_and_register(image_path, anatomy_path=path).arrays for path in (None, anatomy_path)
    )
    grid = read_head_volume(DATA, f"heads/{name}_bold")
    distance = ReferenceHead(grid, direct["mask"], Warp.from_arrays(direct)).compute_error(
        Warp.from_arrays(through)
    )
    print(
        f"\n{name} through its T1: {tuple(result.record.registration_metrics)}; "
        f"the routes lie {distance:.2f} mm apart"
    )
    assert distance < 3


@pytest.mark.parametrize("t1", [None, "philips"])
def test_left_and_right_regions_correlate(tmp_path, t1):
    """AAL's first 108 labels are pairs. Those outside the field of view are left out."""
    series = process_head(tmp_path, "heads/philips_bold", t1).arrays["series/aal"][:, :108]
    pairs = correlate_columns(series[:, ::2], series[:, 1::2])
    print(f"\nT1 {t1}: mean r of {np.nanmean(pairs):.3f} over {np.isfinite(pairs).sum()} pairs")
    assert np.nanmean(pairs) >= 0.65


@pytest.mark.parametrize("name", WITH_T1)
def test_a_t1_image_with_simulated_artifacts_is_still_registered(name):
    """Fifteen draws of bias, noise, poor contrast, tilt and head size, against the original's fit."""
    original = read_volume(DATA / f"heads/{name}_T1w.nii.gz").downsample_to(2)
    matrix = register_t1_to_template(correct_bias_field(original), nonlinear=False).matrix
    brain, errors = load_template(3).brain.resample_to(original, matrix).data > 0.5, []
    for draw in range(15):
        rng = np.random.default_rng([15, draw])
        image = scan_artifacts.reduce_contrast(original, brain, rng.uniform(0.5, 1))
        image = scan_artifacts.add_bias_field(image, brain, rng, rng.uniform(1, 3))
        image = scan_artifacts.add_noise(image, brain, rng, rng.uniform(0, 0.12))
        tilt = scan_artifacts.draw_tilt(rng) @ np.diag([*[rng.uniform(0.9, 1.08)] * 3, 1])
        image = correct_bias_field(Volume(image.data, tilt @ image.affine))
        warp = register_t1_to_template(image, nonlinear=False)
        errors.append(
            ReferenceHead(image, brain, Warp.from_matrix(matrix @ np.linalg.inv(tilt))).compute_error(warp)
        )
        assert not measure_registration(
            normalize_t1_intensity(image, warp), warp, None, build_t1_model
        ).find_violation(T1_LIMITS)
    print(f"\n{name}: errors of {min(errors):.1f} to {max(errors):.1f} mm")
    assert max(errors) < 3
