"""The connectivity matrices and views, against their definitions."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import expm, logm

from connembed.connectivity import Connectivity, high_order, low_order
from connembed.connectivity.dynamic import cluster_edges, compute_edge_time_courses, correlate_clusters
from connembed.connectivity.matrices import (
    compute_associated,
    compute_matrix_logarithm,
    vectorize_upper_triangle,
)
from connembed.connectivity.views import VIEWS
from connembed.errors import InputError
from helpers.errors import raises_issue
from helpers.studies import InProcess, simulate_signals, write_series, write_study

SERIES = simulate_signals(0, regions=9)


def load_recordings(study):
    return [study.stored.load_recording("toy", row) for row in range(len(study.stored.participants))]


def correlate_profiles_by_loop(first, second):
    region_count = len(first)
    matrix = np.zeros((region_count, region_count))
    for i in range(region_count):
        for j in set(range(region_count)) - {i}:
            other_regions = [k for k in range(region_count) if k not in (i, j)]
            matrix[i, j] = np.corrcoef(
                np.arctanh(first[i, other_regions]), np.arctanh(second[j, other_regions])
            )[0, 1]
    return matrix


def test_low_order_equals_pearson_correlation():
    assert_allclose(low_order(SERIES), np.corrcoef(SERIES.T), atol=1e-12)


def test_high_order_and_associated_match_the_reference_loop():
    low = np.corrcoef(SERIES.T)
    high = correlate_profiles_by_loop(low, low)
    assert_allclose(high_order(SERIES), high, atol=1e-10)
    asymmetric = correlate_profiles_by_loop(low, high)
    assert_allclose(
        compute_associated(low_order(SERIES), high_order(SERIES)), (asymmetric + asymmetric.T) / 2, atol=1e-10
    )


def test_logarithm_matches_scipy():
    low = low_order(SERIES)
    assert_allclose(compute_matrix_logarithm(low, 0.5), logm(low + 0.5 * np.eye(9)), atol=1e-10)


@pytest.mark.parametrize("value", [0, 0.1, 9000.7, np.nan])
@pytest.mark.parametrize(
    "matrix", [low_order, high_order, lambda series: compute_matrix_logarithm(low_order(series), 1)]
)
def test_a_constant_region_is_missing_and_affects_no_other(matrix, value):
    actual = matrix(np.insert(SERIES, 3, value, axis=1))
    assert np.isnan(actual[3]).all() and np.isnan(actual[:, 3]).all()
    assert_allclose(np.delete(np.delete(actual, 3, 0), 3, 1), matrix(SERIES), atol=1e-12)


def test_identical_regions_stay_finite_and_too_few_raise_an_error():
    assert np.isfinite(high_order(np.repeat(SERIES[:, :1], 6, axis=1))).all()
    with raises_issue("too-few-regions", 4, error_type=InputError):
        high_order(SERIES[:, :4])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations(range(9)), st.floats(1e-6, 1e6), st.floats(-1e5, 1e5))
def test_matrices_are_invariant_to_region_order_scale_and_offset(order, scale, offset):
    changed = scale * (SERIES[:, order] * np.arange(1, 10) + offset)
    for matrix in (low_order, high_order):
        assert_allclose(matrix(changed), matrix(SERIES)[np.ix_(order, order)], atol=1e-7)


def test_tangent_matches_its_definition(tmp_path):
    scans = load_recordings(InProcess(tmp_path, write_study(tmp_path, 6), "connectivity"))
    regularised = [scan.low + np.eye(12) for scan in scans]
    whitening = expm(-np.mean([logm(matrix) for matrix in regularised[:5]], axis=0) / 2)
    actual = VIEWS["tangent"].compute_vector(scans[5], VIEWS["tangent"].fit(scans[:5]))
    assert_allclose(actual, vectorize_upper_triangle(logm(whitening @ regularised[5] @ whitening)), atol=1e-6)


def test_dynamic_matches_its_definition_and_a_short_scan_is_missing(tmp_path):
    cohort = write_study(tmp_path, 4)
    write_series(tmp_path / "rois" / "s03.1D", simulate_signals(3, volumes=25))
    study = InProcess(tmp_path, cohort, "connectivity")
    scans = load_recordings(study)
    clusters = cluster_edges(scans)
    courses = np.array(
        [vectorize_upper_triangle(np.corrcoef(simulate_signals(0)[i : i + 30].T)) for i in range(0, 31, 5)]
    )
    means = [courses[:, clusters == c].mean(axis=1) for c in range(clusters.max() + 1)]
    assert_allclose(
        np.tanh(correlate_clusters(scans[0], clusters)),
        vectorize_upper_triangle(np.corrcoef(means)),
        atol=1e-3,
    )
    assert np.isnan(correlate_clusters(scans[3], clusters)).all()
    assert "s03\tonly 25 volumes" in Path(study.paths.notes).read_text()


@pytest.mark.parametrize(
    ("scans", "code"),
    [([], "invalid-shape"), (SERIES, "invalid-shape"), ([SERIES, SERIES.T], "region-count-mismatch")],
)
@pytest.mark.parametrize("equalise", [True, False])
def test_scans_of_an_invalid_shape_raise_an_error(scans, code, equalise):
    with raises_issue(code, error_type=InputError):
        Connectivity(equalise=equalise).fit(scans)


def test_no_window_spans_two_runs():
    assert len(compute_edge_time_courses([SERIES[:34], SERIES[:29], SERIES[:35]])) == 1 + 0 + 2
