"""Splits, scores, tables, claims and the plan."""

import subprocess
import sys
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from connembed.benchmark import neighbours, plan, protocol, results
from connembed.benchmark.description import format_label_budget, format_methods_paragraph
from connembed.benchmark.methods import METHODS
from connembed.benchmark.protocol import RoundScore, SplitScore
from connembed.benchmark.splits import draw_splits
from connembed.datasets import images
from connembed.datasets.download import fetch_files
from connembed.embedding.semisupervised import base
from connembed.errors import StudyError
from connembed.report.figures.benchmarks import plot_benchmark_figures
from helpers.errors import raises_issue
from helpers.feature_sets import make_benchmark_config, simulate_blobs

VALUES, LABELS = simulate_blobs(gap=1)
SPLITS = {0.2: draw_splits(LABELS, 0.2, 3, seed=0)}


def test_splits_respect_the_budget_and_hide_at_least_one_row_per_class():
    labels = np.repeat([0, 1, 2, 3, -1], [72, 20, 2, 1, 5])
    for budget, counts in ((0.2, [14, 4, 1, 1]), (0.99, [71, 19, 1, 1]), (1, [1] * 4), (3, [3, 3, 1, 1])):
        masks = draw_splits(labels, budget, 4, seed=0)
        assert [np.bincount(labels[mask]).tolist() for mask in masks] == [counts] * 4
    masks = draw_splits(labels, 0.2, 4, seed=0)
    assert len(np.unique(np.vstack([masks, draw_splits(labels, 0.2, 4, seed=1)]), axis=0)) == 8
    np.testing.assert_array_equal(masks[:2], draw_splits(labels, 0.2, 2, seed=0))


@pytest.mark.parametrize("repeats", [3, 70], ids=["a search in each split", "ranked neighbours"])
def test_the_score_is_scikit_learns_nearest_neighbour_on_the_hidden_rows(monkeypatch, repeats):
    monkeypatch.setattr(protocol, "CACHED_NEIGHBOUR_COUNT", 4)
    labels = np.where(np.arange(60) % 9 == 0, -1, LABELS)
    masks = draw_splits(labels, 0.2, repeats, seed=0)
    scores, _ = protocol.score_method("raw", VALUES, labels, {0.2: masks}, [2])
    for row, visible_labels in zip(scores, masks, strict=True):
        hidden = ~visible_labels & (labels >= 0)
        model = KNeighborsClassifier(1).fit(VALUES[visible_labels], labels[visible_labels])
        assert row.accuracy == model.score(VALUES[hidden], labels[hidden])


def test_one_search_gives_the_nearest_label_at_every_dimension(monkeypatch):
    monkeypatch.setattr(neighbours, "BATCH_SIZE", 8)
    visible_labels = np.where(SPLITS[0.2][0], LABELS, -1)
    for dim, predictions in neighbours.assign_nearest_labels_by_dimension(
        VALUES, visible_labels, [1, 2, 5, 9, 12]
    ).items():
        model = KNeighborsClassifier(1).fit(
            VALUES[visible_labels >= 0, :dim], visible_labels[visible_labels >= 0]
        )
        np.testing.assert_array_equal(predictions, model.predict(VALUES[:, :dim]))


@pytest.mark.parametrize("budget", [1, 0.2])
@pytest.mark.parametrize("method", METHODS)
def test_changing_hidden_labels_changes_no_embedding(monkeypatch, method, budget):
    scored, classify = [], protocol.classify_rows
    monkeypatch.setattr(
        protocol,
        "classify_rows",
        lambda fit, visible_labels: scored.extend(fit.embeddings.values()) or classify(fit, visible_labels),
    )
    masks = draw_splits(LABELS, budget, 1, seed=0)
    true, false = (
        protocol.score_method(method, VALUES, labels, {budget: masks}, [2])[0]
        for labels in (LABELS, np.where(masks[0], LABELS, (LABELS + 1) % 3))
    )
    np.testing.assert_array_equal(*scored)
    assert true[0].accuracy != false[0].accuracy


@pytest.mark.parametrize("method", ["sr-ssdr", "sr-ssdr-extended"])
def test_shuffled_labels_give_chance(method):
    values, labels = simulate_blobs(per_class=100)
    labels = np.random.default_rng(0).permutation(labels)
    scores, _ = protocol.score_method(method, values, labels, {0.2: draw_splits(labels, 0.2, 5, 0)}, [2])
    assert np.mean([row.accuracy for row in scores]) == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize(("method", "learn_count"), [("sr-ssdr", 3), ("lpp", 1)])
def test_work_that_needs_no_labels_is_done_once(monkeypatch, method, learn_count):
    calls = []
    for name in ("prepare", "learn"):
        original_method = getattr(base.Embedding, name)
        monkeypatch.setattr(
            base.Embedding,
            name,
            lambda *arguments, n=name, f=original_method: calls.append(n) or f(*arguments),
        )
    protocol.score_method(method, VALUES, LABELS, SPLITS, [1, 2])
    assert calls == ["prepare"] + ["learn"] * learn_count


def make_scores(method, by_dim, budget=0.2):
    return [
        SplitScore(budget, method, split, dim, accuracy, 4)
        for dim, accuracies in by_dim.items()
        for split, accuracy in enumerate(accuracies)
    ]


def test_the_summary_and_claims_keep_the_fixed_dimension_apart_from_the_best():
    scores = make_scores("pca", {2: [0.95, 0.96, 0.97], 5: [0.5, 0.61, 0.7]}) + make_scores(
        "lpp", {5: [0.7, 0.81, 0.9]}
    )
    scores += make_scores("sr-ssdr", {5: [0.6, 0.7, 0.8]}) + make_scores("npe", {5: [0.8, 0.7, 0.6]})
    scores = pd.DataFrame(scores + make_scores("raw", {9: [1] * 3}))
    summary = results.build_summary_table("set", scores, 5).set_index("method")
    assert summary.loc["pca", ["dim", "best_dim", "best_accuracy"]].tolist() == pytest.approx([5, 2, 0.96])
    assert (summary.loc["sr-ssdr", "sd"], summary.loc["raw", "dim"]) == pytest.approx((0.1, 9))
    verdicts = results.build_claim_table("set", scores, 5).set_index("comparison")["verdict"].to_dict()
    assert verdicts == {"sr-ssdr - pca": "held", "sr-ssdr - lpp": "reversed", "sr-ssdr - npe": "not shown"}


def test_a_fit_that_has_stopped_still_counts_in_later_rounds():
    steps = [(0, 1, 0.5, np.nan), (0, 2, 0.5, 0), (1, 1, 0.6, np.nan), (1, 2, 0.7, 0.2), (1, 3, 0.9, 0.2)]
    table = results.build_round_table(
        "set", pd.DataFrame(RoundScore(0.2, "sr-ssdr", *step) for step in steps)
    )
    np.testing.assert_allclose(
        table[["round", "accuracy", "changed", "settled"]],
        [[1, 0.55, np.nan, 0], [2, 0.6, 0.1, 0.5], [3, 0.7, 0.1, 0.5]],
    )


def test_a_set_with_nothing_to_hide_gives_empty_tables_and_figures_that_say_so():
    scores, rounds = pd.DataFrame(columns=SplitScore._fields), pd.DataFrame(columns=RoundScore._fields)
    tables = results.build_curve_table("set", scores), results.build_summary_table("set", scores, 5)
    tables += (results.build_round_table("set", rounds),)
    assert all(table.empty for table in (*tables, results.build_claim_table("set", scores, 5)))
    figures = dict(plot_benchmark_figures("set", [1], ["labels", "ablations", "convergence"], *tables))
    assert [figure.axes[0].texts[0].get_text() for figure in figures.values()] == ["Nothing scored"] * 4


def test_count_methods_limits_what_runs_and_is_drawn_at_whole_numbers(tmp_path):
    config = make_benchmark_config(dataset="digits", labelled=[0.01, 3, 1], methods=["pca", "poisson"])
    assert plan.list_figure_suffixes(config) == ["1-per-class", "3-per-class", "1", "labels"]
    config = config.apply_overrides(count_methods=["poisson"])
    benchmark_plan = plan.plan_benchmark("set", config, tmp_path)
    assert benchmark_plan.jobs == {"baselines": {"pca": [0.01], "poisson": [1, 3, 0.01]}}
    assert "1 and 3 labels a class, and 1% of each class labelled" in benchmark_plan.summary
    assert plan.list_figure_suffixes(config) == ["1", "labels"]
    assert "With 1 and 3 labels a class, we ran only poisson." in format_methods_paragraph(
        config, benchmark_plan.methods
    )


def test_label_budgets_are_formatted():
    expected = ["20% of each class labelled", "1 label a class", "5 labels a class"]
    assert [format_label_budget(value) for value in (0.2, 1, 5.0)] == expected


@pytest.mark.parametrize(
    ("arguments", "code", "offending_value"),
    [
        ({}, "invalid-source", "benchmarks.set"),
        ({"dataset": "digits", "path": __file__}, "invalid-source", "benchmarks.set"),
        ({"path": "absent.mat"}, "missing-file", "absent.mat"),
        ({"path": __file__}, "unsupported-file-type", __file__),
        ({"dataset": "digits", "methods": ["pca", "tsne"]}, "unknown-method", "tsne"),
        ({"dataset": "digits", "methods": ["pca"], "count_methods": ["lda"]}, "unknown-method", "lda"),
        ({"dataset": "digits", "labelled": [12.5]}, "invalid-label-budget", 12.5),
        ({"dataset": "digits", "features": "contours"}, "contours-need-images", "benchmarks.set"),
    ],
)
def test_an_invalid_config_is_reported(tmp_path, arguments, code, offending_value):
    with raises_issue(code, offending_value):
        plan.plan_benchmark("set", make_benchmark_config(**arguments), tmp_path)


def test_the_plan_notices_a_renamed_image_and_a_dangling_link(tmp_path):
    (tmp_path / "cat-1.png").touch()
    benchmark_plan = partial(plan.plan_benchmark, "set", make_benchmark_config(path=str(tmp_path)), tmp_path)
    before = benchmark_plan().files
    (tmp_path / "cat-1.png").rename(tmp_path / "dog-1.png")
    assert benchmark_plan().files != before
    (tmp_path / "dog-2.png").symlink_to("absent")
    with raises_issue("broken-link", "dog-2.png"):
        benchmark_plan()


def test_planning_avoids_slow_imports():
    code = "import sys, connembed.benchmark.plan; print({'scipy', 'pandas', 'PIL'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "cached"), [("coil20", "coil20/COIL20.mat"), ("mpeg7", "mpeg7/MPEG7dataset.zip")]
)
def test_a_built_in_set_is_downloaded_to_where_the_plan_reads_it(tmp_path, monkeypatch, name, cached):
    (tmp_path / "served").write_bytes(b"content")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        source = images.SOURCES[name]._replace(url=f"http://127.0.0.1:{server.server_port}/served")
        monkeypatch.setitem(images.SOURCES, name, source)
        with pytest.raises(StudyError, match=source.sha256):
            fetch_files(plan.list_downloads(make_benchmark_config(dataset=name), tmp_path))
        monkeypatch.setitem(images.SOURCES, name, source._replace(sha256=sha256(b"content").hexdigest()))
        fetch_files(plan.list_downloads(make_benchmark_config(dataset=name), tmp_path))
        server.shutdown()
    assert plan.plan_benchmark(name, make_benchmark_config(dataset=name), tmp_path).path == str(
        tmp_path / cached
    )
    assert (tmp_path / cached).read_bytes() == b"content"
