"""The files that the workflow writes: open formats, replaced atomically, never pickled."""

import csv
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from connembed.errors import StudyError
from connembed.storage.manifest import PARTIAL_FILE_PREFIX, find_manifest

type PathLike = str | os.PathLike[str]
MISSING = "n/a"

# Text that a spreadsheet would run as a formula, or that would read back as something else.
_NEEDS_ESCAPE = re.compile(r"[=@'\t\r]|[+-](?![\d.]+(e[+-]\d+)?$)|n/a$")


@contextmanager
def write_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffixes, and rename it to `path` if the block succeeds.

    In an output directory, the file is recorded in the manifest, and a foreign file is never replaced.
    """
    target, manifest = Path(path), find_manifest(path)
    if manifest and os.path.lexists(target) and not manifest.find_version(manifest.get_name(target)):
        raise StudyError(
            f"This run would replace {target.absolute()}, which connembed did not write in this form.",
            code="foreign-file",
            hint="Move or delete it.",
        )
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{PARTIAL_FILE_PREFIX}{os.getpid()}-{target.name}")
    try:
        yield temporary
        if manifest:
            manifest.record_file(manifest.get_name(target), temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: PathLike, content: Any) -> None:
    """Write JSON; NumPy arrays and scalars become lists and numbers."""
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, default=lambda x: x.tolist()) + "\n")


def read_json(path: PathLike) -> Any:
    return json.loads(Path(path).read_bytes())


def write_arrays(path: PathLike, arrays: Mapping[str, Any]) -> None:
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: PathLike) -> dict[str, np.ndarray]:
    with np.load(path) as arrays:
        return dict(arrays)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def _format_cell(value: Any) -> str:
    if is_blank(value):
        return MISSING
    if isinstance(value, str):
        return f"'{value}" if _NEEDS_ESCAPE.match(value) else value
    return f"{value:.10g}" if isinstance(value, float | np.floating) else str(value)


def write_tsv(path: PathLike, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """Write rows under `columns` (default: every key, in order of appearance).

    None and NaN become `n/a`. Text that a spreadsheet would run gets a leading apostrophe, which
    `read_tsv` removes.
    """
    rows = list(rows)
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    with write_atomically(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_format_cell, columns))
        writer.writerows([_format_cell(row.get(column)) for column in columns] for row in rows)


def read_tsv(path: PathLike, text: Iterable[str] | None = ("id",)) -> list[dict[str, Any]]:
    """Read a file from `write_tsv`. Columns named in `text` stay text, and so do all if it is None."""
    text_columns = set(text or ())

    def parse_cell(column: str, cell: str) -> Any:
        is_text = text is None or column in text_columns
        if cell == MISSING:
            return None if is_text else math.nan
        if not is_text:
            try:
                return int(cell) if cell.lstrip("-").isdigit() else float(cell)
            except ValueError:
                pass
        return cell.removeprefix("'")

    with Path(path).open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [{key.removeprefix("'"): parse_cell(key, cell) for key, cell in row.items()} for row in rows]


def write_frame(path: PathLike, frame: pd.DataFrame) -> None:
    """Write a table as `write_tsv` does."""
    cells = frame.astype(object).where(frame.notna(), None)
    write_tsv(path, cells.to_dict("records"), list(frame.columns))


def read_frame(path: PathLike, text: Iterable[str] = ("id",)) -> pd.DataFrame:
    """Read a file from `write_tsv`. Columns named in `text` stay text, whatever they look like."""
    frame = pd.read_csv(
        path, sep="\t", dtype=dict.fromkeys(text, str), na_values=[MISSING], keep_default_na=False
    )
    frame = frame.replace("^'", "", regex=True)
    return frame.rename(columns=lambda name: name.removeprefix("'"))
