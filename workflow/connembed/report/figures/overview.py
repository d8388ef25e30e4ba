"""Descriptive figures of a cohort: its mean connectivity matrices and its head motion."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
lazy from scipy.cluster.hierarchy import leaves_list, linkage

from connembed.cohort.records import Participant
from connembed.cohort.region_table import Region
from connembed.evaluation.outcomes import Outcome
from connembed.report.figures.labels import LabelFormatter
from connembed.report.figures.style import DIVERGING_COLOURMAP, create_panel_row, draw_scatter
from connembed.results.overview import group_participants_by_class

MAX_OPTIMAL_ORDERING_SIZE = 500  # regions; optimal leaf ordering takes cubic time
MATRIX_SIZE, LABEL_WIDTH, COLOUR_BAR_WIDTH, TITLE_HEIGHT, FOOTER_HEIGHT = 2.3, 1.1, 0.75, 0.42, 0.22  # inches


def compute_region_order(regions: Sequence[Region], mean_matrix: np.ndarray) -> np.ndarray:
    """Return the region indices sorted by network, and within a network by hierarchical clustering."""
    profiles = np.nan_to_num(mean_matrix)
    np.fill_diagonal(profiles, profiles.max())
    leaves = leaves_list(
        linkage(profiles, "ward", optimal_ordering=len(regions) <= MAX_OPTIMAL_ORDERING_SIZE)
    )
    return np.array(
        sorted(leaves, key=lambda index: (not regions[index].network, regions[index].network or ""))
    )


def plot_matrices(
    matrices: Mapping[str, np.ndarray], regions: Sequence[Region], format_label: LabelFormatter
) -> Figure:
    """Plot `matrices` of Fisher z, which are keyed by title. The first determines the region order."""
    order = compute_region_order(regions, next(iter(matrices.values())))
    networks = np.array([regions[index].network or "" for index in order])
    starts = np.flatnonzero(np.r_[True, networks[1:] != networks[:-1]])
    labels = [format_label(network or "no network", 18) for network in networks[starts]]
    panel_width, panel_height = MATRIX_SIZE + COLOUR_BAR_WIDTH, TITLE_HEIGHT + MATRIX_SIZE
    width = LABEL_WIDTH + min(len(matrices), 2) * panel_width
    height = math.ceil(len(matrices) / 2) * panel_height + FOOTER_HEIGHT
    figure = Figure(figsize=(width, height))
    for index, (title, matrix) in enumerate(matrices.items()):
        row, column = divmod(index, 2)
        left, bottom = (LABEL_WIDTH + column * panel_width) / width, 1 - (row + 1) * panel_height / height
        box = (left, bottom, MATRIX_SIZE / width, MATRIX_SIZE / height)
        axes = figure.add_axes(box, title=title, xticks=[], yticks=[])
        _draw_matrix(axes, matrix[np.ix_(order, order)], starts[1:] - 0.5)
        if len(starts) > 1 and column == 0:
            axes.set_yticks((starts + np.r_[starts[1:], len(networks)] - 1) / 2, labels, size=6.5)
    return figure


def _draw_matrix(axes: Axes, matrix: np.ndarray, network_boundaries: np.ndarray) -> None:
    limit = np.percentile(np.abs(np.nan_to_num(matrix)), 99) or 1
    image = axes.imshow(matrix, DIVERGING_COLOURMAP, vmin=-limit, vmax=limit, interpolation="none")
    axes.spines[:].set_visible(True)
    for draw_lines in (axes.hlines, axes.vlines):
        draw_lines(network_boundaries, -0.5, len(matrix) - 0.5, "black", lw=0.3)
    bar_axes = axes.inset_axes((1.04, 0.1, 0.04, 0.72))
    axes.figure.colorbar(image, bar_axes, ticks=MaxNLocator(5, symmetric=True))
    bar_axes.tick_params(labelsize=7)
    bar_axes.set_title("Fisher z", size=7, loc="left")


def plot_motion(
    participants: Sequence[Participant],
    correlations: np.ndarray,
    outcome: Outcome | None,
    format_label: LabelFormatter,
) -> Figure:
    """Plot motion against the outcome, and a histogram of the connections' `correlations` with motion."""
    figure, (axes, histogram_axes) = create_panel_row(2, 2.4)
    participants = [participant for participant in participants if participant.motion is not None]
    if outcome and not outcome.classes:
        draw_scatter(axes, *np.array([(row.label, row.motion) for row in participants], float).T)
        axes.set_xlabel(format_label(outcome.names[0], 40))
    else:
        _draw_motion_by_class(axes, group_participants_by_class(participants, outcome), format_label)
    axes.set(ylabel="Head motion (mean FD, mm)", ylim=(0, None))
    histogram_axes.hist(correlations, 40, color="0.6", histtype="stepfilled")
    histogram_axes.axvline(0, color="black", lw=0.8)
    histogram_axes.set(xlabel="Correlation with motion across people (QC-FC)", ylabel="Connections")
    return figure


def _draw_motion_by_class(
    axes: Axes, groups: Mapping[str, Sequence[Participant]], format_label: LabelFormatter
) -> None:
    for index, members in enumerate(groups.values()):
        motion = np.array([participant.motion for participant in members])
        draw_scatter(axes, index + np.random.default_rng(0).uniform(-0.25, 0.25, len(motion)), motion, index)
        axes.hlines(np.median(motion), index - 0.35, index + 0.35, color="black", zorder=3)
    rotation = 90 if sum(map(len, groups)) > 36 else 0
    axes.set_xticks(range(len(groups)), [format_label(name) for name in groups], rotation=rotation)
