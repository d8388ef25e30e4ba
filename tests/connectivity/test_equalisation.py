"""Scan length, runs and missing regions are equalised, so that the features do not encode them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from connembed.connectivity import Connectivity
from connembed.connectivity.acquisition import estimate_correlation_time
from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.recording import Recording
from connembed.connectivity.views import VIEWS
from connembed.connectivity.windows import WindowRule
from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier, load_model, save_model
from connembed.results.checks.acquisition import describe_equalisation
from helpers import acquisitions
from helpers.studies import COLUMNS, InProcess, simulate_signals, write_series, write_study

NO_SITE = {role: column for role, column in COLUMNS.items() if role != "site"}


def fit_rules(scans, sites=None):
    recordings = [Recording(series) for series in scans]
    return Equalisation().extend_to(recordings.__getitem__, sites or [None] * len(scans))


def remove_regions(series, regions):
    return series * ~np.isin(np.arange(series.shape[1]), regions)


@pytest.mark.parametrize("view", VIEWS)
def test_uniform_scans_give_the_whole_scan_features(view):
    scans = [simulate_signals(index) for index in range(6)]
    recordings = [Recording(series) for series in scans]
    expected = VIEWS[view].compute_vectors(recordings, VIEWS[view].fit_state(recordings))
    assert_array_equal(Connectivity(view).fit_transform(scans), expected)


@pytest.mark.parametrize("view", VIEWS)
def test_a_second_run_and_unshared_regions_change_no_feature(view):
    first_runs = [simulate_signals(index) for index in range(6)]
    expected = Connectivity(view).fit_transform([remove_regions(run, [2, 7]) for run in first_runs])
    scans = [Recording(run, simulate_signals(99)) for run in first_runs[:4]]
    scans += [remove_regions(first_runs[4], [2]), remove_regions(first_runs[5], [7])]
    assert_allclose(Connectivity(view).fit_transform(scans), expected, atol=1e-5)


@pytest.mark.parametrize("view", VIEWS)
def test_without_equalise_the_features_come_from_the_whole_scan(view):
    scans = [remove_regions(simulate_signals(index, volumes=50 + 30 * index), [index]) for index in range(6)]
    recordings = [Recording(series) for series in scans]
    expected = VIEWS[view].compute_vectors(recordings, VIEWS[view].fit_state(recordings[2:]))
    transformer = clone(Connectivity(view, equalise=False)).fit(scans[2:])
    assert_array_equal(transformer.transform(scans), expected)
    assert not np.allclose(Connectivity(view).fit(scans[2:]).transform(scans), expected, equal_nan=True)


def test_windows_cover_every_run_and_cross_none():
    runs = [np.arange(100)[:, None], np.arange(100, 140)[:, None], np.arange(140, 150)[:, None]]
    windows = [window.runs[0].ravel() for window in WindowRule((40,)).cut_windows(Recording(*runs))]
    assert [(window[0], window[-1]) for window in windows] == [(0, 39), (30, 69), (60, 99), (100, 139)]


def test_a_window_pools_as_many_runs_as_every_scan_has():
    rule = WindowRule.fit([(50, 50), (50, 50, 50, 50)], None)
    windows = rule.cut_windows(Recording(*np.zeros((4, 50, 1))))
    assert [window.run_lengths for window in windows] == [(50, 50)] * 2


def test_correlation_time_is_bartletts_factor_and_falls_with_censoring():
    white = np.random.default_rng(0).normal(size=(601, 200))
    smooth = white[1:] + white[:-1]  # the autocorrelation is 0.5 at lag 1, and 0 beyond
    assert estimate_correlation_time([smooth]) == pytest.approx(1.5, abs=0.03)
    assert estimate_correlation_time([smooth[::2]]) == 1


@pytest.mark.parametrize(("short_count", "expected"), [(1, 100), (2, 100), (5, 20)])
def test_short_outliers_set_no_window_but_a_small_class_does(short_count, expected):
    scans = [simulate_signals(index, volumes=20 if index < short_count else 100) for index in range(60)]
    assert fit_rules(scans).get_rule(None).windows.volume_count == pytest.approx(expected, rel=0.3)


def test_each_site_has_a_separate_rule():
    scans = [
        simulate_signals(0, volumes=40),
        remove_regions(simulate_signals(1, volumes=40), [3]),
        simulate_signals(2),
        simulate_signals(3),
    ]
    rules = fit_rules(scans, ["A", "A", "B", "B"])
    assert [(windows.lengths, regions.dropped) for windows, regions in rules.site_rules.values()] == [
        ((40,), (3,)),
        ((60,), ()),
    ]
    assert rules.get_rule("unseen") == rules.get_rule("B")
    assert Equalisation.from_json(rules.to_json()) == rules


def test_scattered_missing_regions_are_padded_to_one_count():
    rng = np.random.default_rng(0)
    scans = [
        acquisitions.remove_different_regions(simulate_signals(i, regions=40), i % 2, rng) for i in range(60)
    ]
    present_counts = np.isfinite(Connectivity("low").fit_transform(scans)).sum(axis=1)
    assert len(set(present_counts)) == 1 and present_counts[0] >= 24 * 23 / 2


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    scans = [remove_regions(simulate_signals(index), [index % 2]) for index in range(30)]
    save_model(directory, ConnectomeModel(FuzzyRidgeClassifier(1)), scans, np.arange(30) % 2)
    return directory


def test_saved_model_applies_its_rule_to_a_single_scan(model_directory):
    model, series = load_model(model_directory), simulate_signals(50, volumes=120)
    halves = [remove_regions(half, [0, 1]) for half in (series[:60], series[60:])]
    assert model.compute_outputs([series])[0] == pytest.approx(model.compute_outputs(halves).mean(), abs=1e-5)


def test_saved_model_equalises_shorter_scans_and_further_missing_regions(model_directory):
    model, series = load_model(model_directory), simulate_signals(50, volumes=30)
    scans = [remove_regions(series, [5]), Recording(series, series)]
    assert np.ptp(model.compute_outputs(scans)) < 1e-5


def test_lender_scores_the_borrowers_equalised_scans(model_directory):
    scans = [simulate_signals(index // 2, volumes=30) for index in range(24)]
    scans[::2] = [Recording(series, series) for series in scans[::2]]
    model = ConnectomeModel(FuzzyRidgeClassifier(1), lender=load_model(model_directory))
    outputs = model.fit_features(model.prepare_input({"atlas": scans}), np.arange(24) % 2).source_outputs
    assert_allclose(outputs[::2], outputs[1::2], atol=1e-5)


def test_workflow_equalises_like_the_python_interface_and_reports_it(tmp_path):
    cohort = write_study(tmp_path, methods=["extended", "paper"], columns=NO_SITE)
    scans = [remove_regions(simulate_signals(i, volumes=50 + 70 * (i % 2)), [4] * (i % 2)) for i in range(24)]
    for index, series in enumerate(scans):
        write_series(tmp_path / "rois" / f"s{index:02d}.1D", series)
    study = InProcess(tmp_path, cohort)
    first_windows = study.load_data("paper").sample.compute_block("toy", "low").to_array()
    assert_allclose(first_windows, Connectivity("low").fit_transform(scans), atol=1e-4)
    model = ConnectomeModel(FuzzyRidgeClassifier())
    means = model.equalise_sample(model.prepare_input(scans)).compute_block("atlas", "log").to_array()
    assert_allclose(
        study.load_data("extended").sample.compute_block("toy", "log").to_array(), means, atol=1e-4
    )
    text = " ".join(describe_equalisation(study.paths, study.stored.participants))
    assert "differed in length" in text and "1 region out of every scan" in text


def test_ready_made_matrices_are_equalised_in_their_number_of_runs(tmp_path):
    matrices = {"toy": str(tmp_path / "{id}_run-*.npy")}
    cohort = write_study(tmp_path, timeseries=None, matrices=matrices, methods=["extended", "paper"])
    runs = [simulate_signals(index) for index in range(25)]
    for index in range(24):
        for run, series in enumerate([runs[index], runs[24]][: 1 + index % 2]):
            np.save(tmp_path / f"s{index:02d}_run-{run + 1}.npy", np.corrcoef(series.T))
    study = InProcess(tmp_path, cohort)
    low, log = (Connectivity(view).fit_transform(runs) for view in ("low", "log"))
    assert_allclose(
        study.load_data("paper").sample.compute_block("toy", "low").to_array(), low[:24], atol=1e-4
    )
    log[1:24:2] = (log[1:24:2] + log[24]) / 2
    assert_allclose(
        study.load_data("extended").sample.compute_block("toy", "log").to_array(), log[:24], atol=1e-4
    )
    assert "number of runs" in describe_equalisation(study.paths, study.stored.participants)[0]


def test_uniform_cohort_reports_no_equalisation(tmp_path):
    study = InProcess(tmp_path, write_study(tmp_path, 6), "connectivity")
    assert describe_equalisation(study.paths, study.stored.participants) == []
