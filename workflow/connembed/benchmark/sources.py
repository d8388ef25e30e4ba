"""The file types and size limits of feature sets."""

import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from connembed.errors import StudyError
from connembed.parsing.tables import TABLE_SUFFIXES

MAX_ROW_COUNT = 50_000
MAX_CLASS_COUNT = 1_000
MAX_VALUE_COUNT = 500_000_000  # rows times features
MAX_BYTES = 8_000_000_000  # of a file, or of an archive once unpacked
MAX_PIXEL_COUNT = 64_000_000  # of one image

UNLABELLED_NAMES = ("unlabelled", "unlabeled")
ARRAY_SUFFIXES = (".mat", ".npz")

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
# Formats that Pillow decodes itself. EPS is excluded, since Pillow passes it to a PostScript interpreter.
IMAGE_FORMATS = {
    **{f".{name.lower()}": name for name in ("PNG", "GIF", "BMP", "JPEG", "TIFF", "WEBP", "PPM")},
    **{".jpg": "JPEG", ".tif": "TIFF", ".pgm": "PPM", ".pbm": "PPM"},
}


def check_limit(scope: object, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise StudyError(
            f"{count:,} {unit}, and the limit is {limit:,}.",
            code="limit-exceeded",
            hint="Use a subset of the data.",
            scope=str(scope),
        )


def check_unpacked_size(path: Path, limit: int) -> None:
    """Check the unpacked size of `path` if it is a zip file. Its reader reports any other error."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        check_limit(path, sum(member.file_size for member in archive.infolist()), limit, "bytes unpacked")


def detect_source_kind(path: Path) -> str:
    """Return "images", "arrays" or "table"."""
    name = path.name.lower()
    if path.is_dir() or name.endswith(ARCHIVE_SUFFIXES):
        return "images"
    if name.endswith(ARRAY_SUFFIXES + TABLE_SUFFIXES):
        return "arrays" if name.endswith(ARRAY_SUFFIXES) else "table"
    raise StudyError(
        "unsupported file type for a feature set.",
        code="unsupported-file-type",
        hint=f"Give a directory of images, or one of "
        f"{', '.join(ARRAY_SUFFIXES + TABLE_SUFFIXES + ARCHIVE_SUFFIXES)}.",
        scope=str(path),
    )


def is_image(name: str) -> bool:
    """Return whether the relative path `name` has an image suffix and no hidden component."""
    path = PurePosixPath(name)
    is_hidden = any(part.startswith(".") and part != ".." for part in path.parts)
    return path.suffix.lower() in IMAGE_FORMATS and not is_hidden


def find_image_files(directory: Path) -> list[Path]:
    """Return the images under `directory`. Its immediate subdirectories may be symbolic links."""
    candidates = [*directory.glob("*"), *(file for child in directory.iterdir() for file in child.rglob("*"))]
    return sorted(file for file in candidates if is_image(file.relative_to(directory).as_posix()))
