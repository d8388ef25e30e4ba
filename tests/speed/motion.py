"""Motion of real EPI, moved along a real trace with noise added, against antspyx (`pip install antspyx`).

The peer also resamples each volume, which it cannot leave out.
"""

import ants
import numpy as np
from nibabel.affines import from_matvec

from connembed.imaging.images.volume import Volume
from connembed.imaging.preprocessing.realignment import estimate_poses
from helpers.moving_epi import AXIAL, apply_motion, compute_pose_error, read_first_volume, read_motion_trace


def prepare_inputs(data, scratch):
    image = read_first_volume(data, AXIAL)
    poses = read_motion_trace(data, "sub-02", image, 60)
    np.savez(scratch / "run.npz", run=apply_motion(image, poses), affine=image.affine, poses=poses)


def _measure_error(estimate, scratch):
    with np.load(scratch / "run.npz") as stored:
        run = stored["run"]
        first = Volume(run[..., 0], stored["affine"])
        return compute_pose_error(first, estimate(np.moveaxis(run, 3, 0), first), stored["poses"])


def _estimate_with_ants(volumes, first):
    axes = from_matvec(first.affine[:3, :3] / first.voxel_sizes)
    run = ants.from_numpy(
        np.moveaxis(volumes, 0, 3), (*first.affine[:3, 3], 0), (*first.voxel_sizes, 1), axes
    )
    transforms = ants.motion_correction(run, fixed=ants.slice_image(run, 3, 0))["motion_parameters"]
    corners = np.vstack([np.eye(3), np.zeros(3)])
    poses = []
    for (file,) in transforms:
        points = np.array([ants.read_transform(file).apply_to_point(tuple(corner)) for corner in corners])
        poses.append(from_matvec((points[:3] - points[3]).T, points[3]))
    return np.array(poses)


def run_connembed(data, scratch):
    return _measure_error(estimate_poses, scratch)


def run_peer(data, scratch):
    return _measure_error(_estimate_with_ants, scratch)


def compare_results(result, peer):
    assert result <= peer
    return f"mean error {result:.3f} mm against {peer:.3f} mm"
