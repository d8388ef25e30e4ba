"""Figures of a model's held-out scores, and of the tables that derive from them."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from connembed.cohort.records import Participant
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.report.figures.labels import LabelFormatter
from connembed.report.figures.style import (
    COLOURS,
    COLUMN_WIDTH,
    PAGE_WIDTH,
    REFERENCE_LINE_STYLE,
    create_figure,
    create_panel_row,
    draw_scatter,
    get_series_style,
)
from connembed.report.tables.columns import get_column_format
from connembed.results.frames import filter_rows
from connembed.results.pooled import PooledScores
from connembed.results.wording import get_strata_names

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)  # the grid on which ROC curves are averaged
SCHEME_TITLES = {"kfold": "k-fold cross-validation", "site": "Each site left out"}
PARAMETER_LABELS = {
    "rules": "Rules, K",
    "dimensions": "Dimensions, S",
    "smoothing": "Graph weight, λ",
    "theta": "Low-order kernel's weight, θ",
}


def compute_mean_roc(
    predictions: PooledScores | OutOfFoldPredictions, folds: Sequence[np.ndarray], weight_by_size: bool
) -> np.ndarray | None:
    """Return the sensitivity at FALSE_POSITIVE_RATES, averaged over folds and classes like the AUC.

    `folds` holds each fold's indices into `predictions`. Return None if no fold has two classes.
    """
    curves, weights = [], []
    for indices in folds:
        targets, scores = (
            predictions.outcome.encode_targets(predictions.y[indices]),
            predictions.scores[indices],
        )
        if class_curves := [_compute_roc(y, scores[:, i]) for i, y in enumerate(targets.T) if np.ptp(y)]:
            curves.append(np.mean(class_curves, axis=0))
            weights.append(len(set(predictions.participant_indices[indices])) if weight_by_size else 1)
    return np.average(curves, axis=0, weights=weights) if curves else None


def plot_roc(predictions: Mapping[tuple[str, str], OutOfFoldPredictions], methods: Sequence[str]) -> Figure:
    """Plot one panel for each scheme. `predictions` is keyed by (scheme, method)."""
    curves: dict[str, dict[str, np.ndarray | None]] = {
        scheme: dict.fromkeys(methods) for scheme, method in predictions if method in methods
    }
    for (scheme, method), scores in predictions.items():
        if method in methods:
            curves[scheme][method] = compute_mean_roc(
                scores, list(scores.fold_entries.values()), scores.weight_by_size
            )
    figure, panels = create_panel_row(len(curves), 3.2)
    for axes, scheme in zip(panels, curves, strict=True):
        _draw_roc(axes, curves[scheme])
        axes.set_title(SCHEME_TITLES[scheme])
    panels[0].legend(loc="lower right")
    return figure


def plot_predictions(scores_by_scheme: Mapping[str, PooledScores], format_label: LabelFormatter) -> Figure:
    figure, panels = create_panel_row(len(scores_by_scheme), 3.2)
    for axes, (scheme, pooled) in zip(panels, scores_by_scheme.items(), strict=True):
        _draw_predictions(axes, pooled, format_label)
        axes.set_title(SCHEME_TITLES[scheme])
    return figure


def plot_confusion(pooled: PooledScores, format_label: LabelFormatter) -> Figure:
    width = float(np.clip(0.35 * len(pooled.outcome.classes), COLUMN_WIDTH, PAGE_WIDTH))
    figure = create_figure(width, width - 0.3)
    _draw_confusion(figure.subplots(), pooled, format_label)
    return figure


def plot_calibration(scores_by_scheme: Mapping[str, PooledScores]) -> Figure:
    figure, (axes,) = create_panel_row(1, 3.2)
    _draw_calibration(axes, {SCHEME_TITLES[scheme]: pooled for scheme, pooled in scores_by_scheme.items()})
    axes.legend(loc="upper left")
    return figure


def plot_validation(pooled: PooledScores, kinds: Sequence[str], format_label: LabelFormatter) -> Figure:
    """Plot one panel for each of `kinds`, a subset of `Outcome.figures`."""
    draw_by_kind = {
        "roc": lambda axes: _draw_roc(
            axes, {"saved model": compute_mean_roc(pooled, [np.arange(len(pooled))], weight_by_size=False)}
        ),
        "calibration": lambda axes: _draw_calibration(axes, {"saved model": pooled}),
        "confusion": lambda axes: _draw_confusion(axes, pooled, format_label),
        "predicted": lambda axes: _draw_predictions(axes, pooled, format_label),
    }
    figure, panels = create_panel_row(len(kinds), 3.0 if len(kinds) < 3 else 2.5)
    for kind, axes in zip(kinds, panels, strict=True):
        draw_by_kind[kind](axes)
    return figure


def plot_sites(
    sites: pd.DataFrame, methods: Sequence[str], outcome: Outcome, format_label: LabelFormatter
) -> Figure:
    sizes = sites.groupby("site")["n"].first().sort_values(kind="stable")
    figure = create_figure(PAGE_WIDTH, min(1.2 + 0.17 * len(sizes), 40))
    axes = figure.subplots()
    for index, method in enumerate(methods):
        rows = filter_rows(sites, method=method)
        # The offset keeps the markers of methods with equal scores from overlapping.
        y = sizes.index.get_indexer(rows["site"]) + 0.5 * (0.5 - (index + 0.5) / len(methods))
        axes.plot(rows[outcome.primary_metric], y, ls="", ms=4, label=method, **get_series_style(index))
    axes.axvline(outcome.chance, **REFERENCE_LINE_STYLE)
    axes.set_yticks(range(len(sizes)), [f"{format_label(site)} (n = {size})" for site, size in sizes.items()])
    axes.set(xlabel=f"{_get_metric_label(outcome)} at the site left out", ylim=(-0.6, len(sizes) - 0.4))
    axes.grid(axis="y", color="0.92")
    figure.legend(loc="outside right center")
    return figure


def plot_parameter_curves(curves: pd.DataFrame, outcome: Outcome) -> Figure:
    groups = curves.groupby("setting", sort=False)
    figure = create_figure(PAGE_WIDTH, 2.1)
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (parameter, curve) in zip(panels, groups, strict=True):
        _draw_interval_curve(axes, np.arange(len(curve)), curve, outcome.primary_metric)
        axes.set_xticks(range(len(curve)), [f"{value:g}" for value in curve["value"]], size=7)
        axes.set_xlabel(PARAMETER_LABELS[parameter])
    panels[0].set_ylabel(f"{_get_metric_label(outcome)}, with 95% CI")
    return figure


def plot_learning_curve(curve: pd.DataFrame, outcome: Outcome) -> Figure:
    figure, (axes,) = create_panel_row(1, 3.2)
    _draw_interval_curve(axes, curve["n_train"].to_numpy(), curve, outcome.primary_metric)
    axes.axhline(outcome.chance, **REFERENCE_LINE_STYLE)
    axes.set(xlabel="People in training", ylabel=f"{_get_metric_label(outcome)}, with 95% CI", xlim=(0, None))
    return figure


def plot_embeddings(
    paths: Sequence[str], participants: Sequence[Participant], outcome: Outcome, format_label: LabelFormatter
) -> Figure:
    """Plot the first two dimensions of fold 0 in each of `paths`, with translucent training rows."""
    labels = pd.Series({row.id: row.label for row in participants if row.label is not None})
    strata = pd.Series(outcome.assign_strata(labels.to_numpy()), labels.index)
    figure, panels = create_panel_row(len(paths), 3.0)
    for axes, path in zip(panels, paths, strict=True):
        with np.load(path) as arrays:
            for subset, alpha in (("train", 0.2), ("test", 1.0)):
                points = np.pad(arrays[f"0_{subset}"], [(0, 0), (0, 2)])  # for fewer than two dimensions
                for index, name in enumerate(get_strata_names(outcome)):
                    x, y = points[strata[arrays[f"0_{subset}_ids"]].to_numpy() == index, :2].T
                    draw_scatter(axes, x, y, index, alpha, format_label(name) if subset == "test" else None)
        *_, source, view, _ = Path(path).parts
        axes.set(title=f"{source}, {view} view", xlabel="Dimension 1", ylabel="Dimension 2")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3 * len(paths))
    return figure


def _get_metric_label(outcome: Outcome) -> str:
    title = get_column_format(outcome.primary_metric).title
    return title[0].upper() + title[1:]


def _compute_roc(target: np.ndarray, scores: np.ndarray) -> np.ndarray:
    _, ranks = np.unique(-scores, return_inverse=True)  # tied scores share a threshold
    true_positives, false_positives = (np.r_[0, np.bincount(ranks, y).cumsum()] for y in (target, 1 - target))
    return np.interp(
        FALSE_POSITIVE_RATES, false_positives / false_positives[-1], true_positives / true_positives[-1]
    )


def _draw_roc(axes: Axes, curves: Mapping[str, np.ndarray | None]) -> None:
    for (label, curve), colour, line_style in zip(
        curves.items(), cycle(COLOURS), cycle(("-", "--", "-.", ":"))
    ):
        if curve is not None:
            axes.plot(
                np.r_[0, FALSE_POSITIVE_RATES], np.r_[0, curve], color=colour, ls=line_style, label=label
            )
    axes.plot([0, 1], [0, 1], label="chance", **REFERENCE_LINE_STYLE)
    axes.set(xlabel="False positive rate (1 - specificity)", ylabel="Sensitivity", aspect=1)


def _draw_calibration(axes: Axes, scores_by_label: Mapping[str, PooledScores]) -> None:
    axes.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
    for index, (label, pooled) in enumerate(scores_by_label.items()):
        bins, style = pooled.compute_calibration(), get_series_style(index)
        axes.plot(bins["probability"], bins["frequency"], label=label, **style)
        axes.vlines(
            bins["probability"],
            bins["frequency_low"],
            bins["frequency_high"],
            style["color"],
            lw=0.6,
            alpha=0.5,
        )
    axes.set(xlabel="Predicted probability", ylabel="Observed frequency", aspect=1)


def _draw_predictions(axes: Axes, pooled: PooledScores, format_label: LabelFormatter) -> None:
    name, predicted = format_label(pooled.outcome.names[0], 36), pooled.scores[:, 0]
    limits = [min(pooled.y.min(), predicted.min()), max(pooled.y.max(), predicted.max())]
    axes.plot(limits, limits, **REFERENCE_LINE_STYLE)
    draw_scatter(axes, pooled.y, predicted)
    axes.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}", aspect=1)


def _draw_confusion(axes: Axes, pooled: PooledScores, format_label: LabelFormatter) -> None:
    counts = pooled.count_confusion().to_numpy()
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(fractions, "Blues", vmin=0, vmax=1, interpolation="none")
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if fractions[row, column] > 0.6 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour)
    labels = [format_label(name) for name in pooled.outcome.classes]
    axes.set_xticks(
        range(len(labels)), labels, rotation=90 if len(labels) * max(map(len, labels)) > 24 else 0
    )
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="Predicted class", ylabel="Observed class")


def _draw_interval_curve(axes: Axes, x: np.ndarray, rows: pd.DataFrame, metric: str) -> None:
    axes.plot(x, rows[metric], "o-")
    axes.fill_between(x, rows[f"{metric}_low"], rows[f"{metric}_high"], alpha=0.15, lw=0)
