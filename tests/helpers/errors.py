"""Assertions on input errors that do not depend on their wording."""

from contextlib import contextmanager

import pytest

from connembed.errors import StudyError


def assert_issue(issues, code, *offending_values):
    """Assert that one of `issues` has `code` and names each of `offending_values`."""
    assert any(
        issue.code == code and all(str(value) in str(issue) for value in offending_values) for issue in issues
    ), f"No issue has the code {code!r} and the values {offending_values}: {list(issues)}"


@contextmanager
def raises_issue(code, *offending_values, error_type=StudyError):
    """Assert that the block raises `error_type`, with an issue as in `assert_issue`."""
    with pytest.raises(error_type) as raised:
        yield raised
    assert_issue(raised.value.issues, code, *offending_values)
