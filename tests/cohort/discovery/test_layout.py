"""All files determine whether they are series or matrices, and their orientation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from connembed.core import limits
from connembed.parsing import matrix_content
from helpers.connectivity_files import (
    plan_dataset,
    read_dataset,
    simulate_correlations,
    write_arrays_by_id,
    write_netcc,
)
from helpers.errors import raises_issue
from helpers.studies import simulate_signals, write_series, write_study
from helpers.user_files import write_atlas

VOLUME_COUNTS = (78, 316, 100, 78, 120, 90)
MATRIX = simulate_correlations(0)


def write_shapes(directory, shapes, file_name="{id}.npy"):
    arrays = [simulate_signals(seed, 1.0, *shape) for seed, shape in enumerate(shapes)]
    return write_arrays_by_id(directory, arrays, "timeseries", file_name)


@pytest.mark.parametrize(
    ("shapes", "file_name", "atlas_size", "expected"),
    [
        ([(12, count) for count in VOLUME_COUNTS], "{id}.npy", 0, "regions"),
        ([(count, 12) for count in VOLUME_COUNTS], "{id}.npy", 0, "time"),
        ([(78, 11), *((count, 12) for count in VOLUME_COUNTS)], "{id}.npy", 0, "time"),
        ([(12, 60)] * 6, "{id}.npy", 12, "regions"),
        ([(60, 12)] * 6, "{id}.npy", 12, "time"),
        ([(60, 12)] * 6, "ROISignals_{id}.txt", 0, "time"),
        ([(12, 60)] * 6, "ROISignals_{id}.txt", 12, "regions"),
    ],
)
def test_shapes_atlas_or_tool_determine_the_orientation(tmp_path, shapes, file_name, atlas_size, expected):
    cohort = write_shapes(tmp_path, shapes, file_name)
    if atlas_size:
        cohort["atlases"] = {"toy": {"image": str(write_atlas(tmp_path / "a.nii", range(1, atlas_size + 1)))}}
    assert plan_dataset(tmp_path, cohort).layouts["toy"][:2] == (expected, 12)


@pytest.mark.parametrize("shapes", [[(12, 60)] * 6, [(12, 60)] * 5 + [(11, 60)], [(12, 12)] * 6])
def test_ambiguous_orientation_needs_the_setting(tmp_path, shapes):
    with raises_issue("ambiguous-orientation", "s00.npy", "rows"):
        plan_dataset(tmp_path, write_shapes(tmp_path, shapes))


def test_one_transposed_file_does_not_transpose_the_others(tmp_path):
    cohort = write_study(tmp_path, 4, positive=None)
    np.savetxt(tmp_path / "rois" / "s00.1D", simulate_signals(0).T)
    series_by_id, _ = read_dataset(tmp_path, cohort)
    assert_allclose(
        [series.values for series in series_by_id.values()], list(map(simulate_signals, range(4))), atol=1e-5
    )


def test_square_series_of_any_scale_are_series(tmp_path):
    arrays = [
        scale * simulate_signals(seed, 1.0, 12, 12) + offset
        for seed, (scale, offset) in enumerate([(1e-6, 0), (1, 9e3)])
    ]
    cohort = write_arrays_by_id(tmp_path, arrays, "timeseries") | {"rows": "time"}
    assert read_dataset(tmp_path, cohort)[1] == {}


@pytest.mark.parametrize("rows", [None, "time"])
@pytest.mark.parametrize(
    "array",
    [
        pytest.param(MATRIX, id="symmetric"),
        pytest.param(np.triu(MATRIX), id="upper triangle"),
        pytest.param(np.tril(MATRIX, -1), id="strict lower triangle"),
        pytest.param(MATRIX[np.triu_indices(12, 1)], id="edges"),
        pytest.param(MATRIX[:, ::-1], id="reordered columns"),
        pytest.param(MATRIX[:, 1:], id="missing column"),
        pytest.param(np.vstack([MATRIX, 2 * MATRIX]), id="two matrices"),
        pytest.param(np.column_stack([MATRIX, MATRIX[0]]), id="extra column"),
        pytest.param(simulate_signals(0)[:12] * (1 - np.eye(12)), id="directed"),
        pytest.param(MATRIX + 0.05 * simulate_signals(0)[:12], id="nearly symmetric"),
        pytest.param(np.array([MATRIX] * 3), id="stack"),
    ],
)
def test_matrix_is_never_read_as_series(tmp_path, array, rows):
    cohort = write_arrays_by_id(tmp_path, [array] * 2, "timeseries") | ({"rows": rows} if rows else {})
    with raises_issue("wrong-setting", "s00.npy"):
        plan_dataset(tmp_path, cohort)


def test_netcc_is_never_read_as_series(tmp_path):
    write_netcc(tmp_path / "s1.netcc", MATRIX)
    with raises_issue("wrong-setting", "s1.netcc", "`matrices`"):
        plan_dataset(tmp_path, {"timeseries": {"toy": str(tmp_path / "{id}.netcc")}})


def test_series_are_not_read_as_matrices(tmp_path):
    with raises_issue("wrong-setting", "s00.npy", "(60, 12)", "`timeseries`"):
        plan_dataset(tmp_path, write_arrays_by_id(tmp_path, [simulate_signals(0)]))


def test_atlas_must_have_the_labels_of_the_modal_header(tmp_path):
    cohort = write_study(tmp_path, 3, positive=None)
    write_series(tmp_path / "rois" / "s00.1D", simulate_signals(0), range(2, 14))
    cohort["atlases"] = {"toy": {"image": str(write_atlas(tmp_path / "a.nii", range(1, 13)))}}
    assert plan_dataset(tmp_path, cohort).layouts["toy"].region_count == 12
    write_series(tmp_path / "rois" / "s01.1D", simulate_signals(1), range(2, 14))
    with raises_issue("atlas-mismatch", 13):
        plan_dataset(tmp_path, cohort)


def test_too_many_regions_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REGION_COUNT", 10)
    with raises_issue("limit-exceeded", "12 regions", 10):
        plan_dataset(tmp_path, write_study(tmp_path, 2, positive=None))


def test_a_later_process_reads_only_changed_files(tmp_path, monkeypatch):
    cohort = write_study(tmp_path, 3, positive=None)
    plan_dataset(tmp_path, cohort)
    matrix_content._open_cache.cache_clear()
    read_paths, read_file = [], matrix_content.read_matrix_file
    monkeypatch.setattr(
        matrix_content, "read_matrix_file", lambda path: read_paths.append(path) or read_file(path)
    )
    write_series(tmp_path / "rois" / "s01.1D", simulate_signals(7)[:50])
    plan_dataset(tmp_path, cohort)
    assert read_paths == [str(tmp_path / "rois" / "s01.1D")]
