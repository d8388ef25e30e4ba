"""The stored table of an atlas's regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from connembed.storage.formats import PathLike, read_tsv, write_tsv
from connembed.storage.paths import DatasetPaths


class Region(NamedTuple):
    id: str  # as in the cohort's files
    name: str
    network: str | None = None
    centre: tuple[float, ...] | None = None


def write_region_table(path: PathLike, regions: Sequence[Region]) -> None:
    columns = ("index", "name", "network", "x", "y", "z")
    rows = [(region.id, region.name, region.network, *(region.centre or ())) for region in regions]
    write_tsv(path, (dict(zip(columns, row, strict=False)) for row in rows), columns)


def read_region_table(path: PathLike) -> list[Region]:
    regions = []
    for row in read_tsv(path, ("index", "name", "network")):
        centre = tuple(float(row[axis]) for axis in "xyz")
        regions.append(
            Region(
                row["index"], row["name"], row.get("network"), centre if np.isfinite(centre).all() else None
            )
        )
    return regions


def read_regions(paths: DatasetPaths, atlas: str) -> list[Region]:
    """Return the regions of `atlas` in the cohort's order."""
    return read_region_table(paths.get_atlas_table_path(atlas))
