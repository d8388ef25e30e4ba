"""Read a file that may be compressed, within a size limit."""

import gzip
import zlib
from pathlib import Path

from connembed.errors import InputError

GZIP_SIGNATURE = b"\x1f\x8b"


def read_file_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`, decompressed if it is gzip. Raise InputError beyond `max_bytes`."""
    check_size(path.stat().st_size, max_bytes, "bytes")
    with path.open("rb") as file:
        if not file.peek().startswith(GZIP_SIGNATURE):
            return file.read()
        try:
            data = gzip.GzipFile(fileobj=file).read(max_bytes + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"its gzip data is incomplete or corrupt ({error})", code="unreadable-file"
            ) from error
    check_size(len(data), max_bytes, "bytes when decompressed")
    return data


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"it exceeds the limit of {limit:,} {unit}", code="file-too-large")
