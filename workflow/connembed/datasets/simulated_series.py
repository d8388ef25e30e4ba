"""A simulated cohort of region series, whose connectivity depends on a simulated symptom score."""

from pathlib import Path
from typing import Any

import numpy as np

from connembed.datasets.signals import format_wedge_name, simulate_region_signals
from connembed.storage.code_hash import compute_code_hash
from connembed.storage.formats import read_json, write_json, write_tsv
from connembed.storage.manifest import remove_stale_outputs

VOLUME_COUNT, REGION_COUNT, MAX_SCORE = 120, 24, 20


def simulate_series(directory: Path, *, participant_count: int, effect: float, seed: int) -> dict[str, Any]:
    """Write the cohort, unless `directory` holds one with the same parameters, and return its settings."""
    parameters_path, code_hash = directory / "simulated.json", compute_code_hash(Path(__file__))
    parameters = {"people": participant_count, "effect": effect, "seed": seed, "code": code_hash}
    if not parameters_path.exists() or read_json(parameters_path) != parameters:
        remove_stale_outputs([parameters_path, *directory.glob("series/*.tsv")])
        rows = [_write_participant(directory, index, effect, seed) for index in range(participant_count)]
        write_tsv(directory / "people.tsv", rows)
        write_json(parameters_path, parameters)
    return {
        "participants": str(directory / "people.tsv"),
        "columns": {"id": "participant_id", "label": "group", "site": "site", "age": "age", "sex": "sex"},
        "positive": "ASD",
        "timeseries": {"wedges": str(directory / "series" / "{id}.tsv")},
    }


def _write_participant(directory: Path, index: int, effect: float, seed: int) -> dict[str, Any]:
    """Write the series, and return the participant's table row. The upper half of the scores is ASD."""
    rng, subject, is_patient = np.random.default_rng([seed, index, 1]), f"sub-{index + 1:02d}", index % 2 == 0
    score_fraction = (is_patient + rng.uniform()) / 2
    region_names = list(map(format_wedge_name, range(REGION_COUNT)))
    series = simulate_region_signals(rng, VOLUME_COUNT, REGION_COUNT, 2 * effect * score_fraction)
    rows = (dict(zip(region_names, row, strict=True)) for row in series)
    write_tsv(directory / "series" / f"{subject}.tsv", rows)
    return {
        "participant_id": subject,
        "group": "ASD" if is_patient else "control",
        "severity": round(MAX_SCORE * score_fraction, 1),
        "site": "ABC"[index // 2 % 3],
        "age": round(rng.uniform(8, 30), 1),
        "sex": "FM"[rng.integers(2)],
    }
