"""Finding an atlas image near the data directory, and the table of its region names."""

import re
from contextlib import suppress
from pathlib import Path

from connembed.errors import StudyError
from connembed.imaging.atlases.loading import read_atlas
from connembed.scaffold.files.atlas_names import parse_atlas_name
from connembed.scaffold.search_directories import Distance, find_nearby_directories

_ATLAS_DIRECTORY_NAME = re.compile(r"(?i)atlas|parcel")
_ATLAS_FILENAME = re.compile(r"(?i)atlas|dseg|probseg|parc|label|roi|region|aal|cc\d00|schaefer|difumo|msdl")
_SCAN_FILENAME = re.compile(r"(?i)^sub-|bold")
_LABEL_TABLE_NAME = re.compile(r"(?i)label|lut|names|regions")
_LABEL_TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")


def find_nearby_atlases(directory: Path) -> list[Path]:
    """Return the images around `directory` that are named like an atlas, in ascending order of distance."""
    return [
        image
        for nearby_directory, distance in find_nearby_directories(directory).items()
        if distance < Distance.GRANDPARENT
        for image in sorted(
            _list_images(nearby_directory), key=lambda path: not _ATLAS_FILENAME.search(path.name)
        )
        if _is_named_like_atlas(image)
    ]


def is_surface_atlas(image: Path) -> bool:
    return image.name.endswith(".dlabel.nii")


def get_image_stem(image: Path) -> str:
    return image.name.partition(".nii")[0].removesuffix(".dlabel")


def build_atlas_entry(image: Path) -> dict[str, str]:
    """Return the entry of `atlases` for `image`, with the adjacent table that names its labels, if any."""
    for table in (
        [] if is_surface_atlas(image) else _list_label_tables(image)
    ):  # CIFTI files name their labels
        with suppress(StudyError):
            read_atlas(image, table)
            return {"image": str(image), "labels": str(table)}
    return {"image": str(image)}


def _list_images(directory: Path) -> list[Path]:
    return sorted([*directory.glob("[!.]*.nii"), *directory.glob("[!.]*.nii.gz")])


def _is_named_like_atlas(image: Path) -> bool:
    return not _SCAN_FILENAME.search(image.name) and bool(
        _ATLAS_DIRECTORY_NAME.search(image.parent.name)
        or _ATLAS_FILENAME.search(image.name)
        or parse_atlas_name(image.name)
    )


def _list_label_tables(image: Path) -> list[Path]:
    """Return the tables that may name the labels of `image`, from the most to the least specific name."""
    stem, is_only_image = get_image_stem(image), len(_list_images(image.parent)) == 1
    tables = [
        path for path in sorted(image.parent.glob("[!.]*")) if path.suffix.lower() in _LABEL_TABLE_SUFFIXES
    ]
    return [
        *(
            path
            for path in tables
            if re.fullmatch(rf"{re.escape(stem)}(\.nii|[_-](?i:labels|lut))?", path.stem)
        ),
        *(path for path in tables if stem.startswith(f"{path.stem}_")),
        *(path for path in tables if is_only_image and _LABEL_TABLE_NAME.search(path.stem)),
    ]
