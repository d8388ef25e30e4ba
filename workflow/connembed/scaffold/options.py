"""The options of `connembed init`, and the draft that its steps fill in."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from connembed.errors import StudyError, ValidationIssue
lazy from connembed.scaffold.skipped_files import SkippedFiles

DEFAULT_CONFIG_PATH = Path("study.yaml")


class InitOptions(NamedTuple):
    """Each field is the command-line option of the same name."""

    output: Path = DEFAULT_CONFIG_PATH
    participants: Path | None = None
    atlas: Path | None = None
    rows: str | None = None
    id: str | None = None
    label: str | None = None
    keep: Sequence[str] = ()
    positive: Sequence[str] = ()
    outcome: str | None = None
    only: Sequence[str] = ()


@dataclass
class ConfigDraft:
    """The settings of one cohort, notes on what was inferred, and questions that the user must answer."""

    skipped: SkippedFiles
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    questions: list[ValidationIssue] = field(default_factory=list)

    @contextmanager
    def collect_question(self) -> Iterator[None]:
        """Record a StudyError as a question, which the user answers by editing the config."""
        try:
            yield
        except StudyError as error:
            self.questions += error.issues

    def add_setting(self, key: str, value: Any, note: str) -> None:
        self.settings[key] = value
        self.notes.append(note)
