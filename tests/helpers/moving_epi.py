"""Runs with known motion, made by moving real scanner EPI along real motion traces."""

import numpy as np
import pandas as pd
from scipy import ndimage

from connembed.imaging.images.nifti import open_run
from connembed.imaging.preprocessing.realignment import build_rigid_matrix, compute_head_center
from connembed.imaging.signals.confounds import MOTION_COLUMNS

AXIAL, CORONAL, SAGITTAL, MULTIBAND = "ax_int_36sl_12", "cor_asc_35sl_16", "sag_asc_35sl_22", "fMRI_MB_int_26"


def read_first_volume(data, name):
    run = open_run(data / "epi" / f"{name}.nii.gz")
    return run.grid.with_data(next(run.iter_volumes()).astype(np.float32))


def read_motion_trace(data, name, image, volume_count):
    """Return poses (T, 4, 4) sampled evenly from a real trace, relative to its first volume."""
    trace = pd.read_csv(next((data / "confounds").glob(f"{name}*.tsv")), sep="\t")[
        list(MOTION_COLUMNS)
    ].to_numpy()
    trace = trace[np.linspace(0, len(trace) - 1, volume_count).astype(int)]
    return np.array([build_rigid_matrix(row - trace[0], compute_head_center(image)) for row in trace])


def apply_motion(image, poses, volumes=None, seed=0):
    """Return a run (X, Y, Z, T), by cubic spline, with noise of 2% of the brain's intensity."""
    rng, intensity = np.random.default_rng(seed), image.data[image.data > image.data.mean()].mean()
    matrices = np.linalg.inv(image.affine) @ np.linalg.inv(poses) @ image.affine
    pairs = zip(volumes or [image.data] * len(poses), matrices, strict=True)
    run = np.stack([ndimage.affine_transform(volume, matrix, mode="nearest") for volume, matrix in pairs], -1)
    return np.abs(run + rng.normal(0, 0.02 * intensity, run.shape)).astype(np.float32)


def compute_pose_error(image, actual, expected):
    """Return the mean distance in mm over volumes and head voxels, with both relative to the first volume."""
    points = image.get_coordinates(image.data > image.data.mean())[::20]
    difference = actual @ np.linalg.inv(actual[0]) - expected @ np.linalg.inv(expected[0])
    return np.linalg.norm(difference[:, :3, :3] @ points.T + difference[:, :3, 3:], axis=1).mean()
