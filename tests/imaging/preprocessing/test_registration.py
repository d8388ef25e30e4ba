"""Simulated heads with the artifacts of real scanners: each must be masked and registered, or be excluded."""

import numpy as np
import pytest

from connembed.config.imaging import DenoiseConfig, QualityConfig
from connembed.datasets import phantom
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.registration import register_epi_to_template
from connembed.imaging.preprocessing.steps import RegistrationResult, register_anatomy
from connembed.imaging.preprocessing.template import load_template
from connembed.imaging.records import RegistrationLimits, RegistrationMetrics
from connembed.imaging.signals.quality import DenoisingSettings, denoise_and_check_run
from helpers import scan_artifacts
from helpers.imaging_studies import assert_excluded, write_nifti
from helpers.real_heads import ReferenceHead, run_trial

THALAMI = np.array([[-11, -18, 8], [11, -18, 8]])


def simulate_head(intensities=(900, 680, 1200)):
    rng = np.random.default_rng(0)
    warp = phantom.draw_head_warp(rng)
    image = phantom.simulate_epi_image(warp, 6, intensities)
    brain = image.with_data(load_template(3).brain.interpolate_at(warp(image.get_coordinates())) > 0.5).data
    return ReferenceHead(scan_artifacts.add_noise(image, brain, rng, 0.02), brain, warp)


def darken_center(head):
    """As under a 64-channel coil: the middle of the brain has under a third of the gain at its surface."""
    radii = np.linalg.norm(head.warp(head.image.get_coordinates()) - phantom.HEAD_CENTER, axis=1)
    return head._replace(
        image=head.image.with_data(head.image.data.ravel() * 3.5 ** np.minimum(radii / 75, 1.1) ** 2)
    )


def add_neck(head):
    return ReferenceHead(*scan_artifacts.add_neck(*head, np.random.default_rng(0), 0.8), head.warp)


def tilt_head(head):
    tilt = phantom.build_rigid_matrix(np.array([80, -120, 60, 0.6, 0.25, -0.25]), np.zeros(3))
    warp = head.warp._replace(matrix=head.warp.matrix @ np.linalg.inv(tilt))
    return ReferenceHead(Volume(head.image.data, tilt @ head.image.affine), head.brain, warp)


@pytest.mark.parametrize(
    ("intensities", "corrupt"),
    [
        pytest.param((900, 680, 1200), darken_center, id="a multi-channel coil"),
        pytest.param((900, 830, 1030), tilt_head, id="little contrast, and a tilt"),
        pytest.param((400, 280, 1500), lambda head: head, id="spin echo"),
        pytest.param((800, 950, 500), add_neck, id="T1 weighting, and a neck"),
    ],
)
def test_a_head_is_masked_whole_registered_and_accepted(intensities, corrupt):
    head = corrupt(simulate_head(intensities))
    image = correct_bias_field(head.image)
    warp, mask, metrics = RegistrationResult.from_warp(image, register_epi_to_template(image))
    assert head.compute_error(warp) < 3
    assert metrics.find_violation(RegistrationLimits()) is None
    assert 2 * (mask & head.brain).sum() / (mask.sum() + head.brain.sum()) > 0.9
    for center in THALAMI:
        assert mask.ravel()[np.linalg.norm(head.warp(image.get_coordinates()) - center, axis=1) < 12].all()


def test_a_water_phantom_is_excluded():
    grid, rng = phantom.build_scanner_grid(6), np.random.default_rng(0)
    radii = np.linalg.norm((grid.get_coordinates() - phantom.HEAD_CENTER) / [68, 82, 62], axis=1)
    ball = darken_center(
        ReferenceHead(
            grid.with_data(1000.0 * (radii < 1)).smooth_gaussian(2),
            grid.with_data(radii < 1).data,
            Warp.from_matrix(np.eye(4)),
        )
    )
    assert not run_trial(
        ball._replace(image=scan_artifacts.add_noise(ball.image, ball.brain, rng, 0.01))
    ).accepted


def test_the_check_estimates_simulated_errors():
    head, rng = simulate_head(), np.random.default_rng(0)
    outcomes = [run_trial(head, size, rng) for size in (1, 2, 3, 6.5, 8, 10)]
    assert [outcome.accepted for outcome in outcomes] == [True] * 3 + [False] * 3
    np.testing.assert_allclose(
        [o.estimate for o in outcomes], [o.error for o in outcomes], rtol=0.4, atol=0.5
    )


def test_a_slab_is_accurate_or_excluded():
    head = simulate_head()
    slabs = [(24, 0.9), (30, 0.1), (48, 0.6), (72, 0.9)]
    outcomes = [
        run_trial(ReferenceHead(*scan_artifacts.crop_to_slab(head.image, head.brain, *slab), head.warp))
        for slab in slabs
    ]
    assert all(outcome.error < 3 for outcome in outcomes if outcome.accepted)
    assert (outcomes[0].accepted, outcomes[-1].accepted) == (False, True)


@pytest.mark.parametrize("scalp", [2400, 0], ids=["a thin skull under a bright scalp", "stripped"])
def test_a_small_t1_head_is_fitted_by_its_brain(tmp_path, scalp):
    """With its scalp, this head is about the size of the template's brain."""
    template, grid, rng = load_template(3), phantom.build_scanner_grid(4), np.random.default_rng(0)
    warp = phantom.draw_head_warp(rng)
    warp = warp._replace(matrix=np.diag([1.08, 1.08, 1.08, 1]) @ warp.matrix)
    values = 800 * template.t1.data + scalp * np.exp(-(((template.depth.data + 9) / 2.5) ** 2))
    points = warp(grid.get_coordinates())
    brain = grid.with_data(template.brain.interpolate_at(points) > 0.5).data
    head = darken_center(
        ReferenceHead(grid.with_data(template.t1.with_data(values).interpolate_at(points)), brain, warp)
    )
    result = register_anatomy(
        write_nifti(tmp_path / "T1w.nii", *scan_artifacts.add_noise(head.image, brain, rng, 0.02)), False
    )
    assert result.record.exclusion_reason is None
    assert head.compute_error(Warp.from_arrays(result.arrays)) < 3


@pytest.mark.parametrize(
    ("key", "strict"),
    [("max_misregistration", 1), ("min_overlap", 0.99), ("min_contrast", 0.6), ("min_in_view", 0.95)],
)
def test_each_limit_is_a_setting(key, strict):
    assert getattr(QualityConfig(), key) == getattr(RegistrationLimits(), key)
    result = RunIntermediate()
    result.record.registration_metrics = RegistrationMetrics(
        misregistration=2, overlap=0.95, contrast=0.5, fraction_in_view=0.9, stretch=1.1
    )
    assert result.record.registration_metrics.find_violation(RegistrationLimits()) is None
    settings = DenoisingSettings(DenoiseConfig(), QualityConfig(**{key: strict}), None)
    denoise_and_check_run(result, None, "MNI", {}, settings)
    assert_excluded(result, "registration-failed", f"quality.{key}")
