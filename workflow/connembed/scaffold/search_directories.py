"""The directories in which `connembed init` searches for a participants table and an atlas."""

import os
from enum import IntEnum
from pathlib import Path

from connembed.storage.paths import METADATA_DIRECTORY, OutputPaths

_STANDARD_SUBDIRECTORIES = ("sourcedata", "phenotype", "atlases")
MAX_SUBDIRECTORY_COUNT = 30  # more are participants' directories, or other projects


class Distance(IntEnum):
    """The position of a directory relative to the data directory, from near to far."""

    SAME = 0
    CHILD = 1
    PARENT = 2
    SIBLING = 3
    GRANDPARENT = 4


def find_nearby_directories(directory: Path) -> dict[Path, Distance]:
    """Return `directory` and the directories around it, in ascending order of distance."""
    has_unrelated_siblings = directory.parent in (Path.home(), Path(directory.root))
    paths_by_distance = {
        Distance.SAME: [directory],
        Distance.CHILD: [
            *(directory / name for name in _STANDARD_SUBDIRECTORIES),
            *_list_children(directory),
        ],
        Distance.PARENT: [directory.parent],
        Distance.SIBLING: [] if has_unrelated_siblings else _list_children(directory.parent),
        Distance.GRANDPARENT: [directory.parent.parent],
    }
    distances: dict[Path, Distance] = {}
    for distance, paths in paths_by_distance.items():
        distances |= {path: distance for path in paths if path not in distances}
    return distances


def may_hold_inputs(directory: Path) -> bool:
    """Return whether `directory` is neither hidden nor an output directory of connembed."""
    is_output = os.path.lexists(directory / METADATA_DIRECTORY) or os.path.lexists(
        OutputPaths(str(directory)).config
    )
    return not is_output and not directory.name.startswith(".")


def _list_children(parent: Path) -> list[Path]:
    children = [path for path in sorted(parent.glob("*/")) if not path.name.startswith("sub-")]
    return list(filter(may_hold_inputs, children)) if len(children) <= MAX_SUBDIRECTORY_COUNT else []
