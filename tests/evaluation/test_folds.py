"""The assignment of rows to folds."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from connembed.errors import InputError
from connembed.evaluation import BalancedGroupKFold
from connembed.evaluation.folds import assign_stratified_group_folds, iterate_folds, subsample_groups
from helpers.errors import raises_issue

SITES = list("ABC" * 20)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 1), min_size=10, max_size=60), st.integers(2, 5), st.integers(0, 9))
def test_folds_are_balanced_and_ignore_the_names_of_classes(labels, fold_count, seed):
    y = np.array(labels)
    folds, renamed = (
        assign_stratified_group_folds(strata, range(len(y)), SITES, fold_count, (seed,))
        for strata in (y, 1 - y)
    )
    for label in (0, 1):
        assert np.ptp(np.bincount(folds[y == label], minlength=fold_count)) <= 1
    assert_array_equal(folds, renamed)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 20), min_size=20, max_size=50), st.booleans())
def test_a_group_is_never_split_and_each_row_is_tested_once(groups, by_site):
    groups, row_count = np.array(groups), len(groups)
    names = (
        SITES[:row_count]
        if by_site
        else list(map(str, assign_stratified_group_folds(np.arange(row_count) % 2, groups, SITES, 4, (0,))))
    )
    tested = []
    for _, train, test in iterate_folds(names, groups):
        assert not {*groups[train]} & {*groups[test]}
        tested += test.tolist()
    assert sorted(tested) == list(range(row_count))


def test_the_splitter_balances_a_continuous_outcome_and_redraws_each_repeat():
    y = np.arange(50.0) ** 2
    tests = [test for _, test in BalancedGroupKFold(5, n_repeats=2).split(y, y)]
    assert all(np.bincount(test // 10).tolist() == [2] * 5 for test in tests)
    assert len({tuple(test) for test in tests}) == 10
    with raises_issue("too-many-folds", 3, 5, error_type=InputError):
        next(BalancedGroupKFold(5).split(y, y, np.arange(50) % 3))


def test_a_larger_subsample_contains_a_smaller_one_and_keeps_groups_whole():
    groups = np.arange(80) // 2
    quarter, half = (subsample_groups(groups % 2, groups, fraction, 0) for fraction in (0.25, 0.5))
    assert {*quarter} < {*half} and np.bincount(groups[half] % 2).tolist() == [20, 20]
    assert set(np.bincount(groups[half])) == {0, 2}
