"""The name, network and centre of each region, from the atlas's table or else from its coordinates."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import numpy as np
lazy from scipy.spatial import KDTree

from connembed.cohort.region_table import Region, read_region_table, write_region_table
from connembed.cohort.store import read_region_sets
from connembed.errors import StudyError, raise_if_system_error
from connembed.parsing.atlas_labels import RegionLabel, read_atlas_labels
from connembed.storage.locations import LIBRARY
from connembed.storage.paths import DatasetPaths
lazy from connembed.imaging.atlases.loading import read_atlas

ANATOMY_DIRECTORY = LIBRARY / "datasets" / "anatomy"
# The networks of Yeo et al. (2011), by their abbreviations in Schaefer et al. (2018).
NETWORK_NAMES = {
    "Vis": "Visual",
    "SomMot": "Somatomotor",
    "DorsAttn": "Dorsal attention",
    "SalVentAttn": "Ventral attention",
    "Limbic": "Limbic",
    "Cont": "Frontoparietal",
    "Default": "Default",
    "TempPar": "Temporoparietal",
}
KNOWN_ATLASES = ("aal", "ho", "schaefer-200")  # tables in ANATOMY_DIRECTORY with the published names
OVERLAP_NAME_FORMAT = "near {name} ({label})"
_MAX_LANDMARK_DISTANCE_MM = 12
_MAX_CENTRE_DISTANCE_MM = 5  # between the centres of one region on two voxel grids
_MIN_MATCHED_FRACTION = 0.9


def describe_regions(region_ids: Sequence[str], atlas_regions: Sequence[Region]) -> list[Region]:
    """Return a Region with a display name for each of `region_ids`, completed from `atlas_regions`."""
    regions = []
    for region_id, region in zip(region_ids, _match_regions(region_ids, atlas_regions), strict=True):
        name = f"region {region.name}" if region.name.isdecimal() else region.name
        regions.append(Region(region_id, name, region.network or parse_network_name(name), region.centre))
    return regions


def _match_regions(region_ids: Sequence[str], atlas_regions: Sequence[Region]) -> list[Region]:
    """Match by name, by label id, or by the number in names such as ROI_7 if these cover all labels."""
    by_name = {region.name: region for region in atlas_regions}
    by_label = {region.id: region for region in atlas_regions}
    numbers = [re.sub(r"^\D*0*(?=\d+$)", "", region_id) for region_id in region_ids]
    are_labels = all(map(str.isdecimal, region_ids)) and set(numbers) <= by_label.keys()
    if not set(region_ids) <= by_name.keys() and (are_labels or sorted(numbers) == sorted(by_label)):
        return [by_label[number] for number in numbers]
    return [by_name.get(region_id, Region(region_id, region_id)) for region_id in region_ids]


def parse_network_name(region_name: str) -> str | None:
    match = re.search(rf"[LR]H_({'|'.join(NETWORK_NAMES)})", region_name)
    return NETWORK_NAMES[match[1]] if match else None


def load_atlas_regions(image: str, labels: str | None, in_mni: bool) -> list[Region]:
    """Return the regions of `image`.

    If `in_mni`, the names and networks that `labels` lacks come from a known atlas, or else from landmarks.
    """
    atlas = read_atlas(image, labels)
    listed_networks = zip(_read_networks(labels, atlas.ids.tolist()), atlas.names, strict=True)
    networks = [network or parse_network_name(name) for network, name in listed_networks]
    landmarks = read_region_table(ANATOMY_DIRECTORY / "landmarks.tsv")
    region_indices, coordinates = atlas.get_labeled_voxels()
    voxel_sets = [coordinates[region_indices == index] for index in range(len(atlas.ids))]
    centres = [tuple(voxels.mean(axis=0).round(1).tolist()) if len(voxels) else None for voxels in voxel_sets]
    known_regions = _identify_atlas(centres) if in_mni and not labels else {}
    regions = []
    for index, region in enumerate(
        map(Region, map(str, atlas.ids), atlas.names, networks, centres, strict=True)
    ):
        if index in known_regions and region.name == region.id:
            region = known_regions[index]._replace(id=region.id, centre=region.centre)
        elif in_mni and (overlap := _label_by_overlap(voxel_sets[index], landmarks)):
            if region.name == region.id:
                region = region._replace(name=OVERLAP_NAME_FORMAT.format(name=overlap.name, label=region.id))
            if not any(networks):  # never mix two atlases' networks
                region = region._replace(network=overlap.network)
        regions.append(region)
    return regions


def _identify_atlas(centres: Sequence[tuple[float, ...] | None]) -> dict[int, Region]:
    """Return the published region for each index of `centres`, if they are those of a known atlas.

    Centres are independent of the voxel grid and of the label ids. The image may omit up to half of the
    regions, as AAL without the cerebellum does. An image with additional regions is another atlas.
    """
    for name in KNOWN_ATLASES if all(centres) else ():
        regions = read_region_table(ANATOMY_DIRECTORY / f"{name}.tsv")
        distances, nearest = KDTree([region.centre for region in regions]).query(centres)
        is_unique = np.bincount(nearest)[nearest] == 1
        matched_fraction = np.mean(is_unique & (distances < _MAX_CENTRE_DISTANCE_MM))
        if len(regions) / 2 <= len(centres) <= len(regions) and matched_fraction >= _MIN_MATCHED_FRACTION:
            matched_indices = np.flatnonzero(is_unique & (distances < 2 * _MAX_CENTRE_DISTANCE_MM))
            return {index: regions[nearest[index]] for index in matched_indices.tolist()}
    return {}


def _read_networks(labels: str | None, ids: Sequence[int]) -> list[str | None]:
    try:
        if labels:
            return [label.network for label in read_atlas_labels(Path(labels), ids)]
    except StudyError as error:  # the table of a probabilistic atlas need not number its rows
        raise_if_system_error(error, labels)
    return [None] * len(ids)


def _label_by_overlap(voxels: np.ndarray, landmarks: Sequence[Region]) -> RegionLabel | None:
    """Return the modal name and network of the landmarks nearest to the (n, 3) MNI coordinates `voxels`.

    A landmark is the centre of a small volume within one AAL region and one Yeo network. Return None if
    most voxels are outside the brain.
    """
    tree = KDTree([landmark.centre for landmark in landmarks])
    distances, indices = tree.query(voxels, distance_upper_bound=_MAX_LANDMARK_DISTANCE_MM)
    nearest = [landmarks[index] for index in indices[np.isfinite(distances)]]
    if 2 * len(nearest) <= len(voxels):
        return None
    return RegionLabel(mode(region.name for region in nearest), mode(region.network for region in nearest))


def write_atlas_table(
    paths: DatasetPaths,
    atlas: str,
    *,
    image: str | None = None,
    labels: str | None = None,
    in_mni: bool = False,
    table: str | None = None,
) -> None:
    """The descriptions come from `image` and `labels`, or from a built-in `table`, or from neither."""
    descriptions = (
        load_atlas_regions(image, labels, in_mni) if image else read_region_table(table) if table else []
    )
    regions = describe_regions(read_region_sets(paths)[atlas].regions, descriptions)
    write_region_table(paths.get_atlas_table_path(atlas), regions)
