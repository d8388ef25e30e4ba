"""The outcome that `connembed init` drafts from a table's columns."""

import pytest

from helpers.errors import raises_issue
from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init, write_rows

PARTICIPANT_COUNT = 24
IQ = [80 + n * 7 % 47 for n in range(PARTICIPANT_COUNT)]


def draft_from_columns(directory, columns, *options):
    """Run `init` on a table with `columns`, each repeated to PARTICIPANT_COUNT rows."""
    rows = [["Our study"], ["Subject", *columns]]
    for n in range(PARTICIPANT_COUNT):
        write_series(directory / "rois" / f"s{n:02}.1D", simulate_signals(n, volumes=12, regions=5))
        rows.append([f"s{n:02}", *(cells[n % len(cells)] for cells in columns.values())])
    write_rows(directory / "people.csv", rows, ";")
    return run_init(directory, "rois", *options)


def test_positive_class_and_covariates_are_inferred(tmp_path):
    columns = {
        "Age": ["8,5", "30", "17"],
        "MeanFD": [0.1, 0.2, 0.4],
        "Diagnosis": ["Schizophrenia", "Healthy control"],
    }
    result = draft_from_columns(tmp_path, columns)
    assert result.settings["columns"] == {
        "id": "Subject",
        "label": "Diagnosis",
        "age": "Age",
        "motion": "MeanFD",
    }
    assert (result.settings["positive"], result.settings["folds"]) == ("Schizophrenia", 10)
    assert result.checked.cohort.participants[0].age == 8.5
    assert "Check that 'Schizophrenia'" in result.stdout


@pytest.mark.parametrize(
    ("columns", "options", "outcome", "folds"),
    [
        ({"DX_GROUP": [1, 2]}, [], "1 (positive) against 2", 10),
        ({"group": [0, 0, 1]}, [], "1 (positive) against 0", 8),
        ({"status": ["-", "+"]}, [], "+ (positive) against -", 10),
        ({"group": ["1.10", "1.1"]}, ["--positive", "1.10"], "1.10 (positive) against 1.1", 10),
        ({"dx": ["CN", "MCI", "AD"]}, [], "the classes AD, CN, MCI", 8),
        ({"dx": ["CN", "MCI", "AD"]}, ["--positive", "mci", "AD"], "AD or MCI (positive) against CN", 8),
        ({"group": ["AA", "Aa", "aa"]}, [], "the classes AA, Aa, aa", 8),
        ({"DX": [0, 1, 0, 2, 0, 3]}, ["--positive", "1", "2", "3"], "1 or 2 or 3 (positive) against 0", 10),
        ({"dx": [*["TD", "ADHD"] * 11, "pending", "pending"]}, [], "ADHD (positive) against TD", 10),
        ({"dx": [*[0, 1] * 11, "#NULL!", "?"]}, [], "1 (positive) against 0", 10),
        ({"dx": [*[0, 1] * 11, "unknown", "Withdrawn"]}, [], "1 (positive) against 0", 10),
        ({"dx": [0, 1, 9]}, ["--keep", "0", "1"], "1 (positive) against 0", 8),
        ({"dx": [0, 1, 9]}, ["--keep", "0", "1", "9"], "the classes 0, 1, 9", 8),
        (
            {"dx": [0, 1, 0, 2, 0, 9]},
            ["--keep", "0", "--positive", "1", "2"],
            "1 or 2 (positive) against 0",
            8,
        ),
        ({"group": [-1, 1]}, [], "1 (positive) against -1", 10),
        (
            {"status": ["completed", "dropout"]},
            ["--positive", "dropout"],
            "dropout (positive) against completed",
            10,
        ),
        ({"group": "AB", "iq": IQ}, ["--label", "iq"], "iq", 8),
        ({"label": IQ}, [], "label", 8),
        ({"stage": [0, 1, 2]}, ["--label", "stage", "--outcome", "number"], "stage", 8),
        (
            {"Diagnosis": ["None", "295.3", "None", "295.6"], "Subject_Type": ["Control", "Patient"]},
            [],
            "Patient (positive) against Control",
            10,
        ),
        (
            {"Diagnosis": ["", "295.3", "", "295.6"], "Subject Type": ["Control", "Patient"]},
            [],
            "Patient (positive) against Control",
            10,
        ),
        ({"group": [1, 2], "diagnosis": ["control", "autism"]}, [], "autism (positive) against control", 10),
    ],
)
def test_drafted_outcome_passes_check(tmp_path, columns, options, outcome, folds):
    result = draft_from_columns(tmp_path, columns, *options)
    assert not result.checked.study.issues
    assert (result.checked.cohort.outcome.description, result.settings["folds"]) == (outcome, folds)


def test_diagnosis_codes_are_not_a_continuous_outcome(tmp_path):
    codes = [cell for code in range(1, 7) for cell in ("None", f"295.{code}", f"296.{code}")]
    with raises_issue("ambiguous-classes", "295.1"):
        draft_from_columns(tmp_path, {"Diagnosis": codes})


@pytest.mark.parametrize(
    ("columns", "options", "expected_issue"),
    [
        ({"group": "AB", "diagnosis": "XYZ"}, [], ("ambiguous-label-column", "group", "diagnosis")),
        ({"dx": "ABCDE"}, [], ("ambiguous-classes", "E (4)", "--positive")),
        ({"dx": [0, 1, 0, 2, 0, 3]}, [], ("ambiguous-classes", "3 (4)")),
        ({"dx": [*[0, 1] * 11, 9, 9]}, [], ("unknown-code", "'9'", "--keep")),
        ({"dx": [0, 1, 99]}, [], ("unknown-code", "'99'")),
        ({"dx": [0, 1, -9]}, ["--outcome", "classes"], ("unknown-code", "'-9'")),
        ({"dx": [0, 1, 9]}, ["--positive", "1"], ("unknown-code", "'9'")),
        ({"dx": [*[0, 1] * 11, "x", "x"]}, ["--positive", "1"], ("unknown-code", "'x'")),
        ({"dx": [*["control", "patient"] * 11, "contorl", "control"]}, [], ("unknown-code", "'contorl'")),
        ({"dx": ["control", "control", "control", "controll"]}, [], ("unknown-code", "'controll'")),
        ({"dx": ["control", "ASD", "ASD?"]}, [], ("unknown-code", "'ASD?'")),
        ({"dx": ["control", "withdrawn"]}, [], ("unknown-code", "'withdrawn'")),
        ({"dx": "AB"}, ["--positive", "A", "C"], ("unknown-class", "C", "dx")),
        ({"dx": "AB"}, ["--positive", "A", "B"], ("no-negative-class", "dx")),
        ({"dx": "AB"}, ["--positive", "A", "--outcome", "classes"], ("conflicting-options", "--outcome")),
        ({"dx": "AB"}, ["--label", "iq"], ("missing-column", "iq")),
    ],
)
def test_ambiguous_outcome_raises_and_writes_no_config(tmp_path, columns, options, expected_issue):
    with raises_issue(*expected_issue):
        draft_from_columns(tmp_path, columns, *options)
    assert not (tmp_path / "study.yaml").exists()


def test_table_without_label_column_lists_its_columns(tmp_path):
    assert (
        "Name the outcome with --label, from: Subject, iq." in draft_from_columns(tmp_path, {"iq": IQ}).stdout
    )


def test_too_few_patients_disable_the_methods(tmp_path):
    result = draft_from_columns(tmp_path, {"group": ["ASD", *["control"] * 7]})
    assert result.settings["methods"] == [] and not result.checked.study.issues
    assert "connembed connectivity" in result.stdout
