"""Identify what a file holds from its values: series, a matrix, a triangle, an edge vector or a stack."""

import math
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from connembed.errors import ScanError, find_system_error
from connembed.parsing.labeled_matrix import LabeledMatrix
from connembed.parsing.matrix_files import read_matrix_file
from connembed.parsing.matrix_measures import MeasureEvidence, collect_evidence, is_correlation_matrix
from connembed.storage.code_hash import compute_code_hash
from connembed.storage.file_cache import FileCache, get_stat_signature

type Form = Literal["series", "matrix", "triangle", "edges", "stack", "asymmetric"]

FORM_DESCRIPTIONS = {
    "series": "region series",
    "matrix": "a symmetric matrix",
    "triangle": "one triangle of a matrix",
    "edges": "a vector of edges",
    "stack": "a 3-D array",
    "asymmetric": "a matrix that is directed or incomplete",
}
_EDGE_INDEXERS = {"upper": np.triu_indices, "lower": np.tril_indices}  # each row by row
_MIN_SIZE = 4  # a smaller block may be symmetric by chance
_SYMMETRY_TOLERANCE = 0.02  # of the range of the values; it allows for rounding
_MIN_RECIPROCITY = 0.8  # the correlation of a directed matrix with its transpose


class FileContent(NamedTuple):
    """A summary of one file, or of one participant in a stack."""

    form: Form
    shape: tuple[int, ...]
    region_count: int  # of series with an unknown orientation: the number of columns
    orientation: str | None = None
    header_checksum: int = 0  # of the set of region names
    evidence: MeasureEvidence | None = None
    edge_orders: tuple[str, ...] = ()  # those in which an edge vector gives a valid correlation matrix
    members: tuple[FileContent, ...] = ()
    participant_ids: tuple[str, ...] = ()  # of `members`, if the file gives them
    id_candidates: tuple[Sequence[str], ...] = ()  # see LabeledMatrix

    @property
    def setting(self) -> str:
        """The config key for such a file."""
        return "timeseries" if self.form == "series" else "matrices"

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> Self:
        values: list[Any] = [tuple(field) if isinstance(field, list) else field for field in fields]
        content = cls(*values)
        return content._replace(
            evidence=content.evidence and MeasureEvidence(*content.evidence),
            members=tuple(map(cls.from_json, content.members)),
        )


def identify_file(path: str | Path, is_stack: bool = False) -> FileContent:
    """Raise ScanError. With `is_stack`, a 2-D array has one participant's edges in each row or column."""
    matrix = read_matrix_file(path)
    if not is_stack and matrix.values.ndim == 2:
        return _summarise_matrix(matrix)
    members = tuple(map(_summarise_matrix, _split_stack(matrix)))
    axis_names = (
        [matrix.row_names, matrix.row_numbers, matrix.column_names] if matrix.values.ndim == 2 else []
    )
    ids = matrix.participant_ids or next(
        (names for names in axis_names if len(names or ()) == len(members)), None
    )
    return FileContent(
        "stack",
        matrix.values.shape,
        members[0].region_count,
        members=members,
        participant_ids=tuple(ids or ()),
        id_candidates=tuple(ids for ids in matrix.id_candidates if len(ids) == len(members)),
    )


def identify_files(
    paths: Iterable[str], is_stack: bool = False, cache_directory: Path | None = None
) -> dict[str, FileContent]:
    """Return `identify_file` for each readable one of `paths`. An unchanged file is read only once."""
    with threadpool_limits(1):
        values = _open_cache(cache_directory, is_stack).get_values(paths)
    return {path: FileContent.from_json(fields) for path, fields in values.items() if fields}


@cache
def _open_cache(directory: Path | None, is_stack: bool) -> FileCache:
    cache_file = directory and directory / ("stacks.jsonl" if is_stack else "contents.jsonl")
    return FileCache(cache_file, partial(_try_identify_file, is_stack), compute_code_hash(Path(__file__)))


def _try_identify_file(is_stack: bool, path: str) -> tuple | None:
    """Return () for invalid content, and None for a failure of the system, which may be temporary."""
    try:
        return identify_file(path, is_stack)
    except ScanError as error:
        return None if find_system_error(error) else ()


def _summarise_matrix(matrix: LabeledMatrix) -> FileContent:
    values, form = matrix.values, identify_form(matrix)
    series, names = matrix.to_series(matrix.orientation or "time")
    header_checksum = zlib.crc32("\t".join(sorted(names)).encode())
    if form in ("series", "asymmetric"):
        return FileContent(form, values.shape, series.shape[1], matrix.orientation, header_checksum)
    if form == "edges":
        candidates = {order: _unflatten_edges(values.ravel(), order) for order in _EDGE_INDEXERS}
        orders = tuple(order for order, square in candidates.items() if is_correlation_matrix(square))
        square, header_checksum = candidates[orders[0] if orders else "upper"], 0
        if np.array_equal(candidates["upper"], candidates["lower"], equal_nan=True):  # it has a diagonal
            orders = ("any",)
    else:
        square, orders = build_square_matrix(matrix, form), ()
    evidence = collect_evidence(square, matrix.declared_measure)
    return FileContent(form, values.shape, len(square), None, header_checksum, evidence, orders)


def identify_form(matrix: LabeledMatrix) -> Form:
    """Return `series` only if nothing in the values or the names is characteristic of connectivity."""
    values = matrix.values
    if values.ndim == 3:
        return "stack"
    if min(values.shape) == 1 and _count_edge_regions(values.size):
        return "edges"
    size, is_square = min(values.shape), len(set(values.shape)) == 1
    if size < _MIN_SIZE:
        return "series"
    # The leading square block also reveals a matrix that is cut off, or that has extra columns.
    block, indices = values[:size, :size], np.triu_indices(size, 1)
    upper, lower = np.nan_to_num([block[indices], block.T[indices]], posinf=0, neginf=0)
    if upper.any() != lower.any() and np.count_nonzero(upper + lower) >= (
        size if is_square else len(upper) / 2
    ):
        return "triangle" if is_square else "asymmetric"
    value_range = np.ptp([upper, lower])
    if np.abs(upper - lower).max() <= _SYMMETRY_TOLERANCE * value_range and (value_range or is_square):
        return "matrix" if is_square else "asymmetric"
    has_same_names = matrix.row_names and set(matrix.row_names) == set(matrix.column_names or ())
    diagonal = np.nan_to_num(block.diagonal())
    if (
        has_same_names
        or _has_displaced_diagonal(values)
        or (is_square and ((diagonal == diagonal[0]).all() or _is_reciprocal(upper, lower)))
    ):
        return "asymmetric"
    return "series"


def _has_displaced_diagonal(values: np.ndarray) -> bool:
    """Whether the maximum occurs once in each region, as after reordering or dropping some of a matrix's."""
    is_maximum = np.isclose(values, np.nan_to_num(values, nan=-np.inf, posinf=np.inf).max(), 1e-7, 0)
    size = min(values.shape)
    return 2 * size > max(values.shape) and bool(
        is_maximum.sum() == size == is_maximum.any(axis=0).sum() == is_maximum.any(axis=1).sum()
    )


def _is_reciprocal(upper: np.ndarray, lower: np.ndarray) -> bool:
    upper, lower = upper - upper.mean(), lower - lower.mean()
    return bool(upper @ lower > _MIN_RECIPROCITY * max(upper @ upper, lower @ lower))


def build_square_matrix(matrix: LabeledMatrix, form: Form, edge_order: str | None = None) -> np.ndarray:
    """Return the full symmetric matrix for a `form` of `matrix`, `triangle` or `edges`."""
    values = matrix.values
    if form == "edges":
        return _unflatten_edges(values.ravel(), edge_order)
    if form == "matrix":
        return (values + values.T) / 2
    upper_mask = np.triu(np.ones(values.shape, bool))
    is_upper = np.nan_to_num(values.T[~upper_mask]).any()
    return np.where(upper_mask == is_upper, values, values.T)


def _count_edge_regions(edge_count: int) -> int:
    """Return P if `edge_count` is P (P - 1) / 2, and else 0."""
    region_count = (1 + math.isqrt(1 + 8 * edge_count)) // 2
    return region_count if math.comb(region_count, 2) == edge_count and region_count > _MIN_SIZE else 0


def _unflatten_edges(edges: np.ndarray, order: str | None) -> np.ndarray:
    """A vector that includes a constant diagonal has one region less, and shows its own order."""
    region_count = _count_edge_regions(len(edges))
    for get_indices in _EDGE_INDEXERS.values():
        rows, columns = get_indices(region_count - 1)
        _, counts = np.unique(edges[rows == columns].round(3), return_counts=True)
        if 4 * counts.max() >= 3 * counts.sum() and 2 * np.count_nonzero(edges) > len(edges):
            region_count -= 1
            edges = np.where((rows == columns) & (edges < 0.9), 0, edges)  # nilearn divides it by sqrt(2)
            break
    else:
        rows, columns = (
            np.tril_indices(region_count, -1) if order == "lower" else np.triu_indices(region_count, 1)
        )
    square = np.zeros((region_count, region_count))
    square[rows, columns] = square[columns, rows] = edges
    return square


def read_stack_member(path: str, index: int) -> LabeledMatrix:
    """Return one participant's part of a stack. Raise ScanError."""
    return _read_stack(path, get_stat_signature(path))[index]


@lru_cache(maxsize=4)  # one for each atlas
def _read_stack(path: str, stat_signature: tuple[int, ...]) -> list[LabeledMatrix]:
    return _split_stack(read_matrix_file(path))


def _split_stack(stack: LabeledMatrix) -> list[LabeledMatrix]:
    """Split along the axis whose slices are connectivity. If there is none, the result has one member."""
    values = stack.values
    if values.ndim == 2:
        rows = values if values.shape[1] >= values.shape[0] else values.T
        is_edge_table = _count_edge_regions(rows.shape[1]) and identify_form(stack) in ("series", "edges")
        return [LabeledMatrix(row[None]) for row in rows] if is_edge_table else [stack]
    candidates = [[stack._replace(values=part) for part in np.moveaxis(values, axis, 0)] for axis in (0, 2)]
    return max(candidates, key=_compute_matrix_fraction)


def _compute_matrix_fraction(members: list[LabeledMatrix]) -> float:
    if len(set(members[0].values.shape)) > 1:
        return -1
    return float(np.mean([identify_form(member) in ("matrix", "triangle") for member in members]))
