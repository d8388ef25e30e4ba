"""Read a table of other features, such as cortical thickness, with one row per participant."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from connembed.cohort.participants.columns import find_missing_value_codes
from connembed.cohort.participants.joining import create_unmatched_table_error, match_id_column
from connembed.cohort.records import Participant, ScanRecord
from connembed.core.label_copies import is_label_copy
from connembed.errors import StudyError
from connembed.evaluation.outcomes import Outcome
from connembed.parsing.categories import normalise_name
from connembed.parsing.feature_columns import is_id_column_name, parse_numeric_columns
from connembed.parsing.tables import Table, read_table
from connembed.parsing.text import is_number
from connembed.storage.formats import write_arrays

_NON_FEATURE_ROLES = ("id", "label", "site", "family", "subject")
_REMARK_COLUMN_PATTERN = re.compile(r"(.* )?(notes?|remarks?|comments?)")
_MIN_COPY_R2 = 0.98
_MIN_COPY_ROW_COUNT = 10
_MIN_MISSING_VALUE_CODE = 999  # among many features, a smaller number may be an outlier by chance


class FeatureTable(NamedTuple):
    """The field names are the keys of the stored arrays."""

    ids: np.ndarray  # as in the participants table
    names: np.ndarray
    values: np.ndarray  # (participants, features), NaN where missing


def read_feature_table(path: str, scans: Sequence[ScanRecord], columns: Mapping[str, str]) -> FeatureTable:
    """Every column is a feature, except ids, remarks and `_NON_FEATURE_ROLES`. Raise StudyError."""
    table, ids = read_table(path, [columns["id"]]), [scan.id for scan in scans]
    id_index, cell_by_id = match_id_column(table, ids, columns["id"])
    if not cell_by_id:
        raise create_unmatched_table_error(table, ids, columns["id"])
    ids = [scan_id for scan_id in ids if scan_id in cell_by_id]
    table = _select_rows_by_id(table, id_index, [cell_by_id[scan_id] for scan_id in ids])
    reserved_keys = {normalise_name(columns[role]) for role in _NON_FEATURE_ROLES if role in columns}
    indices = [
        index
        for index, name in enumerate(table.header)
        if index != id_index
        and not is_id_column_name(name)
        and normalise_name(name) not in reserved_keys
        and not _is_remark_column(table, index)
    ]
    if not indices:
        raise StudyError("it has no column of features beside the ids.", code="no-features", scope=path)
    names = np.array(table.header)[indices]
    values = parse_numeric_columns(table, indices, "Correct it, or remove the column if it is no feature.")
    for name, column in zip(names.tolist(), values.T.tolist(), strict=True):
        if rows := [
            row for row in find_missing_value_codes(column) if abs(column[row]) >= _MIN_MISSING_VALUE_CODE
        ]:
            raise StudyError(
                f"{name} holds {table.format_cells(name, rows)}, which looks like a missing-value code.",
                code="missing-value-code",
                hint="If it is unknown, write n/a.",
                scope=path,
            )
    non_empty_mask = ~np.isnan(values).all(axis=1)
    return FeatureTable(np.array(ids)[non_empty_mask], names, values[non_empty_mask])


def _is_remark_column(table: Table, index: int) -> bool:
    """Other text columns are errors, because they may be features that need recoding."""
    has_remark_name = _REMARK_COLUMN_PATTERN.fullmatch(normalise_name(table.header[index]))
    return bool(has_remark_name) and not all(is_number(row[index]) for row in table.rows)


def store_feature_table(
    input_path: str, output_path: str, scans: Sequence[ScanRecord], columns: Mapping[str, str]
) -> None:
    write_arrays(output_path, read_feature_table(input_path, scans, columns)._asdict())


def _select_rows_by_id(table: Table, id_index: int, ids: Sequence[str]) -> Table:
    """Return one row for each of `ids`. Raise StudyError if one has two different rows."""
    first_rows: dict[str, int] = {}
    requested_ids = set(ids)
    for index, row in enumerate(table.rows):
        if row[id_index] in requested_ids and row != table.rows[first_rows.setdefault(row[id_index], index)]:
            raise StudyError(
                f"{row[id_index]} appears again, with other values.",
                code="duplicate-id",
                hint="Keep one row per participant.",
                scope=f"{table.path}, line {table.line_numbers[index]}",
            )
    return table.select_rows([first_rows[cell] for cell in ids])


def check_outcome_copies(
    path: str, table: FeatureTable, participants: Sequence[Participant], outcome: Outcome
) -> None:
    """Raise StudyError if a feature is a copy of the outcome, whose classes are compared before pooling."""
    by_id = {participant.id: participant for participant in participants if participant.label is not None}
    labelled = [by_id[scan_id] for scan_id in table.ids if scan_id in by_id]
    if outcome.classes:
        y = np.unique(np.array([participant.group for participant in labelled], str), return_inverse=True)[1]
    else:
        y = np.array([participant.label for participant in labelled], float)
    values = table.values[np.isin(table.ids, list(by_id))]
    for name, column in zip(table.names.tolist(), values.T, strict=True):
        if is_label_copy(
            column,
            y,
            is_categorical=bool(outcome.classes),
            min_r2=_MIN_COPY_R2,
            min_row_count=_MIN_COPY_ROW_COUNT,
        ):
            raise StudyError(
                f"the column {name!r} is a copy of the outcome, or nearly so.",
                code="label-copy",
                hint="Remove it.",
                scope=path,
            )
