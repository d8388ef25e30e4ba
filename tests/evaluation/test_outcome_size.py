"""The checks that a sample is large enough for nested cross-validation."""

import numpy as np
import pytest

from helpers.errors import assert_issue
from helpers.predictions import BINARY, CONTINUOUS


@pytest.mark.parametrize(
    ("outcome", "y", "code", "offending_value"),
    [
        (BINARY, np.zeros(40), "missing-class", "'a'"),
        (BINARY, np.arange(40) < 4, "class-too-small", "'b'"),
        (BINARY, np.arange(40) < 7, "too-many-folds", "folds: 7"),
        (CONTINUOUS, np.arange(11), "too-few-participants", "11"),
        (CONTINUOUS, np.arange(40).clip(max=3), "constant-outcome", "37 of 40"),
        (CONTINUOUS, np.arange(20), "too-many-folds", "folds: 6"),
    ],
)
def test_a_small_sample_gives_an_issue(outcome, y, code, offending_value):
    assert_issue([outcome.find_size_error(y, 10)], code, offending_value)


def test_a_sufficient_sample_gives_no_issue():
    assert BINARY.find_size_error(np.arange(20) % 2, 10) is None
    assert CONTINUOUS.find_size_error(np.arange(30), 10) is None
