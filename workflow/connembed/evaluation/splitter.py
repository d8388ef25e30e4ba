"""The workflow's folds as a scikit-learn cross-validator."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.multiclass import type_of_target

from connembed.errors import InputError
from connembed.evaluation.folds import assign_quantile_strata, assign_stratified_group_folds

_MAX_CLASS_COUNT = 20  # an outcome with more distinct numbers is continuous


class BalancedGroupKFold(BaseCrossValidator):
    """Stratified group k-fold, balanced in site as well as in outcome.

    Rows that share a group, such as relatives or one participant's scans, stay in one fold. A numeric outcome
    is stratified by its quintiles.

    Parameters
    ----------
    n_splits : int, default=10
        Number of folds.
    n_repeats : int, default=1
        Number of times that the folds are drawn.
    random_state : int, default=0
        The workflow's `seed`. The same rows, groups and sites give the workflow's folds.

    Examples
    --------
    >>> y, families = np.array([0, 0, 1, 1, 0, 1, 0, 1]), np.array([1, 1, 2, 2, 3, 4, 5, 6])
    >>> [y[test].mean().item() for _, test in BalancedGroupKFold(2).split(y, y, families)]
    [0.5, 0.5]
    """

    __metadata_request__split = {"groups": True, "sites": True}  # noqa: RUF012

    def __init__(self, n_splits: int = 10, *, n_repeats: int = 1, random_state: int = 0) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=2)
        self.n_repeats = check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
        self.random_state = check_scalar(random_state, "random_state", Integral, min_val=0)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, sites: Any = None) -> int:
        """Return the number of folds, over all repeats."""
        return self.n_splits * self.n_repeats

    def split(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold."""
        check_consistent_length(X, y, groups, sites)
        values, strata = np.unique(y, return_inverse=True)
        if type_of_target(y) == "continuous" or (
            values.dtype.kind in "iuf" and len(values) > _MAX_CLASS_COUNT
        ):
            strata = assign_quantile_strata(np.asarray(y, float))
        row_groups, row_sites = fill_groups(len(strata), groups, sites)
        if len(set(row_groups)) < self.n_splits:
            raise InputError(
                f"n_splits is {self.n_splits}, but there are {len(set(row_groups))} groups.",
                code="too-many-folds",
            )
        for repeat in range(self.n_repeats):
            seed = (self.random_state, repeat)
            folds = assign_stratified_group_folds(strata, row_groups, row_sites, self.n_splits, seed)
            for fold in range(self.n_splits):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def fill_groups(row_count: int, groups: ArrayLike | None, sites: ArrayLike | None) -> tuple[list, list]:
    """Return `groups` and `sites` as lists. By default, each row is one group, and all share one site."""
    row_groups = list(range(row_count)) if groups is None else np.asarray(groups).tolist()
    row_sites = (
        [None] * row_count
        if sites is None
        else [site if site == site else None for site in np.asarray(sites)]
    )
    return row_groups, row_sites
