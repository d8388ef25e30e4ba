"""The rows of several participants tables, under the union of their columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, override

from connembed.parsing.categories import normalise_category, normalise_name
from connembed.parsing.column_metadata import ColumnMetadata
from connembed.parsing.tables import Table
from connembed.parsing.text import is_missing, is_number


@dataclass(frozen=True, eq=False)
class SourceTable:
    """One file. `metadata` is keyed by normalised column name."""

    table: Table
    metadata: Mapping[str, ColumnMetadata] = frozendict()


@dataclass(frozen=True)
class JoinedTable(Table):
    """A participant has any number of rows, all with one spelling under `id_column`.

    Each of `rows` keeps the layout of its entry in `row_sources`, so read cells with `get_column`. A column
    is assembled only on request, because wide tables of questionnaires are mostly unused.
    """

    id_column: str
    sources: Sequence[SourceTable]
    row_sources: list[SourceTable]

    @property
    def paths(self) -> list[Path]:
        return [source.table.path for source in self.sources]

    @override
    def select_rows(self, row_indices: Sequence[int]) -> Self:
        return replace(
            super().select_rows(row_indices), row_sources=[self.row_sources[i] for i in row_indices]
        )

    @override
    def get_column(self, name: str) -> list[str]:
        """Return the cells under `name`. Cells with one meaning have the first of their spellings."""
        cells = self._get_source_cells(name)
        if not self.get_levels(name):
            return cells
        meanings = self.get_meanings(name)
        spelling_by_meaning, used_codes = {"": ""}, set()
        for cell, meaning in zip(cells, meanings, strict=True):
            if normalise_category(meaning) not in spelling_by_meaning:
                is_reused = is_number(cell) and normalise_category(cell) in used_codes  # by another file
                spelling_by_meaning[normalise_category(meaning)] = meaning if is_reused else cell
                used_codes.add(normalise_category(cell))
        return [
            cell
            if source is self.sources[0] and meaning
            else spelling_by_meaning[normalise_category(meaning)]
            for cell, meaning, source in zip(cells, meanings, self.row_sources, strict=True)
        ]

    def _get_source_cells(self, name: str) -> list[str]:
        self.get_column_index(name)  # raises if no source has the column
        indices = {
            source: source.table.get_column_index(name)
            for source in self.sources
            if source.table.has_column(name)
        }
        rows = zip(self.rows, self.row_sources, strict=True)
        return [row[indices[source]] if source in indices else "" for row, source in rows]

    def get_metadata(self, name: str) -> dict[SourceTable, ColumnMetadata]:
        """Return the metadata of the column `name` in each source."""
        return {
            source: source.metadata.get(normalise_name(name), ColumnMetadata()) for source in self.sources
        }

    def get_levels(self, name: str) -> Mapping[str, str]:
        """Return the meaning of each code of the column `name`, from the first source that defines any."""
        return next((metadata.levels for metadata in self.get_metadata(name).values() if metadata.levels), {})

    def get_meanings(self, name: str) -> list[str]:
        """Return the cells under `name`, with each code replaced by its meaning; "" if that is missing."""
        default_levels = self.get_levels(name)
        meanings = {
            source: {
                normalise_category(code): meaning
                for code, meaning in (metadata.levels or default_levels).items()
            }
            for source, metadata in self.get_metadata(name).items()
        }
        cells = zip(self._get_source_cells(name), self.row_sources, strict=True)
        return [meanings[source].get(normalise_category(cell), cell) for cell, source in cells]

    def group_rows(self) -> dict[str, list[int]]:
        """Return the row indices of each participant."""
        groups = defaultdict(list)
        for row_index, participant_id in enumerate(self.get_column(self.id_column)):
            groups[participant_id].append(row_index)
        return {key: row_indices for key, row_indices in groups.items() if not is_missing(key)}

    def merge_rows(self, names: Sequence[str] | None = None) -> tuple[Table, list[str]]:
        """Return a table with one row per participant, and the columns in which their rows conflict.

        A merged cell is the first that is not missing. The columns are `names`, by default all, without
        those whose name is not unique in a file.
        """
        groups = list(self.group_rows().values())
        ambiguous_keys = set().union(*(source.table.duplicate_names for source in self.sources))
        names = self.header if names is None else names
        header = [name for name in names if normalise_name(name) not in ambiguous_keys]
        columns, conflicting_names = [], []
        for name in header:
            cells = self.get_column(name)
            values = [
                [cells[i] for i in group if not is_missing(cells[i])] or [cells[group[0]]] for group in groups
            ]
            columns.append([candidates[0] for candidates in values])
            if any(len(set(map(normalise_category, candidates))) > 1 for candidates in values):
                conflicting_names.append(name)
        rows = list(map(list, zip(*columns, strict=True)))
        return Table(
            self.path, header, rows, [self.line_numbers[group[0]] for group in groups]
        ), conflicting_names

    def format_location(self, row_index: int) -> str:
        return f"{self.row_sources[row_index].table.path}, line {self.line_numbers[row_index]}"
