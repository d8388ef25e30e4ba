"""Find, read and join the participants tables of a cohort."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from connembed.cohort.ids import match_ids, normalise_id
from connembed.cohort.participants.joined_table import JoinedTable, SourceTable
from connembed.core import limits
from connembed.errors import StudyError
from connembed.parsing.categories import normalise_name
from connembed.parsing.column_metadata import find_sidecars, mark_outlying_codes, read_column_metadata
from connembed.parsing.feature_columns import is_id_column_name
from connembed.parsing.table_formats import WORKBOOK_SUFFIXES
from connembed.parsing.tables import Table, read_table
from connembed.parsing.text import is_missing
from connembed.storage.formats import PathLike

_BIDS_TABLE_PATTERNS = ("phenotype/[!.]*.tsv", "sessions.tsv", "sub-*/[!.]*_sessions.tsv")
# A sentence, the name of a summary row, or a rule of punctuation.
_REMARK_PATTERN = re.compile(r"(?is)(\S+\s+){3}\S.*|(grand )?(totals?|sum|mean|average|median):?|\W{3,}")

type TablePaths = PathLike | Sequence[PathLike]  # the value of the setting `participants`


def _list_table_paths(participants: TablePaths) -> tuple[list[Path], list[Path]]:
    """Return the named tables, and those that BIDS adds to a single `participants.tsv`."""
    if isinstance(participants, list | tuple):
        return list(map(Path, participants)), []
    path = Path(str(participants))
    patterns = _BIDS_TABLE_PATTERNS if path.name == "participants.tsv" else ()
    return [path], [match for pattern in patterns for match in sorted(path.parent.glob(pattern))]


def list_table_files(participants: TablePaths | None) -> list[str]:
    """Return every table and sidecar that `read_joined_table` reads."""
    named_paths, bids_paths = _list_table_paths(participants or ())
    return [str(file) for path in (*named_paths, *bids_paths) for file in (path, *find_sidecars(path))]


def read_joined_table(
    participants: TablePaths,
    id_column: str,
    expected_columns: Iterable[str] = (),
    sheet_names: Sequence[str] = (),
) -> JoinedTable:
    """Read the tables of `participants`, and join them by id. Raise StudyError.

    A list is read as it stands, and each of its tables may add participants. A single `participants.tsv`
    also gets the columns of its BIDS directory's other tables. `sheet_names` applies to the first workbook.
    """
    named_paths, bids_paths = _list_table_paths(participants)
    expected_columns = [id_column, *expected_columns]
    workbook = next(
        (path for path in named_paths if path.suffix.lower() in WORKBOOK_SUFFIXES), named_paths[0]
    )
    named_tables = [
        read_table(path, expected_columns, sheet_names if path == workbook else ()) for path in named_paths
    ]
    bids_tables = [table for path in bids_paths if (table := _read_bids_table(path, expected_columns))]
    return join_tables(named_tables, id_column, bids_tables)


def _read_bids_table(path: Path, expected_columns: Sequence[str]) -> Table | None:
    """Return None for an empty file. The directory of a `sessions.tsv` gives the id of its rows."""
    try:
        table = read_table(path, expected_columns)
    except StudyError as error:
        if error.code == "empty-file":
            return None
        hint = "Correct it, or list the tables to read, as in `participants: [participants.tsv]`."
        raise StudyError(str(error), code=error.code, hint=hint) from error
    if path.name.endswith("_sessions.tsv") and not table.has_column("participant_id"):
        rows = [[path.parent.name, *row] for row in table.rows]
        return replace(table, header=["participant_id", *table.header], rows=rows)
    return table


def join_tables(
    named_tables: Sequence[Table], id_column: str, bids_tables: Sequence[Table] = ()
) -> JoinedTable:
    """Give all rows the first spelling of their id. Rows of `bids_tables` with a new id are dropped."""
    ids_by_key: dict[str, set[str]] = defaultdict(set)
    header: dict[str, str] = {}
    sources = []
    for index, table in enumerate([*named_tables, *bids_tables]):
        is_named = index < len(named_tables)
        table = _align_ids(table, ids_by_key, id_column, header.keys(), is_named) if index else table
        if not (is_named or table.rows):
            continue
        table = _drop_remark_rows(table, id_column)
        ids = set(table.get_column(id_column))
        if len(ids) > limits.MAX_PARTICIPANT_COUNT:
            raise StudyError(
                f"it has {len(ids):,} ids, but the limit is {limits.MAX_PARTICIPANT_COUNT:,} participants.",
                code="too-many-participants",
                scope=str(table.path),
            )
        for participant_id in ids:
            ids_by_key[normalise_id(participant_id)].add(participant_id)
        for name in table.header:
            header.setdefault(normalise_name(name), name)
        metadata = read_column_metadata(table.path)
        for name in metadata.keys() - table.duplicate_names:
            if metadata[name].levels and table.has_column(name):
                metadata[name] = mark_outlying_codes(metadata[name], table.get_column(name))
        sources.append(SourceTable(table, metadata))
    return JoinedTable(
        named_tables[0].path,
        list(header.values()),
        rows=[row for source in sources for row in source.table.rows],
        line_numbers=[number for source in sources for number in source.table.line_numbers],
        id_column=id_column,
        sources=sources,
        row_sources=[source for source in sources for _ in source.table.rows],
    )


def _align_ids(
    table: Table,
    ids_by_key: dict[str, set[str]],
    id_column: str,
    column_keys: Collection[str],
    is_named: bool,
) -> Table:
    """Name the id column of `table` `id_column`, and spell its ids as the earlier tables do."""
    keys = {normalise_id(row[i]) for i in _list_id_column_indices(table, id_column) for row in table.rows}
    id_index, cell_by_id = match_id_column(
        table, [i for key in keys for i in ids_by_key.get(key, ())], id_column
    )
    if not table.has_column(id_column) and normalise_name(table.header[id_index]) in column_keys:
        cell_by_id = {}  # an earlier table has this column beside `id_column`, so it is another numbering
    # A table of other participants, such as the controls, has the id column and at least one more in common.
    is_continuation = table.has_column(id_column) and sum(map(table.has_column, column_keys)) > 1
    if is_named and not (cell_by_id or is_continuation):
        raise create_unmatched_table_error(table, sorted(set().union(*ids_by_key.values())), id_column)
    id_by_cell = {cell: participant_id for participant_id, cell in cell_by_id.items()}
    table = table.select_rows(
        [i for i, row in enumerate(table.rows) if is_named or row[id_index] in id_by_cell]
    )
    return replace(
        table,
        header=[*table.header[:id_index], id_column, *table.header[id_index + 1 :]],
        rows=[
            [*row[:id_index], id_by_cell.get(row[id_index], row[id_index]), *row[id_index + 1 :]]
            for row in table.rows
        ],
    )


def _list_id_column_indices(table: Table, id_column: str) -> list[int]:
    """Return the index of `id_column`, or else of the columns that are named like ids, or else 0."""
    if table.has_column(id_column):
        return [table.get_column_index(id_column)]
    return [i for i, name in enumerate(table.header) if name and is_id_column_name(name)] or [0]


def match_id_column(table: Table, ids: Sequence[str], id_column: str) -> tuple[int, dict[str, str]]:
    """Return the index of the column that matches the most `ids`, and the matching cell of each id."""
    indices = _list_id_column_indices(table, id_column)
    matches: dict[int, dict[str, str]] = {index: {} for index in indices}
    for index in indices:
        with suppress(*[StudyError] * (len(indices) > 1)):  # another candidate may be unambiguous
            matches[index] = match_ids(ids, (row[index] for row in table.rows if not is_missing(row[index])))
    return max(matches.items(), key=lambda item: len(item[1]))


def create_unmatched_table_error(table: Table, ids: Sequence[str], id_column: str) -> StudyError:
    return StudyError(
        f"no column holds ids such as {', '.join(ids[:3])}.",
        code="no-matching-ids",
        hint=f"Name the column of ids {id_column!r}.",
        scope=str(table.path),
    )


def _drop_remark_rows(table: Table, id_column: str) -> Table:
    """Drop the rows whose id is a remark, unless that applies to most ids.

    A sentence is a footnote, or describes the columns as in the NIMH Data Archive. A repeated word, such as
    ABIDE's `no_filename`, is a placeholder for a participant without a scan.
    """
    ids = table.get_column(id_column)
    counts = Counter(ids)
    remarks = {
        cell
        for cell, count in counts.items()
        if _REMARK_PATTERN.fullmatch(cell)
        or (count > 1 and not is_missing(cell) and not any(map(str.isdecimal, cell)))
    }
    if 2 * len(remarks) >= len(counts):
        return table
    return table.select_rows([i for i, cell in enumerate(ids) if cell not in remarks])
