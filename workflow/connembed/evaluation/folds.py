"""Assigning rows to folds. No group is in both the training set and the test set."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

INNER_FOLD_COUNT = 5


class Fold(NamedTuple):
    name: str
    train: np.ndarray
    test: np.ndarray


def get_group_indices(groups: Iterable[Hashable]) -> list[list[int]]:
    """Return the rows of each group, in order of first appearance."""
    rows_by_group = defaultdict(list)
    for row, group in enumerate(groups):
        rows_by_group[group].append(row)
    return list(rows_by_group.values())


def assign_quantile_strata(values: np.ndarray) -> np.ndarray:
    """Return the index of each value's quintile."""
    return np.searchsorted(np.quantile(values, [0.2, 0.4, 0.6, 0.8]), values)


def assign_stratified_group_folds(
    strata: np.ndarray,
    groups: Iterable[Hashable],
    sites: Sequence[Hashable],
    fold_count: int,
    seed: Sequence[int],
) -> np.ndarray:
    """Return each row's fold index, balanced in stratum and site, and invariant to their labels.

    `strata` holds indices from 0. Groups are assigned in descending order of size, each to the fold that has
    the fewest rows of its strata.
    """
    group_rows = get_group_indices(groups)
    ranks: dict[object, int] = {}
    keys = [
        (
            -len(rows),
            ranks.setdefault(strata[rows[0]], len(ranks)),
            ranks.setdefault((sites[rows[0]],), len(ranks)),
        )
        for rows in group_rows
    ]
    order = sorted(np.random.default_rng(seed).permutation(len(group_rows)), key=keys.__getitem__)
    counts = [[0] * fold_count for _ in range(strata.max() + 1)]
    sizes = [0] * fold_count
    fold_indices = np.empty(len(strata), int)
    for rows in (group_rows[i] for i in order):
        stratum_counts = [counts[strata[row]] for row in rows]
        _, _, fold = min(
            zip(map(sum, zip(*stratum_counts, strict=True)), sizes, range(fold_count), strict=True)
        )
        for fold_counts in stratum_counts:
            fold_counts[fold] += 1
        sizes[fold] += len(rows)
        fold_indices[rows] = fold
    return fold_indices


def iterate_folds(names: Sequence[str | None], groups: np.ndarray) -> Iterator[Fold]:
    """Yield the folds, given each row's fold name in `names`, or None for a row that is in no fold.

    A row that shares a group with a test row is excluded from the training set.
    """
    folds = np.array(names, object)
    assigned_mask = np.not_equal(folds, None)
    for name in sorted(
        set(folds[assigned_mask]), key=lambda name: (len(name) if name.isdigit() else 0, name)
    ):
        test = folds == name
        yield Fold(name, np.flatnonzero(assigned_mask & ~np.isin(groups, groups[test])), np.flatnonzero(test))


def subsample_groups(strata: np.ndarray, groups: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return the rows of whole groups that hold about `fraction` of each stratum. The subsets are nested."""
    group_rows = get_group_indices(groups)
    remaining_counts = np.maximum(np.round(fraction * np.bincount(strata)), 1)
    selected_rows: list[int] = []
    for i in np.random.default_rng((seed, 0, 2)).permutation(len(group_rows)):
        if remaining_counts[strata[group_rows[i][0]]] > 0:
            np.subtract.at(remaining_counts, strata[group_rows[i]], 1)
            selected_rows += group_rows[i]
    return np.sort(selected_rows)
