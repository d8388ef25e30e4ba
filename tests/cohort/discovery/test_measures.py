"""All files determine the measure and the edge order, and an ambiguous one needs a setting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import logm

from helpers.connectivity_files import (
    apply_fisher,
    compute_partial_correlations,
    plan_dataset,
    read_dataset,
    simulate_correlations,
    write_arrays_by_id,
)
from helpers.errors import raises_issue
from helpers.studies import simulate_signals

MATRICES = [simulate_correlations(seed) for seed in range(8)]
SCALES = np.outer(np.arange(1, 13), np.arange(1, 13))


def invert_after_global_regression(seed):
    """Such a precision matrix is positive on average, as a covariance matrix is."""
    series = simulate_signals(seed)
    residuals = series - series.mean(axis=1, keepdims=True)
    return np.linalg.inv(np.cov(residuals.T) + 0.05 * np.eye(12))


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda r: r, "correlation"),
        (lambda r: r - np.eye(12), "correlation"),
        (lambda r: r * 60 / 59, "correlation"),
        (lambda r: r * SCALES, "covariance"),
        (lambda r: r * SCALES * 1e-9, "covariance"),
        *((lambda r, d=diagonal: apply_fisher(r, d), "fisher") for diagonal in (0, 1, 4, np.inf, np.nan)),
        (lambda r: apply_fisher(0.5 * r, np.tile([18.37, 18.71, np.inf], 4)), "fisher"),
    ],
)
def test_content_determines_the_measure(tmp_path, transform, expected):
    cohort = write_arrays_by_id(tmp_path, map(transform, MATRICES))
    assert plan_dataset(tmp_path, cohort).layouts["toy"].measure == expected


@pytest.mark.parametrize("index", [0, 29, 47])
def test_any_file_can_prove_fisher_z(tmp_path, index):
    matrices = [apply_fisher(0.6 * simulate_correlations(seed)) for seed in range(48)]
    matrices[index][0, 1] = matrices[index][1, 0] = 1.2
    series_by_id, reasons = read_dataset(tmp_path, write_arrays_by_id(tmp_path, matrices))
    assert not reasons
    assert_allclose([series.low for series in series_by_id.values()], np.tanh(matrices) + np.eye(12))


@pytest.mark.parametrize(
    ("matrices", "file_name"),
    [
        pytest.param([np.linalg.inv(r * SCALES) for r in MATRICES], "{id}.npy", id="precision"),
        pytest.param(
            list(map(invert_after_global_regression, range(8))), "{id}.npy", id="positive precision"
        ),
        pytest.param(list(map(compute_partial_correlations, MATRICES)), "{id}.npy", id="partial"),
        pytest.param([r * SCALES for r in MATRICES], "{id}_precision.npy", id="contradicting name"),
        pytest.param(
            [apply_fisher(MATRICES[0]), *(r - np.eye(12) for r in MATRICES)],
            "{id}.npy",
            id="one among strong",
        ),
    ],
)
def test_ambiguous_measure_needs_the_setting(tmp_path, matrices, file_name):
    with raises_issue("ambiguous-measure", "s00", "matrix_values"):
        plan_dataset(tmp_path, write_arrays_by_id(tmp_path, matrices, file_name=file_name))


def test_unsupported_measure_stops_the_run(tmp_path):
    with raises_issue("unsupported-measure", "features"):
        plan_dataset(tmp_path, write_arrays_by_id(tmp_path, [900 * apply_fisher(r) for r in MATRICES]))


def test_tangent_matrices_need_the_setting_and_are_exponentiated(tmp_path):
    scales = np.geomspace(0.3, 3, 12)
    cohort = write_arrays_by_id(tmp_path, [logm(r * np.outer(scales, scales)) for r in MATRICES])
    with raises_issue("ambiguous-measure", "s00", "matrix_values"):
        plan_dataset(tmp_path, cohort)
    series_by_id, _ = read_dataset(tmp_path, cohort | {"matrix_values": "tangent"})
    assert_allclose([series.low for series in series_by_id.values()], MATRICES, atol=1e-5)


def test_weak_edges_need_the_edge_order(tmp_path):
    weak_matrices = [0.2 * r + 0.8 * np.eye(12) for r in MATRICES]
    cohort = write_arrays_by_id(tmp_path, [r[np.tril_indices(12, -1)] for r in weak_matrices])
    cohort["matrix_values"] = "correlation"
    with raises_issue("ambiguous-edge-order", "s00.npy", "edge_order"):
        plan_dataset(tmp_path, cohort)
    assert_allclose(read_dataset(tmp_path, cohort | {"edge_order": "lower"})[0]["s03"].low, weak_matrices[3])


def simulate_networks(seed):
    """Return the correlations of 24 regions in three networks."""
    rng = np.random.default_rng(seed)
    return np.corrcoef(2 * rng.normal(size=(3, 150)).repeat(8, axis=0) + rng.normal(size=(24, 150)))


NETWORKS = [simulate_networks(seed) for seed in range(8)]
HOLLOW_NETWORKS = [r - np.diag(r.diagonal()) for r in NETWORKS]


@pytest.mark.parametrize(
    ("matrices", "file_name"),
    [
        pytest.param([1 - r for r in NETWORKS], "{id}.npy", id="distance"),
        pytest.param([1 - np.abs(r) for r in NETWORKS], "{id}.npy", id="absolute distance"),
        pytest.param([*np.arctanh(HOLLOW_NETWORKS[:7]), HOLLOW_NETWORKS[7]], "{id}.npy", id="one r among z"),
        pytest.param([*np.arctanh(HOLLOW_NETWORKS[:4]), *HOLLOW_NETWORKS[4:]], "{id}.npy", id="two sites"),
        *(
            pytest.param([0.6 * r for r in HOLLOW_NETWORKS], name, id=name)
            for name in ("{id}_fisherz.npy", "{id}_z.npy", "zmat_{id}.npy")
        ),
    ],
)
def test_contradicted_conclusion_needs_the_setting(tmp_path, matrices, file_name):
    with raises_issue("ambiguous-measure", "s00", "matrix_values"):
        plan_dataset(tmp_path, write_arrays_by_id(tmp_path, matrices, file_name=file_name))


@pytest.mark.parametrize("transform", [lambda r: r.round(1), lambda r: r * (r > 0), lambda r: r * (r > 0.79)])
def test_rounded_or_thresholded_matrices_are_correlations(tmp_path, transform):
    cohort = write_arrays_by_id(tmp_path, map(transform, HOLLOW_NETWORKS))
    assert plan_dataset(tmp_path, cohort).layouts["toy"].measure == "correlation"


def test_vectors_in_the_other_order_are_excluded(tmp_path):
    indices = [np.tril_indices(24, -1)] * 2 + [np.triu_indices(24, 1)] * 6
    cohort = write_arrays_by_id(tmp_path, [r[index] for r, index in zip(NETWORKS, indices, strict=True)])
    with raises_issue("mixed-edge-orders", "6", "2"):
        plan_dataset(tmp_path, cohort)
    series_by_id, reasons = read_dataset(tmp_path, cohort | {"edge_order": "upper"})
    assert list(reasons) == ["s00", "s01"]
    assert "edge_order: lower" in reasons["s00"]
    assert_allclose(series_by_id["s02"].low, NETWORKS[2])
