"""The check that a column is a copy of the label."""

import numpy as np
import pytest

from connembed.core.label_copies import is_label_copy

CLASSES = np.arange(30.0) % 3
NUMBERS = np.random.default_rng(0).normal(size=30)


@pytest.mark.parametrize(
    ("column", "y", "is_categorical", "expected"),
    [
        (np.array([7, -2, 4] * 10), CLASSES, True, True),
        (np.array([np.nan, *(12 * NUMBERS[1:])]), NUMBERS, False, True),
        (np.exp(5 * NUMBERS), NUMBERS, False, True),
        (np.array([None, *"bc", *"abc" * 9], object), CLASSES, True, True),
        (NUMBERS, CLASSES, True, False),
        (np.full(30, 0.1), CLASSES, True, False),
        (np.array(list(map(str, range(30))), object), CLASSES, True, False),
        (np.array([*NUMBERS[:9], *[np.nan] * 21]), NUMBERS, False, False),
    ],
    ids=["recoded", "rescaled", "monotonic", "text", "noise", "constant", "ids", "too few rows"],
)
def test_only_a_copy_is_detected(column, y, is_categorical, expected):
    assert is_label_copy(column, y, is_categorical=is_categorical, min_r2=0.98, min_row_count=10) == expected
