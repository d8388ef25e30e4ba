"""Find the header and the rows of users' tables."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import median_high
from typing import Self

from connembed.errors import StudyError, get_error_code
from connembed.parsing.categories import normalise_name
from connembed.parsing.table_formats import TABLE_SUFFIXES as TABLE_SUFFIXES
from connembed.parsing.table_formats import read_source_rows
from connembed.parsing.text import SourceRow, is_number

SHEET_COLUMN = "sheet"  # added when several sheets are concatenated
_HEADER_SEARCH_ROW_COUNT = 50

type RowsBySheet = Mapping[str, Sequence[SourceRow]]


@dataclass(frozen=True)
class Table:
    """Text cells under a header. `line_numbers` locates each row in the file, for error messages."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    line_numbers: list[int]

    @cached_property
    def _normalised_header(self) -> list[str]:
        return list(map(normalise_name, self.header))

    @property
    def duplicate_names(self) -> set[str]:
        """The normalised names that more than one column has."""
        return {name for name, count in Counter(self._normalised_header).items() if count > 1}

    def has_column(self, name: str) -> bool:
        return normalise_name(name) in self._normalised_header

    def get_column_index(self, name: str) -> int:
        """Return the index of `name`. Raise StudyError unless exactly one column has that name."""
        match_count = self._normalised_header.count(normalise_name(name))
        if not match_count:
            hint = f"Its columns are {', '.join(self.header[:40])}."
            raise StudyError(f"{self.path}: there is no column {name!r}.", code="missing-column", hint=hint)
        if match_count > 1:
            raise StudyError(
                f"{self.path}: {match_count} columns are named {name!r}.",
                code="duplicate-column",
                hint="Rename all but one.",
            )
        return self._normalised_header.index(normalise_name(name))

    def get_column(self, name: str) -> list[str]:
        column_index = self.get_column_index(name)
        return [row[column_index] for row in self.rows]

    def select_rows(self, row_indices: Sequence[int]) -> Self:
        return replace(
            self,
            rows=[self.rows[i] for i in row_indices],
            line_numbers=[self.line_numbers[i] for i in row_indices],
        )

    def format_cells(self, name: str, row_indices: Sequence[int]) -> str:
        """Format the first five `row_indices` of the column `name` with their line numbers, for a message."""
        cells = self.get_column(name)
        return ", ".join(f"{cells[i]!r} (line {self.line_numbers[i]})" for i in row_indices[:5])


def read_table(
    path: str | Path, expected_columns: Iterable[str] = (), sheet_names: Sequence[str] = ()
) -> Table:
    """Read delimited text, a workbook or an SPSS file, optionally gzipped. Raise StudyError.

    The header is the first row with the most `expected_columns`, or else the first row with about as many
    cells as the rest. Rows above it, repeats of it, and empty rows and columns are dropped. The sheets in
    `sheet_names` are concatenated; without any, the sheet with the most `expected_columns` is read.
    """
    path = Path(path)
    if sheet_names:
        return concatenate_sheets(path, read_sheets(path), list(expected_columns), sheet_names)
    return _select_sheet(path, read_sheets(path), list(expected_columns))


@contextmanager
def convert_read_errors(path: Path) -> Iterator[None]:
    """Convert an error in reading `path` to a StudyError that names it."""
    try:
        yield
    except OSError as error:
        raise StudyError(f"{path}: {error.strerror or error}.", code="unreadable-file") from error
    except ValueError as error:
        raise StudyError(f"{path}: {error}.", code=get_error_code(error)) from error


def read_sheets(path: Path) -> RowsBySheet:
    """Return the non-empty rows of each sheet. A text file is one sheet with no name. Raise StudyError."""
    with convert_read_errors(path):
        sheets = read_source_rows(path)
    if not any(sheets.values()):
        raise StudyError(f"{path}: the table is empty.", code="empty-file")
    return {name: source_rows for name, source_rows in sheets.items() if source_rows}


def build_table(path: Path, source_rows: Sequence[SourceRow], expected_columns: Sequence[str]) -> Table:
    """Find the header among the `source_rows` of one sheet, and align the rows below it."""
    header_index = _find_header_index(source_rows, expected_columns)
    header, body = source_rows[header_index].cells, source_rows[header_index + 1 :]
    if not all(
        re.fullmatch(r"[-+\d.,eE]*", name) for name in header
    ):  # a data row may equal a numeric header
        pairs = zip(header, body[0].cells if body else (), strict=False)
        if sum(name == cell and not is_number(name) for name, cell in pairs) > 1:
            body = body[1:]  # the header's cells are merged over two rows
        body = [row for row in body if row.cells != header]
    for line_number, cells in body:
        if any(cells[len(header) :]):
            raise StudyError(
                f"{path}, line {line_number}: there are {len(cells)} cells under {len(header)} column names.",
                code="ragged-row",
                hint="Put quotes around a value that holds the separator.",
            )
    rows = [row.cells + [""] * (len(header) - len(row.cells)) for row in body]
    non_empty_indices = [i for i, name in enumerate(header) if name or any(row[i] for row in rows)]
    return Table(
        path,
        header=[header[i] for i in non_empty_indices],
        rows=[[row[i] for i in non_empty_indices] for row in rows],
        line_numbers=[row.line_number for row in body],
    )


def concatenate_sheets(
    path: Path, sheets: RowsBySheet, expected_columns: Sequence[str], sheet_names: Sequence[str]
) -> Table:
    """Return the rows of the sheets in `sheet_names`, under the union of their columns and `SHEET_COLUMN`."""
    rows_by_name = {normalise_name(name): source_rows for name, source_rows in sheets.items()}
    if missing_names := [name for name in sheet_names if normalise_name(name) not in rows_by_name]:
        hint = "It is not a workbook." if "" in sheets else f"Its sheets are {', '.join(sheets)}."
        raise StudyError(f"{path}: there is no sheet {missing_names[0]!r}.", code="missing-sheet", hint=hint)
    tables = {
        name: build_table(path, rows_by_name[normalise_name(name)], expected_columns) for name in sheet_names
    }
    column_names = [SHEET_COLUMN, *(name for table in tables.values() for name in table.header if name)]
    header = list({normalise_name(name): name for name in column_names}.values())
    concatenated = Table(path, header, [], [])
    for sheet_name, table in tables.items():
        columns = []
        for name in header:
            fill_value = sheet_name if name == SHEET_COLUMN else ""
            columns.append(
                table.get_column(name) if table.has_column(name) else [fill_value] * len(table.rows)
            )
        concatenated.rows.extend(map(list, zip(*columns, strict=True)))
        concatenated.line_numbers.extend(table.line_numbers)
    return concatenated


def _select_sheet(path: Path, sheets: RowsBySheet, expected_columns: Sequence[str]) -> Table:
    """Return the first sheet with the most `expected_columns`. Raise StudyError if another has other keys."""
    match_counts = {name: max(_count_header_matches(rows, expected_columns)) for name, rows in sheets.items()}
    best_name = max(match_counts, key=match_counts.__getitem__)
    table = build_table(path, sheets[best_name], expected_columns)
    key_column = next(filter(table.has_column, expected_columns), None)
    if key_column is None:
        return table

    def has_additional_keys(sheet_name: str) -> bool:
        candidate = build_table(path, sheets[sheet_name], expected_columns)
        return candidate.has_column(key_column) and not set(candidate.get_column(key_column)) <= set(
            table.get_column(key_column)
        )

    similar_names = [
        name for name in sheets if name != best_name and match_counts[name] >= min(match_counts[best_name], 2)
    ]
    if conflicting_names := list(filter(has_additional_keys, similar_names)):
        names_text = ", ".join([best_name, *conflicting_names])
        raise StudyError(
            f"{path}: the sheets {names_text} have similar columns, but different rows.",
            code="ambiguous-sheet",
            hint=f"Choose one with `sheet: {best_name}`, or read them as one table with "
            f"`sheet: [{names_text}]`.",
        )
    return table


def _count_header_matches(source_rows: Sequence[SourceRow], expected_columns: Sequence[str]) -> list[int]:
    """Return the number of `expected_columns` in each row that may be the header."""
    names = set(map(normalise_name, expected_columns)) - {""}
    return [
        len(names & set(map(normalise_name, row.cells))) for row in source_rows[:_HEADER_SEARCH_ROW_COUNT]
    ]


def _find_header_index(source_rows: Sequence[SourceRow], expected_columns: Sequence[str]) -> int:
    match_counts = _count_header_matches(source_rows, expected_columns)
    if max(match_counts):
        return match_counts.index(max(match_counts))
    widths = [sum(map(bool, row.cells)) for row in source_rows[:_HEADER_SEARCH_ROW_COUNT]]
    median_width = median_high(widths)
    return next(i for i, width in enumerate(widths) if 2 * width > median_width)
