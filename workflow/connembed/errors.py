"""Errors in users' input. Programs and tests branch on `code`; `message` and `hint` are for users."""

import errno
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class ValidationIssue:
    """One error in the input.

    `scope` locates it (a config key, a file, `cohort NAME`) and may be empty. `code` is a stable kebab-case
    identifier. `message` gives the cause with the offending value, and `hint` the remedy.

    >>> print(ValidationIssue("config.folds", "out-of-range", "1 is less than 2.", "Raise it."))
    config.folds: 1 is less than 2. Raise it.
    """

    scope: str
    code: str
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.scope}{': ' if self.scope else ''}{self.message}{' ' if self.hint else ''}{self.hint}"


class InputError(ValueError):
    """An error in user input. `code` is that of the first of `issues`; the text has a line for each."""

    def __init__(
        self, message: str = "", *, code: str = "invalid-input", hint: str = "", scope: str = ""
    ) -> None:
        self.code = code
        self.issues: tuple[ValidationIssue, ...] = (ValidationIssue(scope, code, message, hint),)
        super().__init__(str(self.issues[0]))

    @classmethod
    def from_issues(cls, issues: Iterable[ValidationIssue]) -> Self:
        """Return one error that reports all of `issues`, which must not be empty."""
        issues = tuple(issues)
        error = cls("\n".join(map(str, issues)), code=issues[0].code)
        error.issues = issues
        return error


class StudyError(InputError):
    """An error in the study or its config, which stops the run."""


class ScanError(InputError):
    """An error in one scan, which excludes that scan while the run continues."""


# Libraries report corrupt content as an OSError without errno, or seek to a negative offset (EINVAL).
_CONTENT_ERRNOS = (None, errno.EINVAL, errno.EISDIR)


def find_system_error(error: BaseException | None) -> OSError | MemoryError | None:
    """Return the failure of the operating system among `error` and the exceptions that led to it, if any."""
    while error:
        if isinstance(error, MemoryError) or (
            isinstance(error, OSError) and error.errno not in _CONTENT_ERRNOS
        ):
            return error
        error = error.__cause__ or error.__context__
    return None


def raise_if_system_error(error: BaseException, source: object = "an input file") -> None:
    """Raise StudyError if a failure of the operating system, and not the content of `source`, caused `error`.

    A job calls this before it stores or ignores a reader's error. Otherwise the result would outlast the
    failure, because the checksum of `source` does not change when it becomes readable again.
    """
    if cause := find_system_error(error):
        raise StudyError(
            f"Cannot read {getattr(cause, 'filename', None) or source}: "
            f"{os.strerror(getattr(cause, 'errno', errno.ENOMEM))}.",
            code="unreadable-input",
            hint="Run again once it can be read, or list its participant under `exclude`.",
        ) from cause


def get_error_code(error: Exception) -> str:
    """Return the code for an error that wraps `error`, which a parser of ours or of a library raised."""
    return error.code if isinstance(error, InputError) else "unreadable-file"
