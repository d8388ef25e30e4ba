"""The shared figure style: legible at column width, with a colour-blind-safe palette."""

import logging
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from connembed.storage.formats import PathLike, write_atomically

COLUMN_WIDTH, PAGE_WIDTH = 3.5, 7.2  # inches
DPI = 200
# Okabe and Ito's palette, without its yellow, and two of Paul Tol's colours.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255", "#999933")
MARKERS = "osD^vP*Xh<>"
DIVERGING_COLOURMAP = "RdBu_r"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": "0.65", "lw": 0.8}  # marks chance or equality
MAX_VECTOR_POINT_COUNT = 1000  # a larger scatter plot is rasterised, with smaller markers

mpl.rcParams.update(
    {
        "font.size": 8,
        "axes.titlesize": 8,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=COLOURS),
        "lines.linewidth": 1.2,
        "lines.markersize": 3,
        "pdf.fonttype": 42,  # TrueType, which journals require
        "axes.unicode_minus": False,  # True would embed the font twice in each PDF
        "text.parse_math": False,  # a dollar sign in a user's label is literal
        "axes.formatter.use_mathtext": False,
    }
)
logging.getLogger("fontTools").setLevel(logging.WARNING)  # INFO logs about 100 lines for each PDF


def create_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def create_panel_row(panel_count: int, height: float) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes, each COLUMN_WIDTH wide unless the total would exceed PAGE_WIDTH."""
    figure = create_figure(min(COLUMN_WIDTH * panel_count, PAGE_WIDTH), height)
    return figure, list(figure.subplots(1, panel_count, squeeze=False)[0])


def get_series_style(index: int) -> dict[str, Any]:
    """Return the colour and marker of data series `index`."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def draw_scatter(
    axes: Axes,
    x: ArrayLike,
    y: ArrayLike,
    series_index: int = 0,
    alpha: float = 0.5,
    label: str | None = None,
) -> None:
    (points,) = axes.plot(
        x, y, ls="", alpha=alpha, mew=0, ms=3.5, label=label, **get_series_style(series_index)
    )
    if len(points.get_path()) > MAX_VECTOR_POINT_COUNT:
        points.set(markersize=1.5, rasterized=True)


def save_figure(figure: Figure, stem: PathLike, simulated: bool = False) -> None:
    """Write `stem`.png and `stem`.pdf, without metadata that varies between runs."""
    if simulated:
        figure.supxlabel("SIMULATED DATA", x=0.99, ha="right", color=COLOURS[1], size=8)
    figure.set_dpi(DPI)
    if layout := figure.get_layout_engine():  # `savefig` would repeat the layout for each format
        layout.execute(figure)
        figure.set_layout_engine(None)
    with write_atomically(Path(f"{stem}.png")) as temporary_path:
        figure.savefig(temporary_path, dpi=DPI, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    with write_atomically(Path(f"{stem}.pdf")) as temporary_path:
        figure.savefig(temporary_path, dpi=DPI, metadata={"CreationDate": None})
