"""Random splits of the labels into visible and hidden ones."""

import logging
from collections.abc import Sequence

import numpy as np

from connembed.benchmark.budgets import is_count
from connembed.storage.formats import read_arrays, write_arrays


def draw_splits(labels: np.ndarray, budget: float, repeats: int, seed: int) -> np.ndarray:
    """Return (repeats, n) masks of the rows whose label is visible.

    Each class has `budget` visible rows or, if `budget` is below 1, that fraction of its rows, rounded.
    At least one row is visible, and never all of several. A split does not depend on `repeats`.
    """
    class_indices = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    requested_counts = [
        int(budget) if is_count(budget) else int(budget * len(rows) + 0.5) for rows in class_indices
    ]
    counts = [
        max(1, min(count, len(rows) - 1)) for count, rows in zip(requested_counts, class_indices, strict=True)
    ]
    if is_count(budget) and (small_class_count := sum(count < budget for count in counts)):
        logging.warning(
            "%d of %d classes are too small to show %d labels", small_class_count, len(class_indices), budget
        )
    visible_masks = np.zeros((repeats, len(labels)), bool)
    for repeat, mask in enumerate(visible_masks):
        ranks = np.random.default_rng([seed, repeat]).permutation(len(labels))
        for rows, count in zip(class_indices, counts, strict=True):
            mask[rows[ranks[rows].argsort()[:count]]] = True
    return visible_masks


def write_splits(
    features_path: str, splits_path: str, budgets: Sequence[float], repeats: int, seed: int
) -> None:
    """Write the masks of `draw_splits` for each of `budgets`. Every method reads these splits."""
    labels = read_arrays(features_path)["labels"]
    write_arrays(splits_path, {str(budget): draw_splits(labels, budget, repeats, seed) for budget in budgets})
