"""Figures of a model's activation patterns, by connection, by region and by network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure

from connembed.cohort.region_table import Region
from connembed.report.figures.glass_brain import draw_glass_brains
from connembed.report.figures.labels import LabelFormatter
from connembed.report.figures.style import COLUMN_WIDTH, DIVERGING_COLOURMAP, PAGE_WIDTH, create_figure

MAX_CONNECTION_COUNT = 15
PATTERN_LABEL = "Pattern (Fisher z per SD of the score)"
BRAIN_HEIGHT, FOOTER_HEIGHT, LEGEND_ROW_HEIGHT, RING_RADIUS, CHARACTER_WIDTH = (
    2.3,
    0.2,
    0.13,
    1.0,
    0.06,
)  # inches
LABEL_DISTANCES_MM = (7, 11)  # from a region's centre


class _ConnectionGraph(NamedTuple):
    regions: list[Region]
    edges: np.ndarray  # (n_connections, 2) indices into `regions`
    patterns: np.ndarray  # (n_connections,)
    colour_scale: ScalarMappable


def plot_connections(
    connections: pd.DataFrame, regions: Sequence[Region], format_label: LabelFormatter
) -> Figure:
    """Plot the first rows of `connections` on a glass brain, or on a ring if a region has no centre."""
    top_rows = connections.head(MAX_CONNECTION_COUNT)
    indices, region_ids = pd.factorize(top_rows[["first", "second"]].to_numpy().ravel())
    regions_by_id = {region.id: region for region in regions}
    nodes, patterns = [regions_by_id[region_id] for region_id in region_ids], top_rows["pattern"].to_numpy()
    plot_graph = _plot_brain_graph if all(region.centre for region in nodes) else _plot_ring_graph
    graph = _ConnectionGraph(nodes, indices.reshape(-1, 2), patterns, _create_diverging_scale(patterns))
    return plot_graph(graph, format_label)


def plot_regions(regions: pd.DataFrame) -> Figure:
    """Plot each region at (`x`, `y`, `z`), with a size and colour that increase with its `strength`."""
    regions = regions.sort_values("strength")
    strengths, centres = regions["strength"].to_numpy(), regions[["x", "y", "z"]].to_numpy()
    colour_scale = ScalarMappable(Normalize(strengths.min(), strengths.max()), "YlOrRd")
    sizes = 5 + 60 * np.asarray(colour_scale.norm(strengths)) ** 2
    figure, panels = _create_brain_figure(0, colour_scale, "Mean |pattern| of its connections")
    for coordinate_indices, axes in panels:
        x, y = centres[:, coordinate_indices].T
        axes.scatter(x, y, s=sizes, c=colour_scale.to_rgba(strengths), ec="0.3", lw=0.2)
    return figure


def plot_networks(networks: pd.DataFrame, format_label: LabelFormatter) -> Figure:
    """Plot the mean pattern within and between networks, with one panel for each value of `towards`."""
    names = sorted({*networks["first_network"], *networks["second_network"]})
    labels = [format_label(name) for name in names]
    colour_scale = _create_diverging_scale(networks["pattern"].to_numpy())
    panels = networks.groupby("towards", sort=False)
    column_count, row_count = min(len(panels), 3), math.ceil(len(panels) / 3)
    figure = create_figure(
        *((PAGE_WIDTH, 2.0 * row_count + 0.9) if column_count > 1 else (COLUMN_WIDTH, 2.9))
    )
    for index, (towards, rows) in enumerate(panels):
        triangle = rows.pivot(index="first_network", columns="second_network", values="pattern").reindex(
            index=names, columns=names
        )
        axes = figure.add_subplot(
            row_count, column_count, index + 1, title=f"Towards {format_label(towards, 32)}"
        )
        axes.imshow(colour_scale.to_rgba(triangle.fillna(triangle.T).to_numpy()), interpolation="none")
        axes.set_xticks(range(len(names)), labels, rotation=50, ha="right", rotation_mode="anchor", size=6.5)
        axes.set_yticks(range(len(names)), labels if index % column_count == 0 else [], size=6.5)
    figure.colorbar(colour_scale, ax=figure.axes, label="Mean pattern (Fisher z per SD)", shrink=0.8)
    return figure


def _create_diverging_scale(values: np.ndarray) -> ScalarMappable:
    return ScalarMappable(CenteredNorm(halfrange=np.abs(values).max() or 1), DIVERGING_COLOURMAP)


def _create_brain_figure(
    legend_row_count: int, colour_scale: ScalarMappable, colour_label: str
) -> tuple[Figure, list[tuple[list[int], Axes]]]:
    """Return a figure with a colour bar and space for a legend, and the result of `draw_glass_brains`."""
    height = BRAIN_HEIGHT + FOOTER_HEIGHT + LEGEND_ROW_HEIGHT * legend_row_count
    figure, brain_fraction = Figure(figsize=(PAGE_WIDTH, height)), BRAIN_HEIGHT / height
    panels = draw_glass_brains(figure, (0, 1 - brain_fraction, 0.88, brain_fraction))
    bar_axes = figure.add_axes((0.89, 1 - 0.92 * brain_fraction, 0.013, 0.84 * brain_fraction))
    figure.colorbar(colour_scale, bar_axes).set_label(colour_label, size=7)
    return figure, panels


def _plot_brain_graph(graph: _ConnectionGraph, format_label: LabelFormatter) -> Figure:
    names = [format_label(region.name, 64) for region in graph.regions]
    column_count = 3 if max(map(len, names)) <= 38 else 2
    row_count = math.ceil(len(names) / column_count)
    figure, panels = _create_brain_figure(row_count, graph.colour_scale, PATTERN_LABEL)
    for coordinate_indices, axes in panels:
        points = np.array([region.centre for region in graph.regions])[:, coordinate_indices]
        for edge, pattern in zip(graph.edges, graph.patterns, strict=True):
            axes.plot(*points[edge].T, color=graph.colour_scale.to_rgba(pattern), lw=1.4)
        axes.plot(*points.T, "o", color="0.15", ms=3.5, mec="white", mew=0.4)
        for number, (x, y) in enumerate(_choose_label_positions(points, graph.edges), 1):
            axes.text(x, y, str(number), size=6, ha="center", va="center")
    for index, name in enumerate(names):
        x = 0.3 + index // row_count * (PAGE_WIDTH - 0.3) / column_count
        y = FOOTER_HEIGHT + LEGEND_ROW_HEIGHT * (row_count - 1 - index % row_count)
        figure.text(x, y, f"{index + 1}  ", size=7, ha="right", transform=figure.dpi_scale_trans)
        figure.text(x, y, name, size=7, transform=figure.dpi_scale_trans)
    return figure


def _choose_label_positions(points: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """Return a position near each of the (n, 2) `points` that avoids points, edges and earlier labels."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    offsets = np.vstack([distance * directions for distance in LABEL_DISTANCES_MM])
    starts, stops = points[edges.T]
    edge_points = np.linspace(starts, stops, 30).reshape(-1, 2)
    positions: list[np.ndarray] = []
    for index, point in enumerate(points):
        candidates = point + offsets
        point_distances, edge_distances = (
            np.linalg.norm(candidates[:, None] - obstacles, axis=2).min(axis=1)
            for obstacles in (np.vstack([np.delete(points, index, axis=0), *positions]), edge_points)
        )
        clearance = 2 * np.minimum(point_distances, 10) + np.minimum(edge_distances, 5)
        positions.append(candidates[np.argmax(clearance - np.linalg.norm(offsets, axis=1) / 2)])
    return positions


def _plot_ring_graph(graph: _ConnectionGraph, format_label: LabelFormatter) -> Figure:
    """Data coordinates are inches from the centre. The margin fits the longest name on every side."""
    names = [format_label(region.name, 30) for region in graph.regions]
    half_height = RING_RADIUS + 0.2 + CHARACTER_WIDTH * max(map(len, names))
    width, limits = max(2 * half_height + 0.9, COLUMN_WIDTH), (-half_height, half_height)
    figure = Figure(figsize=(width, 2 * half_height))
    axes = figure.add_axes((0, 0, 2 * half_height / width, 1), xlim=limits, ylim=limits)
    axes.set_axis_off()
    positions = RING_RADIUS * np.exp(2j * np.pi * np.arange(len(names)) / len(names))
    steps = np.linspace(0, 1, 30)
    for (first, second), pattern in zip(graph.edges, graph.patterns, strict=True):
        arc = (1 - steps) ** 2 * positions[first] + steps**2 * positions[second]
        axes.plot(arc.real, arc.imag, color=graph.colour_scale.to_rgba(pattern), lw=1.6)
    axes.plot(positions.real, positions.imag, "o", color="0.15")
    for name, position in zip(names, 1.07 * positions, strict=True):
        is_left = position.real < 0
        label = axes.text(position.real, position.imag, name, size=7, va="center", rotation_mode="anchor")
        label.set(rotation=np.angle(position, deg=True) + 180 * is_left, ha="right" if is_left else "left")
    bar_axes = figure.add_axes((1 - 0.8 / width, 0.2, 0.1 / width, 0.6))
    figure.colorbar(graph.colour_scale, bar_axes).set_label(PATTERN_LABEL, size=7)
    return figure
