"""Feature sets in `.mat` and `.npz` files and in tables."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import io, sparse

from connembed.benchmark.sources import (
    MAX_BYTES,
    MAX_ROW_COUNT,
    MAX_VALUE_COUNT,
    check_limit,
    check_unpacked_size,
)
from connembed.errors import StudyError
from connembed.parsing.categories import normalise_name
from connembed.parsing.feature_columns import is_id_column_name, parse_feature_columns
from connembed.parsing.tables import read_table
lazy from connembed.config.benchmark import BenchmarkColumns

DEFAULT_NAMES = {
    "label": ("label", "labels", "class", "target", "y", "gnd"),
    "features": ("X", "fea", "features", "data"),
    "id": ("id", "ids"),
}


class RawFeatureSet(NamedTuple):
    values: np.ndarray  # (n, d)
    labels: list[str]
    ids: list[str]
    feature_names: Sequence[str] = ()  # of a table's features


def _find_role_name(
    path: Path, role: str, columns: BenchmarkColumns, available_names: Iterable[str]
) -> str | None:
    """Return the name configured for `role`, or else its only default name. Only `id` may be absent."""
    names, configured_name = list(available_names), getattr(columns, role)
    expected_names = (configured_name,) if configured_name else DEFAULT_NAMES[role]
    matches = [name for name in names if name == configured_name]
    matches = matches or [
        name for name in names if normalise_name(name) in map(normalise_name, expected_names)
    ]
    if len(matches) > 1:
        raise StudyError(
            f"{' and '.join(matches)} could each be the {role}.",
            code="ambiguous-column",
            hint=f"Set `columns: {{{role}: NAME}}`.",
            scope=str(path),
        )
    if not matches and (role != "id" or configured_name):
        raise StudyError(
            f"nothing is named {' or '.join(expected_names)}; it holds {', '.join(names[:20])}.",
            code="missing-column",
            hint=f"Name the {role} with `columns: {{{role}: NAME}}`.",
            scope=str(path),
        )
    return next(iter(matches), None)


def _generate_row_ids(count: int) -> list[str]:
    return [str(row) for row in range(1, count + 1)]


def _load_arrays(path: Path) -> dict[str, Any]:
    """Return the arrays in `path`, after checking the sizes in its headers against the limits."""
    try:
        if path.suffix.lower() == ".npz":
            check_unpacked_size(path, MAX_BYTES)
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
        check_limit(
            path, sum(math.prod(shape) for _, shape, _ in io.whosmat(path)), MAX_VALUE_COUNT, "values"
        )
        return {
            name: array
            for name, array in io.loadmat(path, spmatrix=False).items()
            if not name.startswith("__")
        }
    except StudyError:
        raise
    except NotImplementedError as error:
        raise StudyError(
            "MATLAB 7.3 files are not supported.",
            code="unsupported-file-type",
            hint="Save it again with save(..., '-v7').",
            scope=str(path),
        ) from error
    except (
        OSError,
        EOFError,
        ValueError,
        TypeError,
        IndexError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
        io.matlab.MatReadError,
    ) as error:
        raise StudyError(
            f"cannot be read ({error}).",
            code="unreadable-file",
            hint="It must be complete, and hold arrays of numbers or text, not Python objects.",
            scope=str(path),
        ) from error


def _convert_to_strings(path: Path, name: str, array: Any) -> list[str]:
    """Convert a vector of numbers, text or MATLAB cells to strings."""
    if sparse.issparse(array) or sum(size > 1 for size in np.shape(array)) > 1:
        raise StudyError(
            f"{name} has shape {array.shape}.",
            code="invalid-shape",
            hint="It must hold one value for each row.",
            scope=str(path),
        )
    cells = (np.ravel(cell)[0] if np.size(cell) else "" for cell in np.ravel(array))
    return [
        (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip() for cell in cells
    ]


def read_array_file(path: Path, columns: BenchmarkColumns) -> RawFeatureSet:
    """Read a `.mat` or `.npz` file. Samples are on the first axis, or on the last if only it fits."""
    arrays = _load_arrays(path)
    features, label, id_name = (
        _find_role_name(path, role, columns, arrays) or "" for role in ("features", "label", "id")
    )
    values = arrays[features].toarray() if sparse.issparse(arrays[features]) else np.asarray(arrays[features])
    labels = _convert_to_strings(path, label, arrays[label])
    ids = _convert_to_strings(path, id_name, arrays[id_name]) if id_name else _generate_row_ids(len(labels))
    if values.dtype.kind not in "biuf" or not values.size or not values.ndim:
        raise StudyError(
            f"{features} has dtype {values.dtype} and shape {values.shape}.",
            code="invalid-array",
            hint="It must be an array of real numbers, with one row for each sample.",
            scope=str(path),
        )
    if len(values) != len(labels):
        values = np.moveaxis(values, -1, 0)
    if not len(values) == len(labels) == len(ids):
        raise StudyError(
            f"{features} has shape {arrays[features].shape}, but there are {len(labels)} labels"
            f"{f' and {len(ids)} ids' if id_name else ''}.",
            code="invalid-shape",
            hint="Give each row one label, NaN if it has none.",
            scope=str(path),
        )
    return RawFeatureSet(values.reshape(len(values), -1), labels, ids)


def read_feature_table(path: Path, columns: BenchmarkColumns) -> RawFeatureSet:
    """Read a table. Named columns are features, except the label, ids, row numbers and `columns.ignore`."""
    table = read_table(path, [columns.label] if columns.label else DEFAULT_NAMES["label"])
    check_limit(path, len(table.rows), MAX_ROW_COUNT, "rows")
    label, id_name = (_find_role_name(path, role, columns, table.header) or "" for role in ("label", "id"))
    for name in columns.ignore or ():
        table.get_column(name)
    excluded_names = {
        normalise_name(label),
        normalise_name(id_name),
        *map(normalise_name, columns.ignore or ()),
    }
    feature_indices = [
        i
        for i, name in enumerate(table.header)
        if normalise_name(name) not in excluded_names and not is_id_column_name(name)
    ]
    features = parse_feature_columns(table, feature_indices)
    if not features:
        raise StudyError(
            f"no feature columns beside {label!r}.",
            code="no-features",
            hint="Each feature needs a named column.",
            scope=str(path),
        )
    id_columns = (
        table.get_column(name) for name in table.header if name and is_id_column_name(name) and name != label
    )
    unique_columns = (cells for cells in id_columns if len(set(cells)) == len(cells))
    ids = table.get_column(id_name) if id_name else next(unique_columns, _generate_row_ids(len(table.rows)))
    matrix = np.array(list(features.values())).T
    if len(matrix) > 4 and matrix[-1].any() and np.allclose(matrix[-1], matrix[:-1].sum(axis=0), 1e-6, 0):
        raise StudyError(
            "this row is the total of the others.",
            code="total-row",
            hint="Remove it.",
            scope=f"{path}, line {table.line_numbers[-1]}",
        )
    return RawFeatureSet(matrix, table.get_column(label), ids, [table.header[index] for index in features])
