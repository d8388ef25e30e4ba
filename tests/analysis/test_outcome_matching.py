"""A saved model's outcome is matched to a cohort's by name, and a validation may have no new participant."""

from dataclasses import replace

import numpy as np
import pytest

from connembed.evaluation.outcomes import BinaryOutcome, ContinuousOutcome, MulticlassOutcome
from connembed.evaluation.outcomes.matching import compute_output_mixing
from connembed.storage.formats import read_tsv
from helpers.reports import write_run_report
from helpers.studies import OUTCOMES, InProcess, plan_study, write_study

AUTISM, CODES = BinaryOutcome(("control", "autism")), BinaryOutcome(("1", "2"))


@pytest.mark.parametrize(
    ("model", "names", "pairs", "expected"),
    [
        (AUTISM, ("HC", "ASD"), {}, [[1]]),
        (AUTISM, ("Autism", "control"), {}, [[-1]]),
        (AUTISM, ("the rest", "control"), {}, [[-1]]),
        (AUTISM, ("control", "psychosis"), {}, None),
        (AUTISM, ("control", "psychosis"), {"autism": "psychosis"}, [[1]]),
        (AUTISM, ("control", "psychosis"), {"autism": "control"}, None),
        (AUTISM, ("1", "2"), {"autism": "1", "control": "2"}, [[-1]]),
        (CODES, ("2", "1"), {}, None),
        (CODES, ("2", "1"), {"1": "2", "2": "1"}, [[1]]),
        (BinaryOutcome(("control", "a or b")), ("control", "b"), {}, [[1]]),
        (MulticlassOutcome(("AA", "Aa", "aa")), ("aa", "AA", "Aa"), {}, np.eye(3)[[2, 0, 1]].tolist()),
        (ContinuousOutcome(("age",)), ("Age",), {}, [[1]]),
        (ContinuousOutcome(("age",)), ("iq",), {}, None),
        (ContinuousOutcome(("age",)), ("AGE_AT_SCAN",), {"age": "AGE_AT_SCAN"}, [[1]]),
    ],
)
def test_outcomes_are_matched_by_name_or_by_their_pairs(model, names, pairs, expected):
    cohort = replace(model, names=names, name_pairs=tuple(pairs.items()))
    if expected:
        assert compute_output_mixing(model, cohort).tolist() == expected
    else:
        with pytest.raises(ValueError, match="outcome_pairs"):
            compute_output_mixing(model, cohort)


@pytest.fixture(scope="module")
def model_directories(tmp_path_factory):
    directories = {outcome_type: tmp_path_factory.mktemp(outcome_type) for outcome_type in ("two", "number")}
    return {
        outcome_type: InProcess(
            directory, write_study(directory, 36, methods=["extended"], **OUTCOMES[outcome_type])
        ).save()
        for outcome_type, directory in directories.items()
    }


def validate_model(directory, cohort, model_directory):
    """Write the report of a validation, and return its row of `validation.tsv`."""
    predict = {"external": {"model": model_directory, "cohort": "toy"}}
    run = InProcess(
        directory, cohort | {"methods": ["extended"], "schemes": ["kfold"]}, "report", predict=predict
    )
    write_run_report(run)
    return read_tsv(run.study.paths.get_table_path("validation"))[0]


def test_the_opposite_positive_class_does_not_reverse_a_validation(tmp_path, model_directories):
    row = validate_model(
        tmp_path, write_study(tmp_path, first=100, positive="control"), model_directories["two"]
    )
    assert row["auc"] > 0.9 and row["acc"] > 0.8 and row["brier"] < 0.2


def test_the_opposite_positive_class_does_not_reverse_a_lender(tmp_path, model_directories):
    cohort = write_study(tmp_path, first=100, positive="control", borrow=model_directories["two"])
    rows = InProcess(tmp_path, cohort | {"methods": ["lender"], "schemes": ["kfold"]}).tables()["diagnosis"]
    assert {row["method"]: row["auc"] for row in rows}["lender"] > 0.9


@pytest.mark.parametrize("config_key", ["borrow", "predict"])
def test_another_continuous_outcome_is_rejected_unless_it_is_paired(tmp_path, model_directories, config_key):
    model = model_directories["number"]
    cohort = write_study(tmp_path, first=100, columns={"label": "age"}, outcome="number", positive=None)
    cohort |= {"borrow": model} if config_key == "borrow" else {}
    config = {"predict": {"external": {"model": model, "cohort": "toy"}}} if config_key == "predict" else {}
    (issue,) = plan_study(tmp_path, cohort, **config).issues
    assert "outcome_pairs: {severity: age}" in str(issue)
    assert not plan_study(tmp_path, cohort | {"outcome_pairs": {"severity": "age"}}, **config).issues


@pytest.mark.parametrize(
    ("outcome_type", "new_count"), [("two", 0), ("two", 1), ("number", 0), ("number", 2)]
)
def test_a_validation_with_too_few_new_participants_gets_a_report(
    tmp_path, model_directories, outcome_type, new_count
):
    cohort = write_study(tmp_path, 18 + new_count, first=18, **OUTCOMES[outcome_type])
    row = validate_model(tmp_path, cohort, model_directories[outcome_type])
    assert row["n"] <= new_count
    assert "Too few people outside the training data" in (tmp_path / "results/report.html").read_text()
