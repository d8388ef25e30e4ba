"""The MNI152 template and its tissue maps, from nilearn."""

from functools import cache
from typing import NamedTuple

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from connembed.imaging.images.nifti import read_volume
from connembed.imaging.images.volume import Volume
from connembed.imaging.preprocessing.template_paths import resolve_template_paths

BRAIN_CENTER = np.array([0.0, -21.0, 10.0])
MAX_NECK_Z = -40.0  # millimetres; below it, tissue outside the brain may be the neck
COARSE_VOXEL_SIZE = 6  # millimetres, of the initial fit and of the coarsest template
# Ellipsoids in which the sinuses and the ear canals cause EPI signal dropout: centre and radii in mm.
DROPOUT_ZONES = (((0, 32, -24), (38, 42, 20)), ((48, -18, -34), (26, 38, 20)), ((24, 2, -38), (22, 24, 18)))
_PADDING = np.array([[6, 6], [6, 6], [18, 0]])  # millimetres at each end of each axis, for a scalp


class BrainTemplate(NamedTuple):
    """The skull-stripped T1 image, and each voxel's fraction of grey matter, white matter and brain.

    `depth` is the distance below the brain's surface in millimetres, and is negative outside the brain.
    """

    t1: Volume
    gray_matter: Volume
    white_matter: Volume
    brain: Volume
    depth: Volume

    def compute_brain_weights(self, margin: float) -> Volume:
        """Return weights of 1 in the brain, which fall to 0 about `margin` millimetres outside it."""
        return self.depth.with_data(np.clip((self.depth.data + margin) / 4 + 0.5, 0, 1))

    def is_in_neck(self, points: np.ndarray, margin: float = 0) -> np.ndarray:
        """Return a mask of the `points` (n, 3) below the brain and over `margin` millimetres from it."""
        return (points[:, 2] < MAX_NECK_Z) & (self.depth.interpolate_at(points, mode="nearest") < -margin)

    @property
    def csf(self) -> Volume:
        return self.brain.with_data(
            np.clip(self.brain.data - self.gray_matter.data - self.white_matter.data, 0, 1)
        )


def compute_dropout_weights(points: np.ndarray) -> np.ndarray:
    """Return 1 at template coordinates (n, 3) inside `DROPOUT_ZONES`, falling to 0 outside them."""
    mirrored = np.column_stack([np.abs(points[:, 0]), points[:, 1:]])
    distances = [np.linalg.norm((mirrored - center) / radii, axis=1) for center, radii in DROPOUT_ZONES]
    return np.clip((1.2 - np.min(distances, axis=0)) / 0.4, 0, 1)


@cache
def _read_template_images() -> list[Volume]:
    return [read_volume(path) for path in resolve_template_paths()]


@cache
def load_template(voxel_size: int) -> BrainTemplate:
    """Return the template at `voxel_size` millimetres."""
    padding = -(-_PADDING // voxel_size)

    def downsample_and_pad(volume: Volume) -> Volume:
        data, affine = volume.downsample_to(voxel_size)
        padded = np.pad(data / np.float32(volume.data.max()), padding)
        return Volume(padded, affine @ from_matvec(np.eye(3), -padding[:, 0]))

    images = _read_template_images()
    t1, gray_matter, white_matter, brain = map(
        downsample_and_pad, (*images, images[0].with_data(images[0].data > 0))
    )
    mask = brain.data > 0.5
    inward, outward = (ndimage.distance_transform_edt(side, voxel_size) for side in (mask, ~mask))
    depth = np.where(mask, inward - voxel_size / 2, voxel_size / 2 - outward)
    return BrainTemplate(t1, gray_matter, white_matter, brain, brain.with_data(depth.astype(np.float32)))


def load_matching_template(image: Volume, min_voxel_size: int = 3) -> BrainTemplate:
    """Return the template at about the resolution of `image`."""
    return load_template(int(np.clip(round(np.median(image.voxel_sizes)), min_voxel_size, COARSE_VOXEL_SIZE)))
