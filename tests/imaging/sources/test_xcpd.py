"""Simulated XCP-D output: its series, motion and censoring."""

import numpy as np
import pandas as pd
import pytest
from nibabel.cifti2 import ParcelsAxis, SeriesAxis
from scipy.stats import zscore

from helpers.derivative_files import build_brain_models, build_region_names, write_cifti, write_xcpd
from helpers.errors import raises_issue
from helpers.imaging_studies import assert_excluded, plan_images, process_first_scan

CENSORED = [0, 10, 11, 12, 79]
SERIES = "sub-01/func/sub-01_task-rest_space-fsLR_seg-Gordon_stat-mean_timeseries.tsv"


def process_xcpd(root, **settings):
    return process_first_scan({"xcpd": str(root), **settings}, root)


def plan_xcpd(root, **settings):
    return plan_images({"xcpd": str(root), **settings}, root)


def edit_table(path, edit):
    table = pd.read_csv(path, sep="\t")
    edit(table).to_csv(path, sep="\t", index=False, na_rep="n/a")


@pytest.mark.parametrize(("interpolated", "entity"), [(False, "seg"), (True, "atlas")], ids=["linc", "abcd"])
def test_censored_volumes_are_left_out_in_every_mode(tmp_path, interpolated, entity):
    expected = write_xcpd(tmp_path, censored=CENSORED, interpolated=interpolated, entity=entity)
    result = process_xcpd(tmp_path)
    np.testing.assert_allclose(result.arrays["series/Gordon"], zscore(expected, ddof=1), atol=1e-9)
    assert result.arrays["ids/Gordon"].tolist() == build_region_names(8)
    record = result.record
    assert (
        record.retained_count,
        record.censored_fraction,
        record.repetition_time,
        record.degrees_of_freedom,
    ) == (75, 5 / 80, 2, None)
    assert record.mean_displacement == pytest.approx(0.1 + 4 / 79)


def test_the_columns_by_which_xcpd_censored_are_the_ones_read(tmp_path):
    write_xcpd(tmp_path, censored=CENSORED)
    run = tmp_path / "sub-01/func/sub-01_task-rest"
    edit_table(
        f"{run}_outliers.tsv",
        lambda t: t.assign(denoising=t.framewise_displacement, framewise_displacement=0),
    )
    edit_table(f"{run}_motion.tsv", lambda t: t.assign(framewise_displacement_filtered=0.05))
    record = process_xcpd(tmp_path).record
    assert (record.retained_count, record.mean_displacement) == (75, pytest.approx(0.05))


def test_a_region_without_signal_is_missing(tmp_path):
    write_xcpd(tmp_path)
    edit_table(tmp_path / SERIES, lambda table: table.assign(LH_Vis_1=np.nan, RH_Vis_2=0))
    record = process_xcpd(tmp_path).record
    assert (record.missing_regions, record.coverage) == (
        {"Gordon": ["LH_Vis_1", "RH_Vis_2"]},
        {"Gordon": 0.75},
    )


def test_a_ptseries_serves_where_there_is_no_table(tmp_path):
    expected, models = write_xcpd(tmp_path), build_brain_models(with_wall=True)
    parcels = ParcelsAxis.from_brain_models(
        [(name, models[k : k + 1]) for k, name in enumerate(build_region_names(8))]
    )
    write_cifti(tmp_path / SERIES.replace(".tsv", ".ptseries.nii"), expected, SeriesAxis(0, 2, 80), parcels)
    assert plan_xcpd(tmp_path).scans["01"][0].image.endswith(".tsv")
    (tmp_path / SERIES).unlink()
    result = process_xcpd(tmp_path)
    np.testing.assert_allclose(result.arrays["series/Gordon"], zscore(expected, ddof=1), atol=1e-5)
    assert result.arrays["ids/Gordon"].tolist() == build_region_names(8)


@pytest.mark.parametrize(
    ("corrupt", "settings", "expected"),
    [
        (
            lambda root: edit_table(root / SERIES, lambda t: t[:70]),
            {},
            ("length-mismatch", 70, 75, 80),
        ),
        (lambda root: next(root.rglob("*_outliers.tsv")).unlink(), {}, ("length-mismatch", "_outliers.tsv")),
        (
            lambda root: (root / SERIES).write_text((root / SERIES).read_text()[:-60]),
            {},
            ("corrupt-file", "timeseries.tsv"),
        ),
        (lambda root: None, {"quality": {"max_censored": 0.05}}, ("too-much-censored", "6%")),
        (lambda root: None, {"quality": {"min_seconds": 155}}, ("run-too-short", 75, 150)),
    ],
)
def test_an_invalid_run_is_excluded_with_its_cause(tmp_path, corrupt, settings, expected):
    write_xcpd(tmp_path, censored=CENSORED)
    corrupt(tmp_path)
    assert_excluded(process_xcpd(tmp_path, **settings), *expected)


def test_one_atlas_is_chosen_unless_the_user_chooses(tmp_path):
    write_xcpd(tmp_path, atlases={"Tian": 50, "4S156Parcels": 156, "Gordon": 333})
    write_xcpd(tmp_path, "sub-02_task-rest", atlases={"4S156Parcels": 156, "Tian": 50})
    discovered = plan_xcpd(tmp_path)
    assert discovered.region_counts == {"4S156Parcels": 156}
    assert "4S156Parcels. It also wrote Gordon, Tian" in discovered.notices[0]
    discovered = plan_xcpd(tmp_path, atlases={"Tian": None, "Gordon": {}})
    assert discovered.region_counts == {"Gordon": 333, "Tian": 50}
    assert discovered.unusable == {"02": ("no-usable-run", "no series of the atlas Gordon")}
    with raises_issue("unknown-atlas", "gordon", "4S156Parcels, Gordon, Tian"):
        plan_xcpd(tmp_path, atlases={"gordon": None})


def test_concatenated_runs_are_not_counted_twice_and_tasks_are_not_pooled(tmp_path):
    runs = ["sub-01_task-rest_dir-AP_run-1", "sub-01_task-rest_dir-PA_run-1", "sub-02_task-rest"]
    runs += ["sub-03_task-rest", "sub-03_task-rest_acq-fast", "sub-03_task-rest_acq-slow"]  # three real runs
    for seed, run in enumerate((*runs, "sub-01_task-rest", "sub-02_task-movie")):
        write_xcpd(tmp_path, run, seed=seed)
    parts = [pd.read_csv(path, sep="\t") for path in sorted(tmp_path.rglob("*_dir-*_timeseries.tsv"))]
    edit_table(tmp_path / SERIES, lambda _: pd.concat(parts[::-1]))
    with raises_issue("several-tasks", "movie, rest"):
        plan_xcpd(tmp_path)
    discovered = plan_xcpd(tmp_path, filters={"task": "rest", "run": 1})
    assert [scan.stem.rpartition("/")[2] for scans in discovered.scans.values() for scan in scans] == runs


@pytest.mark.parametrize("settings", [{"denoise": {"global_signal": "basic"}}, {"dummy_scans": 4}])
def test_denoising_again_is_rejected(tmp_path, settings):
    write_xcpd(tmp_path)
    with raises_issue("already-denoised", *settings):
        plan_xcpd(tmp_path, **settings)


@pytest.mark.parametrize("later_runs", [["run-2"], ["dir-PA"], ["run-2", "run-3"]])
def test_an_unnumbered_first_run_is_retained(tmp_path, later_runs):
    """It is as long as the later runs together, so only its values show that it is no concatenation."""
    write_xcpd(tmp_path)
    for seed, entity in enumerate(later_runs, 1):
        write_xcpd(
            tmp_path, f"sub-01_task-rest_{entity}", censored=range(80 // len(later_runs), 80), seed=seed
        )
    assert len(plan_xcpd(tmp_path).scans["01"]) == 1 + len(later_runs)
