"""Aggregation of the scores of single splits into the tables and the claims.

The columns of `scores` are the fields of `SplitScore`, and those of `rounds` the fields of `RoundScore`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from connembed.benchmark.budgets import sort_budgets
from connembed.benchmark.description import format_label_budget
from connembed.benchmark.methods import METHODS, PAPER_BASELINES
from connembed.evaluation.uncertainty.intervals import CLAIM_COLUMNS, build_claim_row, compute_t_interval
from connembed.storage.formats import write_frame

KEY_COLUMNS = ["labelled", "method"]
CURVE_COLUMNS = ["dataset", *KEY_COLUMNS, "dim", "accuracy", "sd", "splits"]
SUMMARY_COLUMNS = [
    *("dataset", *KEY_COLUMNS, "splits", "dim", "accuracy", "sd"),
    *("best_dim", "best_accuracy", "best_sd", "best_picked_on", "labels_per_class"),
]
ROUND_COLUMNS = ["dataset", *KEY_COLUMNS, "round", "accuracy", "changed", "settled"]

# The claim, the method that it favours, and the methods that it is said to beat.
CLAIMS = (
    ("Sr-SSDR is more accurate than each method that it is compared with", "sr-ssdr", PAPER_BASELINES),
    ("The hard structure helps", "sr-ssdr", ("sr-ssdr-no-hard",)),
    ("The hard structure helps", "sr-ssdr-adaptive", ("sr-ssdr-adaptive-no-hard",)),
    ("Structure and projection improve each other in turn", "sr-ssdr", ("sr-ssdr-one-round",)),
)


def _sort_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Sort `table` by label budget, then in the order of `METHODS`."""
    orders: dict[str, list] = {"labelled": sort_budgets(set(table["labelled"])), "method": list(METHODS)}
    return table.sort_values(
        KEY_COLUMNS,
        key=lambda column: column.map(orders[column.name].index),
        kind="stable",
        ignore_index=True,
    )


def _average_over_splits(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.groupby([*KEY_COLUMNS, "dim"], as_index=False).agg(
        accuracy=("accuracy", "mean"),
        sd=("accuracy", "std"),
        splits=("accuracy", "size"),
        labels_per_class=("labels_per_class", "mean"),
    )


def _select_fixed_dimension(table: pd.DataFrame, fixed_dim: int) -> pd.DataFrame:
    """Return the rows at `fixed_dim`, and those of methods that have a single dimension."""
    return table[(table["dim"] == fixed_dim) | (table.groupby(KEY_COLUMNS)["dim"].transform("nunique") == 1)]


def build_curve_table(dataset: str, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean accuracy and its SD over splits, at every dimension."""
    return _sort_rows(_average_over_splits(scores)).assign(dataset=dataset)[CURVE_COLUMNS]


def build_summary_table(dataset: str, scores: pd.DataFrame, fixed_dim: int) -> pd.DataFrame:
    """Return each method's accuracy at `fixed_dim`, and at the lowest of its best dimensions."""
    means = _average_over_splits(scores)
    best_rows = (
        means.loc[means.groupby(KEY_COLUMNS)["accuracy"].idxmax()].set_index(KEY_COLUMNS).add_prefix("best_")
    )
    table = _select_fixed_dimension(means, fixed_dim).join(best_rows, on=KEY_COLUMNS)
    return _sort_rows(table).assign(dataset=dataset, best_picked_on="scored points")[SUMMARY_COLUMNS]


def build_round_table(dataset: str, rounds: pd.DataFrame) -> pd.DataFrame:
    """Return means over splits after each round. A converged fit retains its accuracy, with no change."""
    fit_columns = [*KEY_COLUMNS, "split"]
    all_rounds = (
        rounds[fit_columns].drop_duplicates().merge(rounds[[*KEY_COLUMNS, "round"]].drop_duplicates())
    )
    states = all_rounds.merge(rounds, how="left").sort_values("round", kind="stable")
    states["changed"] = states["changed"].mask(states["accuracy"].isna(), 0.0)
    states["accuracy"] = states.groupby(fit_columns)["accuracy"].ffill()
    states["settled"] = states["changed"] == 0
    table = states.groupby([*KEY_COLUMNS, "round"], as_index=False)[["accuracy", "changed", "settled"]].mean()
    return _sort_rows(table).assign(dataset=dataset)[ROUND_COLUMNS]


def build_claim_table(dataset: str, scores: pd.DataFrame, fixed_dim: int) -> pd.DataFrame:
    """Test the paper's claims on differences paired by split, at the prespecified `fixed_dim`.

    The splits are independent draws from one dataset, so an interval does not generalise to new images.
    """
    claims = []
    for budget, rows in _sort_rows(_select_fixed_dimension(scores, fixed_dim)).groupby(
        "labelled", sort=False
    ):
        accuracy_by_split = rows.pivot(index="split", columns="method", values="accuracy")
        data_description = f"{dataset}, {format_label_budget(budget)}"
        for claim, method, baselines in CLAIMS:
            for baseline in baselines:
                if method in accuracy_by_split and baseline in accuracy_by_split:
                    difference = compute_t_interval(
                        (accuracy_by_split[method] - accuracy_by_split[baseline]).to_numpy()
                    )
                    claims.append(
                        build_claim_row(
                            "Sr-SSDR",
                            data_description,
                            claim,
                            f"{method} - {baseline}",
                            "accuracy",
                            difference,
                        )
                    )
    return pd.DataFrame(claims, columns=list(CLAIM_COLUMNS))


def _read_records(dataset: str, paths: Sequence[str]) -> pd.DataFrame:
    """Concatenate those of `paths` that belong to `dataset`. An empty file would make each column text."""
    tables = [pd.read_csv(path, sep="\t") for path in paths if Path(path).parents[1].name == dataset]
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def write_benchmark_tables(
    score_paths: Sequence[str],
    round_paths: Sequence[str],
    fixed_dims: Mapping[str, int],
    output_paths: Mapping[str, str],
) -> None:
    """Write the `curves`, `summary`, `rounds` and `claims` of all benchmarks to `output_paths`."""
    tables = []
    for dataset, fixed_dim in fixed_dims.items():
        scores = _read_records(dataset, score_paths)
        tables.append(
            {
                "curves": build_curve_table(dataset, scores),
                "summary": build_summary_table(dataset, scores, fixed_dim),
                "rounds": build_round_table(dataset, _read_records(dataset, round_paths)),
                "claims": build_claim_table(dataset, scores, fixed_dim),
            }
        )
    for name, path in output_paths.items():
        write_frame(path, pd.concat(dataset_tables[name] for dataset_tables in tables))
