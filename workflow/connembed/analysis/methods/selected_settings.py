"""The report's sentences on the hyperparameters that were fixed, and those that the inner folds chose."""

from collections.abc import Iterator

import pandas as pd

from connembed.analysis.methods.method_config import MethodConfig
from connembed.core.formatting import format_list, format_significant


def describe_selected_settings(config: MethodConfig, settings: pd.DataFrame) -> Iterator[str]:
    """`settings` holds the method's rows of `settings.tsv`, as text."""
    settings = settings.dropna(axis="columns", how="all")
    searched, fixed = [], []
    for column, title, candidates in config.list_hyperparameters():
        if len(candidates) == 1:
            fixed.append(f"{title} at {format_list(candidates)}")
        else:
            mode = f"; most often {_compute_mode(settings[column])}" if column in settings else ""
            searched.append(f"{title} ({format_list(candidates, 'or')}{mode})")
    if fixed:
        yield f"We fixed {format_list(fixed)}."
    if searched:
        yield f"The inner folds chose {format_list(searched)}."
    if "block_weights" in settings:
        yield "They also chose the share of the kernel that the tables of features got."
    if "borrowed" in settings:
        weight = format_significant(settings["borrowed"].astype(float).median())
        yield f"The weight of the lender's model was estimated in the inner folds (median {weight})."


def _compute_mode(cells: pd.Series) -> str:
    """A cell of `theta` holds every kernel's weight, of which the first is reported."""
    return (cells.str.split().str[0] if cells.name == "theta" else cells).mode()[0]
