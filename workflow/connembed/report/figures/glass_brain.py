"""Sagittal, coronal and axial projections of nilearn's glass brain, in MNI coordinates."""

from collections import defaultdict
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.typing import ColorType
lazy from nilearn.plotting.displays import GlassBrainAxes

# For each of nilearn's directions: the indices of the two visible coordinates, and the labels of the sides.
PROJECTIONS = {"x": ([1, 2], "PA"), "y": ([0, 2], "LR"), "z": ([0, 1], "LR")}
MARGIN_MM = 6


def draw_glass_brains(figure: Figure, box: tuple[float, float, float, float]) -> list[tuple[list[int], Axes]]:
    """Draw the projections in a row at one scale, and return the coordinate indices and axes of each.

    `box` is (left, bottom, width, height), as fractions of `figure`.
    """
    left, bottom, width, height = box
    outlines = [load_outlines(direction) for direction in PROJECTIONS]
    vertices = [np.vstack([path.vertices for path in paths.values()]) for paths in outlines]
    widths = np.array([np.ptp(points[:, 0]) + 2 * MARGIN_MM for points in vertices])
    panels = []
    for (coordinate_indices, side_labels), paths, points, panel_width in zip(
        PROJECTIONS.values(), outlines, vertices, widths / widths.sum() * width, strict=True
    ):
        x_limits, y_limits = zip(points.min(axis=0) - MARGIN_MM, points.max(axis=0) + MARGIN_MM, strict=True)
        axes = figure.add_axes((left, bottom, panel_width, height), xlim=x_limits, ylim=y_limits, aspect=1)
        left += panel_width
        axes.set_axis_off()
        for (colour, line_width), path in paths.items():
            axes.add_artist(PathPatch(path, fill=False, color=colour, lw=line_width / 2, alpha=0.45))
        for x, label in zip((0.08, 0.92), side_labels, strict=True):
            axes.text(x, 0.92, label, transform=axes.transAxes, ha="center", color="0.4")
        panels.append((coordinate_indices, axes))
    return panels


@cache
def load_outlines(direction: str) -> dict[tuple[ColorType, float], Path]:
    """Return the outlines in millimetres, as one compound path for each colour and line width.

    nilearn draws hundreds of separate patches, which would be slow to render in every figure.
    """
    axes = Figure().add_subplot()
    GlassBrainAxes(axes, direction, None)
    paths_by_style = defaultdict(list)
    for patch in axes.patches:
        path = (patch.get_transform() - axes.transData).transform_path(patch.get_path())
        paths_by_style[patch.get_edgecolor(), patch.get_linewidth()].append(path)
    return {style: Path.make_compound_path(*paths) for style, paths in paths_by_style.items()}
