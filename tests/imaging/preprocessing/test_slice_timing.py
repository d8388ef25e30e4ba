"""Slice-timing correction."""

import nibabel as nib
import numpy as np
import pytest

from connembed.imaging.images.nifti import open_run
from connembed.imaging.preprocessing.slice_timing import compute_slice_shifts, correct_slice_timing


@pytest.mark.parametrize("direction", ["k", "k-", "j"])
def test_slices_are_brought_to_the_middle_of_the_acquisition(direction):
    times = np.array([0, 1.0, 0.5, 1.5])
    delays = times[:: -1 if "-" in direction else 1].reshape((4, 1) if direction == "j" else (4,))

    def sample_sine(seconds):
        return np.sin(2 * np.pi * 0.08 * seconds) * np.ones((4, 4, 4))

    shifts = compute_slice_shifts({"SliceTiming": times, "SliceEncodingDirection": direction}, 2.0, (4, 4, 4))
    corrected = list(
        correct_slice_timing((sample_sine(2 * k + delays) for k in range(30)), shifts, non_steady_count=1)
    )
    assert len(corrected) == 30
    np.testing.assert_allclose(corrected[4:-3], [sample_sine(2 * k + 0.75) for k in range(4, 27)], atol=0.025)


@pytest.mark.parametrize(
    ("header_axis", "metadata", "expected_shape"),
    [
        (0, {}, (4, 1, 1)),
        (1, {}, (1, 4, 1)),
        (None, {}, (1, 1, 4)),
        (0, {"SliceEncodingDirection": "j"}, (1, 4, 1)),
    ],
)
def test_the_slice_axis_is_the_sidecars_or_else_the_headers(tmp_path, header_axis, metadata, expected_shape):
    image = nib.Nifti1Image(np.ones((4, 4, 4, 2)), np.eye(4))
    image.header.set_dim_info(slice=header_axis)
    image.to_filename(tmp_path / "run.nii")
    slice_axis = open_run(tmp_path / "run.nii").slice_axis
    shifts = compute_slice_shifts(metadata | {"SliceTiming": [0, 1, 0.5, 1.5]}, 2, (4, 4, 4), slice_axis)
    assert shifts.shape == expected_shape
