"""A run's quality figure: its mask, atlas, T1 image, quality measures, motion and carpet plot."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.records import RunRecord
from connembed.storage.formats import PathLike, write_atomically

# The style is independent of the report's, whose changes would otherwise rerun the denoising.
_STYLE: Any = {"font.size": 8, "axes.spines.top": False, "axes.spines.right": False, "text.parse_math": False}
LINE_COLOR, WARNING_COLOR = "#0072B2", "#D55E00"
# By section: the contour's colour and its name in the caption.
CONTOURS = {
    "mask": ("#E4002B", "brain mask (red)"),
    "brain": ("#F0E442", "template's brain (yellow)"),
    "white": ("#1E7BFF", "template's white matter (blue)"),
}
ORIENTATION_LABELS = (("P", "A"), ("L", "R"), ("L", "R"))
# In inches. A fixed layout halves the drawing time.
FIGURE_WIDTH, LEFT_MARGIN, PANEL_WIDTH = 7.2, 0.6, 4.95
CAPTION_HEIGHT, MOTION_HEIGHT, CARPET_HEIGHT = 0.2, 0.75, 1.45


@mpl.rc_context(_STYLE)
def write_quality_figure(path: PathLike, run_name: str, run: RunIntermediate, is_simulated: bool) -> None:
    """Write a PNG file with a panel for each result that `run` contains."""
    record, arrays = run.record, run.arrays
    sections = {key.removeprefix("sections/"): arrays[key] for key in arrays if key.startswith("sections/")}
    rows = [row for row in ("scan", "atlas", "t1") if row in sections]
    reason = record.exclusion_reason
    title_lines = [run_name, *(textwrap.wrap(f"Excluded: {reason}", 115) if reason else [])]
    top = 0.1 + 0.16 * len(title_lines)
    height = top + len(rows) * (PANEL_WIDTH / 3 + CAPTION_HEIGHT) + 0.1
    height += (MOTION_HEIGHT if "displacement" in arrays else 0) + (
        CARPET_HEIGHT if "carpet" in arrays else 0
    )
    figure = Figure(figsize=(FIGURE_WIDTH, max(height, 1.0)))
    height = figure.get_figheight()

    def add_panel(gap: float, panel_height: float) -> Axes:
        nonlocal top
        top += gap + panel_height
        return figure.add_axes(
            (LEFT_MARGIN / FIGURE_WIDTH, 1 - top / height, PANEL_WIDTH / FIGURE_WIDTH, panel_height / height)
        )

    figure.text(0.01, 1 - 0.05 / height, "\n".join(title_lines), va="top")
    if is_simulated:
        figure.text(
            0.99, 0.02 / height, "SIMULATED DATA", ha="right", va="bottom", color=WARNING_COLOR, weight="bold"
        )
    x, y = (LEFT_MARGIN + PANEL_WIDTH + 0.1) / FIGURE_WIDTH, 1 - (top + CAPTION_HEIGHT) / height
    figure.text(x, y, "\n".join(format_measures(record)), va="top", size=7, linespacing=1.5)
    for row in rows:
        _plot_sections(add_panel(CAPTION_HEIGHT, PANEL_WIDTH / 3), row, sections, record)
    if "displacement" in arrays:
        _plot_motion(add_panel(0.15, MOTION_HEIGHT - 0.15), arrays["displacement"], arrays.get("kept"))
    if "carpet" in arrays:
        _plot_carpet(
            add_panel(0.1, CARPET_HEIGHT - 0.45), arrays["carpet"], "Voxels" if sections else "Signals"
        )
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=100, metadata={"Software": None})


def format_measures(record: RunRecord) -> Iterator[str]:
    measures = {
        "Route: {}": record.registration_route,
        "Misregistration: {:.1f} mm": record.misregistration,
        "Brain overlap (Dice): {:.2f}": record.overlap,
        "Tissue contrast: {:.2f}": record.contrast,
        "Brain in view: {:.0%}": record.fraction_in_view,
        "Atlas coverage: {:.0%}": min((record.coverage or {}).values(), default=None),
        "Echoes combined: {}": record.echo_count,
        "Mean FD: {:.2f} mm": record.mean_displacement,
        "Censored: {:.0%}": record.censored_fraction,
        "Volumes kept: {}": record.retained_count,
        "Degrees of freedom: {}": record.degrees_of_freedom,
    }
    return (template.format(value) for template, value in measures.items() if value is not None)


def _plot_sections(axes: Axes, row: str, sections: Mapping[str, np.ndarray], record: RunRecord) -> None:
    """Plot the three sections side by side, as one image."""
    background = np.hstack(list(sections["t1" if row == "t1" else "scan"]))
    image = np.dstack([np.clip(background / (np.percentile(background, 99.5) or 1), 0, 1)] * 3)
    if row == "atlas":
        labels = np.hstack(list(sections["atlas"])).astype(int)
        colors = mpl.colormaps["hsv"](labels * 0.618 % 1)[..., :3]  # consecutive labels get distant hues
        image = np.where(labels[..., None] > 0, 0.55 * image + 0.45 * colors, image)
    axes.imshow(np.clip(image, 0, 1), origin="lower", interpolation="bilinear")
    title, requested = {
        "scan": ("BOLD", ("brain", "white", "mask")),
        "atlas": (f"Atlas {min(record.atlas_spaces, default='')}", ()),
        "t1": ("Aligned T1", ("white", "mask")),
    }[row]
    contours = [key for key in requested if key in sections]
    for key in contours:
        fractions = np.hstack(list(sections[key]))
        if fractions.min() < 0.5 < fractions.max():
            axes.contour(
                fractions, [0.5], colors=CONTOURS[key][0], linewidths=0.55 if key == "white" else 0.8
            )
    caption = ", ".join([title, *(CONTOURS[key][1] for key in reversed(contours))])
    axes.text(0, 1.02, caption, size=7, va="bottom", transform=axes.transAxes)
    section_width = len(background)
    for index, (left, right) in enumerate(ORIENTATION_LABELS if row == "scan" else ()):
        axes.text(index * section_width + 2, 2, left, color="white", size=7)
        axes.text((index + 1) * section_width - 3, 2, right, color="white", size=7, ha="right")
    axes.set_axis_off()


def _plot_motion(axes: Axes, displacement: np.ndarray, retained_mask: np.ndarray | None) -> None:
    axes.plot(displacement, linewidth=0.8, color=LINE_COLOR)
    y_max = max(0.5, float(np.nan_to_num(displacement, posinf=0).max())) * 1.05
    if retained_mask is not None:
        axes.vlines(np.flatnonzero(~retained_mask), 0, y_max, color=WARNING_COLOR, alpha=0.4, linewidth=1.2)
    axes.set(xlim=(-0.5, len(displacement) - 0.5), ylim=(0, y_max), xticks=[], ylabel="FD (mm)")


def _plot_carpet(axes: Axes, series: np.ndarray, y_label: str) -> None:
    """Plot each voxel's standardised series before connembed's denoising (Power 2017)."""
    masked = np.ma.masked_invalid(series)
    if masked.count():
        z_scores = (masked - masked.mean(axis=0)) / np.maximum(masked.std(axis=0), 1e-12)
        axes.imshow(z_scores.T, cmap="gray", aspect="auto", vmin=-2.5, vmax=2.5, origin="lower")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Volume (removed ones are marked above)", ylabel=y_label, yticks=[])
