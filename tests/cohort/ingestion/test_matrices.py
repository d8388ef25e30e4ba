"""Precomputed matrices become correlations, and a file that differs excludes only its participant."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from connembed.cohort.ingestion.matrices import convert_to_correlations
from connembed.cohort.ingestion.records import FileLayout
from connembed.errors import InputError
from connembed.parsing.labeled_matrix import LabeledMatrix
from helpers.connectivity_files import apply_fisher, read_dataset, simulate_correlations, write_arrays_by_id
from helpers.errors import raises_issue
from helpers.studies import InProcess, simulate_signals, write_study
from helpers.user_files import run_check

MATRICES = [simulate_correlations(seed) for seed in range(8)]


def replace_edge(matrix, value, row=0, column=1):
    matrix = matrix.copy()
    matrix[row, column] = matrix[column, row] = value
    return matrix


def convert_matrix(values, measure):
    return convert_to_correlations(LabeledMatrix(values), FileLayout("time", 12, measure=measure))[0]


def test_named_matrices_are_aligned_and_runs_are_averaged_as_fisher_z(tmp_path):
    names = list("abcdefghijkl")
    pd.DataFrame(MATRICES[0], names, names).to_csv(tmp_path / "s1_run-1.csv")
    pd.DataFrame(MATRICES[1], names, names).iloc[::-1, ::-1].to_csv(tmp_path / "s1_run-2.csv")
    stored = InProcess(tmp_path, {"matrices": {"toy": str(tmp_path / "{id}_*.csv")}}, "connectivity").stored
    assert stored.regions["toy"].regions == names
    expected = np.tanh((apply_fisher(MATRICES[0], np.inf) + apply_fisher(MATRICES[1], np.inf)) / 2)
    assert_allclose(stored.load_recording("toy", 0).low, expected, atol=1e-6)


@pytest.mark.parametrize("measure", ["correlation", "fisher", "covariance", "precision", "partial"])
@pytest.mark.parametrize("fill_value", [0, np.nan])
def test_empty_row_is_a_missing_region(measure, fill_value):
    values = 0.1 + 0.9 * np.eye(12)
    values[3] = values[:, 3] = fill_value
    values[0, 1] = values[1, 0] = -0.1 * np.pi / 3
    missing_mask = np.isnan(convert_matrix(values * (0.5 if measure == "partial" else 1), measure))
    assert missing_mask[3].all() and missing_mask[:, 3].all() and missing_mask.sum() == 23


@pytest.mark.parametrize(
    ("values", "measure", "code"),
    [
        (replace_edge(MATRICES[0], np.nan), "correlation", "missing-edges"),
        (replace_edge(MATRICES[0], 1.5), "correlation", "out-of-range"),
        (replace_edge(MATRICES[0], 40), "fisher", "out-of-range"),
        (MATRICES[0] - np.eye(12), "precision", "measure-mismatch"),
        (MATRICES[0], "partial", "singular-matrix"),
        (np.linalg.inv(100 * MATRICES[0]).round(2), "precision", "singular-matrix"),
        (simulate_signals(0), "correlation", "wrong-setting"),
    ],
)
def test_invalid_matrix_is_rejected(values, measure, code):
    with raises_issue(code, error_type=InputError):
        convert_matrix(values, measure)


@pytest.mark.parametrize("index", [0, 5])
@pytest.mark.parametrize(
    ("outlier", "is_excluded"),
    [
        pytest.param(replace_edge(MATRICES[0], np.inf, 2, 2), False, id="one infinite diagonal cell"),
        pytest.param(np.triu(MATRICES[0]), False, id="triangle"),
        pytest.param(replace_edge(MATRICES[0], 1.5), True, id="one value over 1"),
        pytest.param(apply_fisher(0.5 * MATRICES[0], np.inf), True, id="fisher"),
        pytest.param(np.cov((simulate_signals(0) * np.linspace(0.3, 0.9, 12)).T), True, id="covariance"),
        pytest.param(simulate_signals(0), True, id="series"),
        pytest.param(MATRICES[0][:9], True, id="truncated"),
    ],
)
def test_one_file_does_not_change_how_the_others_are_read(tmp_path, outlier, is_excluded, index):
    matrices = [*MATRICES[:index], outlier, *MATRICES[index + 1 :]]
    series_by_id, reasons = read_dataset(tmp_path, write_arrays_by_id(tmp_path, matrices))
    assert list(reasons) == [f"s{index:02}"] * is_excluded
    assert all(reason.startswith(f"s{index:02}.npy: ") for reason in reasons.values())
    for participant_id, series in series_by_id.items():
        seed = int(participant_id[1:])
        assert_allclose(series.low, MATRICES[0 if seed == index else seed], atol=1e-9)


def test_check_states_the_measure_and_rejects_the_dynamic_view(tmp_path):
    cohort = write_study(tmp_path, timeseries=None)
    cohort |= write_arrays_by_id(tmp_path, map(simulate_correlations, range(24)))
    result = run_check(tmp_path, cohort)
    assert result.study.datasets["toy"].layouts["toy"].description in result.text
    assert "read as correlations" in result.text
    assert "dynamic" in run_check(tmp_path, cohort | {"methods": ["dynamic-ridge"]}).problems
