"""Markdown and LaTeX versions of the result tables."""

import re
from collections.abc import Iterable
from pathlib import Path

from tabulate import tabulate

from connembed.report.tables.formatting import (
    FormattedTable,
    format_table,
    pivot_characteristics,
    read_display_table,
)
from connembed.storage.formats import PathLike, write_text

MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&$~]")
# `tabulate` does not escape these. LaTeX would parse a row's leading [ or * as part of the preceding \\.
LATEX_ESCAPES = str.maketrans({"|": r"\textbar{}", "±": r"$\pm$", "²": "$^2$", "[": "{[}", "*": "{*}"})


def write_manuscript_tables(table_paths: Iterable[PathLike]) -> None:
    """Write a `.md` and a `.tex` file next to each of `table_paths`."""
    for path in map(Path, table_paths):
        tables = _build_manuscript_tables(path)
        write_text(path.with_suffix(".md"), "\n".join(map(format_markdown, tables)))
        write_text(path.with_suffix(".tex"), "\n".join(map(format_latex, tables)))


def format_markdown(table: FormattedTable) -> str:
    header, *rows = (
        [MARKDOWN_SYNTAX.sub(r"\\\g<0>", text) for text in row] for row in _list_text_rows(table)
    )
    return tabulate(rows, header, "pipe", disable_numparse=True) + "\n"


def format_latex(table: FormattedTable) -> str:
    """Return a tabular environment for the booktabs package."""
    header, *rows = _list_text_rows(table)
    return tabulate(rows, header, "latex_booktabs", disable_numparse=True).translate(LATEX_ESCAPES) + "\n"


def _build_manuscript_tables(path: Path) -> list[FormattedTable]:
    table = read_display_table(path)
    if "cohort" in table and "data" in table:  # merged, so that any excerpt still says "simulated"
        table["cohort"] = table["cohort"].mask(
            table.pop("data") == "simulated", table["cohort"] + " (simulated)"
        )
    if path.stem == "characteristics":  # its columns are classes, which differ between cohorts
        return [pivot_characteristics(rows, cohort) for cohort, rows in table.groupby("cohort", sort=False)]
    redundant_counts = [
        name for name in ("n_people", "n_auc", "n_r") if name in table and table[name].eq(table["n"]).all()
    ]
    return [format_table(table, exclude=["summary", *redundant_counts])]


def _list_text_rows(table: FormattedTable) -> list[list[str]]:
    """Return the header and rows as text, with each run of whitespace replaced by one space."""
    rows = [table.header, *([str(cell) for cell in row] for row in table.rows)]
    return [[" ".join(cell.split()) for cell in row] for row in rows]
