"""Simulated acquisition artifacts of known strength."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from connembed.imaging.images.volume import Volume


def add_bias_field(image, brain, rng, ratio):
    """Apply a smooth gain with a dark centre, as under a multi-channel coil, and a linear gradient.

    Over the brain, the gain's largest value is `ratio` times its smallest.
    """
    offsets = (image.get_coordinates() - image.get_coordinates(brain).mean(axis=0) - rng.normal(0, 8, 3)) / 70
    slope = rng.standard_normal(3)
    shape = rng.uniform(0, 1) * np.minimum((offsets**2).sum(axis=1), 1.8) + 0.25 * offsets @ slope
    shape -= shape[brain.ravel()].mean()
    return image.with_data(image.data.ravel() * ratio ** (shape / np.ptp(shape[brain.ravel()])))


def add_noise(image, brain, rng, fraction):
    """Add Rician noise whose standard deviation is `fraction` of the brain's median."""
    real, imaginary = rng.normal(0, fraction * np.median(image.data[brain]), (2, *image.data.shape))
    return image.with_data(np.hypot(image.data + real, imaginary))


def reduce_contrast(image, brain, factor):
    """Scale the differences between tissues inside `brain` by `factor`."""
    inner = image.with_data(ndimage.binary_erosion(brain, border_value=1) * 1.0)
    local = image.with_data(image.data * inner.data).smooth_gaussian(10).data / np.maximum(
        inner.smooth_gaussian(10).data, 1e-6
    )
    return image.with_data(image.data + (1 - factor) * inner.smooth_gaussian(1.5).data * (local - image.data))


def add_neck(image, brain, to_template, rng, brightness):
    """Add a textured neck, extending the field of view 6 cm downward unless it cuts the brain.

    Returns the image and the brain mask on its grid.
    """
    upward = image.affine[2, :3] / image.voxel_sizes
    axis = np.abs(upward).argmax()
    lowest = np.take(brain, 0 if upward[axis] > 0 else -1, axis)
    intensity, widths = np.median(image.data[brain]), np.zeros((3, 2), int)
    if lowest.sum() * image.voxel_sizes.prod() / image.voxel_sizes[axis] < 1500:
        widths[axis, int(upward[axis] < 0)] = 60 / image.voxel_sizes[axis]
    padded = Volume(np.pad(image.data, widths), image.affine @ from_matvec(np.eye(3), -widths[:, 0]))
    brain = np.pad(brain, widths)
    x, y, z = to_template(padded.get_coordinates()).T
    neck = padded.with_data((np.hypot(x, y + 30) < 55) & (z < -45)).data & ~ndimage.binary_dilation(brain)
    texture = padded.with_data(rng.standard_normal(brain.shape)).smooth_gaussian(4).data
    added = padded.with_data(
        neck * intensity * brightness * np.exp(0.3 * texture / texture.std())
    ).smooth_gaussian(1.5)
    return padded.with_data(np.maximum(padded.data, added.data)), brain


def crop_to_slab(image, brain, thickness, position):
    """Retain `thickness` millimetres of slices; `position` runs from 0, at one end of the brain, to 1."""
    brain_slices = np.flatnonzero(brain.any(axis=(0, 1)))
    count = min(round(thickness / image.voxel_sizes[2]), len(brain_slices))
    first = brain_slices[0] + round(position * (len(brain_slices) - count))
    affine = image.affine @ from_matvec(np.eye(3), [0, 0, first])
    return Volume(image.data[..., first : first + count], affine), brain[..., first : first + count]


def draw_tilt(rng, max_pitch=25, max_roll_and_yaw=15):
    """Return a matrix (4, 4) with rotations up to the given degrees, and a large translation."""
    angles = rng.uniform(-1, 1, 3) * [max_pitch, max_roll_and_yaw, max_roll_and_yaw]
    return from_matvec(Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), rng.normal(0, 60, 3))


def draw_misregistration(points, rng, size):
    """Return a random affine matrix (4, 4) that moves `points` (n, 3) by a mean of `size` mm."""
    center, (translation, rotation, stretch) = points.mean(axis=0), rng.dirichlet([0.6, 0.6, 0.6])
    linear = rotation * np.cross(np.eye(3), rng.standard_normal(3)) + stretch * np.diag(
        rng.standard_normal(3)
    )
    change = from_matvec(linear / 50, translation * rng.standard_normal(3) - linear @ center / 50)
    change[3, 3] = 0
    return np.eye(4) + change * size / np.linalg.norm(apply_affine(change, points), axis=1).mean()
