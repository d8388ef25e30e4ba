import pickle

import pytest

from connembed.errors import ScanError, StudyError, ValidationIssue
from helpers.errors import raises_issue


def test_error_text_joins_scope_message_and_hint():
    error = ScanError("It has 3 volumes.", code="too-few-volumes", hint="Exclude it.", scope="a.nii")
    assert (error.code, str(error)) == ("too-few-volumes", "a.nii: It has 3 volumes. Exclude it.")


def test_issues_survive_pickling():
    issues = (ValidationIssue("a", "first", "One."), ValidationIssue("", "second", "Two.", "Hint."))
    error = pickle.loads(pickle.dumps(StudyError.from_issues(issues)))
    assert (error.code, error.issues, str(error)) == ("first", issues, "a: One.\nTwo. Hint.")


@pytest.mark.parametrize(("code", "value"), [("missing-id", "sub-01"), ("duplicate-id", "sub-02")])
def test_raises_issue_rejects_another_code_or_value(code, value):
    with pytest.raises(AssertionError), raises_issue(code, value):
        raise StudyError("sub-01 occurs twice.", code="duplicate-id")
