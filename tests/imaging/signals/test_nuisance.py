"""The confounds of a raw run."""

import numpy as np
import pytest

from connembed.imaging.signals.nuisance import build_cosine_basis, compute_compcor, compute_dvars
from helpers.imaging_studies import correlate_columns


def test_dvars_is_one_in_steady_noise_and_compcor_finds_the_common_signal():
    rng = np.random.default_rng(0)
    noise, common = rng.standard_normal((200, 500)), rng.standard_normal((200, 1))
    assert np.nanmean(compute_dvars(800 + 9 * noise)["std_dvars"]) == pytest.approx(1, abs=0.03)
    components, fractions = compute_compcor(800 + noise + 2 * common, build_cosine_basis(200, 1.0))
    assert len(fractions) == 1
    assert abs(correlate_columns(components, common)[0]) > 0.97
