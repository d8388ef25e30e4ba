"""Read the matrix in a MATLAB file of any version, including the series and the results of CONN."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
lazy import pyfive
lazy from scipy.io import loadmat, matlab, whosmat

from connembed.core import limits
from connembed.errors import InputError
from connembed.parsing.compression import check_size
from connembed.parsing.labeled_matrix import LabeledMatrix

_HEADER_BYTE_COUNT = 512
_BASE_ADDRESS_OFFSETS = (24, 28, 12, 12)  # in an HDF5 superblock, by its version
_CONN_TISSUE_NAMES = ("Grey Matter", "White Matter", "CSF")
_CONN_VARIABLES = {"data", "names", "xyz", "conditionweights", "data_sessions", "Z", "names2"}
_ID_VARIABLE_PATTERN = re.compile(r"(?i)(all_?)?((sub(j|ject)?|participant)s?_?(ids?|list|names)?|ids?)")
_FRACTION_PATTERN = re.compile(r"-?\d+\.\d+")

type Variables = Mapping[str, np.ndarray]


def read_matlab_file(path: Path) -> LabeledMatrix:
    """Raise InputError unless `path` is a file of CONN's, or has exactly one numeric matrix."""
    try:
        is_hdf5 = matlab.matfile_version(path)[0] == 2
        variables = _read_hdf5_variables(path) if is_hdf5 else _read_version_7_variables(path)
    except InputError, OSError, MemoryError:
        raise
    except Exception as error:  # for corrupt content, both libraries raise many types
        raise InputError("it is cut off, corrupt or not a MATLAB file", code="unreadable-file") from error
    if variables.keys() >= {"Z", "names", "names2"}:
        return _extract_conn_results(variables)
    if variables.keys() >= {"data", "names"} and variables["data"].dtype == object:
        return _extract_conn_series(variables)
    matrices = [array for array in variables.values() if array.dtype.kind in "fiu" and array.size > 1]
    matrices = [array for array in matrices if array.squeeze().ndim > 1] or matrices
    if len(matrices) != 1:
        raise InputError(
            f"it has {len(matrices)} matrices among {', '.join(variables)}; "
            "save one matrix alone, in no cell or struct",
            code="ambiguous-variable",
        )
    # In a stack, only the axis of participants has a length that no other axis has.
    id_lists = {
        name: ids
        for name, array in variables.items()
        if array is not matrices[0]
        and matrices[0].shape.count(len(set(ids := _convert_to_strings(array)))) % 2
    }
    id_names = [
        *filter(_ID_VARIABLE_PATTERN.fullmatch, id_lists),
        *(name for name in id_lists if variables[name].dtype.kind in "OU"),
    ]
    return LabeledMatrix(
        matrices[0],
        participant_ids=id_lists[id_names[0]] if id_names else None,
        id_candidates=[
            ids for ids in id_lists.values() if not any(_FRACTION_PATTERN.fullmatch(text) for text in ids)
        ],
    )


def _select_variables(shapes: Mapping[str, Iterable[int]]) -> list[str]:
    """Return the variables to load. Raise InputError if they exceed the size limit once decompressed."""
    is_conn_file = shapes.keys() >= {"names", "xyz"} and bool(shapes.keys() & {"data", "Z"})
    names = [name for name in shapes if name in _CONN_VARIABLES or not is_conn_file]
    byte_count = sum(8 * math.prod(shapes[name]) for name in names)
    check_size(byte_count, limits.MAX_SERIES_BYTES, "bytes when decompressed")
    return names


def _read_version_7_variables(path: Path) -> Variables:
    names = _select_variables({name: shape for name, shape, _ in whosmat(path)})
    content = loadmat(path, variable_names=names, spmatrix=False)
    return {name: content[name] for name in names if isinstance(content.get(name), np.ndarray)}


def _read_hdf5_variables(path: Path) -> Variables:
    # pyfive 1.3 ignores the base address when it reads data, and returns shifted values without an error.
    # So it reads a copy without MATLAB's header, whose superblock has the base address 0.
    content = bytearray(path.read_bytes()[_HEADER_BYTE_COUNT:])
    address_offset = _BASE_ADDRESS_OFFSETS[content[8]]
    end_address = int.from_bytes(content[address_offset + 16 : address_offset + 24], "little")
    if end_address > _HEADER_BYTE_COUNT + len(content):  # pyfive would fail without closing the file
        raise EOFError
    content[address_offset : address_offset + 8] = bytes(8)
    with NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(content)
        with pyfive.File(copy.file) as file:
            shapes = {name: file[name].shape for name in file if isinstance(file[name], pyfive.Dataset)}
            return {name: _convert_dataset(file, file[name]) for name in _select_variables(shapes)}


def _convert_dataset(file: pyfive.File, dataset: Any) -> np.ndarray:
    """Return a variable of version 7.3 as `loadmat` returns one of version 7."""
    if not isinstance(dataset, pyfive.Dataset) or dataset.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    _select_variables({dataset.name: dataset.shape})
    array = np.array(dataset[:]).T  # MATLAB stores columns first
    match dataset.attrs.get("MATLAB_class"):
        case b"char":
            return np.array(["".join(map(chr, row)) for row in array])
        case b"cell":
            # pyfive 1.3 does not resolve references into the kind of group that MATLAB writes.
            cells = file["#refs#"]
            names = {address: name for name, address in cells._links.items()}
            addresses = np.ravel([reference.address_of_reference for reference in array.flat]).tolist()
            return np.fromiter((_convert_dataset(file, cells[names[key]]) for key in addresses), object)
    return array


def _convert_to_strings(array: np.ndarray) -> list[str]:
    """Convert a cell array of text, a character matrix or a vector of numbers."""
    items = [item for cell in array.flat for item in np.ravel(cell)[:1].tolist() or [""]]
    return [item.strip() if isinstance(item, str) else str(item).removesuffix(".0") for item in items]


def _extract_conn_results(variables: Variables) -> LabeledMatrix:
    """`Z` has a row for each source region in `names`, and a column for each region in `names2`."""
    row_names, column_names = (_convert_to_strings(variables[name]) for name in ("names", "names2"))
    names = [name for name in row_names if name in column_names and name not in _CONN_TISSUE_NAMES]
    if variables["Z"].shape[:2] != (len(row_names), len(column_names)):
        raise InputError("the shape of Z does not match `names` and `names2`", code="header-mismatch")
    values = variables["Z"][list(map(row_names.index, names))][:, list(map(column_names.index, names))]
    return LabeledMatrix(values, names, names, declared_measure="fisher")


def _extract_conn_series(variables: Variables) -> LabeledMatrix:
    """Each cell of `data` has the mean signal in its first column. Covariates have NaN in `xyz`."""
    names = _convert_to_strings(variables["names"])
    has_centre = [np.isfinite(cell).any() for cell in np.ravel(variables.get("xyz", []))]
    signals = {
        name: cell[:, 0]
        for index, (name, cell) in enumerate(zip(names, variables["data"].flat, strict=True))
        if cell.size and name not in _CONN_TISSUE_NAMES and (not any(has_centre) or has_centre[index])
    }
    values = np.column_stack(list(signals.values())).astype(float)
    if "conditionweights" in variables:  # the file also has the volumes of other conditions
        values = values[variables["conditionweights"].flat[0].ravel() > 0]
    run_starts = np.flatnonzero(np.diff(np.ravel(variables.get("data_sessions", [])))) + 1
    return LabeledMatrix(values, list(signals), declared_orientation="time", run_starts=run_starts.tolist())
