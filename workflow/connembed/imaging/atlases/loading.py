"""Reading an atlas of any kind, with its table of region names."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from connembed.core.limits import MAX_REGION_COUNT
from connembed.errors import ScanError, StudyError, raise_if_system_error
from connembed.imaging.atlases.surface import SurfaceAtlas
from connembed.imaging.atlases.volumetric import LabelAtlas, ProbabilisticAtlas
from connembed.imaging.images.cifti import DenseLabelFile
from connembed.imaging.images.nifti import NiftiFile, read_volume
from connembed.parsing.atlas_labels import NAME_COLUMNS, read_atlas_labels
from connembed.parsing.tables import read_table
from connembed.storage.formats import PathLike

type AnyAtlas = LabelAtlas | ProbabilisticAtlas | SurfaceAtlas


def read_atlas(image: PathLike, labels: PathLike | None = None) -> AnyAtlas:
    """Read a 3-D label image, a 4-D image of maps or a CIFTI `.dlabel.nii`, named by the table `labels`.

    The region ids are the image's non-zero values in ascending order; maps are numbered from 1. An invalid
    file raises StudyError.
    """
    if not Path(image).exists():
        raise StudyError(f"{image}: no such atlas image.", code="missing-file")
    if re.search(r"\.(gii|annot|(?!dlabel)[dp][a-z]+\.nii)$", str(image)):
        raise StudyError(
            f"{image}: of the surface formats, only a CIFTI `.dlabel.nii` is read as an atlas.",
            code="wrong-image-format",
        )
    try:
        if str(image).endswith(".dlabel.nii"):
            return _read_surface_atlas(Path(image), labels)
        if (file := NiftiFile(image)).volume_count > 1:
            return _read_probabilistic_atlas(file, labels)
        volume = read_volume(image)
    except ScanError as error:
        raise StudyError(f"Atlas {image}: {error}.", code=error.code) from error
    ids, indices = _renumber_labels(Path(image), volume.data)
    return LabelAtlas(
        ids, _read_names(labels, ids) if labels else [*map(str, ids)], volume.with_data(indices)
    )


def _read_names(table_path: PathLike, ids: np.ndarray) -> list[str]:
    return [label.name for label in read_atlas_labels(Path(table_path), ids.tolist())]


def _renumber_labels(image_path: Path, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the label ids, and `values` with each id replaced by its 1-based index among them."""
    is_labeled = np.abs(values) > 1e-3
    integers = np.rint(values[is_labeled]).astype(np.int64)
    if not integers.size or integers.min() < 1 or np.abs(values[is_labeled] - integers).max() > 0.05:
        raise StudyError(
            f"{image_path}: a label image holds positive integers, and this is empty, a single probability "
            "map, or was resampled by other than nearest neighbour.",
            code="not-a-label-image",
        )
    ids = np.unique(integers)
    _check_region_count(image_path, len(ids))
    indices = np.zeros(values.shape, np.int16)
    indices[is_labeled] = np.searchsorted(ids, integers) + 1
    return ids, indices


def _check_region_count(image_path: Path, region_count: int) -> None:
    if region_count > MAX_REGION_COUNT:
        raise StudyError(
            f"{image_path}: {region_count} regions exceed the limit of {MAX_REGION_COUNT}. Is it an atlas?",
            code="too-many-regions",
        )


def _read_surface_atlas(image_path: Path, table_path: PathLike | None) -> SurfaceAtlas:
    """Without `table_path`, the file's label table names the regions. Workbench's `???` is background."""
    file = DenseLabelFile(image_path)
    values, label_names = file.read_matrix()[0], file.get_label_names()
    background_ids = [key for key, name in label_names.items() if name == "???"]
    ids, indices = _renumber_labels(image_path, np.where(np.isin(values, background_ids), 0, values))
    names = _read_names(table_path, ids) if table_path else [label_names.get(k, str(k)) for k in ids.tolist()]
    return SurfaceAtlas(ids, names, indices, file)


def _read_probabilistic_atlas(file: NiftiFile, table_path: PathLike | None) -> ProbabilisticAtlas:
    _check_region_count(file.path, file.volume_count)
    if _is_label_stack(*islice(file.iter_volumes(), 2)):
        raise StudyError(
            f"{file.path}: its {file.volume_count} volumes are label images, not the maps of one atlas.",
            code="several-parcellations",
            hint="Save one of them as a 3-D image.",
        )
    ids = np.arange(1, file.volume_count + 1)
    return ProbabilisticAtlas(ids, _read_map_names(table_path, ids) if table_path else [*map(str, ids)], file)


def _is_label_stack(first: np.ndarray, second: np.ndarray) -> bool:
    """Detect one parcellation at several scales: piecewise constant integer volumes with equal support."""
    support = first != 0
    if np.sum(support != (second != 0)) > 0.05 * support.sum():
        return False
    values, adjacent = np.unique(first[support]), support[1:] & support[:-1]
    is_integer = np.array_equal(values, np.round(values))
    return bool(
        is_integer and len(values) > 1 and 2 * np.sum(adjacent & (first[1:] == first[:-1])) > adjacent.sum()
    )


def _read_map_names(table_path: PathLike, ids: np.ndarray) -> list[str]:
    """A table numbers its maps from 1 (DiFuMo) or from 0 (FSL), or lists them in order (MSDL)."""
    try:
        return _read_names(table_path, ids)
    except StudyError as error:
        raise_if_system_error(error, table_path)
        with suppress(StudyError):
            return _read_names(table_path, ids - 1)
        table = read_table(Path(table_path), NAME_COLUMNS)
        name_column = next(filter(table.has_column, NAME_COLUMNS), None)
        if name_column is None or len(table.rows) != len(ids):
            raise
        return table.get_column(name_column)
