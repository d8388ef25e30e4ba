"""BIDS file names: their entities, and the sidecars that a file inherits."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from connembed.errors import raise_if_system_error

# Patterns of fMRIPrep's older file names, each with its current form.
_LEGACY_NAMES = (
    (r"_bold_(space-\w+?)_variant-(\w+?)_preproc\.", r"_\1_desc-\2_bold."),
    (r"_bold_(space-\w+?)_preproc\.", r"_\1_desc-preproc_bold."),
    (r"_bold_(space-\w+?)_brainmask\.", r"_\1_desc-brain_mask."),
    (r"_bold_confounds\.", "_desc-confounds_timeseries."),
    (r"_desc-confounds_regressors\.", "_desc-confounds_timeseries."),
)
# Entities that distinguish versions of one run, and not runs.
VERSION_ENTITIES = frozenset(
    {"rec", "echo", "part", "space", "cohort", "res", "den", "hemi", "desc", "seg", "atlas", "stat"}
)


class BidsFile(NamedTuple):
    path: str
    entities: dict[str, str]
    suffix: str
    extension: str

    @property
    def is_nifti(self) -> bool:
        return self.extension in ("nii", "nii.gz")

    @property
    def is_dtseries(self) -> bool:
        return self.extension == "dtseries.nii"

    @property
    def is_bold(self) -> bool:
        """Whether the file is a BOLD run in any format: NIfTI, CIFTI or GIFTI."""
        return self.suffix == "bold" and self.extension.endswith(("nii", "nii.gz", "gii"))

    @property
    def run_entities(self) -> dict[str, str]:
        """The entities that identify the file's run."""
        return {key: value for key, value in self.entities.items() if key not in VERSION_ENTITIES}

    def drop_entity(self, entity: str) -> BidsFile:
        return self._replace(entities={key: value for key, value in self.entities.items() if key != entity})

    def applies_to(self, target: BidsFile) -> bool:
        """Return whether `target` has each of this file's entities, as BIDS inheritance requires."""
        return all(
            are_labels_equal(value, target.entities.get(key, "")) for key, value in self.entities.items()
        )


def are_labels_equal(first: str, second: str) -> bool:
    """Compare two entity values; numeric ones, such as 1 and 01, as integers."""
    return first == second or (first.isdecimal() and second.isdecimal() and int(first) == int(second))


def parse_bids_filename(path: str) -> BidsFile:
    """Parse the name in `path`. A session that only the directory names is added to the entities."""
    name = path.rpartition(os.sep)[2]
    if "_bold_" in name or "_regressors" in name:
        for pattern, replacement in _LEGACY_NAMES:
            name = re.sub(pattern, replacement, name)
    stem, _, extension = name.partition(".")
    *pairs, suffix = stem.split("_")
    entities = dict(pair.partition("-")[::2] for pair in pairs)
    if "sub" in entities and (session := re.search(r"/ses-([^/]+)/(?:func|anat)/[^/]+$", path)):
        entities = {"sub": entities["sub"], "ses": session[1]} | entities
    return BidsFile(path, entities, suffix, extension)


def get_directory_subject(file: BidsFile) -> str:
    """Return the label of the `sub-` directory that contains `file`, or else the label in its name."""
    match = re.search(r"/sub-([^/]+)/(?:ses-[^/]+/)?(?:func|anat)/[^/]+$", file.path)
    return match[1] if match else file.entities["sub"]


def have_same_leading_bytes(first: BidsFile, second: BidsFile) -> bool:
    """Return whether the first megabyte of two images is equal after decompression."""

    def read_leading_bytes(file: BidsFile) -> bytes:
        with (gzip.open if file.extension.endswith("gz") else open)(file.path, "rb") as stream:
            return stream.read(2**20)

    try:
        return read_leading_bytes(first) == read_leading_bytes(second)
    except (OSError, EOFError, zlib.error) as error:
        raise_if_system_error(error, first.path)
        return False


def walk_bids_directory(
    directory: str, inherited: tuple[BidsFile, ...] = ()
) -> Iterator[tuple[list[BidsFile], tuple[BidsFile, ...]]]:
    """Yield the files of each directory of scans, with its BOLD sidecars from the root down.

    That is a `func` or `anat` directory, or any level above it that holds BOLD images itself.
    """
    with os.scandir(directory) as listing:
        entries = sorted((entry for entry in listing if entry.name[0] != "."), key=lambda entry: entry.name)
    files = [parse_bids_filename(entry.path) for entry in entries if not entry.is_dir()]
    sidecars = [file for file in files if (file.suffix, file.extension) == ("bold", "json")]
    inherited += tuple(sorted(sidecars, key=lambda file: len(file.entities)))
    if Path(directory).name in ("func", "anat") or any(
        file.is_bold and "sub" in file.entities for file in files
    ):
        yield files, inherited
    for entry in entries:
        if entry.is_dir() and re.fullmatch(r"(sub|ses)-.+|func|anat", entry.name):
            yield from walk_bids_directory(entry.path, inherited)
