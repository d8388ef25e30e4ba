"""Combining echoes."""

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.preprocessing.echoes import compute_echo_weights, estimate_t2star, open_echoes
from helpers.errors import raises_issue
from helpers.imaging_studies import write_nifti


def test_echo_weights_follow_the_decay_and_ignore_the_noise_floor():
    times, decays = np.array([0.012, 0.03, 0.048]), np.array([0.008, 0.03, 0.08])
    means = 1000 * np.exp(-times[:, None] / decays)
    np.testing.assert_allclose(estimate_t2star(means, times), decays)
    expected = times[:, None] * means
    np.testing.assert_allclose(compute_echo_weights(means, times), expected / expected.sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(estimate_t2star(np.hypot(means, 12), times), decays, rtol=0.25)
    assert np.isfinite(compute_echo_weights(np.c_[means, np.zeros(3)], times)).all()


def test_echoes_of_different_lengths_are_rejected(tmp_path):
    paths = [write_nifti(tmp_path / f"echo-{length}.nii", np.ones((4, 4, 4, length))) for length in (5, 6)]
    with raises_issue("echo-mismatch", "echo-5.nii", "echo-6.nii", error_type=ScanError):
        open_echoes(paths)
