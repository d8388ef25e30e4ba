"""The record of the files and directories that a draft does not use, and why."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from connembed.scaffold.config_text import make_paths_relative

MAX_REASON_COUNT = 12


class SkippedFiles:
    """The reason for each skipped path. A used path has an empty reason."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.reason_by_path: dict[Path, str] = {}

    def add_paths(self, paths: Iterable[str | Path], reason: str) -> None:
        """Give `reason` to those of `paths` that have none. Each is absolute or relative to `directory`."""
        for path in paths:
            self.reason_by_path.setdefault(self.directory / path, reason)

    def replace_reason(self, paths: Iterable[str | Path | None], reason: str) -> None:
        self.reason_by_path |= {self.directory / path: reason for path in paths if path}

    def mark_used(self, paths: Iterable[str | Path | None]) -> None:
        self.replace_reason(paths, "")

    def format_summary(self) -> list[str]:
        """Return one line for each reason, from the most to the least frequent."""
        paths_by_reason = defaultdict(list)
        for path, reason in self.reason_by_path.items():
            if reason:
                paths_by_reason[reason].append(make_paths_relative(str(path)) + "/" * path.is_dir())
        groups = sorted(paths_by_reason.items(), key=lambda group: -len(group[1]))
        if remainder := [path for _, paths in groups[MAX_REASON_COUNT:] for path in paths]:
            groups[MAX_REASON_COUNT:] = [("other reasons; select files with --only to see theirs", remainder)]
        return [
            f"Skipped {paths[0]}{f' and {len(paths) - 1:,} more' if paths[1:] else ''}: {reason}."
            for reason, paths in groups
        ]
