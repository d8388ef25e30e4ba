"""Read the table that names an atlas's regions, in the formats in which atlases are published."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from connembed.errors import StudyError
from connembed.parsing.categories import normalise_name
from connembed.parsing.tables import Table, build_table, read_sheets
from connembed.parsing.text import (
    DELIMITERS,
    WHITESPACE_DELIMITER,
    is_missing,
    is_number,
    read_lines,
    split_line,
)

INDEX_COLUMNS = (
    "index", "id", "label id", "roi", "roi id", "roi number", "roi label", "region id", "number", "value",
    "label", "component",
)  # fmt: skip
NAME_COLUMNS = (
    "name", "label name", "roi name", "region", "region name", "label", "structure", "difumo names",
)  # fmt: skip
NETWORK_COLUMNS = ("network", "network label", "network name", "net name", "community", "yeo networks7")
_NAME_LIST_HEADERS = (*NAME_COLUMNS, "names", "labels", "background", "unknown")


class RegionLabel(NamedTuple):
    name: str
    network: str | None = None


class _LabelEntry(NamedTuple):
    id: int | None
    label: RegionLabel


def read_atlas_labels(path: Path, ids: Sequence[int]) -> list[RegionLabel]:
    """Return the name, and the network if any, for each of an image's label `ids`. Raise StudyError.

    The file is a table with a header, lines that each hold an id and a name, or one name a line.
    """
    if path.suffix.lower() in (".xml", ".json"):
        raise StudyError(
            f"{path}: save the labels as a table with the columns `index` and `name`.", code="invalid-format"
        )
    sheet_name, source_rows = next(iter(read_sheets(path).items()))
    rows = [row for row in source_rows if not row.cells[0].startswith("#")]
    known_columns = {*INDEX_COLUMNS, *NAME_COLUMNS}
    if any(len(known_columns & set(map(normalise_name, row.cells))) > 1 for row in rows[:5]):
        candidates = _parse_with_header(build_table(path, rows, list(known_columns)))
    elif sheet_name:
        candidates = _parse_without_header(["\t".join(row.cells).strip() for row in rows], ids)
    else:
        lines = read_lines(path)
        candidates = _parse_without_header([lines[row.line_number - 1].strip() for row in rows], ids)
    entries = max(candidates, key=lambda entries: len({entry.id for entry in entries} & set(ids)), default=[])
    return _look_up_labels(path, entries, ids)


def _look_up_labels(path: Path, entries: Sequence[_LabelEntry], ids: Sequence[int]) -> list[RegionLabel]:
    hint = "Give this atlas's own table, with the columns `index` and `name`."
    label_by_id, image_ids = dict(entries), set(ids)
    if unnamed_ids := [str(label_id) for label_id in ids if label_id not in label_by_id]:
        examples = ", ".join(unnamed_ids[:5])
        raise StudyError(
            f"{path}: there is no name for {len(unnamed_ids)} of the image's labels ({examples}).",
            code="unnamed-label",
            hint=hint,
        )
    for entry in entries:
        if entry.id in image_ids and entry.label.name != label_by_id[entry.id].name:
            names = f"{entry.label.name} and {label_by_id[entry.id].name}"
            raise StudyError(
                f"{path}: the label {entry.id} is both {names}.", code="duplicate-label", hint=hint
            )
    return [label_by_id[label_id] for label_id in ids]


def _parse_label_id(cell: str) -> int | None:
    return int(float(cell)) if re.fullmatch(r"\d+(\.0*)?", cell) else None


def _parse_with_header(table: Table) -> list[list[_LabelEntry]]:
    """Return one candidate list of entries for each column that may hold the ids."""
    name_column = next(filter(table.has_column, NAME_COLUMNS), None)
    index_columns = [column for column in INDEX_COLUMNS if table.has_column(column) and column != name_column]
    if not (name_column and index_columns):
        header_text = ", ".join(table.header)
        raise StudyError(
            f"{table.path}: the table needs the columns `index` and `name`, but has {header_text}.",
            code="missing-column",
        )
    network_column = next(filter(table.has_column, NETWORK_COLUMNS), None)
    networks = table.get_column(network_column) if network_column else [""] * len(table.rows)
    labels = [
        RegionLabel(name, None if is_missing(network) else network)
        for name, network in zip(table.get_column(name_column), networks, strict=True)
    ]
    return [
        list(map(_LabelEntry, map(_parse_label_id, table.get_column(index_column)), labels, strict=True))
        for index_column in index_columns
    ]


def _parse_without_header(lines: Sequence[str], ids: Sequence[int]) -> list[list[_LabelEntry]]:
    """Return the candidates with leading or trailing ids. Only lines without ids are matched by position."""
    if _is_workbench_list(lines):
        pairs = zip(lines[::2], lines[1::2], strict=True)
        return [
            [
                _LabelEntry(_parse_label_id(id_and_colour.split()[0]), RegionLabel(name))
                for name, id_and_colour in pairs
            ]
        ]
    for delimiter in (*DELIMITERS, WHITESPACE_DELIMITER):
        rows = [[cell for cell in split_line(line, delimiter) if cell] for line in lines]
        candidates = [_parse_leading_ids(rows, delimiter), _parse_trailing_ids(rows, delimiter)]
        if candidates := [entries for entries in candidates if 2 * len(entries) > len(lines)]:
            return candidates
    if len(lines) == len(ids) + 1 and normalise_name(lines[0]) in _NAME_LIST_HEADERS:
        lines = lines[1:]
    return (
        [list(map(_LabelEntry, ids, map(RegionLabel, lines), strict=True))] if len(lines) == len(ids) else []
    )


def _is_workbench_list(lines: Sequence[str]) -> bool:
    """Connectome Workbench puts each name on one line, and its id and colour on the next."""
    has_even_length = len(lines) % 2 == 0
    return has_even_length and all(re.fullmatch(r"\d+(\s+\d+){4}", line) for line in lines[1::2])


def _parse_leading_ids(rows: Sequence[list[str]], delimiter: str) -> list[_LabelEntry]:
    """Parse rows as in the look-up tables of FreeSurfer, MRIcron and ITK-SNAP."""
    rows = [row for row in rows if len(row) > 1 and _parse_label_id(row[0]) is not None]
    names = _extract_names([row[1:] for row in rows], delimiter)
    return [
        _LabelEntry(_parse_label_id(row[0]), RegionLabel(name)) for row, name in zip(rows, names, strict=True)
    ]


def _parse_trailing_ids(rows: Sequence[list[str]], delimiter: str) -> list[_LabelEntry]:
    """Parse rows as in SPM's AAL, with a short code before each name. The 7 of `Area 7` is not an id."""
    rows = [row for row in rows if len(row) > 1 and _parse_label_id(row[-1]) is not None]
    ids = [_parse_label_id(row[-1]) for row in rows]
    has_short_codes = all(len(row) == 3 for row in rows) and len({row[0] for row in rows}) == len(rows)
    names = (
        [row[1] for row in rows] if has_short_codes else _extract_names([row[:-1] for row in rows], delimiter)
    )
    if len(set(ids)) < len(ids) or (delimiter == WHITESPACE_DELIMITER and len(set(names)) < len(names)):
        return []
    return list(map(_LabelEntry, ids, map(RegionLabel, names), strict=True))


def _extract_names(rows: Sequence[list[str]], delimiter: str) -> list[str]:
    """Return each row's name, without the codes and colours around it."""
    text_indices = [[i for i, cell in enumerate(row) if not is_number(cell)] or [0] for row in rows]
    if delimiter != WHITESPACE_DELIMITER:
        return [row[indices[0]] for row, indices in zip(rows, text_indices, strict=True)]
    names = [
        " ".join(row[indices[0] : indices[-1] + 1]) for row, indices in zip(rows, text_indices, strict=True)
    ]
    numbered_names = [
        " ".join(row[indices[0] : indices[-1] + 2]) for row, indices in zip(rows, text_indices, strict=True)
    ]
    needs_number = len(set(names)) < len(set(numbered_names)) == len(rows)
    return numbered_names if needs_number else names
