"""The permutation test: shuffles that respect sites, folds, families and repeat scans."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from connembed.evaluation.folds import Fold, assign_stratified_group_folds, get_group_indices, iterate_folds
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.terms import encode_keys

# Shuffles within fold must move this fraction of the rows that shuffles within site alone would move.
MIN_MOBILITY = 0.75
_PROBE_COUNT = 20


class SamplingUnits(NamedTuple):
    """Each array has one label for each row."""

    groups: np.ndarray
    participant_indices: np.ndarray
    sites: np.ndarray


def draw_permutations(
    units: SamplingUnits, folds: np.ndarray, permutation_count: int, seed: int
) -> np.ndarray:
    """Return (n, m) row indices: the identity, and then `permutation_count` shuffles.

    A row's outcome stays within its site and its fold. Groups of the same structure are exchanged as wholes,
    then the participants within each group, and then the rows of each participant. An outcome that a family
    or a participant shares therefore remains shared.
    """
    groups, cells = encode_keys(units.groups), encode_keys(units.sites, folds)
    participant_indices = encode_keys(groups, units.participant_indices)
    participant_shapes = _encode_multisets(participant_indices, cells)
    group_shapes = _encode_multisets(groups, participant_shapes)

    def sort_rows(draw_keys: Callable[[int], np.ndarray]) -> np.ndarray:
        group_keys, participant_keys, row_keys = (draw_keys(len(cells)) for _ in range(3))
        return np.lexsort(
            (
                row_keys,
                cells,
                participant_keys[participant_indices],
                participant_shapes,
                group_keys[groups],
                group_shapes,
            )
        )

    rng, reference = np.random.default_rng((seed, 0, 1)), sort_rows(np.arange)
    orders = np.empty((len(cells), 1 + permutation_count), int)
    orders[reference] = np.transpose(
        [reference, *(sort_rows(rng.permutation) for _ in range(permutation_count))]
    )
    return orders


def compute_permuted_scores(
    outcome: Outcome,
    y: np.ndarray,
    units: SamplingUnits,
    folds: Sequence[Fold],
    compute_outputs: Callable[[Fold, np.ndarray], np.ndarray],
    permutation_count: int,
    seed: int,
) -> np.ndarray:
    """Return the primary metric for `y`, and then for each of `permutation_count` shuffles.

    `compute_outputs` takes a fold and (n, m) outcomes, and returns the (n_test, m, n_outputs) outputs of a
    fit to each column. Rows in no test fold are ignored.

    `folds` are balanced in the true outcome, so a shuffle must keep that balance or it would score too low.
    If too few rows share a site and a fold for that, the folds are redrawn without regard to the outcome.
    """
    rows, fold_indices = _concatenate_test_rows(folds)
    test_units = SamplingUnits(*(labels[rows] for labels in units))
    unrestricted = np.zeros(len(rows), int)
    if _compute_mobility(test_units, fold_indices) < MIN_MOBILITY * _compute_mobility(
        test_units, unrestricted
    ):
        # Sorted, since the order of `rows` depends on the outcome.
        rows = np.sort(rows)
        test_units = SamplingUnits(*(labels[rows] for labels in units))
        names = np.full(len(y), None)
        names[rows] = assign_stratified_group_folds(
            unrestricted, test_units.groups.tolist(), test_units.sites.tolist(), len(folds), (seed, 0, 3)
        ).astype(str)
        folds, fold_indices = list(iterate_folds(names.tolist(), units.groups)), unrestricted
    permuted_y = np.repeat(y[:, None], 1 + permutation_count, axis=1)
    permuted_y[rows] = y[rows][draw_permutations(test_units, fold_indices, permutation_count, seed)]
    outputs = np.concatenate([compute_outputs(fold, permuted_y) for fold in folds])
    rows, fold_indices = _concatenate_test_rows(folds)
    return outcome.score_folds(permuted_y[rows], outputs, fold_indices)


def compute_permutation_p(observed: float, shuffled: np.ndarray) -> float:
    """Return the fraction of shuffles that reach `observed`. The true outcome counts as one of them."""
    return float((1 + (~(shuffled < observed - 1e-12)).sum()) / (1 + len(shuffled)))


def _concatenate_test_rows(folds: Sequence[Fold]) -> tuple[np.ndarray, np.ndarray]:
    """Return the test rows of all folds, and the index of each one's fold."""
    tests = [fold.test for fold in folds]
    return np.concatenate(tests), np.repeat(np.arange(len(tests)), list(map(len, tests)))


def _encode_multisets(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a code for each row, which is equal where the rows' `groups` hold the same `values`."""
    codes: dict[bytes, int] = {}
    encoded = np.empty(len(groups), int)
    for rows in get_group_indices(groups.tolist()):
        encoded[rows] = codes.setdefault(np.sort(values[rows]).tobytes(), len(codes))
    return encoded


def _compute_mobility(units: SamplingUnits, folds: np.ndarray) -> float:
    """Return the mean fraction of rows that a shuffle moves to another group."""
    orders = draw_permutations(units, folds, _PROBE_COUNT, 0)[:, 1:]
    return float(np.mean(units.groups[orders] != units.groups[:, None]))
