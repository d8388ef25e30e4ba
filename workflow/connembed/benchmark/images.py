"""Images in a directory or an archive, with the class that their directory or file name gives.

An archive is read in memory, one member at a time, and is never extracted to disk.
"""

import io
import logging
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from posixpath import commonpath
from zlib import error as DeflateError

import numpy as np
from PIL import Image, ImageOps

from connembed.benchmark.sources import (
    IMAGE_FORMATS,
    MAX_BYTES,
    MAX_PIXEL_COUNT,
    MAX_ROW_COUNT,
    UNLABELLED_NAMES,
    check_limit,
    check_unpacked_size,
    find_image_files,
    is_image,
)
from connembed.errors import StudyError
from connembed.parsing.categories import normalise_name

NUMBERED_NAME_PATTERN = re.compile(r"(.*?[^-_ .(])[-_ .(]+\d+\)?|(.*[^-_ .\d])\d+")


def _iter_members(path: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    """Yield each member's name, its unpacked size, and a function that reads it."""
    if path.is_dir():
        for file in find_image_files(path):
            yield file.relative_to(path).as_posix(), file.stat().st_size, file.read_bytes
    elif path.suffix.lower() == ".zip":
        check_unpacked_size(path, MAX_BYTES)
        with zipfile.ZipFile(path) as zip_archive:
            for item in zip_archive.infolist():
                yield item.filename, item.file_size, partial(_read_zip_member, zip_archive, item)
    else:
        with tarfile.open(path) as tar_archive:
            for member in tar_archive:
                name = member.name.removeprefix("./") if member.isfile() else ""
                yield name, member.size, partial(_read_tar_member, tar_archive, member)


def _read_zip_member(archive: zipfile.ZipFile, item: zipfile.ZipInfo) -> bytes:
    with archive.open(item) as file:
        return file.read(item.file_size)  # the bound holds even if the header understates the size


def _read_tar_member(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    return file.read() if file else b""


def _decode_greyscale(content: bytes, scope: str) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(content), formats=sorted(set(IMAGE_FORMATS.values())))
        check_limit(scope, image.width * image.height, MAX_PIXEL_COUNT, "pixels")
        oriented = ImageOps.exif_transpose(image)
        if oriented.mode in ("RGBA", "LA") and oriented.getchannel("A").getextrema()[0] == 0:
            oriented = Image.alpha_composite(
                Image.new("RGBA", oriented.size, "white"), oriented.convert("RGBA")
            )
        return np.asarray(oriented.convert("F")) / (65535 if image.mode.startswith("I") else 255)
    except StudyError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise StudyError(
            "not a readable image.", code="unreadable-image", hint="Replace or remove it.", scope=scope
        ) from error


def read_images(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each image's name and its (height, width) grey levels."""
    total_bytes = 0
    try:
        for count, (name, size, read_member) in enumerate(_iter_members(path), 1):
            total_bytes += size
            check_limit(path, total_bytes, MAX_BYTES, "bytes unpacked")
            check_limit(path, count, 4 * MAX_ROW_COUNT, "entries")
            if is_image(name):
                check_limit(f"{path}: {name}", size, 8 * MAX_PIXEL_COUNT, "bytes")
                yield name, _decode_greyscale(read_member(), f"{path}: {name}")
    except (
        OSError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        tarfile.TarError,
        LZMAError,
        DeflateError,
    ) as error:
        raise StudyError(
            f"cannot be read ({error}).",
            code="unreadable-file",
            hint="Replace it with a complete copy.",
            scope=str(path),
        ) from error


def infer_image_classes(names: list[str]) -> dict[str, str]:
    """Return each image's class: its directory or, if most are in the root, its name minus the number."""
    paths = {name: PurePosixPath("/", name) for name in names}
    classes = {
        name: path.parent.name
        for name, path in paths.items()
        if normalise_name(path.parent.name) in UNLABELLED_NAMES
    }
    labelled_paths = {name: path for name, path in paths.items() if name not in classes}
    root = PurePosixPath(commonpath([str(path.parent) for path in labelled_paths.values()] or ["/"]))
    root_matches = {
        name: NUMBERED_NAME_PATTERN.fullmatch(path.stem)
        for name, path in labelled_paths.items()
        if path.parent == root
    }
    if 2 * len(root_matches) > len(labelled_paths):
        classes |= {name: match[1] or match[2] for name, match in root_matches.items() if match}
    else:
        classes |= {
            name: path.parent.name for name, path in labelled_paths.items() if name not in root_matches
        }
    if unclassified_names := [name for name in names if name not in classes]:
        logging.warning(
            "Excluded, since neither directory nor file name gives a class: %s", ", ".join(unclassified_names)
        )
    return dict(sorted(classes.items()))


def is_two_tone(image_values: np.ndarray) -> bool:
    return bool(((image_values == image_values.min()) | (image_values == image_values.max())).all())


def extract_silhouette(image_values: np.ndarray) -> np.ndarray:
    """Return the foreground mask. The background is the tone that covers most of the border."""
    is_light = image_values > (image_values.min() + image_values.max()) / 2
    border = np.concatenate([is_light[0], is_light[-1], is_light[:, 0], is_light[:, -1]])
    return ~is_light if border.mean() > 0.5 else is_light


def resize_to_vector(image_values: np.ndarray, size: int) -> np.ndarray:
    """Resize an image to `size` by `size` by area averaging, and flatten it."""
    resized = Image.fromarray(image_values.astype(np.float32)).resize((size, size), Image.Resampling.BOX)
    return np.asarray(resized).ravel()
