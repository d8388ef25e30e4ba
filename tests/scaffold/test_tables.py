"""`connembed init` drafts from the same joined participants table that a run reads."""

import json

import pandas as pd
import pyreadstat
import pytest

from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init, write_rows, write_xls

IDS = [f"sub-k{number:02}" for number in range(12)]
GROUPS = ["control", "patient"] * 6
AGES = list(range(20, 32))


@pytest.fixture
def data_directory(tmp_path):
    for seed, participant_id in enumerate(IDS):
        write_series(
            tmp_path / f"data/series/{participant_id}.tsv", simulate_signals(seed, volumes=12, regions=5)
        )
    return tmp_path / "data"


def write_columns(path, **columns):
    rows = [columns.keys(), *zip(*columns.values(), strict=True)]
    return write_rows(path, rows, "\t" if path.suffix == ".tsv" else ",")


def draft_and_check(data_directory, *options):
    """Run `init`, and assert that each participant gets the label and age of GROUPS and AGES."""
    result = run_init(data_directory.parent, "data", *options)
    assert not result.checked.study.issues
    participants = result.checked.cohort.participants
    assert [(row.label, row.age) for row in participants] == list(zip([0, 1] * 6, AGES, strict=True))
    return result


def test_bids_phenotype_is_joined_and_levels_name_the_controls(data_directory):
    write_columns(data_directory / "participants.tsv", participant_id=IDS, age=AGES)
    write_columns(data_directory / "phenotype/interview.tsv", participant_id=IDS, diagnosis=[1, 2] * 6)
    levels = {"diagnosis": {"Levels": {"1": "healthy control", "2": "autism"}}}
    (data_directory / "phenotype/interview.json").write_text(json.dumps(levels))
    result = draft_and_check(data_directory)
    assert (result.settings["participants"], result.settings["positive"]) == (
        "data/participants.tsv",
        "autism",
    )
    assert "Skipped" not in result.stdout


@pytest.mark.parametrize("options", [[], ["--positive", "2"]])
def test_spss_value_labels_name_the_controls(data_directory, options):
    table = pd.DataFrame({"subject": IDS, "age": AGES, "group": [1.0, 2.0] * 6})
    labels = {"group": {1: "control", 2: "patient"}}
    pyreadstat.write_sav(table, str(data_directory / "study.sav"), variable_value_labels=labels)
    assert draft_and_check(data_directory, *options).settings["positive"] == "patient"


@pytest.mark.parametrize("name", ["Age (months)", "age_months"])
def test_age_in_months_is_drafted(data_directory, name):
    ages = {name: [12 * age for age in AGES]}
    write_columns(data_directory / "study.csv", subject=IDS, group=GROUPS, **ages)
    assert draft_and_check(data_directory).settings["columns"]["age"] == name


def test_rows_without_label_are_counted(data_directory):
    write_columns(data_directory / "study.csv", subject=IDS, group=[*GROUPS[:9], "", "", "n/a"])
    assert "no value in 3 of the 12 rows" in run_init(data_directory.parent, "data").stdout


def test_old_excel_table_is_found(data_directory):
    write_xls(
        data_directory / "study.xls", [["subject", "age", "group"], *zip(IDS, AGES, GROUPS, strict=True)]
    )
    draft_and_check(data_directory)


def test_redcap_events_are_merged(data_directory):
    blanks = [""] * 12
    write_columns(data_directory / "export.csv", record_id=IDS * 2, age=blanks + AGES, group=GROUPS + blanks)
    assert draft_and_check(data_directory).settings["folds"] == 6


def test_conflicting_rows_are_asked_about(data_directory):
    write_columns(data_directory / "export.csv", record_id=IDS * 2, group=GROUPS + GROUPS[::-1])
    result = run_init(data_directory.parent, "data")
    assert "group" in result.stdout.partition("To complete")[2].splitlines()[0]
    assert result.checked.study.issues


def test_table_with_a_further_role_is_joined_and_another_is_reported(data_directory):
    write_columns(data_directory / "diagnoses.csv", subject=IDS, group=GROUPS)
    write_columns(data_directory / "demographics.csv", participant_id=IDS[::-1], age=AGES[::-1])
    write_columns(data_directory / "scores.csv", subject=IDS, score=AGES)
    result = draft_and_check(data_directory)
    assert result.settings["participants"] == ["data/diagnoses.csv", "data/demographics.csv"]
    assert "Skipped data/scores.csv: another table" in result.stdout


def test_tables_of_different_participants_are_concatenated(data_directory):
    for name, rows in (("north", slice(7)), ("south", slice(7, None))):
        write_columns(data_directory / f"{name}.csv", subject=IDS[rows], group=GROUPS[rows], age=AGES[rows])
    draft_and_check(data_directory)
