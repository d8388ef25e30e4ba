"""A small simulated cohort of raw BIDS scans, with known motion and a known group difference."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from connembed.datasets.signals import NETWORK_COUNT, format_wedge_name, simulate_region_signals
from connembed.errors import StudyError
from connembed.imaging.spaces import TEMPLATE_SPACE
from connembed.storage.code_hash import compute_code_hash
from connembed.storage.formats import read_json, write_json, write_tsv
from connembed.storage.manifest import remove_stale_outputs
lazy import connembed.datasets.phantom as phantom

VOLUME_COUNT, REGION_COUNT = 90, 24
REPETITION_TIME, VOXEL_SIZE = 2.0, 6.0  # seconds; millimetres
SIGNAL_AMPLITUDE = 0.015  # as a fraction of a voxel's intensity
NOISE_DEVIATION = 8.0  # where grey matter has an intensity of 900
T1_COUNT = 2  # the first participants also have a T1 image


def simulate_cohort(directory: Path, *, participant_count: int, effect: float, seed: int) -> dict[str, Any]:
    """Write the cohort, unless `directory` holds one with the same parameters, and return its settings."""
    description_path, code_hash = directory / "dataset_description.json", compute_code_hash(Path(__file__))
    parameters = {"people": participant_count, "effect": effect, "seed": seed, "code": code_hash}
    existing = read_json(description_path) if description_path.exists() else {}
    if existing.get("Recipe") != parameters:
        if not existing.get("Simulated") and any(directory.glob("sub-*")):
            raise StudyError(
                f"{directory} holds scans that were not simulated here.",
                code="foreign-files",
                hint="Move them, or change `outdir`.",
            )
        description = {
            "Name": "Simulated cohort: no real person's data",
            "BIDSVersion": "1.10.0",
            "Simulated": True,
        }
        write_json(description_path, description)
        remove_stale_outputs(directory.glob("sub-*/**"))
        for subdirectory in sorted(directory.glob("sub-*/**/"), reverse=True):
            if not any(subdirectory.iterdir()):  # an empty `sub-` directory would count as a subject
                subdirectory.rmdir()
        _write_cohort(directory, participant_count, effect, seed)
        write_json(description_path, description | {"Recipe": parameters})
    atlas_stem = directory / "sourcedata" / "wedges_dseg"
    return {
        "bids": str(directory),
        "participants": str(directory / "participants.tsv"),
        "columns": {"id": "participant_id", "label": "group", "site": "site", "age": "age", "sex": "sex"},
        "positive": "ASD",
        "atlases": {
            "wedges": {
                "image": f"{atlas_stem}.nii.gz",
                "labels": f"{atlas_stem}.tsv",
                "space": TEMPLATE_SPACE,
            }
        },
    }


def _write_cohort(directory: Path, participant_count: int, effect: float, seed: int) -> None:
    atlas = phantom.build_wedge_atlas(REGION_COUNT // 2)
    phantom.write_image(directory / "sourcedata" / "wedges_dseg.nii.gz", *atlas)
    labels = [
        {
            "index": index + 1,
            "name": format_wedge_name(index),
            "network": f"network {index % NETWORK_COUNT + 1}",
        }
        for index in range(REGION_COUNT)
    ]
    write_tsv(directory / "sourcedata" / "wedges_dseg.tsv", labels)
    write_json(directory / "task-rest_bold.json", {"TaskName": "rest", "RepetitionTime": REPETITION_TIME})

    rows = []
    for index in tqdm(range(participant_count), "Simulating scans", disable=None):
        rng, subject, is_patient = (
            np.random.default_rng([seed, index]),
            f"sub-{index + 1:02d}",
            index % 2 == 0,
        )
        warp = phantom.draw_head_warp(rng)
        image = phantom.simulate_epi_image(warp, VOXEL_SIZE)
        signals = SIGNAL_AMPLITUDE * simulate_region_signals(
            rng, VOLUME_COUNT, REGION_COUNT, effect * is_patient
        )
        poses = phantom.build_poses(phantom.draw_motion_parameters(rng, VOLUME_COUNT))
        run = phantom.simulate_run(
            image, warp.resample_labels(atlas, image), signals, poses, NOISE_DEVIATION, rng
        )
        run[..., 0] = run[..., 0] * 1.2  # a non-steady-state volume
        run_path = directory / subject / "func" / f"{subject}_task-rest_bold.nii.gz"
        phantom.write_image(run_path, run, image.affine, REPETITION_TIME)
        if index < T1_COUNT:
            t1 = phantom.simulate_t1_image(warp, 4, rng)
            phantom.write_image(directory / subject / "anat" / f"{subject}_T1w.nii.gz", *t1)
        group, site = "ASD" if is_patient else "control", "ABC"[index // 2 % 3]
        age, sex = round(rng.uniform(8, 30), 1), "FM"[rng.integers(2)]
        rows.append({"participant_id": subject, "group": group, "site": site, "age": age, "sex": sex})
    write_tsv(directory / "participants.tsv", rows)
