"""Select the feature columns of a table, and parse their values."""

import re
from collections.abc import Sequence

import numpy as np

from connembed.errors import StudyError, get_error_code
from connembed.parsing.categories import normalise_name
from connembed.parsing.tables import Table
from connembed.parsing.text import create_number_parser

_ID_COLUMN_PATTERN = re.compile(
    r"(.*[ .-])?ids?|id[ .-].*|unnamed: \d+|index|idx|level 0|file|file ?name"
    r"|(subject|subj|sub|participant|patient|sample|record|case|row) ?(id|no\.?|number)?"
)
_MIN_INFORMATIVE_ROW_COUNT = 10  # fewer integers may be sorted by chance


def is_id_column_name(name: str) -> bool:
    """Whether `name` denotes ids or row numbers, which often correlate with the classes."""
    spaced_name = re.sub(r"(?<=[a-z])I[Dd]$", " id", name)
    return not name or bool(_ID_COLUMN_PATTERN.fullmatch(normalise_name(spaced_name)))


def parse_numeric_columns(table: Table, column_indices: Sequence[int], hint: str) -> np.ndarray:
    """Return the (rows, columns) values, NaN where missing. Text raises StudyError with `hint`."""
    try:
        parse_cell = create_number_parser(
            row[column_index] for row in table.rows for column_index in column_indices
        )
    except ValueError as error:
        raise StudyError(f"{table.path}: {error}.", code=get_error_code(error)) from error
    values = np.empty((len(table.rows), len(column_indices)))
    for i, row in enumerate(table.rows):
        for j, column_index in enumerate(column_indices):
            try:
                values[i, j] = parse_cell(row[column_index])
            except ValueError:
                cause = f"{row[column_index]!r} under {table.header[column_index]!r} is not a number"
                raise StudyError(
                    f"{table.path}, line {table.line_numbers[i]}: {cause}.",
                    code="non-numeric-value",
                    hint=hint,
                ) from None
    return values


def parse_feature_columns(table: Table, column_indices: Sequence[int]) -> dict[int, np.ndarray]:
    """Return the values by column index, without row counters. Raise StudyError for a missing value."""
    hint = "Correct it, or if the column is no feature, name it under `columns:` as `id` or in `ignore`."
    values = parse_numeric_columns(table, column_indices, hint)
    if np.isnan(values).any():
        i, j = np.argwhere(np.isnan(values))[0].tolist()
        raise StudyError(
            f"{table.path}, line {table.line_numbers[i]}: "
            f"no value under {table.header[column_indices[j]]!r}.",
            code="missing-value",
            hint="Fill it or drop the row.",
        )
    columns = zip(column_indices, values.T, strict=True)
    return {
        column_index: column
        for column_index, column in columns
        if not _is_row_counter(table, column_index, column)
    }


def _is_row_counter(table: Table, column_index: int, values: np.ndarray) -> bool:
    """Whether `values` are distinct and mostly consecutive integers, in any order."""
    if len(values) < _MIN_INFORMATIVE_ROW_COUNT or (values % 1).any():
        return False
    differences = np.diff(np.sort(values))
    if differences.all() and (differences == 1).mean() > 0.75:
        return True
    if (np.diff(values) > 0).all():
        raise StudyError(
            f"{table.path}: {table.header[column_index]!r} holds whole numbers that rise with "
            "every row, as ids do.",
            code="suspected-id-column",
            hint="Name it under `columns:` as `id` or in `ignore`, or if it is a feature, sort the rows "
            "in another order.",
        )
    return False
