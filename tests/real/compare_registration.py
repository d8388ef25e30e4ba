"""Register the real heads with connembed and with ANTs.

    PYTHONPATH=tests python tests/real/compare_registration.py

Needs antspyx, which connembed itself does not use. ANTs gets the same template, and our bias-corrected
image inside our brain mask, since its SyN expects a stripped brain. Both have one thread.
"""

import os
import time
from pathlib import Path

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
os.environ["ANTS_RANDOM_SEED"] = "1"

import ants
import numpy as np
import pandas as pd

from connembed.imaging.preprocessing.bias_field import correct_bias_field
from connembed.imaging.preprocessing.registration import register_epi_to_template
from connembed.imaging.preprocessing.template import load_matching_template
from helpers.real_heads import HEADS, register_real_head


def register_with_ants(image):
    def convert_volume(volume):
        axes = volume.affine[:3, :3] / volume.voxel_sizes
        return ants.from_numpy(volume.data, tuple(volume.affine[:3, 3]), tuple(volume.voxel_sizes), axes)

    transforms = ants.registration(
        convert_volume(load_matching_template(image).t1), convert_volume(image), "SyN"
    )["invtransforms"]
    return lambda points: ants.apply_transforms_to_points(
        3, pd.DataFrame(points, columns=list("xyz")), transforms, whichtoinvert=[True, False]
    ).to_numpy()


def measure_time(register, image):
    start = time.process_time()
    return register(image), time.process_time() - start


for name in HEADS:
    head = register_real_head(Path(os.environ["CONNEMBED_DATA"]), name)
    image = correct_bias_field(head.image)
    (connembed_warp, seconds), (ants_warp, ants_seconds) = (
        measure_time(register_epi_to_template, image),
        measure_time(register_with_ants, image.with_data(image.data * head.brain)),
    )
    dice = []
    for warp in (connembed_warp, ants_warp):
        brain = load_matching_template(image).brain.interpolate_at(warp(image.get_coordinates())) > 0.5
        dice.append(2 * (brain & head.brain.ravel()).sum() / (brain.sum() + head.brain.sum()))
    print(
        f"{name}: {head.compute_error(ants_warp):.1f} mm apart; Dice {np.round(dice, 3)}; "
        f"{seconds:.1f} s against {ants_seconds:.1f} s",
        flush=True,
    )
