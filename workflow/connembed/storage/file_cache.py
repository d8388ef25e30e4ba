"""A cache of values that are computed from the content of users' files."""

import json
import stat
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any


class FileCache:
    """Calls `compute` on a file only if its stat signature or `version` has changed.

    `compute` returns a JSON value, or None for a result that must not be cached. Without `cache_file`, the
    values are kept only in memory.
    """

    def __init__(self, cache_file: Path | None, compute: Callable[[str], Any], *version: str) -> None:
        self.cache_file, self.compute, self.version = cache_file, compute, version
        self._entries: dict[str, tuple[list, Any]] = {}
        with suppress(FileNotFoundError):
            for line in cache_file.read_bytes().splitlines() if cache_file else ():
                with suppress(ValueError):  # truncated by a kill
                    path, signature, value = json.loads(line)
                    self._entries[path] = signature, value

    def get_values(self, paths: Iterable[str]) -> dict[str, Any]:
        """Return the value for each of `paths`, or None if it is not a regular file."""
        signatures = {path: get_stat_signature(path) for path in paths}
        keys = {path: [*signature, *self.version] for path, signature in signatures.items() if signature}
        changed_paths = [path for path, key in keys.items() if self._entries.get(path, [None])[0] != key]
        with ThreadPoolExecutor(2) as pool:
            for path, value in zip(changed_paths, pool.map(self.compute, changed_paths), strict=True):
                self._entries.pop(path, None)
                if value is not None:
                    self._store_entry(path, keys[path], value)
        return {
            path: self._entries[path][1] if path in keys and path in self._entries else None
            for path in signatures
        }

    def _store_entry(self, path: str, key: list, value: Any) -> None:
        self._entries[path] = key, value
        if self.cache_file:
            self.cache_file.parent.mkdir(parents=True, exist_ok=True)
            with self.cache_file.open("a") as file:
                file.write(json.dumps([path, key, value]) + "\n")


def get_stat_signature(path: str) -> tuple[int, ...]:
    """Return () unless `path` is a regular file. The inode and ctime reveal two files that were swapped."""
    try:
        status = Path(path).stat()
    except OSError:
        return ()
    signature = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return signature if stat.S_ISREG(status.st_mode) else ()
