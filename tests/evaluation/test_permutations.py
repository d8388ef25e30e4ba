"""The shuffles of the permutation test. `calibration.designs.permutations` measures its level."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from connembed.evaluation.folds import iterate_folds
from connembed.evaluation.outcomes import BinaryOutcome
from connembed.evaluation.permutations import (
    SamplingUnits,
    compute_permutation_p,
    compute_permuted_scores,
    draw_permutations,
)


def test_shuffles_stay_within_site_and_fold():
    rows = np.arange(60)
    sites, folds = np.array(["A", "B", None])[rows % 3], rows // 30
    orders = draw_permutations(SamplingUnits(rows, rows, sites), folds, 20, 0)
    assert_array_equal(orders[:, 0], rows)
    assert (np.sort(orders, axis=0) == rows[:, None]).all()
    assert (sites[orders] == sites[:, None]).all() and (folds[orders] == folds[:, None]).all()
    assert np.unique(orders, axis=1).shape[1] == 21


def test_families_move_as_wholes_and_a_participants_scans_keep_one_outcome():
    participant_indices = np.repeat(np.arange(24), [2, 2, 1, 3] * 6)
    groups, zeros = participant_indices // 2, 0 * participant_indices
    orders = draw_permutations(SamplingUnits(groups, participant_indices, zeros), zeros, 30, 0)
    for labels in (groups, participant_indices):
        for shuffled in labels[orders].T:
            assert len(set(zip(labels, shuffled, strict=True))) == len(set(labels))
    assert (
        participant_indices[orders] % 2 != participant_indices[:, None] % 2
    ).any()  # siblings exchange outcomes


@pytest.mark.parametrize(("site_size", "redrawn"), [(100, False), (5, True)])
def test_folds_are_redrawn_if_too_few_rows_share_a_site_and_fold(site_size, redrawn):
    rows, tested = np.arange(100), []
    folds = list(iterate_folds([str(row % 5) for row in rows], rows))

    def compute_outputs(fold, permuted_y):
        tested.append(fold.test.tolist())
        return np.repeat(permuted_y[fold.test, :1], permuted_y.shape[1], axis=1)[..., None] * 1.0

    units = SamplingUnits(rows, rows, rows // site_size)
    scores = compute_permuted_scores(
        BinaryOutcome(("a", "b")), rows % 2, units, folds, compute_outputs, 99, 0
    )
    assert (tested != [fold.test.tolist() for fold in folds]) == redrawn
    assert compute_permutation_p(scores[0], scores[1:]) == 0.01


def test_the_true_outcome_counts_as_one_shuffle():
    assert compute_permutation_p(0.5, np.array([0.4, 0.5, 0.6])) == 0.75
    assert compute_permutation_p(np.nan, np.array([0.4, 0.5, 0.6])) == 1
