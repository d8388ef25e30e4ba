"""Convert delimited text, workbooks and SPSS files to rows of text. The content determines the format."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

lazy import pyreadstat
lazy import python_calamine

from connembed.core import limits
from connembed.errors import InputError
from connembed.parsing.compression import check_size, read_file_bytes
from connembed.parsing.text import SourceRow, decode_lines, detect_delimiter, split_lines

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SPSS_SUFFIXES = (".sav", ".zsav", ".sav.gz")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz", *WORKBOOK_SUFFIXES, *SPSS_SUFFIXES)

_ZIP_SIGNATURE = b"PK\x03\x04"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SPSS_SIGNATURES = (b"$FL2", b"$FL3")

type _CellIndex = tuple[int, int]  # row and column, from 0


def read_source_rows(path: Path) -> dict[str, list[SourceRow]]:
    """Return the non-empty rows of each sheet. A text file is one sheet with no name. Raise InputError."""
    data = read_file_bytes(path, limits.MAX_TABLE_BYTES)
    if data.startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE)):
        return _read_workbook(data)
    if data.startswith(_SPSS_SIGNATURES):
        columns, _ = _read_spss(data)
        return {"data": _convert_rows([list(columns), *zip(*columns.values(), strict=True)], 0)}
    check_size(max(data.count(b"\n"), data.count(b"\r")), limits.MAX_TABLE_LINE_COUNT, "lines")
    lines = decode_lines(data)
    if re.fullmatch(r"sep=.", lines[0]):  # Excel's delimiter directive
        lines[0] = ""
    return {"": [row for row in split_lines(lines, detect_delimiter(lines)) if any(row.cells)]}


def read_spss_labels(path: Path) -> dict[str, dict[str, object]]:
    """Return an SPSS file's variable and value labels in the format of a BIDS sidecar. Raise InputError."""
    data = read_file_bytes(path, limits.MAX_TABLE_BYTES)
    if not data.startswith(_SPSS_SIGNATURES):
        return {}
    _, metadata = _read_spss(data, metadata_only=True)
    return {
        name: {
            "Description": variable_label,
            "Levels": {
                _format_cell(code): label
                for code, label in metadata.variable_value_labels.get(name, {}).items()
            },
        }
        for name, variable_label in metadata.column_names_to_labels.items()
    }


def _read_spss(data: bytes, metadata_only: bool = False) -> tuple[dict[str, list[Any]], Any]:
    """Return the columns and the metadata. System-missing and user-missing values are None or NaN."""
    try:
        columns, metadata = pyreadstat.read_sav(BytesIO(data), metadataonly=True, output_format="dict")
        max_row_count = limits.MAX_TABLE_CELL_COUNT // max(len(columns), 1)
        check_size(metadata.number_rows or 0, max_row_count, f"rows of {len(columns)} columns")
        if not metadata_only:  # the header may omit the row count
            columns, metadata = pyreadstat.read_sav(
                BytesIO(data), row_limit=max_row_count + 1, output_format="dict"
            )
            check_size(metadata.number_rows or 0, max_row_count, f"rows of {len(columns)} columns")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"it is not a valid SPSS file ({error}); save it again", code="invalid-format"
        ) from error
    return columns, metadata


def _read_workbook(data: bytes) -> dict[str, list[SourceRow]]:
    """An error cell, such as #DIV/0!, is read as empty."""
    sheets = {}
    try:
        if data.startswith(_ZIP_SIGNATURE):
            unpacked_size = sum(member.file_size for member in zipfile.ZipFile(BytesIO(data)).infolist())
            check_size(unpacked_size, limits.MAX_TABLE_BYTES, "bytes when decompressed")
        workbook = python_calamine.CalamineWorkbook.from_filelike(BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            check_size(sheet.height * sheet.width, limits.MAX_TABLE_CELL_COUNT, "cells in a sheet")
            rows, origin = sheet.to_python(), sheet.start or (0, 0)
            with suppress(python_calamine.MergedCellsNotSupported):  # OpenDocument
                ranges = workbook.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
                _fill_merged_ranges(rows, origin, ranges)
            sheets[name] = _convert_rows(rows, 1 + origin[0])
    except (zipfile.BadZipFile, python_calamine.CalamineError) as error:
        raise InputError(
            f"it cannot be read as a workbook ({error}); save it again as .xlsx or as CSV",
            code="invalid-format",
        ) from error
    return sheets


def _fill_merged_ranges(
    rows: list[list[Any]], origin: _CellIndex, ranges: Sequence[tuple[_CellIndex, _CellIndex]]
) -> None:
    """Copy each range's value down its first column, in non-empty rows. `origin` locates `rows[0][0]`."""
    merged_row_count = sum(min(end[0] - start[0], len(rows)) for start, end in ranges)
    check_size(merged_row_count, limits.MAX_TABLE_CELL_COUNT, "merged cells in a sheet")
    is_non_empty = [any(cell != "" for cell in row) for row in rows]
    for start, end in ranges:
        top, column = start[0] - origin[0], start[1] - origin[1]
        if 0 <= top < len(rows) and 0 <= column < len(rows[top]):
            for index in range(top + 1, min(end[0] - origin[0] + 1, len(rows))):
                if is_non_empty[index]:
                    rows[index][column] = rows[top][column]


def _convert_rows(rows: Iterable[Sequence[object]], first_line_number: int) -> list[SourceRow]:
    source_rows = (
        SourceRow(i, list(map(_format_cell, row))) for i, row in enumerate(rows, first_line_number)
    )
    return [row for row in source_rows if any(row.cells)]


def _format_cell(cell: object) -> str:
    """Both libraries return integers as floats, but the id 7 must not become 7.0."""
    if cell is None or cell != cell:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
