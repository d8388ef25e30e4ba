"""Several tables, and several rows of one participant, give one record."""

import json

import pandas as pd
import pyreadstat
import pytest

from connembed.cohort.participants.joining import read_joined_table
from helpers.errors import raises_issue
from helpers.participant_tables import read_participants, write_text_table
from helpers.studies import plan_study, write_study

AGE = {"columns": {"age": "age"}}
REDCAP_ROWS = (
    "participant_id event age group",
    *(
        "a1 intake _ patient",
        "a1 scan 38 _",
        "a2 intake _ control",
        "a2 scan 22 n/a",
        "a3 scan 50 _",
        "a3 intake _ other",
    ),
)


def get_fields(participants, *names):
    return {key: tuple(getattr(row, name) for name in names) for key, row in participants.items()}


@pytest.fixture
def bids_table(tmp_path):
    """A BIDS directory with the site, the diagnosis and the age in three kinds of table."""
    write_text_table(
        tmp_path / "phenotype/interview.tsv", "participant_id group", "sub-02 1", "sub-01 2", "sub-09 1"
    )
    (tmp_path / "phenotype/interview.json").write_text(
        json.dumps({"group": {"Levels": {"1": "patient", "2": "control"}}})
    )
    (tmp_path / "phenotype/empty.tsv").touch()
    (tmp_path / "phenotype/._interview.tsv").write_bytes(bytes(range(256)))
    write_text_table(
        tmp_path / "sub-01/sub-01_sessions.tsv", "session_id age mood", "ses-1 240 3", "ses-2 240 5"
    )
    write_text_table(
        tmp_path / "sub-02/sub-02_sessions.tsv", "session_id age mood", "ses-1 366 4", "ses-2 n/a 4"
    )
    (tmp_path / "sessions.json").write_text(json.dumps({"age": {"Units": "months"}}))
    return write_text_table(tmp_path / "participants.tsv", "participant_id site", "sub-01 A", "sub-02 B")


def test_listed_tables_are_joined_by_id_in_any_order_and_spelling(tmp_path):
    paths = [
        write_text_table(tmp_path / "a.tsv", "participant_id age notes", "sub-01 20 x", "sub-02 _ x"),
        write_text_table(tmp_path / "b.tsv", "group Subject AGE notes", "B 3 40 y", "A 2 30 y", "B 1 20.0 y"),
    ]
    participants = read_participants(paths, positive="A", **AGE)
    assert get_fields(participants, "label", "age") == {"sub-01": (0, 20), "sub-02": (1, 30), "3": (0, 40)}


def test_tables_of_different_participants_are_concatenated(tmp_path):
    paths = [
        write_text_table(tmp_path / f"{name}.tsv", "participant_id group", f"{name}1 {name}") for name in "AB"
    ]
    assert get_fields(read_participants(paths, positive="A"), "label") == {"A1": (1,), "B1": (0,)}


@pytest.mark.parametrize("rows", [("participant_id iq", "x7 100"), ("scanner_id iq", "1 100")])
def test_table_without_matching_ids_is_rejected(tmp_path, rows):
    first = write_text_table(tmp_path / "a.tsv", "participant_id scanner_id", "sub-01 2")
    with raises_issue("no-matching-ids", "b.tsv", "sub-01"):
        read_participants([first, write_text_table(tmp_path / "b.tsv", *rows)])


def test_conflict_in_a_used_column_names_both_files_rows_and_values(tmp_path):
    paths = [
        write_text_table(tmp_path / "a.tsv", "participant_id age", "s1 20", "s2 30"),
        write_text_table(tmp_path / "b.tsv", "participant_id age", "s2 31", "s1 20"),
    ]
    with raises_issue("conflicting-values", "s2", "a.tsv, line 3", "b.tsv, line 2", "'30'", "'31'"):
        read_participants(paths, **AGE)


def test_invalid_cell_names_its_own_file(tmp_path):
    paths = [
        write_text_table(tmp_path / "a.tsv", "participant_id", "s1"),
        write_text_table(tmp_path / "b.tsv", "participant_id age", "s1 ten"),
    ]
    with raises_issue("non-numeric-value", "b.tsv", "'ten' (line 2)"):
        read_participants(paths, **AGE)


def test_rows_that_differ_only_in_blanks_are_merged(tmp_path):
    path = write_text_table(tmp_path / "a.tsv", *REDCAP_ROWS)
    participants = read_participants(path, positive="patient", keep={"group": ["patient", "control"]}, **AGE)
    assert get_fields(participants, "label", "age") == {"a1": (1, 38), "a2": (0, 22)}
    merged, conflicting_names = read_joined_table(path, "participant_id").merge_rows()
    assert (merged.rows[0], conflicting_names) == (["a1", "intake", "38", "patient"], ["event"])


def test_keep_rejects_a_visit_that_a_blank_marks(tmp_path):
    path = write_text_table(tmp_path / "a.tsv", "participant_id use age", "s1 _ 20", "s1 yes 25", "s2 _ 30")
    assert get_fields(read_participants(path, keep={"use": ["yes"]}, **AGE), "age") == {"s1": (25,)}


def test_keep_selects_the_session_in_every_table(tmp_path):
    paths = [
        write_text_table(
            tmp_path / "a.tsv",
            "participant_id session_id visit qc",
            "s1 ses-01 pre ok",
            "s1 ses-02 post bad",
            "s2 ses-01 post ok",
        ),
        write_text_table(tmp_path / "b.tsv", "participant_id session age", "s1 1 20", "s1 2 25", "s2 1 30"),
    ]
    assert get_fields(read_participants(paths, keep={"visit": ["post"]}, **AGE), "age") == {
        "s1": (25,),
        "s2": (30,),
    }
    assert list(read_participants(paths, keep={"visit": ["post"], "qc": ["ok"]}, **AGE)) == ["s2"]


@pytest.mark.parametrize(("positive", "class_names"), [(1, ("2", "1")), ("Patient", ("control", "patient"))])
def test_bids_tables_and_sidecars_are_joined(bids_table, positive, class_names):
    participants = read_participants(bids_table, positive=positive, columns={"age": "age", "site": "site"})
    assert get_fields(participants, "group", "label", "age", "site") == {
        "sub-01": (class_names[0], 0, 20, "A"),
        "sub-02": (class_names[1], 1, 30.5, "B"),
    }
    assert list(read_participants(bids_table, keep={"group": [positive]})) == ["sub-02"]


def test_value_that_differs_between_sessions_needs_a_choice(bids_table):
    settings = {"columns": {"label": "mood"}, "outcome": "number"}
    with raises_issue("session-conflict", "sub-01", "'3'", "'5'", "sub-01_sessions.tsv, line 3"):
        read_participants(bids_table, **settings)
    for choice in ({"keep": {"session_id": ["ses-2"]}}, {"filters": {"session": ["2"]}}):
        assert get_fields(read_participants(bids_table, **settings, **choice), "label") == {
            "sub-01": (5,),
            "sub-02": (4,),
        }


def test_a_list_reads_only_its_own_tables(bids_table):
    with raises_issue("missing-column", "'age'"):
        read_participants([bids_table], **AGE)


def test_bids_tables_are_not_joined_by_another_numbering(bids_table, tmp_path):
    write_text_table(tmp_path / "participants.tsv", "participant_id scan", "sub-01 2", "sub-02 1")
    with raises_issue("missing-column", "'group'"):
        read_participants(bids_table, columns={"id": "scan"}, positive=1)


def test_each_table_has_its_own_codes(tmp_path):
    paths = []
    for name, levels in {"a": {"1": "male", "2": "female"}, "b": {"1": "Female", "2": "Male"}}.items():
        paths.append(
            write_text_table(tmp_path / f"{name}.tsv", "participant_id sex", f"{name}1 1", f"{name}2 2")
        )
        (tmp_path / f"{name}.json").write_text(json.dumps({"sex": {"Levels": levels}}))
    paths.append(write_text_table(tmp_path / "c.tsv", "participant_id sex", "a1 male"))
    participants = read_participants(paths, columns={"sex": "sex"})
    assert [participant.sex for participant in participants.values()] == ["1", "2", "2", "1"]


@pytest.mark.parametrize(
    ("units", "years"), [("week", 104.4 / 52.18), ("days", 104.4 / 365.25), ("year", 104.4)]
)
def test_age_is_converted_to_years_but_an_outcome_is_not(tmp_path, units, years):
    path = write_text_table(tmp_path / "a.tsv", "participant_id age", "s1 104.4")
    (tmp_path / "a.json").write_text(json.dumps({"age": {"Units": units}}))
    participant = read_participants(path, columns={"age": "age", "label": "age"}, outcome="number")["s1"]
    assert (participant.age, participant.label) == (pytest.approx(years, 1e-3), 104.4)


def test_spss_labels_name_classes_mark_categories_and_mark_missing_values(tmp_path):
    columns = {
        "participant_id": [1, 2, 3, 4],
        "group": [1, 0, 8, 9],
        "coil": [1, 2, 3, 3],
        "iq": [90, 100, 110, 999],
    }
    labels = {
        "group": {0: "HC", 1: "MDD", 9: "Unknown"},
        "coil": {1: "a", 2: "b", 3: "c"},
        "iq": {999: "missing"},
    }
    pyreadstat.write_sav(
        pd.DataFrame(columns), tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"group": [8]}
    )
    participants = read_participants(str(tmp_path / "a.sav"), positive="MDD", confounds=["coil", "iq"])
    assert get_fields(participants, "group", "label", "confounds") == {
        "1": ("MDD", 1, {"coil": "1", "iq": 90}),
        "2": ("HC", 0, {"coil": "2", "iq": 100}),
        "3": (None, None, {"coil": "3", "iq": 110}),
        "4": (None, None, {"coil": "3", "iq": None}),
    }


@pytest.mark.parametrize(
    ("name", "variable_label", "years"),
    [
        ("age", "Age at scan (months)", 2),
        ("age_months", None, 2),
        ("AgeInWeeks", "Age", 24 * 7 / 365.25),
        ("age_days", "Age in years", 24),
        ("age", "Age on the day of the scan", 24),
        ("age_6_months", "Age in week 8", 24),
    ],
)
def test_age_unit_is_read_from_variable_label_or_name(tmp_path, name, variable_label, years):
    table = pd.DataFrame({"participant_id": ["s1"], name: [24]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", column_labels=[None, variable_label])
    assert read_participants(str(tmp_path / "a.sav"), columns={"age": name})["s1"].age == pytest.approx(years)


@pytest.mark.parametrize(
    ("code", "label", "expected"),
    [
        (35, "Not recorded", ""),
        (0, "Don't know / refused", ""),
        (99, "keine Angabe", ""),
        (-1, "scanner fault", ""),
        (500, "scanner fault", ""),
        (35, "refused treatment", "35"),
        (99, "99 or older", "99"),
        (0, "no symptoms", "0"),
        (81, "maximum", "81"),
    ],
)
def test_labelled_code_is_missing_if_it_means_no_answer_or_is_outlying(tmp_path, code, label, expected):
    table = pd.DataFrame({"participant_id": [1, 2, 3, 4], "score": [20, 50, 80, code]})
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels={"score": {code: label}})
    cells = read_joined_table(tmp_path / "a.sav", "participant_id").get_column("score")
    assert cells == ["20", "50", "80", expected]


def test_several_levels_may_mean_no_answer(tmp_path):
    path = write_text_table(tmp_path / "a.tsv", "participant_id sex", "s1 1", "s2 8", "s3 9", "s4 -9")
    levels = {"1": "male", "8": "refused", "9": "refused", "-9": "not asked"}
    (tmp_path / "a.json").write_text(json.dumps({"sex": {"Levels": levels}}))
    participants = read_participants(path, columns={"sex": "sex"})
    assert [participant.sex for participant in participants.values()] == ["1", None, None, None]


def test_conflict_in_detected_diagnosis_column_is_a_missing_value(tmp_path):
    rows = [f"s{n} {n} {'AB'[n % 2]}" for n in range(6)]
    path = write_text_table(tmp_path / "a.tsv", "participant_id score dx", *rows, "s0 0 B", "s1 1 _")
    participants = read_participants(path, columns={"label": "score"}, outcome="number")
    assert [participant.diagnosis for participant in participants.values()] == [None, *"BABAB"]


def test_every_joined_file_is_an_input_of_the_dataset(tmp_path):
    cohort = write_study(tmp_path, confounds=["iq"])
    table = write_text_table(
        tmp_path / "phenotype/iq.tsv", "participant_id iq", *(f"s{n:02} {90 + n}" for n in range(24))
    )
    (tmp_path / "participants.json").write_text("{}")
    study = plan_study(tmp_path, cohort)
    assert not study.issues
    assert study.samples["toy"].participants[3].confounds == {"iq": 93}
    assert {table, cohort["participants"], str(tmp_path / "participants.json")} <= set(
        study.datasets["toy"].list_input_files()
    )
