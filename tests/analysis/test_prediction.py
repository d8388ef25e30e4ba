"""Applying a saved model to another cohort, and withholding the probabilities that would mislead."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from connembed.core.regions import RegionSet
from connembed.errors import InputError
from connembed.storage.formats import write_tsv
from helpers.errors import raises_issue
from helpers.studies import InProcess, build_participant_row, simulate_signals, write_series, write_study

REGION_COUNT = 24
DEFAULT_NOTE = "research only, not a diagnosis"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    cohort = write_study(directory, 60, regions=REGION_COUNT, harmonise=True, regress=["sex"])
    return InProcess(directory, cohort).save(denoising={"global_signal": True})


def build_target_cohort(directory, numbers, change=lambda values: values, names=None, atlas="toy", rows=None):
    cohort = {"timeseries": {atlas: str(directory / "{id}.1D")}}
    for number in numbers:
        write_series(
            directory / f"s{number:02d}.1D", change(simulate_signals(number, regions=REGION_COUNT)), names
        )
    write_tsv(directory / "participants.tsv", rows or map(build_participant_row, numbers))
    cohort |= {
        "participants": str(directory / "participants.tsv"),
        "columns": {n: n for n in ("age", "sex", "site")},
    }
    return InProcess(directory, cohort, "connectivity")


def get_column(rows, name):
    return np.array([row[name] for row in rows])


def test_a_score_is_independent_of_other_rows_and_of_region_order(model, tmp_path):
    rows, record = build_target_cohort(tmp_path / "many", range(100, 110)).predict(model)
    reversed_cohort = build_target_cohort(tmp_path / "one", [103], np.fliplr, range(REGION_COUNT, 0, -1))
    (single_row,), _ = reversed_cohort.predict(model)
    assert single_row["score"] == pytest.approx(rows[3]["score"], abs=1e-6)
    probabilities = get_column(rows, "probability")
    assert probabilities[::2].mean() > 0.7 and probabilities[1::2].mean() < 0.3
    assert {*get_column(rows, "note")} == {DEFAULT_NOTE} and not list(record.list_cautions())
    assert (single_row["model"], single_row["predicts"]) == ("extended", "ASD (positive) against control")


@pytest.mark.parametrize(
    ("changes", "code", "value"),
    [
        ({"change": lambda values: np.hstack([values, values[::-1, :8]])}, "region-count-mismatch", 32),
        ({"change": lambda values: values[:, :16]}, "region-count-mismatch", 16),
        ({"names": range(101, 101 + REGION_COUNT)}, "unknown-region", 101),
        ({"atlas": "other"}, "missing-model-source", "other"),
    ],
)
def test_another_atlas_is_rejected(model, tmp_path, changes, code, value):
    with raises_issue(code, value):
        build_target_cohort(tmp_path, [100], **changes).predict(model)


def test_files_without_a_header_are_rejected_by_a_model_of_named_regions():
    with raises_issue("missing-region-names", error_type=InputError):
        RegionSet(list("abcde"), True, list("abcde")).find_indices_in(RegionSet.from_count(5))


def test_an_extra_region_of_one_participant_does_not_enter_the_model(tmp_path):
    cohort = write_study(tmp_path, regions=REGION_COUNT)
    write_series(tmp_path / "rois/s00.1D", simulate_signals(0, regions=REGION_COUNT + 1))
    rows, _ = build_target_cohort(tmp_path / "new", [100]).predict(InProcess(tmp_path, cohort).save())
    assert rows[0]["probability"] > 0.5


def add_global_signal(values):
    return values + 1.5 * np.random.default_rng(len(values)).normal(size=(len(values), 1))


def test_differently_preprocessed_scans_get_scores_but_no_probability(model, tmp_path):
    cohort = build_target_cohort(tmp_path, range(100, 130), add_global_signal)
    rows, record = cohort.predict(model)
    assert np.isfinite(get_column(rows, "score")).all() and np.isnan(get_column(rows, "probability")).all()
    assert "unlike the training data" in rows[0]["note"] and "`borrow`" in next(record.list_cautions())


def test_a_known_difference_in_denoising_withholds_probabilities_too(model, tmp_path):
    rows, record = build_target_cohort(tmp_path, [100]).predict(model, {"global_signal": False})
    assert np.isnan(rows[0]["probability"]) and "global_signal False" in record.shifts[0]


@pytest.mark.parametrize("first", [100, 101])
def test_a_cohort_of_one_class_keeps_its_probabilities(model, tmp_path, first):
    rows, _ = build_target_cohort(tmp_path, range(first, 200, 2)).predict(model)
    assert np.isfinite(get_column(rows, "probability")).all()


def test_a_model_of_version_1_is_checked_against_its_stored_mean(tmp_path):
    model_v1 = Path(__file__).parents[1] / "diagnosis/model-v1/extended"
    cohort = write_study(tmp_path, 30, first=100)
    assert not InProcess(tmp_path, cohort, "connectivity").predict(model_v1)[1].shifts
    for number in range(100, 130):
        write_series(tmp_path / f"rois/s{number}.1D", add_global_signal(simulate_signals(number)))
    assert InProcess(tmp_path, cohort, "connectivity").predict(model_v1)[1].shifts


def test_a_short_scan_and_one_in_another_column_order_are_flagged_alone(model, tmp_path):
    build_target_cohort(tmp_path, range(100, 110))
    order = np.random.default_rng(0).permutation(REGION_COUNT)
    write_series(tmp_path / "s100.1D", simulate_signals(100, volumes=15, regions=REGION_COUNT))
    write_series(tmp_path / "s101.1D", simulate_signals(101, regions=REGION_COUNT)[:, order])
    rows, record = build_target_cohort(
        tmp_path, [], rows=list(map(build_participant_row, range(100, 110)))
    ).predict(model)
    assert "15 volumes" in rows[0]["note"] and "order" in rows[1]["note"]
    assert (
        np.isnan(get_column(rows, "probability")).tolist() == [True] * 2 + [False] * 8
        and record.unreliable_count == 2
    )


def test_training_participants_are_marked_if_the_training_data_is_available(model, tmp_path):
    cohort = build_target_cohort(tmp_path, [4, 5, 100, 101])
    rows, record = cohort.predict(model)
    assert (
        get_column(rows, "in_training").tolist() == [True, True, False, False] and record.overlap_count == 2
    )
    rows, record = cohort.predict(shutil.copytree(model, tmp_path / "shared-model"))
    assert rows[0]["in_training"] is None and "not at hand" in next(record.list_cautions())


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"site": "unseen"}, "scored without site, since the model knows only a, b, c"),
        ({"sex": "female"}, "scored without sex, since the model knows only f, m"),
        ({"age": 110}, "age is far from the training people's"),
        ({"age": None}, "scored without age"),
    ],
)
def test_a_covariate_that_the_model_cannot_use_is_noted(model, tmp_path, change, note):
    rows, _ = build_target_cohort(
        tmp_path, [100, 101], rows=[build_participant_row(100), build_participant_row(101) | change]
    ).predict(model)
    assert rows[0]["note"] == DEFAULT_NOTE and note in rows[1]["note"]
