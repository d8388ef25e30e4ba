"""The registration check, against errors of known size. `pytest -s` prints the figures in docs/imaging.md.

The truth is each head's own registration before any artifact was added. The limits were set on other draws
than those of this seed, and `CONNEMBED_SEED` gives fresh ones.
"""

import os
from pathlib import Path

import numpy as np

from helpers import scan_artifacts
from helpers.real_heads import HEADS, ReferenceHead, add_random_artifacts, register_real_head, run_trial

DATA = Path(os.environ["CONNEMBED_DATA"])
SEED = int(os.environ.get("CONNEMBED_SEED", 1000))


def iter_draws(kind, count):
    for index in range(count):
        yield register_real_head(DATA, HEADS[index % len(HEADS)]), np.random.default_rng([SEED, kind, index])


def group_by_error(name, outcomes):
    """Return whether each fit was accepted, for those within 3 mm and for those over 6 mm off."""
    accurate, between, inaccurate = (
        [outcome.accepted for outcome in outcomes if low < outcome.error <= high]
        for low, high in ((-1, 3), (3, 6), (6, np.inf))
    )
    print(
        f"\n{name}: accepted {sum(accurate)} of {len(accurate)} within 3 mm, "
        f"{sum(between)} of {len(between)} "
        f"from 3 to 6 mm, and {sum(inaccurate)} of {len(inaccurate)} over 6 mm; "
        f"median error {np.median([outcome.error for outcome in outcomes]):.1f} mm"
    )
    return accurate, inaccurate


def test_simulated_misregistrations():
    """A quarter of the heads are slabs. Half are displaced by up to 3 mm, and half by 6 to 12 mm."""
    outcomes = []
    for index, (head, rng) in enumerate(iter_draws(0, 200)):
        trial = add_random_artifacts(head, rng, rng.uniform(50, 100) if rng.random() < 0.25 else None)
        outcomes.append(run_trial(trial, rng.uniform(0.1, 3) if index < 100 else rng.uniform(6, 12), rng))
    accurate, inaccurate = group_by_error("planted", outcomes)
    errors, estimates, _ = np.array([outcome for outcome in outcomes if np.isfinite(outcome.error)]).T
    print(f"the estimate follows the error at r = {np.corrcoef(errors, estimates)[0, 1]:.2f}")
    assert min(len(accurate), len(inaccurate)) >= 50
    assert np.mean(accurate) >= 0.95
    assert np.mean(inaccurate) <= 0.05


def test_heads_with_artifacts_are_registered():
    accurate, inaccurate = group_by_error(
        "flawed heads", [run_trial(add_random_artifacts(head, rng)) for head, rng in iter_draws(1, 96)]
    )
    assert sum(accurate) >= 0.9 * 96
    assert not any(inaccurate)


def test_slabs_are_right_or_excluded():
    """Slabs of 15 to 100 mm, cut from the scans as they are."""
    slabs = (
        ReferenceHead(
            *scan_artifacts.crop_to_slab(head.image, head.brain, rng.uniform(15, 100), rng.random()),
            head.warp,
        )
        for head, rng in iter_draws(2, 96)
    )
    accurate, inaccurate = group_by_error("slabs", list(map(run_trial, slabs)))
    assert sum(accurate) >= 48
    assert not any(inaccurate)
