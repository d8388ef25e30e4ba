"""From a cohort's files to aligned series, and who is excluded on the way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from connembed.cohort.ingestion.records import FileLayout
from connembed.cohort.ingestion.series import read_series
from connembed.cohort.ingestion.stacks import write_stack
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.cohort.store import read_exclusions, read_notes
from connembed.errors import ScanError
from helpers.connectivity_files import create_cell_array, write_arrays_by_id, write_conn_series
from helpers.errors import raises_issue
from helpers.studies import InProcess, simulate_signals, write_series, write_study
from helpers.user_files import run_check, write_study_with_columns

VALUES = simulate_signals(0, regions=6)
NAMES = [f"Area {letter}" for letter in "abcdef"]
FIRST_RUN, SECOND_RUN, THIRD_RUN = (
    simulate_signals(0),
    simulate_signals(1, 1.0, 40),
    simulate_signals(2, 1.0, 50),
)
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def read_file(path, rows=None):
    return read_series([str(path)], FileLayout(rows, 6))


def pool_runs(directory, *runs):
    paths = [directory / f"{index}.1D" for index in range(len(runs))]
    for path, values in zip(paths, runs, strict=True):
        write_series(path, values)
    return read_series(list(map(str, paths)), FileLayout(None, 12))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations(range(6)), st.sampled_from("\t,; "), st.floats(1e-3, 1e3), st.floats(-1e4, 1e4))
def test_columns_are_aligned_by_label_whatever_their_order_and_scale(
    tmp_path_factory, order, delimiter, scale, offset
):
    path = tmp_path_factory.getbasetemp() / "any.1D"
    labels = np.array([2, 10, 11, 49, 101, 2001])
    pd.DataFrame(scale * VALUES + offset, columns=labels).iloc[:, order].to_csv(
        path, sep=delimiter, index=False
    )
    series = read_file(path)
    assert series.regions == list(map(str, labels))
    assert_allclose(series.values, VALUES, atol=1e-6)


@pytest.mark.parametrize("header", [True, False])
def test_rows_are_aligned_by_label_too(tmp_path, header):
    FRAME.set_axis([2, 4, 9, 10, 11, 30], axis=1).T.iloc[::-1].to_csv(tmp_path / "a.csv", header=header)
    assert_allclose(read_file(tmp_path / "a.csv", "regions").values, VALUES, atol=1e-6)


@pytest.mark.parametrize("column", [0, 5])
@pytest.mark.parametrize("cell", ["n/a", "", "NaN", "0", "3.7", "-9999", "Inf"])
def test_empty_or_constant_region_is_missing(tmp_path, cell, column):
    FRAME.assign(**{NAMES[column]: cell}).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
    values = read_file(tmp_path / "a.tsv").values
    assert np.isnan(values[:, column]).all()
    assert_allclose(np.delete(values, column, 1), np.delete(VALUES, column, 1), atol=1e-6)


def test_censored_rows_are_dropped(tmp_path):
    FRAME.reindex(range(-2, 63)).to_csv(tmp_path / "a.tsv", sep="\t", index=False, na_rep="n/a")
    assert_allclose(read_file(tmp_path / "a.tsv").values, VALUES, atol=1e-6)


def test_zeroed_volumes_do_not_count_in_the_equalised_scan_length(tmp_path):
    """A scan with zeroed volumes gives the same rules and features as one without those rows."""
    results = []
    for name, zero_count in (("zeroed", 30), ("dropped", 0)):
        cohort = write_study(tmp_path / name, 6, positive=None)
        for seed in range(3):
            series = np.insert(simulate_signals(seed)[:30], range(zero_count), 0, axis=0)
            write_series(tmp_path / name / "rois" / f"s{seed:02}.1D", series)
        study = InProcess(tmp_path / name, cohort, "connectivity")
        assert [participant.volumes for participant in study.stored.participants] == [30] * 3 + [60] * 3
        write_stack(study.paths.dataset, "toy", "low")
        results.append(study.stored.load_features("toy", "low"))
    assert_allclose(*results)


def test_conn_sessions_are_separate_runs(tmp_path):
    write_conn_series(
        tmp_path / "a.mat", np.vstack([FIRST_RUN, 9 + SECOND_RUN]), data_sessions=np.repeat([1, 2], [60, 40])
    )
    series = read_file(tmp_path / "a.mat")
    assert series.runs == [60, 40]
    assert_allclose(series.values, np.vstack([FIRST_RUN, SECOND_RUN]), atol=1e-5)


def test_conn_condition_has_only_its_own_volumes(tmp_path):
    weights = create_cell_array([np.repeat([0.0, 1.0], [60, 40])[:, None]])
    write_conn_series(tmp_path / "a.mat", np.vstack([FIRST_RUN, SECOND_RUN]), conditionweights=weights)
    assert_allclose(read_file(tmp_path / "a.mat").values, SECOND_RUN, atol=1e-5)


def test_file_with_ambiguous_orientation_is_rejected(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    with raises_issue("ambiguous-orientation", "a.npy", error_type=ScanError):
        read_file(tmp_path / "a.npy")


def test_runs_are_standardised_before_they_are_pool_runs(tmp_path):
    series = pool_runs(tmp_path, FIRST_RUN + 9000, 0.1 * SECOND_RUN)
    assert series.runs == [60, 40]
    assert_allclose(series.values, np.vstack([FIRST_RUN, SECOND_RUN]), atol=1e-4)


@pytest.mark.parametrize(
    ("runs", "volume_counts"),
    [
        pytest.param([FIRST_RUN, SECOND_RUN, np.vstack([FIRST_RUN, SECOND_RUN])], [60, 40], id="joined"),
        pytest.param(
            [np.vstack([THIRD_RUN, FIRST_RUN, SECOND_RUN]), FIRST_RUN, SECOND_RUN, THIRD_RUN],
            [60, 40, 50],
            id="in another order",
        ),
        pytest.param(
            [900 + 7 * FIRST_RUN, 3 * SECOND_RUN, np.vstack([FIRST_RUN, SECOND_RUN]).round(2)],
            [60, 40],
            id="rescaled",
        ),
        pytest.param(
            [SECOND_RUN, np.vstack([FIRST_RUN, SECOND_RUN])], [100], id="with a run that has no file"
        ),
        pytest.param([FIRST_RUN, FIRST_RUN, SECOND_RUN], [60, 40], id="copied"),
    ],
)
def test_file_that_duplicates_other_runs_counts_once(tmp_path, runs, volume_counts):
    assert pool_runs(tmp_path, *runs).runs == volume_counts


def test_invalid_scans_are_excluded_by_name_and_the_cohort_finishes(tmp_path):
    cohort, series_directory = write_study(tmp_path, 24), tmp_path / "rois"
    (series_directory / "s01.1D").write_text((series_directory / "s01.1D").read_text()[:-40])
    (series_directory / "s02.1D").write_text("")
    (series_directory / "s03.1D").unlink()
    (series_directory / "s03.1D").symlink_to("gone")
    write_series(series_directory / "s04.1D", simulate_signals(4) * (np.arange(12) < 6))
    write_series(series_directory / "s05.1D", simulate_signals(5), range(101, 113))
    write_series(series_directory / "s06.1D", np.corrcoef(simulate_signals(6).T))
    write_series(series_directory / "s07.1D", simulate_signals(7)[:4])
    write_series(series_directory / "s08.1D", simulate_signals(8)[:, 1:], range(2, 13))
    write_series(series_directory / "s09.1D", simulate_signals(9, regions=13))
    study = InProcess(tmp_path, cohort, "connectivity")
    reasons = {row.id: row.reason for row in read_exclusions(study.paths)}
    causes = ("cut off", "empty", "link", "lacks 6 of 12", "lacks 12 of 12", "symmetric", "4 volumes")
    assert list(reasons) == [f"s0{i}" for i in range(1, 8)]
    assert all(cause in reason for cause, reason in zip(causes, reasons.values(), strict=True))
    assert read_notes(study.paths) == [
        ("s08", "toy: missing regions 1", None),
        ("s09", "toy: ignored regions that most people lack: 13", None),
    ]
    low = study.stored.load_recording("toy", 1).low
    assert np.isnan(low[0]).all()
    assert_allclose(low[1:, 1:], np.corrcoef(simulate_signals(8)[:, 1:].T), atol=1e-6)


def test_check_fails_if_every_scan_is_too_short(tmp_path):
    cohort = write_arrays_by_id(tmp_path, [simulate_signals(0)[:8]] * 2, "timeseries") | {"rows": "time"}
    result = run_check(tmp_path, cohort)
    assert "s00.npy: it has 8 volumes" in result.text
    assert result.study.issues


def test_copies_near_copies_and_families_share_a_group(tmp_path):
    cohort = write_study_with_columns(
        tmp_path, {"family": ["f", *[""] * 22, "f"]}, regions=50, columns={"family": "family"}
    )
    write_series(tmp_path / "rois" / "s01.1D", 100 + simulate_signals(0, regions=50))
    noise = np.random.default_rng(0).standard_normal((60, 50))
    write_series(tmp_path / "rois" / "s03.1D", simulate_signals(2, regions=50) + 0.35 * noise)
    write_series(tmp_path / "rois" / "s05.1D", simulate_signals(4, regions=50)[2:])
    paths = InProcess(tmp_path, cohort).paths
    assert read_grouping(paths).groups.tolist() == [0, 0, 1, 1, 2, 2, *range(3, 20), 0]
    assert {note.id: note.copy_of for note in read_notes(paths)} == {
        "s01": "s00",
        "s03": "s02",
        "s05": "s04",
    }
    assert "s00 and s01; s02 and s03; s04 and s05" in run_check(tmp_path, cohort).text


def test_file_without_header_is_not_matched_to_sorted_names(tmp_path):
    for index in range(3):
        FRAME.iloc[:, ::-1].to_csv(tmp_path / f"{index}.csv", index=False, header=index > 0)
    cohort = {"timeseries": {"toy": str(tmp_path / "{id}.csv")}, "rows": "time"}
    (row,) = read_exclusions(InProcess(tmp_path, cohort, "connectivity").paths)
    assert row.id == "0" and "no header" in row.reason


def test_motion_and_a_missing_atlas_exclude_participants(tmp_path):
    cohort = write_study(tmp_path, 4, max_motion=0.16, positive=None, methods=[])
    for seed in (0, 1, 3):
        write_series(tmp_path / f"S{seed:02}.txt", simulate_signals(seed))
    cohort["timeseries"]["other"] = str(tmp_path / "{id}.txt")
    assert read_exclusions(InProcess(tmp_path, cohort, "connectivity").paths) == [
        ("s02", "no file for the atlas other", "scan"),
        ("s03", "mean displacement is too high (max_motion: 0.16 mm)", "choice"),
    ]
