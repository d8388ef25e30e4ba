"""Checksums of users' input files. As a rule's params, they trigger its rerun when a file changes."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from connembed.storage.file_cache import FileCache
from connembed.storage.paths import METADATA_DIRECTORY


class InputPath(str):
    """The path of a user's file or directory, which Snakemake identifies by content and not by location.

    Snakemake compares the `repr` of a job's params with that of the last run.
    """

    checksum: str | None = None

    def __repr__(self) -> str:
        return f"<{Path(self).name} {(self.checksum or 'absent')[:16]}>"


class InputChecksums:
    """The SHA-256 of users' files. A file is read again only if its stat signature has changed."""

    def __init__(self, output_directory: str | Path) -> None:
        self._cache = FileCache(Path(output_directory, METADATA_DIRECTORY, "inputs.jsonl"), _compute_sha256)

    def compute_checksums(self, paths: Iterable[str]) -> dict[str, str | None]:
        """Return the checksum of each of `paths`, or None if it cannot be read."""
        return self._cache.get_values(paths)

    def attach_checksums(self, value: Any) -> Any:
        """Return a copy of the nested lists and dicts `value`, with each absolute path as an InputPath."""
        checksums = self.compute_checksums(_find_absolute_paths(value))

        def convert_item(item: Any) -> Any:
            if isinstance(item, Mapping):
                return {key: convert_item(child) for key, child in item.items()}
            if isinstance(item, list | tuple):
                return [convert_item(child) for child in item]
            if isinstance(item, str) and item in checksums:
                item = InputPath(item)
                item.checksum = checksums[item]
            return item

        return convert_item(value)

    def identify_directory(self, path: str, files: Iterable[str | Path] = ()) -> InputPath:
        """Return the directory `path` as an InputPath, identified by the names and contents of `files`."""
        checksums = self.compute_checksums(map(str, files))
        listing = [(os.path.relpath(file, path), checksum) for file, checksum in checksums.items()]
        directory = InputPath(f"{path}/.")  # the directory's own name is not part of its identity
        directory.checksum = hashlib.sha256(json.dumps(sorted(listing)).encode()).hexdigest()
        return directory


def _find_absolute_paths(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("/"):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for child in value.values() if isinstance(value, Mapping) else value:
            yield from _find_absolute_paths(child)


def _compute_sha256(path: str) -> str | None:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # the job that reads the file reports the cause
        return None
