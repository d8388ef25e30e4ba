"""The contents of the figures."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.metrics import roc_auc_score

from connembed.cohort.region_table import Region
from connembed.report.figures.anatomy import plot_connections, plot_networks
from connembed.report.figures.glass_brain import draw_glass_brains
from connembed.report.figures.labels import LabelFormatter
from connembed.report.figures.overview import compute_region_order, plot_matrices
from connembed.report.figures.scores import FALSE_POSITIVE_RATES, compute_mean_roc, plot_sites
from connembed.report.figures.style import save_figure
from connembed.results.pooled import PooledScores
from helpers.reports import BINARY_OUTCOME

REGION_NAMES = [
    "9.46",
    "1e3",
    r"$\notacommand$",
    "A region whose name goes on for much too long, on the left side, part 2",
]
CONNECTIONS = pd.DataFrame({"first": ["0", "2"], "second": ["1", "3"], "pattern": [0.2, -0.1]})


def save_and_list_texts(figure, directory):
    """Assert that no text crosses the figure's edge. A missing glyph warns, which fails the test."""
    save_figure(figure, directory / "figure")
    bounds = figure.get_tightbbox()
    assert (bounds.min > -0.01).all() and (bounds.max < figure.get_size_inches() + 0.01).all()
    return [text.get_text() for text in figure.findobj(Text)]


def test_site_names_without_glyphs_get_placeholders(tmp_path):
    sites = pd.DataFrame(
        {"site": ["北京大学", "复旦", "Zürich $1$"], "n": [9, 8, 7], "auc": 0.7, "method": "cpm"}
    )
    format_label = LabelFormatter()
    texts = save_and_list_texts(plot_sites(sites, ["cpm"], BINARY_OUTCOME, format_label), tmp_path)
    assert format_label.placeholders == {"复旦": "[1]", "北京大学": "[2]"}
    assert {"[1] (n = 8)", "[2] (n = 9)", "Zürich $1$ (n = 7)"} <= set(texts)


@pytest.mark.parametrize("centre", [(0, 0, 0), None], ids=["brain", "ring"])
def test_region_names_are_drawn_literally(tmp_path, centre):
    regions = [Region(str(i), name, None, centre) for i, name in enumerate(REGION_NAMES)]
    texts = save_and_list_texts(plot_connections(CONNECTIONS, regions, LabelFormatter()), tmp_path)
    assert set(REGION_NAMES[:3]) <= set(texts)
    assert any(text.startswith("A region") and text.endswith("part 2") for text in texts)


def test_connections_join_region_centres_and_are_red_if_positive():
    centres = np.array([[-40, -60, 20], [10, 50, -5], [30, 0, 60], [30, 0, 60]])
    regions = [Region(str(i), f"R{i}", None, tuple(centre)) for i, centre in enumerate(centres)]
    figure = plot_connections(CONNECTIONS, regions, LabelFormatter())
    for axes, coordinate_indices in zip(figure.axes[:3], ([1, 2], [0, 2], [0, 1]), strict=True):
        positive, negative = axes.lines[:2]
        assert (positive.get_xydata() == centres[:2, coordinate_indices]).all()
        assert np.argmax(positive.get_color()[:3]) == 0 and np.argmax(negative.get_color()[:3]) == 2
        positions = {text.get_text(): np.array(text.get_position()) for text in axes.texts}
        assert np.linalg.norm(positions["3"] - positions["4"]) > 8  # these two regions share a centre


def test_glass_brain_outlines_span_the_mni_brain():
    mni_bounds = np.array([[-72, 72], [-106, 73], [-72, 82]])  # of x, y and z, in mm
    panels = draw_glass_brains(Figure(), (0, 0, 1, 1))
    assert [indices for indices, _ in panels] == [[1, 2], [0, 2], [0, 1]]
    for coordinate_indices, axes in panels:
        vertices = np.vstack([patch.get_path().vertices for patch in axes.patches])
        bounds = np.column_stack([vertices.min(axis=0), vertices.max(axis=0)])
        assert bounds == pytest.approx(mni_bounds[coordinate_indices], abs=6)
        assert len(axes.patches) < 20


def test_nilearn_is_not_imported_until_a_brain_is_drawn():
    program = "import sys, connembed.report.figures.anatomy; sys.exit('nilearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_matrices_are_ordered_by_network_and_by_clustering(tmp_path):
    modules = np.arange(12) % 3
    mean = (modules[:, None] == modules) + np.random.default_rng(0).normal(0, 0.05, (12, 12))
    regions = [Region(str(i), str(i)) for i in range(12)]
    assert np.count_nonzero(np.diff(modules[compute_region_order(regions, mean)])) == 2
    networks = ["Ventral attention", None, "Default", "Default"] * 3
    regions = [region._replace(network=network) for region, network in zip(regions, networks, strict=True)]
    order = compute_region_order(regions, mean)
    assert [networks[index] for index in order] == ["Default"] * 6 + ["Ventral attention"] * 3 + [None] * 3
    figure = plot_matrices({"mean": mean, "difference": -mean}, regions, LabelFormatter())
    assert (figure.axes[1].images[0].get_array() == -mean[np.ix_(order, order)]).all()
    assert {"Default", "Ventral attention", "no network"} <= set(save_and_list_texts(figure, tmp_path))


def test_network_matrix_is_symmetric(tmp_path):
    pairs = {"first_network": ["A", "A", "B"], "second_network": ["A", "B", "B"], "pattern": [0.0, 0.2, -0.2]}
    figure = plot_networks(pd.DataFrame(pairs).assign(towards="ASD"), LabelFormatter())
    colours = figure.axes[0].images[0].get_array()
    assert (colours[0, 1] == colours[1, 0]).all() and colours[0, 1, 0] > colours[1, 1, 0]
    assert "Towards ASD" in save_and_list_texts(figure, tmp_path)


def test_area_under_the_mean_roc_curve_equals_the_auc():
    y = np.arange(300) % 2
    scores = np.round(y + np.random.default_rng(0).normal(size=300))[:, None]  # rounding creates ties
    folds = [np.arange(60), np.arange(60, 300)]
    pooled = PooledScores(BINARY_OUTCOME, np.arange(300), np.arange(300), y, scores, scores)
    curve = compute_mean_roc(pooled, folds, weight_by_size=True)
    expected = np.average([roc_auc_score(y[fold], scores[fold]) for fold in folds], weights=[60, 240])
    assert np.trapezoid(curve, FALSE_POSITIVE_RATES) == pytest.approx(expected, abs=0.002)
