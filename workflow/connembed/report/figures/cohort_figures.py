"""The list of a cohort's figures: for each one, its name, its condition, its plot and its caption."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from connembed.analysis.stored_predictions import read_predictions
from connembed.cohort.records import Participant
from connembed.cohort.region_table import read_regions
from connembed.cohort.store import read_participants
from connembed.evaluation.outcomes import Outcome
from connembed.report.figures import anatomy, overview, scores
from connembed.report.figures.index import FigureEntry, FigureIndex
from connembed.report.figures.labels import LabelFormatter
from connembed.report.figures.style import save_figure
from connembed.results.context import AnalysisDesign, CohortReportContext
from connembed.results.frames import filter_rows, read_result_table
from connembed.results.pooled import PooledScores
from connembed.results.validation import ExternalValidation
from connembed.results.wording import describe_contrasts
from connembed.storage.formats import read_arrays
from connembed.storage.manifest import remove_stale_outputs
from connembed.storage.paths import OutputPaths

MAX_CLASS_COUNT = 6  # later classes get no difference matrix and no brain figure
VALIDATION_PANEL_CAPTIONS = {
    "roc": "the receiver operating characteristic (ROC) curve",
    "calibration": "the calibration of its probabilities, with 95% CIs",
    "confusion": "the confusion matrix",
    "predicted": "each person's predicted value against their observed one, with the line of equality",
}


class FigureDefinition(NamedTuple):
    """`plot` is called only if `applies`. See FigureEntry for the other fields."""

    name: str
    topic: str
    plot: Callable[[], Figure]
    caption: str
    applies: bool = True


def write_cohort_figures(
    paths: OutputPaths,
    context: CohortReportContext,
    table_names: Sequence[str],
    validations: Sequence[str],
) -> None:
    """Save the figures that apply and their index, and delete the cohort's other figures.

    `table_names` are the configured tables, and `validations` the `predict` entries that this cohort tests.
    """
    catalogue = FigureCatalogue(paths, context, table_names, read_participants(context.paths))
    entries = []
    for name, topic, plot, caption, applies in catalogue.list_figures(validations):
        if applies:
            save_figure(plot(), paths.get_cohort_figure_path(context.name, name), context.simulated)
            entries.append(FigureEntry(name, topic, caption))
    index_path = Path(paths.get_figure_index_path(context.name))
    for suffix in ("png", "pdf"):
        current_paths = [index_path.with_name(f"{entry.name}.{suffix}") for entry in entries]
        remove_stale_outputs(index_path.parent.glob(f"*.{suffix}"), keep=current_paths)
    FigureIndex(entries, catalogue.format_label.placeholders).write_file(index_path)


@dataclass(frozen=True)
class FigureCatalogue:
    """To add a figure, yield its FigureDefinition from the method that reads its data."""

    paths: OutputPaths
    context: CohortReportContext
    table_names: Sequence[str]
    participants: Sequence[Participant]
    format_label: LabelFormatter = field(default_factory=LabelFormatter)

    def list_figures(self, validations: Sequence[str]) -> Iterator[FigureDefinition]:
        outcome, design = self.context.outcome, self.context.design
        if self.participants and self.context.atlases:
            yield from self._list_overview_figures()
        if self.participants and outcome:
            yield from (self._define_validation_figure(name, outcome) for name in validations)
            if design:
                yield from self._list_score_figures(outcome, design)
            if design and design.primary_method in design.explained_methods:
                for atlas in self.context.atlases:
                    yield from self._list_explanation_figures(atlas, outcome, design.primary_method)

    def _list_overview_figures(self) -> Iterator[FigureDefinition]:
        outcome, atlases, arrays = (
            self.context.outcome,
            self.context.atlases,
            read_arrays(self.context.paths.means),
        )
        for atlas in atlases:
            regions = read_regions(self.context.paths.dataset, atlas)
            order = "network" if any(region.network for region in regions) else "hierarchical clustering"
            yield FigureDefinition(
                f"matrices-{atlas}",
                "matrices",
                partial(
                    overview.plot_matrices, self._select_matrices(arrays, atlas), regions, self.format_label
                ),
                f"Connectivity between the {len(regions)} regions of {atlas}, ordered by {order}."
                + (
                    " The differences describe this sample, and are neither adjusted nor tested."
                    if outcome
                    else ""
                ),
            )
        correlations = arrays[f"{atlases[0]}/motion"]
        detail = (
            " against their outcome"
            if outcome and not outcome.classes
            else "; a black bar marks a group's median"
        )
        yield FigureDefinition(
            "motion",
            "motion",
            partial(overview.plot_motion, self.participants, correlations, outcome, self.format_label),
            f"Left: each person's head motion{detail}. "
            f"Right: how strongly each connection of {atlases[0]} correlates with motion.",
            applies=correlations.size > 0,
        )

    def _define_validation_figure(self, name: str, outcome: Outcome) -> FigureDefinition:
        pooled = ExternalValidation(name, self.paths, self.context.paths, outcome).pooled
        kinds = [
            kind for kind in outcome.figures if kind != "calibration" or len(pooled.compute_calibration())
        ]
        return FigureDefinition(
            f"validation-{name}",
            f"validation-{name}",
            partial(scores.plot_validation, pooled, kinds, self.format_label),
            f"The saved model on {self.context.name}: "
            f"{'; '.join(VALIDATION_PANEL_CAPTIONS[kind] for kind in kinds)}.",
            applies=len(set(pooled.y)) > 1,
        )

    def _list_score_figures(self, outcome: Outcome, design: AnalysisDesign) -> list[FigureDefinition]:
        method, methods, format_label = design.primary_method, list(design.methods), self.format_label
        predictions = read_predictions(
            self.context.paths, self.participants, outcome, design.methods | design.ablations
        )
        pooled = {
            scheme: PooledScores.from_first_repeat(predictions[scheme, name])
            for scheme, name in predictions
            if name == method
        }
        learning, sites, curves = map(self._read_table, ("learning", "sites", "curves"))
        return [
            FigureDefinition(
                "predicted",
                "scores",
                lambda: scores.plot_predictions(pooled, format_label),
                f"Held-out predictions of `{method}`, with the line of equality.",
                applies="predicted" in outcome.figures,
            ),
            FigureDefinition(
                "roc",
                "scores",
                lambda: scores.plot_roc(predictions, methods),
                "Receiver operating characteristic (ROC) curves, averaged over folds"
                + ("." if outcome.n_outputs == 1 else " and over each class against the rest."),
                applies="roc" in outcome.figures,
            ),
            FigureDefinition(
                "confusion",
                "scores",
                lambda: scores.plot_confusion(next(iter(pooled.values())), format_label),
                f"The confusion matrix of `{method}`. A darker cell holds a larger share of its row.",
                applies="confusion" in outcome.figures,
            ),
            FigureDefinition(
                "calibration",
                "scores",
                lambda: scores.plot_calibration(pooled),
                f"Calibration of `{method}`, in equal groups of rising probability, with 95% CIs. "
                "Well calibrated probabilities lie on the diagonal.",
                applies="calibration" in outcome.figures,
            ),
            FigureDefinition(
                "embeddings",
                "embeddings",
                lambda: scores.plot_embeddings(
                    design.embedding_paths, self.participants, outcome, format_label
                ),
                "The first two dimensions of the embedding in the first fold. Training people are faint, and "
                "test people solid. The embedding is unsupervised, so it need not separate the outcome.",
                applies=bool(design.embedding_paths),
            ),
            FigureDefinition(
                "learning",
                "scores",
                lambda: scores.plot_learning_curve(learning, outcome),
                f"The learning curve of `{method}`. If it is still rising at its right end, more people "
                "would probably help. The grey line marks chance.",
                applies=not learning.empty,
            ),
            FigureDefinition(
                "sites",
                "scores",
                lambda: scores.plot_sites(sites, methods, outcome, format_label),
                "Each site, scored by models trained on the others. The grey line marks chance."
                + (
                    " A site where the outcome varies too little has no point."
                    if len(sites) and sites[outcome.primary_metric].hasnans
                    else ""
                ),
                applies=not sites.empty,
            ),
            FigureDefinition(
                "curves",
                "scores",
                lambda: scores.plot_parameter_curves(curves, outcome),
                "The method `paper`, with one setting varied and the others held fixed.",
                applies=not curves.empty,
            ),
        ]

    def _list_explanation_figures(
        self, atlas: str, outcome: Outcome, method: str
    ) -> Iterator[FigureDefinition]:
        connections, regions, networks = (
            filter_rows(read_result_table(self.context.paths.get_explanation_path(method, name)), atlas=atlas)
            for name in ("connections", "regions", "networks")
        )
        topic, atlas_regions = f"explanation-{atlas}", read_regions(self.context.paths.dataset, atlas)
        labels = [label for label in outcome.output_labels if label in set(connections["towards"])][
            :MAX_CLASS_COUNT
        ]
        for label in labels:
            rows = filter_rows(connections, towards=label)
            suffix = f"_class-{outcome.output_labels.index(label) + 1}" if outcome.n_outputs > 1 else ""
            yield FigureDefinition(
                f"connections-{atlas}{suffix}",
                topic,
                partial(anatomy.plot_connections, rows, atlas_regions, self.format_label),
                f"The {min(len(rows), anatomy.MAX_CONNECTION_COUNT)} leading connections in {atlas}. "
                f"Red ones are stronger, and blue ones weaker, in people whose score points to {label}.",
            )
        yield FigureDefinition(
            f"regions-{atlas}",
            topic,
            lambda: anatomy.plot_regions(regions.dropna(subset="x")),
            f"The regions of {atlas}, larger and darker where the connections' patterns are larger.",
            applies=bool(labels) and regions["x"].count() > 0,
        )
        yield FigureDefinition(
            f"networks-{atlas}",
            topic,
            lambda: anatomy.plot_networks(networks[networks["towards"].isin(labels)], self.format_label),
            f"The mean pattern of the connections within and between the networks of {atlas}.",
            applies=bool(labels) and networks["first_network"].nunique() > 1,
        )

    def _read_table(self, name: str) -> pd.DataFrame:
        """Return the cohort's rows of table `name`, or an empty frame if that table is not configured."""
        if name not in self.table_names:
            return pd.DataFrame()
        return filter_rows(read_result_table(self.paths.get_table_path(name)), cohort=self.context.name)

    def _select_matrices(self, arrays: dict[str, np.ndarray], atlas: str) -> dict[str, np.ndarray]:
        """Return the mean and each contrast by title, including high-order ones if a method uses them."""
        outcome, design = self.context.outcome, self.context.design
        view_titles = {"low": "Correlation"}
        if design and any("high" in config.views for config in design.methods.values()):
            view_titles["high"] = "High-order correlation"
        contrasts = (
            describe_contrasts(outcome, [self.format_label(name, 20) for name in outcome.names])
            if outcome
            else []
        )
        return {
            f"{view_title}:\n{subtitle}": matrix
            for view, view_title in view_titles.items()
            for subtitle, matrix in zip(
                ["mean of everyone", *contrasts[:MAX_CLASS_COUNT]],
                [arrays[f"{atlas}/{view}"][0], *arrays[f"{atlas}/{view}-slopes"]],
                strict=False,
            )
        }
