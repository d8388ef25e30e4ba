"""The data behind each cohort's and each prediction's section of the page."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS
from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.analysis.saved_models.status import describe_unsaved_model
from connembed.cohort.records import Exclusion
from connembed.cohort.relatedness.link_files import describe_links, read_links
from connembed.cohort.store import read_exclusions, read_participants
from connembed.report.figures.index import FigureIndex
from connembed.report.tables.columns import get_column_format
from connembed.report.tables.formatting import FormattedCell, format_cell
from connembed.report.text.methods import describe_cohort_methods, describe_prediction
from connembed.results.checks.verdicts import SIGNIFICANCE_LEVEL, Check, run_prediction_checks
from connembed.results.context import CohortReportContext
from connembed.results.demographics import count_participant_flow, summarise_characteristics
from connembed.results.frames import filter_rows, read_result_table
from connembed.results.tables.registry import TABLE_NAMES
from connembed.results.wording import describe_routes
from connembed.storage.formats import read_json, read_tsv
from connembed.storage.paths import OutputPaths

MAX_SCAN_IMAGE_COUNT = 6
MAX_LINK_COUNT = 50  # of each kind of link
TILE_METRICS = ("auc", "bac", "r", "mae")
TRANSFER_TILE_LABELS = {
    "borrowed": "with borrowing",
    "extended": "this cohort alone",
    "lender": "the lender alone",
}


class Tile(NamedTuple):
    """A highlighted number on a summary card."""

    cell: FormattedCell
    label: str


class CohortSection:
    """`tables` maps each table's name to the cohort's rows, which are empty if the table was not written."""

    def __init__(
        self,
        output_paths: OutputPaths,
        context: CohortReportContext,
        study_tables: Mapping[str, pd.DataFrame],
    ) -> None:
        paths, design, exclusions = context.paths, context.design, read_exclusions(context.paths)
        self.output_paths, self.context, self.participants = output_paths, context, read_participants(paths)
        self.figure_index = FigureIndex.read_file(output_paths.get_figure_index_path(context.name))
        self.tables = {
            **dict.fromkeys(TABLE_NAMES, pd.DataFrame()),
            **{name: filter_rows(table, cohort=context.name) for name, table in study_tables.items()},
            "exclusions": pd.DataFrame(exclusions, columns=Exclusion._fields),
            "flow": count_participant_flow(self.participants, exclusions, context.unselected_count),
            "characteristics": summarise_characteristics(self.participants, context.outcome),
            "notes": read_result_table(paths.notes),
            "scans": read_result_table(paths.scan_quality),
            "group_motion": read_result_table(paths.motion),
            "motion_connectivity": read_result_table(paths.motion_connectivity),
            "edges": read_result_table(paths.edges) if design and design.group_tests else pd.DataFrame(),
        }
        if design and context.outcome:
            self.tables["results"] = self.tables[context.outcome.table]
            self.tables["settings"] = pd.DataFrame(read_tsv(paths.settings, text=None))
        self.explanations = {
            method: {
                name: read_result_table(paths.get_explanation_path(method, name))
                for name in EXPLANATION_COLUMNS
            }
            for method in (design.explained_methods if design else [])
        }

    def is_explained(self, method: str) -> bool:
        return any(map(len, self.explanations[method].values()))

    def list_tiles(self) -> list[Tile]:
        """Return the primary method's results under the first scheme, and for `borrowed` its baselines'."""
        design, outcome = self.context.design, self.context.outcome
        if not (design and outcome):
            return _build_result_tiles(dict.fromkeys(("n_people", "n"), len(self.participants)))
        results = {row["method"]: row for row in reversed(self.tables["results"].to_dict("records"))}
        tiles = _build_result_tiles(results[design.primary_method])
        if design.primary_method == "borrowed":
            title = get_column_format(outcome.primary_metric).title
            tiles[1:] = [
                Tile(format_cell(results[method], outcome.primary_metric), f"{title}, {label} (`{method}`)")
                for method, label in TRANSFER_TILE_LABELS.items()
            ]
        return tiles

    def list_checks(self) -> list[Check]:
        """If the cohort trains a model, the first check states the result."""
        checks = [*map(Check._make, self.tables["checks"].reindex(columns=Check._fields).to_numpy())]
        if self.context.design and (message := describe_unsaved_model(self.context.paths)):
            checks.append(Check("model", "caution", message))
        return checks + [Check("design", "note", text) for text in self.context.notes]

    def select_results(self, methods: Iterable[str]) -> pd.DataFrame:
        """Return the rows of `methods`, sorted by scheme and then in the given order."""
        rows = pd.concat(filter_rows(self.tables["results"], method=method) for method in methods)
        return rows.sort_values("scheme", kind="stable")

    def list_figures(self, topic: str) -> list[tuple[str, str]]:
        """Return the PNG path and the caption of each figure of `topic`."""
        return [
            (f"{self.output_paths.get_cohort_figure_path(self.context.name, entry.name)}.png", entry.caption)
            for entry in self.figure_index.figures
            if entry.topic == topic
        ]

    def list_link_sentences(self) -> list[str]:
        return (
            list(describe_links(read_links(self.context.paths), MAX_LINK_COUNT))
            if self.context.design
            else []
        )

    def describe_registration(self) -> str:
        route_counts = Counter(self.tables["scans"]["route"].dropna())
        return describe_routes(route_counts) if route_counts else ""

    def list_worst_scans(self) -> list[tuple[str, str]]:
        """Return the quality image and caption of excluded scans, and then of those with the most motion."""
        scans = self.tables["scans"].dropna(subset="picture").sort_values("mean_fd", ascending=False)
        paths = scans.sort_values("excluded", key=pd.isna, kind="stable")["picture"].head(
            MAX_SCAN_IMAGE_COUNT
        )
        return [(path, "Registration, head motion and carpet plot.") for path in paths]

    def count_significant_connections(self) -> pd.DataFrame:
        """Return, for each atlas, the number of connections that are significant after each correction."""
        rows = []
        for atlas, edges in self.tables["edges"].groupby("atlas", sort=False):
            is_significant = edges[["p_fwe", "q", "p_nbs"]] < SIGNIFICANCE_LEVEL
            rows.append(
                {"atlas": atlas, "connections": edges["p"].count()}
                | {
                    f"{get_column_format(column).title} < {SIGNIFICANCE_LEVEL}": count
                    for column, count in is_significant.sum().items()
                }
                | {"NBS components": edges.loc[is_significant["p_nbs"], "component"].nunique()}
            )
        return pd.DataFrame(rows)

    def list_methods_paragraphs(self) -> list[str]:
        is_explained = any(map(self.is_explained, self.explanations))
        return describe_cohort_methods(self.context, self.participants, self.tables, is_explained)


class PredictionSection:
    """One `predict` entry. `validation` is its row of that table, or None if its cohort has no labels."""

    def __init__(self, name: str, cohort: CohortSection, study_tables: Mapping[str, pd.DataFrame]) -> None:
        self.name, self.cohort = name, cohort
        self.record = PredictionRecord.from_json(
            read_json(cohort.output_paths.get_prediction_path(name, "json"))
        )
        self.simulated = self.record.simulated or cohort.context.simulated
        self.scores = read_result_table(cohort.output_paths.get_prediction_path(name))
        self.metrics, self.site_metrics = (
            filter_rows(study_tables.get(table_name, pd.DataFrame()), name=name)
            for table_name in ("validation", "validation-sites")
        )
        self.validation = next(iter(self.metrics.to_dict("records")), None)

    def list_tiles(self) -> list[Tile]:
        return _build_result_tiles(self.validation or dict.fromkeys(("n_people", "n"), len(self.scores)))

    def list_checks(self) -> list[Check]:
        return list(run_prediction_checks(self.record, self.cohort.context.outcome, self.validation))

    def list_methods_paragraphs(self) -> list[str]:
        return [" ".join(describe_prediction(self.record, self.cohort.context.name, bool(self.validation)))]


def _build_result_tiles(row: Mapping[str, Any]) -> list[Tile]:
    """Return a tile for the sample size, and one for each of TILE_METRICS that `row` has."""
    noun = "person" if row["n_people"] == 1 else "people"
    label = noun if row["n_people"] == row["n"] else f"{noun}, with {row['n']:,} scans"
    return [Tile(FormattedCell(f"{row['n_people']:,}"), label)] + [
        Tile(format_cell(row, metric), get_column_format(metric).title)
        for metric in TILE_METRICS
        if pd.notna(row.get(metric))
    ]
