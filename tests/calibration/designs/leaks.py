"""Studies in which one participant has several rows under unrelated ids, and the label is random."""

from functools import partial

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from calibration.registry import Measurement, define_error_rate, define_null_auc, register_design
from connembed.cohort.records import Participant
from connembed.cohort.relatedness.copies import list_duplicate_row_notes
from connembed.cohort.relatedness.links import link_participants
from connembed.connectivity import Connectivity
from connembed.datasets.signals import simulate_region_signals
from connembed.evaluation import BalancedGroupKFold
from connembed.evaluation.outcomes import create_class_outcome

OUTCOME = create_class_outcome(["control", "patient"])


def link_rows(y, vectors=None, table=None):
    participants = [Participant(f"p{row}", label=label) for row, label in enumerate(y)]
    tables = (
        {}
        if table is None
        else {"measures": {"ids": [participant.id for participant in participants], "values": table}}
    )
    return link_participants(participants, list_duplicate_row_notes(participants, tables), vectors, OUTCOME)[
        1
    ]


def measure_leak(features, y, participants, groups):
    folds = list(BalancedGroupKFold(4).split(features, y, groups))
    scores = cross_val_predict(RidgeClassifier(), features, y, cv=folds, method="decision_function")
    auc = np.mean([roc_auc_score(y[test], scores[test]) for _, test in folds])
    is_in_one_group = [len(set(groups[participants == index])) == 1 for index in set(participants)]
    return {
        define_null_auc("cross-validation"): auc,
        Measurement("fraction of participants in one group", minimum=0.95): np.mean(is_in_one_group),
        Measurement("groups per participant", 0.8, 1.2): len(set(groups)) / len(is_in_one_group),
    }


def simulate_repeat_scans(rng, participant_count, scan_count):
    participants = np.repeat(np.arange(participant_count), scan_count)
    y = (rng.permutation(participant_count) % 2)[participants]
    recordings = [simulate_region_signals(rng, 150 * scan_count, 20) for _ in range(participant_count)]
    vectors = Connectivity().fit_transform(
        [scan for recording in recordings for scan in np.split(recording, scan_count)]
    )
    return measure_leak(vectors, y, participants, link_rows(y, vectors.copy()).groups)


def simulate_duplicate_rows(rng):
    participants = np.repeat(np.arange(40), 2)
    y = (rng.permutation(40) % 2)[participants]
    table = (rng.normal(size=(40, 60))[participants] + 0.1 * rng.normal(size=(80, 60))).round(1)
    table[rng.random(table.shape) < 0.1] = np.nan
    return measure_leak(np.nan_to_num(table), y, participants, link_rows(y, table=table).groups)


def simulate_unrelated_rows(rng):
    """A table of 1 to 30 correlated columns, which are continuous, ratings or binary."""
    table = rng.normal(size=(100, rng.integers(1, 31))) + rng.uniform(0, 2) * rng.normal(size=(100, 1))
    table = (table.round(2), table.round().clip(0, 4), 1.0 * (table > 0))[rng.integers(3)]
    groups = link_rows(np.arange(100) % 2, table=table).groups
    return {define_error_rate("any link"): len(set(groups)) < 100}


def simulate_unnamed_sites(rng):
    """Unrelated scans from 2 to 10 sites that the table does not name, with a class effect."""
    y, site_count = rng.permutation(120) % 2, rng.integers(2, 11)
    site_effects = rng.uniform(0.2, 1.5) * rng.normal(size=(site_count, 300))
    vectors = rng.normal(size=(120, 300)) + site_effects[rng.integers(site_count, size=120)]
    vectors += rng.uniform(0, 0.7) * np.outer(y, rng.normal(size=300))
    participants = link_rows(y, vectors).participant_indices
    return {define_error_rate("more than 10 scans count as one"): np.bincount(participants).max() > 10}


register_design(
    "leaks: 16 participants with 12 scans",
    partial(simulate_repeat_scans, participant_count=16, scan_count=12),
    100,
    5,
)
register_design(
    "leaks: 12 participants with 30 scans",
    partial(simulate_repeat_scans, participant_count=12, scan_count=30),
    60,
    5,
)
register_design("leaks: nearly duplicated feature rows", simulate_duplicate_rows)
register_design("leaks: unrelated rows of narrow or discrete tables", simulate_unrelated_rows)
register_design("leaks: unnamed sites", simulate_unnamed_sites)
