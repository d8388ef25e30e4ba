"""Find the id of each participant in a stack, which is one file with everyone's matrices."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from connembed.cohort.discovery.layout import read_contents
from connembed.cohort.ids import get_natural_sort_key, normalise_id
from connembed.cohort.participants.joining import read_joined_table
from connembed.config.cohort import DatasetConfig
from connembed.errors import StudyError
from connembed.parsing.feature_columns import is_id_column_name
from connembed.parsing.tables import read_sheets, read_table

_PLACEHOLDER_HINT = "If each participant has a file, put {id} in the path where their id stands."
_HINT = "Set `stack_ids` to a table or a list of the ids in the stack's order."
_LIST_SUFFIXES = ("", ".txt", ".csv", ".tsv", ".list", ".lst", ".xlsx")
_MAX_LIST_BYTES = 2_000_000
_MAX_LIST_COUNT = 50  # files that are read
_WORD_PATTERN = re.compile(r"[^\W_]+")


class StackOrder(NamedTuple):
    ids: list[str]
    source: str
    list_path: str | None = None  # of a list that was found beside the stack

    def format_note(self, stack_path: str) -> str:
        return f"The matrices in {Path(stack_path).name} are taken to be in the order of {self.source}."


def find_stack_ids(path: str, config: DatasetConfig, cache_directory: Path | None) -> tuple[list[str], str]:
    """Return the ids in the order of the stack, and a sentence on their source. Raise StudyError."""
    order = find_stack_order(path, config, cache_directory)
    return order.ids, order.format_note(path)


def find_stack_order(path: str, config: DatasetConfig, cache_directory: Path | None) -> StackOrder:
    """Use `stack_ids`, a list in the stack, a list beside it, or else the table. Raise StudyError."""
    if not Path(path).exists():
        raise StudyError(f"No file matches {path}.", code="no-matching-files", hint=_PLACEHOLDER_HINT)
    content = read_contents([path], True, cache_directory)[path]
    if len(content.members) == 1:
        raise StudyError(
            f"{path} has the shape {content.shape}, which is not a stack of participants' matrices.",
            code="missing-placeholder",
            hint=_PLACEHOLDER_HINT,
        )
    id_column = config.columns.names_by_role["id"]
    table_ids, table_paths = [], []
    if config.participants:
        table = read_joined_table(config.participants, id_column, (), config.sheet or ())
        table_ids, table_paths = list(dict.fromkeys(filter(None, table.get_column(id_column)))), table.paths
    if config.stack_ids:
        order = StackOrder(_read_id_list(config.stack_ids, id_column)[0], Path(config.stack_ids).name)
        order = _select_order(path, [order], table_ids) or order
    else:
        embedded = [
            StackOrder(list(ids), "the ids in that file")
            for ids in (content.participant_ids, *content.id_candidates)
            if ids
        ]
        order = (
            _select_order(path, embedded, table_ids)
            or (embedded[0] if content.participant_ids else None)
            or _find_external_order(path, len(content.members), id_column, table_ids, table_paths)
        )
    ids = order.ids
    if len(ids) != len(content.members):
        raise StudyError(
            f"{path} has {len(content.members)} matrices, but there are {len(ids)} ids for them.",
            code="stack-size-mismatch",
            hint=_HINT,
        )
    if duplicates := [participant_id for participant_id, count in Counter(ids).items() if count > 1]:
        raise StudyError(
            f"{path} has several matrices for {duplicates[0]!r}.", code="duplicate-id", hint=_HINT
        )
    return order


def _find_external_order(
    path: str, matrix_count: int, id_column: str, table_ids: list[str], table_paths: Sequence[Path]
) -> StackOrder:
    """Return the order of a list beside the stack or the table, or else that of the table.

    The table is trusted only if its ids ascend: a stack that was built from it and one that was built from a
    sorted list of files then agree. Any other table of these participants must agree too.
    """
    input_paths = [Path(path), *table_paths]
    directories = dict.fromkeys(file.parent for file in input_paths)
    files = [
        file
        for directory in directories
        for file in sorted(directory.glob("[!.~]*"))
        if file.suffix.lower() in _LIST_SUFFIXES
        and file.is_file()
        and file.stat().st_size < _MAX_LIST_BYTES
        and not any(map(file.samefile, input_paths))
    ]
    lists: list[StackOrder] = []
    tables: list[StackOrder] = []
    for file in sorted(files, key=lambda file: file.stat().st_size)[:_MAX_LIST_COUNT]:
        with suppress(StudyError):
            ids, is_table = _read_id_list(str(file), id_column)
            if len(ids) == matrix_count:
                (tables if is_table else lists).append(StackOrder(ids, file.name, str(file)))
    if order := _select_order(path, lists, table_ids):
        return order
    if not table_ids or not table_ids == sorted(table_ids) == sorted(table_ids, key=get_natural_sort_key):
        raise StudyError(
            f"{path} names no participants, and no participants table lists them in ascending order.",
            code="ambiguous-stack-order",
            hint=_HINT,
        )
    _select_order(path, [StackOrder(table_ids, "the participants table"), *tables], table_ids)
    return StackOrder(
        table_ids, "the participants table, whose ids ascend and are as many. Check that, or set `stack_ids`"
    )


def _select_order(path: str, orders: Sequence[StackOrder], table_ids: Sequence[str]) -> StackOrder | None:
    """Return the order with the most of `table_ids`, if most match. Raise StudyError if equals disagree."""
    table_keys = set(map(normalise_id, table_ids))
    orders_by_keys: dict[tuple[str | None, ...], StackOrder] = {}
    for order in orders:
        for ids in _iter_id_variants(order.ids):
            keys = tuple(key if key in table_keys else None for key in map(normalise_id, ids))
            if 2 * len(set(keys) - {None}) > min(len(ids), len(table_keys)):
                orders_by_keys.setdefault(keys, order._replace(ids=ids))
    min_unmatched_count = min((keys.count(None) for keys in orders_by_keys), default=0)
    best = [order for keys, order in orders_by_keys.items() if keys.count(None) == min_unmatched_count]
    if len(best) > 1:
        raise StudyError(
            f"The order of {path} may be that of {best[0].source} ({', '.join(best[0].ids[:3])}) or of "
            f"{best[1].source} ({', '.join(best[1].ids[:3])}).",
            code="ambiguous-stack-order",
            hint=_HINT,
        )
    return best[0] if best else None


def _iter_id_variants(entries: list[str]) -> Iterator[list[str]]:
    """Yield `entries`, and then each distinct part of them, such as sub-01 of fc/sub-01_rest.txt."""
    yield entries
    words = [list(_WORD_PATTERN.finditer(entry)) for entry in entries]
    word_count = min(map(len, words), default=0)
    for first, last in product(range(word_count), repeat=2):
        if first + last < word_count:
            ids = [
                entry[matches[first].start() : matches[-1 - last].end()]
                for entry, matches in zip(entries, words, strict=True)
            ]
            if len(set(ids)) == len(ids):
                yield ids


def _read_id_list(path: str, id_column: str) -> tuple[list[str], bool]:
    """Return the ids of a table or of a list, and whether it is a table with further columns."""
    header, *rows = (row.cells for row in next(iter(read_sheets(Path(path)).values())))
    name = next(
        (name for name in (id_column, *filter(is_id_column_name, header)) if name and name in header), None
    )
    if not rows:
        return list(header), False
    if name or len(header) > 1:
        return read_table(path, [name or id_column]).get_column(name or id_column), len(header) > 1
    ids = [cells[0] for cells in (header, *rows)]
    has_header = [text for text in ids if not re.search(r"\d", text)] == ids[:1]
    return ids[has_header:], False
