"""Finding the participants table among the files around the data directory."""

import glob
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from connembed.errors import StudyError
from connembed.parsing.categories import normalise_category
from connembed.parsing.tables import TABLE_SUFFIXES
from connembed.scaffold.options import InitOptions
from connembed.scaffold.search_directories import Distance, find_nearby_directories
from connembed.scaffold.skipped_files import SkippedFiles
from connembed.scaffold.tables.columns import find_role_columns
from connembed.scaffold.tables.id_column import DROPOUT_NAME, IdIndex, TableJoin, join_table, read_table_join

type JoinedIds = tuple[Collection[str], TableJoin | None]  # the ids that have data, and their table

_PARTICIPANTS_FILENAME = re.compile(r"(?i)partic|pheno|demograph|subjects|clinical")
MAX_TABLE_COUNT = 40
MAX_TABLE_BYTES = 200_000_000
MIN_MATCHED_FRACTION = 0.2  # of the participants who have a file


class TableQuery(NamedTuple):
    """The data files that a participants table must match."""

    id_index: IdIndex
    guessed_ids: Collection[str]  # from the paths alone
    example_filename: str


class _CandidateTable(NamedTuple):
    join: TableJoin
    distance: Distance
    label_by_path: dict[str, str]  # empty without a label column

    @property
    def priority(self) -> tuple[bool, int]:
        return bool(self.label_by_path), -self.distance


def format_example_ids(ids: Collection[str]) -> str:
    return f"such as {', '.join(sorted(ids)[:3])}" if ids else "for this data"


def find_table(
    directory: Path, query: TableQuery, options: InitOptions, skipped: SkippedFiles
) -> TableJoin | None:
    """Join --participants, or else the best nearby table. Raise StudyError if an option must decide."""
    if options.participants:
        if join := join_table(options.participants, query.id_index, options):
            return join
        column = f"named {options.id!r} that holds" if options.id else "that plainly holds"
        raise StudyError(
            f"{options.participants} has no column {column} ids {format_example_ids(query.guessed_ids)}.",
            code="missing-id-column",
            hint="Spell the ids as the data does, or name another column."
            if options.id
            else "Name it with --id.",
        )
    candidates, failures = [], []
    for path, distance in _list_nearby_tables(directory):
        try:
            join = join_table(path, query.id_index, options)
            if join and _belongs_to_study(join, distance, query):
                candidates.append(_CandidateTable(join, distance, _read_labels(join, options)))
        except StudyError as error:
            if error.code == "ambiguous-id-column" or (
                _is_named_like_participants(path) and distance < Distance.GRANDPARENT
            ):
                failures.append((distance, error))
    joined_paths = {path for candidate in candidates for path in candidate.join.source.paths[1:]}
    candidates = [candidate for candidate in candidates if candidate.join.table.path not in joined_paths]
    best = _select_table(candidates)
    for distance, failure in failures:
        if best is None or distance < best.distance or not best.label_by_path:
            raise StudyError(
                str(failure), code=failure.code, hint="To use another table, name it with --participants."
            )
    if best is None:
        return None
    reason = "another table of these participants; to join it, list it under `participants`"
    skipped.replace_reason((candidate.join.table.path for candidate in candidates), reason)
    skipped.mark_used([best.join.table.path])
    join = best.join
    for candidate in candidates:
        if candidate.distance <= best.distance:
            join = _extend_join(join, candidate.join, query.id_index, options)
    return join


def _extend_join(join: TableJoin, other: TableJoin, index: IdIndex, options: InitOptions) -> TableJoin:
    """Add the table of `other` if it has a further role or only further participants, and no conflict."""
    path = other.table.path
    has_new_role = find_role_columns(other.table).keys() - find_role_columns(join.table).keys()
    is_continuation = other.table.header == join.table.header and join.row_by_id.keys().isdisjoint(
        other.row_by_id
    )
    is_listable = join.source.paths == [*join.named_paths] and not (
        other.sheets or DROPOUT_NAME.search(path.name)
    )
    if is_listable and (has_new_role or is_continuation):
        with suppress(StudyError):
            extended = read_table_join([*join.named_paths, path], join.id_column, join.sheets, index, options)
            used_columns = {
                *find_role_columns(extended.table).values(),
                *extended.find_label_columns(options),
            }
            if used_columns.isdisjoint(extended.conflicting_columns):
                return extended
    return join


def _is_named_like_participants(path: Path) -> bool:
    return bool(_PARTICIPANTS_FILENAME.search(path.name))


def _list_nearby_tables(directory: Path) -> list[tuple[Path, Distance]]:
    """Return the likeliest first. Paths that differ only in digits are participants' files, and come last."""
    distances = {
        path: distance
        for nearby_directory, distance in find_nearby_directories(directory).items()
        for path in sorted(nearby_directory.glob("[!.~]*"))
        if path.name.lower().endswith(TABLE_SUFFIXES)
        and path.is_file()
        and path.stat().st_size < MAX_TABLE_BYTES
    }
    templates = {path: re.sub(r"\d+", "#", str(path)) for path in distances}
    template_counts = Counter(templates.values())

    def rank_table(path: Path) -> tuple[bool, bool, bool]:
        is_numbered = any(map(str.isdecimal, path.stem))
        return not _is_named_like_participants(path), template_counts[templates[path]] > 3, is_numbered

    return [(path, distances[path]) for path in sorted(distances, key=rank_table)[:MAX_TABLE_COUNT]]


def _belongs_to_study(join: TableJoin, distance: Distance, query: TableQuery) -> bool:
    """Many studies have ids such as 1 and sub-01, so a more distant table needs more evidence."""
    if len(join.row_by_id) < MIN_MATCHED_FRACTION * len(query.guessed_ids):
        return False
    if distance == Distance.SIBLING:  # another study's table has its own data beside it
        return not any(join.table.path.parent.rglob(glob.escape(query.example_filename)))
    return (
        distance < Distance.GRANDPARENT
        or join.has_distinctive_ids
        or _is_named_like_participants(join.table.path)
    )


def _select_table(candidates: Sequence[_CandidateTable]) -> _CandidateTable | None:
    """Return the nearest table with a label. Raise StudyError if an equally near one has other labels."""
    max_id_count = max((len(candidate.join.row_by_id) for candidate in candidates), default=0)
    candidates = [candidate for candidate in candidates if 2 * len(candidate.join.row_by_id) > max_id_count]
    best = max(
        candidates,
        key=lambda table: (
            table.priority,
            len(table.join.row_by_id),
            _is_named_like_participants(table.join.table.path),
        ),
        default=None,
    )
    for candidate in candidates:
        if (
            best
            and candidate.priority == best.priority
            and any(
                best.label_by_path.get(path, label) != label
                for path, label in candidate.label_by_path.items()
            )
        ):
            raise StudyError(
                f"{best.join.table.path} and {candidate.join.table.path} disagree on the labels.",
                code="ambiguous-table",
                hint="Choose one with --participants.",
            )
    return best


def _read_labels(join: TableJoin, options: InitOptions) -> dict[str, str]:
    if not (columns := join.find_label_columns(options)):
        return {}
    cells = join.table.get_column(columns[0])
    return {path: normalise_category(cells[row]) for path, row in join.row_by_path.items()}
