"""Reading, filtering and concatenating the tables that the workflow writes."""

from collections.abc import Iterable

import pandas as pd

from connembed.storage.formats import PathLike, read_frame

# These are never parsed as numbers, since a user's name may look like one, as the region 9.46 does.
_TEXT_COLUMNS = (
    *("cohort", "analysis", "dataset", "data", "name", "model", "method", "against", "fold"),
    *("id", "copy_of", "stem", "excluded", "reason", "note", "notes", "text", "summary"),
    *("group", "site", "subgroup", "characteristic", "positive", "outcome", "observed", "predicted"),
    *("predicts", "model_predicts", "cohort_has", "towards"),
    *("atlas", "table", "region", "first", "second", "first_name", "second_name"),
    *("network", "first_network", "second_network"),
)


def read_result_table(path: PathLike) -> pd.DataFrame:
    return read_frame(path, _TEXT_COLUMNS)


def filter_rows(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    """Return the rows that equal `values`, which is keyed by column. A missing column matches no row."""
    for column, value in values.items():
        table = table[table[column] == value] if column in table else table.head(0)
    return table


def concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of all `tables`. A table without rows contributes no column and no dtype."""
    return pd.concat([table for table in tables if len(table)] or [pd.DataFrame()], ignore_index=True)
