"""The benchmark's figures, drawn from its tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, NullLocator

from connembed.benchmark.budgets import format_figure_suffix
from connembed.benchmark.description import format_label_budget
from connembed.benchmark.methods import ABLATIONS, METHODS
from connembed.report.figures.style import COLOURS, MARKERS, PAGE_WIDTH, create_figure, save_figure
from connembed.storage.formats import read_frame

MAIN_METHODS = [method for method in METHODS if method not in ABLATIONS]
SRSSDR_VARIANTS = ["sr-ssdr", *ABLATIONS]
HIGHLIGHTED_METHODS = ("sr-ssdr", "sr-ssdr-extended")
PALETTE = (*COLOURS, "0.55")
LINE_STYLES = {"laplace": "--", "poisson": "-.", "raw": ":"}  # the methods that have one dimension only
MIN_ZOOM_RANGE = 6  # percentage points below the best accuracy
ACCURACY_LABEL = "1-NN accuracy on hidden labels (%)"


def _get_line_style(method: str) -> dict[str, Any]:
    """Return the colour and marker of `method`, which are the same in every figure."""
    if method in LINE_STYLES:
        return {"color": "0.35", "ls": LINE_STYLES[method], "lw": 1, "label": method}
    index = 2 + ABLATIONS.index(method) if method in ABLATIONS else MAIN_METHODS.index(method)
    style = {"color": PALETTE[index % len(PALETTE)], "marker": MARKERS[index % len(MARKERS)], "label": method}
    return style | ({"lw": 1.6, "zorder": 3} if method in HIGHLIGHTED_METHODS else {"lw": 0.9})


def _draw_curve(axes: Axes, method: str, x: pd.Series, curve: pd.DataFrame, band: bool) -> None:
    style, mean, sd = _get_line_style(method), 100 * curve["accuracy"], 100 * curve["sd"]
    axes.plot(x, mean, **style)
    if band:
        axes.fill_between(x, mean - sd, mean + sd, color=style["color"], alpha=0.13, lw=0)


def _set_log_axis(axes: Axes, label: str, ticks: Sequence[float]) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, [f"{round(tick, 1):g}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())


def _draw_by_dimension(axes: Axes, curves: pd.DataFrame, all_bands: bool = True) -> None:
    dims: set[int] = set()
    for method, curve in curves.groupby("method", sort=False):
        if METHODS[method].dimension == "whole":
            axes.axhline(100 * curve["accuracy"].iloc[0], **_get_line_style(method))
        else:
            _draw_curve(axes, method, curve["dim"], curve, all_bands or method in HIGHLIGHTED_METHODS)
            dims.update(curve["dim"])
    _set_log_axis(axes, "Dimension", sorted(dims))


def _zoom_to_top(axes: Axes, curves: pd.DataFrame) -> None:
    """Limit the y axis to a range that includes the best accuracy of at least half of the methods."""
    if len(curves):
        best_accuracies = 100 * curves.groupby("method")["accuracy"].max()
        axes.set_ylim(
            min(best_accuracies.max() - MIN_ZOOM_RANGE, best_accuracies.median() - 3),
            min(best_accuracies.max() + 1.5, 100.3),
        )


def _finalise_figure(figure: Figure, title: str) -> Figure:
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.suptitle(title)
    if handles:
        figure.legend(handles.values(), handles, loc="outside right center")
    else:
        figure.axes[0].text(0.5, 0.5, "Nothing scored", ha="center", transform=figure.axes[0].transAxes)
    ConstrainedLayoutEngine().execute(figure)  # once; saving would repeat the layout for each format
    figure.set_layout_engine(None)
    return figure


def _select_main_methods(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the methods that are not ablations, or all rows if there are none."""
    is_main_method = table["method"].isin(MAIN_METHODS)
    return table[is_main_method] if is_main_method.any() else table


def _select_budget(table: pd.DataFrame, budget: float) -> pd.DataFrame:
    return table[np.isclose(table["labelled"].astype(float), budget)]


def _format_split_count(table: pd.DataFrame) -> str:
    return f": mean ± SD over {table['splits'].iloc[0]} splits" if len(table) else ""


def plot_accuracy_by_dimension(name: str, budget: float, curves: pd.DataFrame) -> Figure:
    """Plot accuracy against dimension, over the full range and over its top."""
    figure = create_figure(PAGE_WIDTH, 3.0)
    full_axes, zoomed_axes = figure.subplots(1, 2)
    selected_rows = _select_main_methods(_select_budget(curves, budget))
    _draw_by_dimension(full_axes, selected_rows)
    _draw_by_dimension(zoomed_axes, selected_rows, all_bands=False)
    full_axes.set_ylabel(ACCURACY_LABEL)
    zoomed_axes.set_title("The top of the range, enlarged")
    _zoom_to_top(zoomed_axes, selected_rows)
    return _finalise_figure(
        figure, f"{name}, {format_label_budget(budget)}{_format_split_count(selected_rows)}"
    )


def plot_accuracy_by_label_count(name: str, summary: pd.DataFrame) -> Figure:
    """Plot accuracy at the fixed dimension against the label count, for methods run at every budget."""
    figure = create_figure(PAGE_WIDTH, 3.0)
    axes = figure.subplots()
    budget_counts = summary.groupby("method")["labelled"].transform("size")
    selected_rows = _select_main_methods(summary[budget_counts == budget_counts.max()])
    for method, rows in selected_rows.groupby("method", sort=False):
        curve = rows.sort_values("labels_per_class")
        _draw_curve(axes, method, curve["labels_per_class"], curve, method in HIGHLIGHTED_METHODS)
    _set_log_axis(axes, "Labels a class", sorted(set(selected_rows["labels_per_class"])))
    axes.set_ylabel(ACCURACY_LABEL)
    return _finalise_figure(figure, f"{name}, by the number of labels{_format_split_count(selected_rows)}")


def plot_ablations(name: str, budgets: Sequence[float], curves: pd.DataFrame) -> Figure:
    figure = create_figure(PAGE_WIDTH, 3.0)
    for budget, axes in zip(budgets, figure.subplots(1, len(budgets), squeeze=False)[0], strict=True):
        selected_rows = _select_budget(curves[curves["method"].isin(SRSSDR_VARIANTS)], budget)
        _draw_by_dimension(axes, selected_rows)
        _zoom_to_top(axes, selected_rows)
        axes.set_title(format_label_budget(budget))
    figure.axes[0].set_ylabel(ACCURACY_LABEL)
    return _finalise_figure(figure, f"{name}: ablations of Sr-SSDR, mean ± SD")


def plot_convergence(name: str, budgets: Sequence[float], rounds: pd.DataFrame) -> Figure:
    figure = create_figure(PAGE_WIDTH, 2.6)
    selected_rows = rounds[rounds["method"].isin(["sr-ssdr", "sr-ssdr-adaptive"])]
    panels = {"changed": "Inferred classes that change (%)", "accuracy": "Accuracy of inferred classes (%)"}
    for (column, label), axes in zip(panels.items(), figure.subplots(1, 2), strict=True):
        for index, budget in enumerate(budgets):
            for method, curve in _select_budget(selected_rows, budget).groupby("method", sort=False):
                style = _get_line_style(method) | {
                    "label": f"{method}, {format_label_budget(budget)}",
                    "lw": 1.2,
                }
                axes.plot(curve["round"], 100 * curve[column], ls=("-", "--", ":", "-.")[index % 4], **style)
        axes.set(xlabel="Round", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finalise_figure(figure, f"{name}: convergence, mean over splits")


def plot_benchmark_figures(
    name: str,
    budgets: Sequence[float],
    suffixes: Sequence[str],
    curves: pd.DataFrame,
    summary: pd.DataFrame,
    rounds: pd.DataFrame,
) -> Iterator[tuple[str, Figure]]:
    """Yield the suffix and figure of each of the figures of benchmark `name`.

    `budgets` and `suffixes` come from `list_plotted_budgets` and `list_figure_suffixes` in `benchmark.plan`.
    """
    curves, summary, rounds = (table[table["dataset"] == name] for table in (curves, summary, rounds))
    for budget in budgets:
        yield format_figure_suffix(budget), plot_accuracy_by_dimension(name, budget, curves)
    if "labels" in suffixes:
        yield "labels", plot_accuracy_by_label_count(name, summary)
    if "ablations" in suffixes:
        yield "ablations", plot_ablations(name, budgets, curves)
    if "convergence" in suffixes:
        yield "convergence", plot_convergence(name, budgets, rounds)


def write_benchmark_figures(
    table_paths: Mapping[str, str], figure_plans: Mapping[str, tuple[Sequence[float], Mapping[str, str]]]
) -> None:
    """Save all figures. `figure_plans` gives each benchmark's budgets, and its path stems by suffix."""
    tables = {name: read_frame(path, ["dataset"]) for name, path in table_paths.items()}
    for name, (budgets, stems) in figure_plans.items():
        for suffix, figure in plot_benchmark_figures(name, budgets, list(stems), **tables):
            save_figure(figure, stems[suffix])
