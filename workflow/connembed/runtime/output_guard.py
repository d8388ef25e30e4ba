"""The checks and the cleanup that keep a run from replacing or removing files that it did not write."""

import fcntl
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from connembed.errors import StudyError, ValidationIssue
from connembed.storage.formats import read_json
from connembed.storage.manifest import PARTIAL_FILE_PREFIX, OutputManifest, remove_stale_outputs
from connembed.storage.paths import FIRST_RELEASE_OUTPUT_PATTERN, LOCK_FILE, OutputPaths

_MAX_LISTED_PATH_COUNT = 6


def lock_directory(directory: Path) -> None:
    """Lock `directory` until this process ends, however it ends. NFS requires a writable descriptor."""
    try:
        fcntl.flock(
            os.open(directory / LOCK_FILE, os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB
        )
    except BlockingIOError as error:
        raise StudyError(
            f"Another run is writing to {directory}.",
            code="output-directory-locked",
            hint="Wait for it, or choose another `outdir`.",
        ) from error


def adopt_first_release(manifest: OutputManifest) -> None:
    """Record by name the files in an output directory of release 0.1.0, which kept no manifest."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        versions = read_json(OutputPaths(str(manifest.directory)).software)["versions"]
        if versions["connembed"] == "0.1.0" and not manifest.versions:
            for name in list(manifest.list_files()):
                if re.fullmatch(FIRST_RELEASE_OUTPUT_PATTERN, name) and (manifest.directory / name).is_file():
                    manifest.record_file(name, manifest.directory / name)


def scan_output_directory(
    manifest: OutputManifest, is_output: Callable[[str], bool]
) -> tuple[list[str], list[ValidationIssue]]:
    """Return the files that connembed may replace, and an error for other files at the path of an output.

    Snakemake compares modification times, which a copy changes, so each unmodified file gets its recorded
    time back.
    """
    owned_files: list[str] = []
    conflicts: list[str] = []
    names = list(manifest.list_files())  # before the journals are read: a live run records a file first
    for name in names:
        path = manifest.directory / name
        with suppress(FileNotFoundError):  # a live run has just deleted it
            if version := manifest.find_version(name):
                owned_files.append(name)
                if version.checksum is not None and path.lstat().st_mtime_ns != version.mtime_ns:
                    with suppress(OSError):  # another user's file
                        os.utime(path, ns=(version.mtime_ns, version.mtime_ns))
            elif not path.name.startswith(PARTIAL_FILE_PREFIX) and is_output(name):
                # Snakemake leaves an empty log for a job that could not start.
                (conflicts if path.lstat().st_size else owned_files).append(name)
    return owned_files, list(_describe_conflicts(manifest, conflicts))


def _describe_conflicts(manifest: OutputManifest, conflicts: list[str]) -> Iterator[ValidationIssue]:
    for is_recorded, cause in (
        (False, "connembed did not write"),
        (True, "was changed after connembed wrote it"),
    ):
        if names := sorted(name for name in conflicts if (name in manifest.versions) == is_recorded):
            yield ValidationIssue(
                "",
                "foreign-file",
                f"This run would replace {format_paths([manifest.directory / name for name in names])}, "
                f"which {cause}.",
                "Move or delete it, or choose another `outdir`.",
            )


def find_link_conflicts(outputs: Iterable[str]) -> Iterator[ValidationIssue]:
    """Yield an error for each parent of `outputs` that is not a directory, or is an alias of another."""
    directories = {
        parent for directory in set(map(os.path.dirname, outputs)) for parent in Path(directory, "_").parents
    }
    directory_by_target: dict[str, Path] = {}
    for directory in sorted(path.absolute() for path in directories if ".." not in path.parts[-1:]):
        if not os.path.lexists(directory):
            continue
        first = directory_by_target.setdefault(os.path.realpath(directory), directory)
        if not directory.is_dir():
            yield ValidationIssue(
                "",
                "not-a-directory",
                f"Results go into {directory}, which is a file or a dangling link.",
                "Move or delete it.",
            )
        elif first != directory and (first.is_symlink() or directory.is_symlink()):
            yield ValidationIssue(
                "",
                "aliased-directory",
                f"Results go into both {first} and {directory}, which are one directory.",
                "Delete the link.",
            )


def format_paths(paths: Sequence[object]) -> str:
    omitted_count = len(paths) - _MAX_LISTED_PATH_COUNT
    listed_paths = ", ".join(map(str, paths[:_MAX_LISTED_PATH_COUNT]))
    return f"{listed_paths} and {omitted_count} more" if omitted_count > 0 else listed_paths


def remove_partial_files(manifest: OutputManifest) -> None:
    """Delete the temporary files of jobs that were killed."""
    for name in list(manifest.list_files()):
        if Path(name).name.startswith(PARTIAL_FILE_PREFIX):
            (manifest.directory / name).unlink(missing_ok=True)


def remove_stale_tables(directory: Path, tables: list[str]) -> bool:
    """Delete the `.md` and `.tex` copies that are older than their table. Return whether the report is."""
    paths = OutputPaths(str(directory))

    def is_stale(file: str, table: str) -> bool:
        return 0 < get_mtime(file) < get_mtime(paths.get_table_path(table))

    copies = {paths.get_table_path(table, suffix): table for table in tables for suffix in ("md", "tex")}
    remove_stale_outputs(copy for copy, table in copies.items() if is_stale(copy, table))
    return any(is_stale(paths.report, table) for table in tables)


def get_mtime(path: str) -> float:
    """Return the modification time of `path`, or 0 if it does not exist."""
    return Path(path).stat().st_mtime if Path(path).exists() else 0
