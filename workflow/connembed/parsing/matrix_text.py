"""Read a matrix from a text file, and separate its header and row names from its values."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, Self

import numpy as np

from connembed.errors import InputError
from connembed.parsing.categories import normalise_name
from connembed.parsing.labeled_matrix import LabeledMatrix, parse_region_names
from connembed.parsing.matrix_edge_lists import convert_edge_list, is_edge_list
from connembed.parsing.netcc_files import NETCC_HEADER_PATTERN, parse_netcc
from connembed.parsing.numeric_headers import has_fractional_part, is_numeric_header
from connembed.parsing.text import (
    WHITESPACE_DELIMITER,
    create_number_parser,
    detect_delimiter,
    is_number,
    read_lines,
    split_line,
)

_INDEX_COLUMN_NAMES = {"", "time", "volume", "index", "frame", "tr", "file", "sub-brick", "unnamed: 0"}
_MAX_METADATA_COLUMN_COUNT = 3  # names, times or notes, on each side of the values
_MIN_TRIANGLE_SIZE = 5
_COMMENT_PATTERN = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's error, such as #DIV/0!
_DECIMAL_PATTERN = re.compile(r"-?\d+[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
_GROUPED_NUMBER_PATTERN = re.compile(r"-?\d+([.,]\d{3})+[.,]\d+")  # such as 1,234.5
_INFINITY_PATTERN = re.compile(r"(?i)[-+]?inf")
_AFNI_COLUMN_PATTERN = re.compile(r"#?\s*((?:NZ)?(?:Mean|Med|Sigma|Min|Max|Sum|Mode?|count|Count))_.+")


class _RowLayout(NamedTuple):
    """The layout of a row of values. They are in the columns `start:stop`, between any text columns."""

    delimiter: str
    sample_row: list[str]
    start: int
    stop: int

    @classmethod
    def from_lines(cls, lines: Sequence[str]) -> Self:
        """Infer the layout from three lines of the second half, to be robust to titles and a corrupt row."""
        sample_lines = [lines[len(lines) * eighths // 8] for eighths in (4, 5, 6)]
        delimiter = detect_delimiter(sample_lines)
        rows = sorted((split_line(line, delimiter) for line in sample_lines), key=len)
        start = median_low(_count_leading_text_columns(row) for row in rows)
        stop = len(rows[1]) - median_low(_count_leading_text_columns(row[start:][::-1]) for row in rows)
        return cls(delimiter, rows[1], start, stop)

    @property
    def width(self) -> int:
        return len(self.sample_row)

    def split_cells(self, line: str) -> list[str]:
        return split_line(line, self.delimiter)

    def is_full_width(self, cells: Sequence[str]) -> bool:
        """Whether a row has over half as many non-empty cells as `sample_row`. Titles have fewer."""
        return 2 * sum(map(bool, cells)) > sum(map(bool, self.sample_row))

    def is_value_line(self, line: str) -> bool:
        if _COMMENT_PATTERN.match(line):
            return False
        cells = self.split_cells(line)
        values = cells[self.start : self.stop]
        return self.is_full_width(cells) and any(values) and all(map(_is_value, values))


@dataclass
class _ValueLines:
    """The lines that hold values. They are split into cells only if `np.loadtxt` cannot parse them."""

    lines: list[str]
    layout: _RowLayout

    @cached_property
    def rows(self) -> list[list[str]]:
        rows = list(map(self.layout.split_cells, self.lines))
        for row_number, row in enumerate(rows, 1):
            if len(row) != self.layout.width:
                cause = "; the file is cut off" if len(row) < self.layout.width else ""
                raise InputError(
                    f"row {row_number} has {len(row)} values where others have {self.layout.width}{cause}",
                    code="ragged-row",
                )
        return rows

    def get_column(self, column_index: int) -> list[str]:
        return [row[column_index] for row in self.rows]

    def is_empty_column(self, column_index: int) -> bool:
        return not self.layout.sample_row[column_index] and not any(self.get_column(column_index))

    def parse_values(self, column_indices: Sequence[int]) -> np.ndarray:
        delimiter = None if self.layout.delimiter == WHITESPACE_DELIMITER else self.layout.delimiter
        reads_all_columns = len(column_indices) == self.layout.width
        # NumPy detects a ragged row only if it reads every column.
        if reads_all_columns or all(len(line.split(delimiter)) == self.layout.width for line in self.lines):
            with suppress(ValueError):  # decimal commas, missing values and errors are parsed by cell
                return np.loadtxt(
                    [line.replace("n/a", "nan") if "/" in line else line for line in self.lines],
                    delimiter=delimiter,
                    usecols=None if reads_all_columns else column_indices,
                    comments=None,
                    quotechar='"',
                    ndmin=2,
                )
        return _parse_cells([[row[column_index] for column_index in column_indices] for row in self.rows])


def read_text_matrix(path: Path) -> LabeledMatrix:
    """Raise InputError if `path` holds no numeric matrix."""
    lines = [line for line in _fill_triangle(read_lines(path)) if line.strip(' \t,;"')]
    if lines and (match := NETCC_HEADER_PATTERN.match(lines[0])):
        return parse_netcc(lines, int(match[1]))
    uncommented_lines = [line for line in lines if not _COMMENT_PATTERN.match(line)]
    if not uncommented_lines:
        raise InputError("no row holds numbers", code="no-numeric-data")
    layout = _RowLayout.from_lines(uncommented_lines)
    first_value_index = next((i for i, line in enumerate(lines) if layout.is_value_line(line)), None)
    if first_value_index is None:
        raise InputError(
            "no row holds plain numbers alone; remove columns of text and number formats",
            code="no-numeric-data",
        )
    preamble_lines = lines[:first_value_index]
    value_lines = [line for line in lines[first_value_index:] if not _COMMENT_PATTERN.match(line)]

    if afni_columns := _find_afni_columns(preamble_lines, layout):
        values = _ValueLines(value_lines, layout).parse_values(list(afni_columns))
        return LabeledMatrix(
            values, parse_region_names(list(afni_columns.values())), declared_orientation="time"
        )
    header = _find_text_header(preamble_lines, layout)
    if header is None and _has_numeric_header(value_lines, layout):
        header = layout.split_cells(value_lines.pop(0))
    return _build_matrix(_ValueLines(value_lines, layout), header)


def _fill_triangle(lines: list[str]) -> list[str]:
    """If each row has one value more, or each one less, than the last, write NaN in the other cells."""
    non_empty_lines = list(filter(None, lines))
    if len(non_empty_lines) < _MIN_TRIANGLE_SIZE:
        return lines
    middle_lines = non_empty_lines[len(non_empty_lines) // 2 - 1 :][:3]
    delimiter = next((mark for mark in "\t;," if all(mark in line for line in middle_lines)), " ")
    if not _find_constant_step(split_line(line, delimiter) for line in middle_lines):
        return lines
    rows = [split_line(line, delimiter) for line in non_empty_lines if not _COMMENT_PATTERN.match(line)]
    if not (step := _find_constant_step(rows[1:])):  # the first row may be a header
        return lines
    width, start = max(map(len, rows)), _count_leading_text_columns(rows[-1])
    filled_rows = []
    for cells in rows:
        padding = [""] * (width - len(cells))
        cells = [*cells, *padding] if step == 1 else [*cells[:start], *padding, *cells[start:]]
        filled_rows.append([*cells[:start], *(cell or "nan" for cell in cells[start:])])
    return ["\t".join(cells) for cells in filled_rows]


def _find_constant_step(rows: Iterable[Sequence[str]]) -> int:
    """Return 1 or -1 if the number of non-empty cells changes by that in each row, or else 0."""
    steps = set(np.diff([sum(map(bool, cells)) for cells in rows]).tolist())
    return steps.pop() if steps in ({1}, {-1}) else 0


def _build_matrix(body: _ValueLines, header: list[str] | None) -> LabeledMatrix:
    names = _align_header(header, body) if header else None
    column_indices = _find_value_columns(body, names)
    matrix = LabeledMatrix(
        body.parse_values(column_indices),
        parse_region_names([names[column_index] for column_index in column_indices]) if names else None,
    )
    leading_columns = [
        body.get_column(column_index)
        for column_index in range(column_indices[0])
        if body.layout.sample_row[column_index]
    ]
    text_columns = [cells for cells in leading_columns if not all(map(_is_value, cells))]
    trailing_columns = list(map(body.get_column, range(body.layout.stop, body.layout.width)))
    for cells in (*text_columns, *trailing_columns):
        _check_not_values_with_units(cells)
    for sources, targets in combinations([*text_columns, *trailing_columns], 2):
        if is_edge_list(sources, targets):
            return convert_edge_list(sources, targets, matrix.values)
    text_columns += [cells for cells in trailing_columns if set(cells) == set(matrix.column_names or ())]
    if len(text_columns) == 1:
        return matrix._replace(row_names=parse_region_names(text_columns[0]))
    if len(leading_columns) == 1:
        return matrix._replace(row_numbers=parse_region_names(leading_columns[0]))
    return matrix


def _check_not_values_with_units(cells: Sequence[str]) -> None:
    """Raise InputError if a text column holds unsorted numbers, which are neither times nor names."""
    numbers = [float(match[0].replace(",", ".")) for match in map(_DECIMAL_PATTERN.match, cells) if match]
    if 2 * len(numbers) > len(cells) and numbers != sorted(numbers):
        raise InputError(
            f"a column holds {cells[0]!r}; write numbers without units", code="non-numeric-value"
        )


def _find_value_columns(body: _ValueLines, names: list[str] | None) -> list[int]:
    """Return the column indices, except leading names or times and those that extra delimiters create."""
    first_index = body.layout.start
    while (
        names
        and first_index < min(_MAX_METADATA_COLUMN_COUNT, len(names))
        and normalise_name(names[first_index]) in _INDEX_COLUMN_NAMES
    ):
        first_index += 1
    column_indices = range(first_index, body.layout.stop)
    non_empty_indices = [
        column_index
        for column_index in column_indices
        if (names and names[column_index]) or not body.is_empty_column(column_index)
    ]
    if not non_empty_indices:
        raise InputError("no column holds a region's values", code="no-numeric-data")
    # Without a header, an empty column between others is a missing region.
    return non_empty_indices if names else list(range(non_empty_indices[0], non_empty_indices[-1] + 1))


def _find_afni_columns(lines: Sequence[str], layout: _RowLayout) -> dict[int, str]:
    """Return the region names by column index if `lines` hold a header from 3dROIstats, or else `{}`.

    3dROIstats pads its rows and its header with different numbers of tabs, and may give several statistics.
    """
    for line in lines:
        if "Mean_" not in line and "Med_" not in line:
            continue
        header = layout.split_cells(line)
        statistics = {
            i: match[1] for i, cell in enumerate(header) if (match := _AFNI_COLUMN_PATTERN.fullmatch(cell))
        }
        if len(statistics) < 2:
            continue
        first_index, offset = min(statistics), layout.width - len(header)
        has_only_statistics = len(statistics) == sum(map(bool, header[first_index:]))
        is_aligned = not offset or not any(
            map(has_fractional_part, layout.sample_row[: first_index + offset])
        )
        if has_only_statistics and is_aligned and first_index + offset >= 0:
            return {i + offset: header[i] for i in statistics if statistics[i] == statistics[first_index]}
    return {}


def _find_text_header(lines: Sequence[str], layout: _RowLayout) -> list[str] | None:
    """Return the cells of the last of `lines` that has full width. A comment needs the exact width.

    A line with repeated cells, such as a row of units, has the lowest priority.
    """
    candidates = []
    for line in lines:
        is_comment = bool(_COMMENT_PATTERN.match(line))
        cells = layout.split_cells(line.lstrip("# \t") if is_comment else line)
        has_header_width = len(cells) == layout.width if is_comment else layout.is_full_width(cells)
        if has_header_width:
            _check_not_corrupt_volume(cells, layout)
            candidates.append(cells)
    return max(reversed(candidates), key=_has_unique_cells, default=None)


def _has_unique_cells(cells: Sequence[str]) -> bool:
    names = list(filter(None, cells))
    return len(set(names)) == len(names)


def _check_not_corrupt_volume(header: Sequence[str], layout: _RowLayout) -> None:
    """Raise InputError if `header` is a first volume with an error cell, such as #DIV/0!."""
    if 2 * sum(bool(_DECIMAL_PATTERN.fullmatch(cell)) for cell in header) < layout.width:
        return
    if not is_numeric_header(list(filter(_is_value, header)), [layout.sample_row]):
        text = next((cell for cell in header[layout.start :] if not _is_value(cell)), header[0])
        raise InputError(
            f"the first row holds {text!r} among its numbers; write n/a for a missing value",
            code="non-numeric-value",
        )


def _has_numeric_header(lines: Sequence[str], layout: _RowLayout) -> bool:
    if len(lines) < 3:
        return False
    rows = [layout.split_cells(lines[0]), layout.split_cells(lines[1]), layout.sample_row]
    first_row, *sample_rows = (row[layout.start : layout.stop] for row in rows)
    return is_numeric_header(first_row, sample_rows)


def _align_header(header: list[str], body: _ValueLines) -> list[str]:
    """Return `header` with one cell for each column."""
    sample_row, width = body.layout.sample_row, body.layout.width
    has_row_names = body.layout.start > 0 or sample_row[0].isdecimal()
    if len(header) == width - 1 and has_row_names and sample_row[-1]:
        return ["", *header]  # R writes no header cell for its row names
    if any(header[width:]) or not all(map(body.is_empty_column, range(len(header), width))):
        raise InputError(f"there are {len(header)} names above {width} columns", code="header-mismatch")
    return header[:width] + [""] * (width - len(header))


def _count_leading_text_columns(row: Sequence[str]) -> int:
    """Return the number of leading cells of `row` up to the last one that is text."""
    text_indices = [
        column_index
        for column_index, cell in enumerate(row[:_MAX_METADATA_COLUMN_COUNT])
        if not _is_value(cell)
    ]
    return text_indices[-1] + 1 if text_indices else 0


def _is_value(cell: str) -> bool:
    """Whether a cell is a number, with or without thousands separators, or is missing."""
    return is_number(cell) or bool(
        _INFINITY_PATTERN.fullmatch(cell) or _GROUPED_NUMBER_PATTERN.fullmatch(cell)
    )


def _parse_cells(rows: Sequence[Sequence[str]]) -> np.ndarray:
    parse_cell = create_number_parser(cell for row in rows for cell in row)
    values = np.empty((len(rows), len(rows[0])))
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            try:
                values[i, j] = math.inf if _INFINITY_PATTERN.fullmatch(cell) else parse_cell(cell)
            except ValueError:
                cause = f"row {i + 1} holds {cell!r}, which is not a number; write n/a for a missing value"
                raise InputError(cause, code="non-numeric-value") from None
    return values
