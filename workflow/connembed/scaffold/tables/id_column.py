"""Finding the column of one table that holds the ids of the data files."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from connembed.cohort.ids import match_ids, normalise_id
from connembed.cohort.participants.joined_table import JoinedTable
from connembed.cohort.participants.joining import read_joined_table
from connembed.errors import StudyError
from connembed.parsing.tables import Table, build_table, read_sheets
from connembed.parsing.text import is_missing
from connembed.scaffold.options import InitOptions
from connembed.scaffold.tables.columns import (
    COMMON_COLUMN_NAMES,
    LABEL_COLUMN_NAMES,
    find_columns,
    is_named_like_id,
)

DROPOUT_NAME = re.compile(r"(?i)exclu|drop|withdr")
_SMALL_NUMBER = re.compile(r"[-+]?\d{1,4}([.,]\d+)?")


@dataclass(frozen=True)
class ColumnMatch:
    """The match between the column `id_column` of `table` and the data files."""

    table: Table
    id_column: str
    id_by_path: dict[str, str]  # spelt as in the path
    row_by_id: dict[str, int]

    @property
    def has_distinctive_ids(self) -> bool:
        """False for small numbers, which ages and row numbers match by chance."""
        cells = self.table.get_column(self.id_column)
        return not all(_SMALL_NUMBER.fullmatch(cells[row]) for row in self.row_by_id.values())

    @property
    def row_by_path(self) -> dict[str, int]:
        return {path: self.row_by_id[identifier] for path, identifier in self.id_by_path.items()}

    @property
    def score(self) -> tuple[int, bool, bool]:
        """The sort key among a table's columns; the highest is preferred."""
        return len(self.row_by_id), self.has_distinctive_ids, is_named_like_id(self.id_column)

    def find_label_columns(self, options: InitOptions) -> list[str]:
        return find_columns(self.table, [options.label] if options.label else LABEL_COLUMN_NAMES)


@dataclass(frozen=True)
class TableJoin(ColumnMatch):
    """A match with the joined table that a run reads. `table` has one merged row for each participant."""

    source: JoinedTable
    conflicting_columns: Sequence[str]  # in which one participant's rows disagree
    named_paths: Sequence[Path]  # the setting `participants`
    sheets: Sequence[str]  # the setting `sheet`


class PathIdIndex:
    """The candidate ids of each path, indexed by their normalised form."""

    def __init__(self, candidates_by_path: Mapping[str, Sequence[str]]) -> None:
        keys = {text: normalise_id(text) for text in set().union(*candidates_by_path.values())}
        self.occurrences: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path, candidates in candidates_by_path.items():
            for text in candidates:
                self.occurrences[keys[text]].append((path, text))

    def match_cells(self, cells: Sequence[str]) -> dict[str, str]:
        """Return each path's candidate id among `cells`: the rarest, and then the closest in spelling."""
        non_missing, ranked_ids = {cell for cell in cells if not is_missing(cell)}, defaultdict(list)
        for key in set(map(normalise_id, non_missing)) & self.occurrences.keys():
            path_count = len(dict(self.occurrences[key]))
            for path, text in self.occurrences[key]:
                ranked_ids[path].append((path_count, text not in non_missing, -len(text), text))
        return {path: min(ranked_ids[path])[-1] for path in sorted(ranked_ids)}


class RowCountIndex(NamedTuple):
    """Matches any column with one distinct id for each of the `participant_count` members of a stack."""

    participant_count: int

    def match_cells(self, cells: Sequence[str]) -> dict[str, str]:
        ids = dict.fromkeys(cell for cell in cells if not is_missing(cell))
        return {str(index): key for index, key in enumerate(ids) if len(ids) == self.participant_count}


type IdIndex = PathIdIndex | RowCountIndex


def join_table(path: Path, index: IdIndex, options: InitOptions) -> TableJoin | None:
    """Return None if no column holds the ids of `index`. Sheets with disjoint ids are concatenated."""
    sheets = read_sheets(path)
    matches = {
        title: match
        for title, rows in sheets.items()
        if (
            match := _match_best_column(
                build_table(path, rows, _list_expected_columns(options)), index, options.id
            )
        )
    }
    if not matches:
        return None
    eligible_titles = [title for title in matches if not DROPOUT_NAME.search(title)] or list(matches)
    first_title, *further_titles = sorted(
        eligible_titles, key=lambda title: not matches[title].find_label_columns(options)
    )
    id_column, titles, matched_ids = (
        matches[first_title].id_column,
        [first_title],
        set(matches[first_title].row_by_id),
    )
    for title in further_titles:
        if matches[title].table.has_column(id_column) and matched_ids.isdisjoint(matches[title].row_by_id):
            titles.append(title)
            matched_ids.update(matches[title].row_by_id)
    return read_table_join([path], id_column, titles if len(sheets) > 1 else (), index, options)


def read_table_join(
    paths: Sequence[Path], id_column: str, sheets: Sequence[str], index: IdIndex, options: InitOptions
) -> TableJoin:
    """Read `paths` as a run reads the setting `participants`, and match the result. Raise StudyError."""
    source = read_joined_table(
        paths if paths[1:] else paths[0], id_column, _list_expected_columns(options), sheets
    )
    table, conflicting_columns = source.merge_rows()
    match = _match_column(table, id_column, index)
    return TableJoin(
        **vars(match),
        source=source,
        conflicting_columns=conflicting_columns,
        named_paths=paths,
        sheets=sheets,
    )


def _list_expected_columns(options: InitOptions) -> list[str]:
    """Return the names by which a header row is recognised below a title."""
    return [*filter(None, [options.id, options.label]), *COMMON_COLUMN_NAMES]


def _match_best_column(table: Table, index: IdIndex, requested_column: str | None) -> ColumnMatch | None:
    """Return the match of the column with the most ids. Raise StudyError if an equally good one disagrees."""
    if requested_column:
        matches = (
            [_match_column(table, requested_column, index)] if table.has_column(requested_column) else []
        )
    else:
        matches = []
        for column in table.header:
            with suppress(StudyError):  # a repeated column name, or ids that collide when normalised
                if _may_hold_ids(table, column, index):
                    matches.append(_match_column(table, column, index))
        matches = [
            match for match in matches if is_named_like_id(match.id_column) or match.has_distinctive_ids
        ]
    best = max(matches, key=lambda match: (match.score, sum(map(len, match.row_by_id))), default=None)
    if not (best and best.row_by_id):
        return None
    for match in matches:
        if match.score == best.score and match.row_by_path != best.row_by_path:
            raise StudyError(
                f"{table.path}: {best.id_column} and {match.id_column} could each hold the ids.",
                code="ambiguous-id-column",
                hint="Choose one with --id.",
            )
    return best


def _may_hold_ids(table: Table, column: str, index: IdIndex) -> bool:
    """Return whether `column` is named like an id or mostly unique, and is not a headerless list of ids."""
    cells = [cell for cell in table.get_column(column) if not is_missing(cell)]
    is_headerless = any(map(str.isdecimal, column)) and index.match_cells([column])
    return not is_headerless and (is_named_like_id(column) or 2 * len(set(cells)) > len(cells))


def _match_column(table: Table, column: str, index: IdIndex) -> ColumnMatch:
    cells = table.get_column(column)
    id_by_path = index.match_cells(cells)
    id_by_cell = match_ids(cells, id_by_path.values())
    row_by_id = {id_by_cell[cell]: row for row, cell in enumerate(cells) if cell in id_by_cell}
    return ColumnMatch(
        table, column, {path: text for path, text in id_by_path.items() if text in row_by_id}, row_by_id
    )
