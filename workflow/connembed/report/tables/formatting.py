"""Formatting of result tables for display: rounded values, each with its interval in the same cell."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from connembed.report.tables.columns import get_column_format
from connembed.results.frames import read_result_table
from connembed.storage.formats import MISSING, PathLike


class FormattedCell(NamedTuple):
    value: str
    uncertainty: str = ""  # an interval or a standard deviation

    def __str__(self) -> str:
        return f"{self.value} {self.uncertainty}" if self.uncertainty else self.value


class FormattedTable(NamedTuple):
    header: list[str]
    rows: list[list[FormattedCell]]


def read_display_table(path: PathLike) -> pd.DataFrame:
    """Read a result table, without the column `analysis` if it equals `cohort` in every row."""
    table = read_result_table(path)
    is_redundant = "analysis" in table and table["analysis"].equals(table.get("cohort"))
    return table.drop(columns="analysis") if is_redundant else table


def format_cell(row: Mapping[str, Any], column: str) -> FormattedCell:
    value = row.get(column)
    _, format_number, interval_columns, sd_column, value_labels = get_column_format(column)
    if value is None or pd.isna(value):
        return FormattedCell(MISSING)
    if isinstance(value, bool):
        return FormattedCell("yes" if value else "no")
    if isinstance(value, str):
        return FormattedCell(value_labels.get(value, value))
    uncertainty = ""
    if interval_columns and pd.notna(row.get(interval_columns[0])):
        uncertainty = f"({' to '.join(format_number(row[bound], value) for bound in interval_columns)})"
    elif sd_column and pd.notna(row.get(sd_column)):
        uncertainty = f"± {format_number(row[sd_column], value)}"
    return FormattedCell(format_number(value, value), uncertainty)


def format_table(
    table: pd.DataFrame, include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> FormattedTable:
    """Format the columns `include` (default: all), except `exclude` and any that are absent or all NaN."""
    formats = list(map(get_column_format, table))
    omitted = {*exclude, *(name for entry in formats for name in (*entry.interval_columns, entry.sd_column))}
    columns = [
        name
        for name in include or table
        if name in table and name not in omitted and (table.empty or table[name].count())
    ]
    rows = [[format_cell(row, name) for name in columns] for row in table.to_dict("records")]
    return FormattedTable([get_column_format(name).title for name in columns], rows)


def pivot_characteristics(characteristics: pd.DataFrame, title: str = "characteristic") -> FormattedTable:
    """Return one cohort's `characteristics` with one column for each group. `title` heads the row labels."""
    groups = list(characteristics["group"].unique())
    summaries = characteristics.set_index(["characteristic", "group"])["summary"].to_dict()
    rows = [
        [FormattedCell(name), *(FormattedCell(summaries.get((name, group), MISSING)) for group in groups)]
        for name in characteristics["characteristic"].unique()
    ]
    return FormattedTable([title, *groups], rows)
