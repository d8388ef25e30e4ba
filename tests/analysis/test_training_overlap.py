"""Participants whom a model has seen, directly or through lenders, never test it or borrow from it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from connembed.analysis.saved_models.prediction import apply_saved_model
from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.cohort.store import read_exclusions
from helpers.feature_studies import write_feature_study
from helpers.studies import InProcess, plan_study, simulate_signals, write_series, write_study

REGION_COUNT = 24


def write_scans(directory, first, count=24, **changes):
    return write_study(directory, count, regions=REGION_COUNT, first=first, methods=["extended"], **changes)


@pytest.fixture
def models(tmp_path):
    """Three models, each of which borrows from the one before. Their ids start at 0, 100 and 200."""
    directories = []
    for first in (0, 100, 200):
        directory = tmp_path / str(first)
        cohort = write_scans(directory, first, borrow=directories[-1] if directories else None)
        directories.append(InProcess(directory, cohort).save())
    return directories


def score_scans(directory, model):
    """Score a participant of each of the three cohorts, and a new one."""
    for index, number in enumerate((3, 104, 205, 306)):
        write_series(directory / f"x{index}.1D", simulate_signals(number, regions=REGION_COUNT))
    study = InProcess(directory, {"timeseries": {"toy": str(directory / "{id}.1D")}}, "connectivity")
    rows, record = study.predict(model)
    return [row["in_training"] for row in rows], record


def test_validation_marks_participants_of_every_lender(models, tmp_path):
    in_training, record = score_scans(tmp_path / "new", models[-1])
    assert in_training == [True, True, True, False] and record.overlap_count == 3


@pytest.mark.parametrize("missing", ["first lender", "status file"])
def test_in_training_is_unknown_without_all_lenders(models, tmp_path, missing):
    if missing == "first lender":
        shutil.rmtree(tmp_path / "0")
    else:  # as release 0.2.0 left it
        Path(models[-1]).with_name("model-status.json").unlink()
    in_training, record = score_scans(tmp_path / "new", models[-1])
    assert in_training == [None, True if missing == "first lender" else None, True, None]
    assert record.overlap_count is None and len(list(record.list_cautions())) == 2
    cohort = write_scans(tmp_path / "borrower", 300, borrow=models[-1])
    assert plan_study(tmp_path / "borrower", cohort).analyses["toy"].primary_method == "extended"


def test_borrower_loses_participants_of_a_lenders_lender(models, tmp_path):
    study = InProcess(tmp_path, write_scans(tmp_path, 22, borrow=models[-1]))
    assert [exclusion.id for exclusion in read_exclusions(study.paths)] == ["s22", "s23"]
    assert study.plan.primary_method == "borrowed"


def test_unreadable_training_data_is_an_error(models, tmp_path):
    Path(models[0]).with_name("regions.json").write_text('{"toy": {"renamed": []}}')
    with pytest.raises(KeyError):
        score_scans(tmp_path / "new", models[0])


@pytest.mark.parametrize("amplitude", [1.5, 6])
def test_shares_nobody_is_believed_short_of_a_copy(tmp_path, amplitude):
    source, target = write_scans(tmp_path / "source", 0), write_scans(tmp_path / "target", 100)
    rng = np.random.default_rng(0)
    loadings = amplitude * rng.normal(size=REGION_COUNT)
    for name, number in (("source", 1), ("target", 101)):
        series = simulate_signals(number, regions=REGION_COUNT) + rng.normal(size=(60, 1)) * loadings
        write_series(tmp_path / name / f"rois/s{number:02d}.1D", series)
    write_series(tmp_path / "target/rois/s102.1D", simulate_signals(2, regions=REGION_COUNT).round(2))
    target["borrow"] = InProcess(tmp_path / "source", source).save()
    for shares_nobody, expected in ((False, ["s101", "s102"]), (True, ["s102"])):
        study = InProcess(tmp_path / "target", target | {"shares_nobody": shares_nobody})
        assert [exclusion.id for exclusion in read_exclusions(study.paths)] == expected


TRANSFORMS = {
    "identical": lambda values, rng: values,
    "rounded": lambda values, rng: values.round(1),
    "other units": lambda values, rng: values * rng.uniform(1, 1000, values.shape[1]) + 50,
    "gaps": lambda values, rng: np.where(rng.random(values.shape) < 0.2, np.nan, values),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_shared_feature_rows_are_found(tmp_path, transform):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(70, 50))
    source = write_feature_study(tmp_path / "source", values[:40], column_order=range(40))
    model = InProcess(tmp_path / "source", source).save()
    target = write_feature_study(tmp_path, transform(values[30:], rng), 100, rng.permutation(50))

    rows, record = InProcess(tmp_path, target).predict(model)
    assert [row["in_training"] for row in rows] == [True] * 10 + [None] * 30
    assert (record.overlap_count, record.min_overlap_count) == (None, 10)

    study = InProcess(tmp_path, target | {"borrow": model})
    assert [row.id for row in read_exclusions(study.paths)] == [f"s{n}" for n in range(100, 110)]
    assert study.plan.primary_method == "extended" and not study.plan.source_model.is_searchable


def test_ids_from_one_table_make_a_feature_cohort_searchable(tmp_path):
    cohort = write_feature_study(tmp_path, np.random.default_rng(0).normal(size=(60, 1)))
    source, target = cohort | {"keep": {"site": ["A", "B"]}}, cohort | {"keep": {"site": ["B", "C"]}}
    trained = InProcess(tmp_path / "source", source)
    scored = InProcess(tmp_path / "target", target)
    rows, _ = apply_saved_model(trained.save(), scored.paths, {}, [trained.paths.path])
    assert [row["in_training"] for row in rows] == [
        row["id"] in trained.load_data("extended").ids for row in rows
    ]
    study = plan_study(tmp_path, target | {"borrow": "source"}, others={"source": source})
    assert study.analyses["toy"].primary_method == "borrowed"


def test_prediction_record_is_stored_under_fixed_keys():
    stored = {
        "model": "m", "method": "extended", "kind": "number", "names": ["age"], "trained_on": 9,
        "training_mean": 1.0, "simulated": False, "shifts": [], "doubtful": 0, "in_training": 2,
    }  # fmt: skip
    assert PredictionRecord.from_json(stored).to_json() == stored | {"found_in_training": 0}
