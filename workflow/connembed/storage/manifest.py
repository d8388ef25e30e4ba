"""The record of the files that connembed wrote in an output directory. It replaces and removes no others.

Each process appends to its own journal just before it renames a file into place. A kill therefore loses
no entry, and cluster jobs share no file. The run that holds the lock compacts the journals.
"""

import json
import os
import stat
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32

from connembed.storage.paths import METADATA_DIRECTORY, TOP_LEVEL_ENTRIES

PARTIAL_FILE_PREFIX = ".connembed-part-"
_JOURNAL_DIRECTORY = Path(METADATA_DIRECTORY, "written")
_PROCESS_JOURNAL = _JOURNAL_DIRECTORY / f"{uuid.uuid4().hex}.jsonl"
_COMPACTED_JOURNAL = _JOURNAL_DIRECTORY / "merged.jsonl"


class FileVersion(NamedTuple):
    """One version of a file. A log that is still open has no `checksum`, and matches any content."""

    size: int
    mtime_ns: int
    checksum: int | None


class OutputManifest:
    """The recorded files of `directory`, each known by its path relative to it. See `open_manifest`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def versions(self) -> dict[str, list[FileVersion]]:
        versions = defaultdict(list)
        for name, version in _read_journals(self._list_journals()):
            versions[name].append(version)
        return versions

    def get_name(self, path: str | os.PathLike[str]) -> str:
        return str(Path(path).absolute().relative_to(self.directory))

    def record_file(self, name: str, source: Path | None) -> None:
        """Record that `name` is about to have the content of `source`, or, with None, is an open log."""
        version = _describe_file(source) if source else FileVersion(0, 0, None)
        with (self.directory / _PROCESS_JOURNAL).open("a") as journal:
            journal.write(_format_entry(name, version))
        if "versions" in vars(self):
            self.versions[name].append(version)

    def find_version(self, name: str) -> FileVersion | None:
        """Return the recorded version that the file matches. None means absent, foreign or modified.

        The file is read only if its modification time differs from the record, as it does after a copy.
        """
        if not (status := self._stat_regular_file(name)):
            return None
        candidates = [
            v for v in self.versions.get(name, ()) if v.checksum is None or v.size == status.st_size
        ]
        for version in candidates:
            if version.checksum is None or version.mtime_ns == status.st_mtime_ns:
                return version
        checksum = _describe_file(self.directory / name).checksum if candidates else None
        matches = (version for version in candidates if version.checksum == checksum)
        return max(matches, key=lambda version: version.mtime_ns, default=None)

    def list_files(self) -> Iterator[str]:
        """Yield each file and symbolic link where connembed writes, whoever made it. Links are followed."""
        pending = [name for name in TOP_LEVEL_ENTRIES if os.path.lexists(self.directory / name)]
        while pending:
            path = self.directory / (name := pending.pop())
            if path.is_symlink() or not path.is_dir():
                yield name
            if path.is_dir() and not any(
                path.samefile(self.directory / up) for up in Path(name).parents[:-1]
            ):
                with suppress(PermissionError, FileNotFoundError):  # foreign, or just deleted by a live run
                    pending += (f"{name}/{child.name}" for child in path.iterdir())

    def compact_journals(self, *, after_run: bool = False) -> None:
        """Rewrite the journals as one, with the files that still exist. The caller must hold the lock.

        Snakemake touches each output when its job ends. With `after_run`, a file that this run wrote gets
        its new modification time without being read again, and each log gets its checksum.
        """
        vars(self).pop("versions", None)
        journals = set(self._list_journals()) - {self.directory / _COMPACTED_JOURNAL}
        just_written = {name for name, _ in _read_journals(journals) if after_run}
        lines = []
        for name, versions in self.versions.items():
            if not (status := self._stat_regular_file(name)):
                continue
            newest = max(versions, key=lambda version: version.mtime_ns)
            if after_run and any(version.checksum is None for version in versions):
                newest = _describe_file(self.directory / name)
            elif name in just_written and newest.size == status.st_size:
                newest = newest._replace(mtime_ns=status.st_mtime_ns)
            elif match := self.find_version(name):  # a modified file keeps its entry, and may be restored
                newest = match._replace(mtime_ns=status.st_mtime_ns)
            lines.append(_format_entry(name, newest))
        temporary = (self.directory / _PROCESS_JOURNAL).with_suffix(".part")
        temporary.write_text("".join(lines))
        temporary.replace(self.directory / _COMPACTED_JOURNAL)
        for journal in journals:
            journal.unlink()
        (self.directory / _PROCESS_JOURNAL).touch()
        del self.versions

    def _list_journals(self) -> Iterator[Path]:
        return (self.directory / _JOURNAL_DIRECTORY).glob("*.jsonl")

    def _stat_regular_file(self, name: str) -> os.stat_result | None:
        try:
            status = os.lstat(f"{self.directory}/{name}")
        except FileNotFoundError, NotADirectoryError:
            return None
        return status if stat.S_ISREG(status.st_mode) else None


@cache
def open_manifest(directory: Path) -> OutputManifest:
    """Create this process's journal in `directory`, an absolute path, so that its writes are recorded."""
    (directory / _JOURNAL_DIRECTORY).mkdir(parents=True, exist_ok=True)
    (directory / _PROCESS_JOURNAL).touch()
    return OutputManifest(directory)


def find_manifest(path: str | os.PathLike[str]) -> OutputManifest | None:
    """Return the manifest that covers `path`: that of the nearest parent with a journal of this process.

    A user's script has no journal, so what it saves in an output directory remains the user's file.
    """
    path = Path(path).absolute()
    for directory, child in zip(path.parents, reversed(path.parts), strict=False):
        if child in TOP_LEVEL_ENTRIES and (directory / _PROCESS_JOURNAL).exists():
            return open_manifest(directory)
    return None


def remove_stale_outputs(paths: Iterable[str | Path], keep: Iterable[str | Path] = ()) -> None:
    """Delete, in order, each of `paths` that is not in `keep`, if connembed wrote it and it is unmodified."""
    retained = set(map(Path, keep))
    for path in list(map(Path, paths)):
        manifest = None if path in retained else find_manifest(path)
        if manifest and manifest.find_version(manifest.get_name(path)):
            path.unlink()


def _format_entry(name: str, version: FileVersion) -> str:
    """Return a line of a journal. The order of its values is a stored format."""
    return json.dumps([name, version.size, version.mtime_ns, version.checksum]) + "\n"


def _read_journals(journals: Iterable[Path]) -> Iterator[tuple[str, FileVersion]]:
    for journal in journals:
        with suppress(FileNotFoundError):  # a live run has just compacted it
            for line in journal.read_bytes().splitlines():
                with suppress(ValueError):  # truncated by a kill, before its file was renamed into place
                    name, size, mtime_ns, checksum = json.loads(line)
                    yield name, FileVersion(size=size, mtime_ns=mtime_ns, checksum=checksum)


def _describe_file(path: Path) -> FileVersion:
    checksum, status = 0, path.stat()
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            checksum = crc32(chunk, checksum)
    return FileVersion(status.st_size, status.st_mtime_ns, checksum)
