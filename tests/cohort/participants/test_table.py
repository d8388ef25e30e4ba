"""The participants table in the forms that spreadsheets save, and with common errors."""

import pytest

from connembed.core import limits
from helpers.errors import assert_issue, raises_issue
from helpers.participant_tables import read_participants
from helpers.studies import COLUMNS, build_participant_row, plan_study, write_study
from helpers.user_files import write_workbook

ROWS = [
    list(build_participant_row(0)),
    *([str(value) for value in build_participant_row(i).values()] for i in range(16)),
]
EMPTY_ROW = [""] * len(ROWS[0])


def format_table(rows, delimiter=",", line_end="\n"):
    return "".join(delimiter.join(row) + line_end for row in rows)


def replace_cells(column, cells_by_number):
    """Return the table's text, with the given participants' cells replaced in `column`."""
    rows = [list(row) for row in ROWS]
    for number, cell in cells_by_number.items():
        rows[number + 1][ROWS[0].index(column)] = cell
    return format_table(rows)


def parse_text(directory, text, encoding="utf-8", **settings):
    (directory / "participants.tsv").write_text(text, encoding, newline="")
    return read_participants(
        str(directory / "participants.tsv"), **{"columns": COLUMNS, "positive": "ASD"} | settings
    )


def plan_text(directory, text, **settings):
    cohort = write_study(directory, 16, **settings)
    (directory / "participants.tsv").write_text(text)
    return plan_study(directory, cohort)


def list_values(participants):
    return [(row.id, row.label, row.age, row.motion, row.site.upper()) for row in participants.values()]


CLEAN_TEXT = format_table(ROWS)
SAVED_FORMS = {
    "bom and crlf": "\ufeff" + format_table(ROWS, line_end="\r\n"),
    "semicolons and decimal commas": format_table(ROWS, ";").replace(".", ","),
    "quoted decimal commas": format_table([[f'"{cell}"'.replace(".", ",") for cell in row] for row in ROWS]),
    "separator line": "sep=;\n" + format_table(ROWS, ";"),
    "title and empty rows": format_table(
        [["My study", " 2026"], EMPTY_ROW, *ROWS[:5], EMPTY_ROW, [], *ROWS[5:], EMPTY_ROW]
    ),
    "padded and recased": format_table(
        [[" Participant ID ", *map(str.upper, ROWS[0][1:])], *ROWS[1:]], "\t"
    ).replace("\tASD\t", "\t asd \t", 3),
    "sites in either case": CLEAN_TEXT.replace(",A,", ",a,", 2),
    "spaces": format_table(ROWS, "  "),
    "empty columns": format_table([["", *row, "", ""] for row in ROWS]),
    "reversed, with a duplicate row": format_table([ROWS[0], *ROWS[:0:-1], ROWS[3]]),
    "summary rows": CLEAN_TEXT + "-----\nTotal,,,100,,310,,2.1\n",
    "footnote": CLEAN_TEXT + "\nAges are in years\n",
    "column descriptions": format_table(
        [ROWS[0], [f"The {name} of the research subject" for name in ROWS[0]], *ROWS[1:]]
    ),
    "placeholder ids": format_table([*ROWS, *(["no_filename", *row[1:]] for row in ROWS[1:5])]),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_form_equals_the_clean_table(tmp_path, form):
    assert list_values(parse_text(tmp_path, SAVED_FORMS[form])) == list_values(
        parse_text(tmp_path, CLEAN_TEXT)
    )


def test_workbook_equals_the_clean_table(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx",
        Data=[["My study"], [], ROWS[0], *(build_participant_row(i).values() for i in range(16))],
    )
    participants = read_participants(str(path), columns=COLUMNS, positive="ASD", sheet="Data")
    expected = parse_text(tmp_path, CLEAN_TEXT)
    assert list_values(participants) == [pytest.approx(values) for values in list_values(expected)]


@pytest.mark.parametrize(
    ("positive", "negative"), [("1", "2"), ("1", "0"), ("1", "-1"), ("0", "1"), ("2.0", "1"), ("+1", "-1")]
)
def test_any_class_coding_gives_the_same_labels(tmp_path, positive, negative):
    text = CLEAN_TEXT.replace("ASD", positive).replace("control", negative)
    participants = parse_text(tmp_path, text, positive=int(float(positive)))
    assert list_values(participants) == list_values(parse_text(tmp_path, CLEAN_TEXT))


@pytest.mark.parametrize("token", ["n/a", "", "-9999", "NA", "#NULL!", "#DIV/0!", "."])
def test_missing_value_is_neither_a_number_nor_a_class(tmp_path, token):
    assert parse_text(tmp_path, replace_cells("age", {2: token}))["s02"].age is None
    (exclusion,) = plan_text(tmp_path, replace_cells("group", {2: token})).samples["toy"].exclusions
    assert (exclusion.id, exclusion.kind) == ("s02", "absent")


def test_rows_and_files_are_joined_by_id_and_unmatched_ones_are_listed(tmp_path):
    study = plan_text(tmp_path, replace_cells("participant_id", {4: "ghost"}), exclude={"S07": "ghosting"})
    dataset = study.datasets["toy"]
    assert {row.id: row.kind for row in dataset.exclusions} == {
        "ghost": "absent",
        "s04": "absent",
        "s07": "choice",
    }
    assert all(source.files["toy"][0].endswith(f"{key}.1D") for key, source in dataset.sources.items())


@pytest.mark.parametrize(
    ("column", "cell", "code", "value"),
    [
        ("group", "ADHD", "too-many-classes", "'ADHD' (1)"),
        ("participant_id", "s01", "conflicting-values", "line 4"),
        ("participant_id", "", "missing-id", "line 4"),
        ("age", "ten", "non-numeric-value", "'ten' (line 4)"),
        ("age", "999", "invalid-age", "'999' (line 4)"),
        ("age", "-1", "negative-value", "'-1' (line 4)"),
        ("motion", "999", "missing-value-code", "'999' (line 4)"),
        ("sex", '"F', "unclosed-quote", "line 4"),
    ],
)
def test_invalid_cell_is_reported(tmp_path, column, cell, code, value):
    with raises_issue(code, value):
        parse_text(tmp_path, replace_cells(column, {2: cell}))


@pytest.mark.parametrize(
    ("text", "settings", "code", "value"),
    [
        (format_table(ROWS[:1]), {}, "no-participants", ""),
        (CLEAN_TEXT, {"positive": "autism"}, "unknown-positive-class", "'autism'"),
        (CLEAN_TEXT, {"folds": 10}, "too-few-participants", "`folds: 8`"),
        (CLEAN_TEXT, {"keep": {"group": ["ASD"]}}, "too-few-participants", ""),
        (CLEAN_TEXT, {"keep": {"site": ["Q"]}}, "unknown-keep-value", "'Q'"),
        (CLEAN_TEXT, {"columns": {"label": "dx"}}, "missing-column", "'dx'"),
        (CLEAN_TEXT, {"exclude": {"s99": "moved"}}, "unknown-id", "s99"),
        (CLEAN_TEXT, {"methods": ["extnded"]}, "unknown-method", "'extended'"),
        (CLEAN_TEXT, {"harmonise": True, "columns": {}}, "unknown-column", "'site'"),
        (CLEAN_TEXT, {"timeseries": {"toy": "nowhere/{id}.1D"}}, "no-matching-files", "nowhere"),
        (CLEAN_TEXT.replace("\ns", "\nx"), {}, "no-matching-ids", "x00"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_study_error_is_reported(tmp_path, text, settings, code, value):
    assert_issue(plan_text(tmp_path, text, **settings).issues, code, value)


def test_keep_removes_a_third_class_without_an_exclusion(tmp_path):
    study = plan_text(tmp_path, replace_cells("group", {2: "ADHD"}), keep={"Group": ["asd", "control"]})
    assert len(study.samples["toy"].participants) == 15
    assert not (study.issues or study.datasets["toy"].exclusions or study.samples["toy"].exclusions)


def test_too_many_participants_are_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARTICIPANT_COUNT", 10)
    with raises_issue("too-many-participants", 16, 10):
        parse_text(tmp_path, CLEAN_TEXT)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excel_encodings_are_decoded(tmp_path, encoding):
    text = format_table(ROWS, "\t").replace("\tA\t", "\tZürich\t")
    assert parse_text(tmp_path, text, encoding)["s00"].site == "Zürich"


def test_table_of_visits_gives_one_issue(tmp_path):
    later_rows = replace_cells("age", dict.fromkeys(range(16), "40")).partition("\n")[2]
    (issue,) = plan_text(tmp_path, CLEAN_TEXT + later_rows).issues
    assert_issue([issue], "conflicting-values", "s00", "line 18", "'40'", "'8'", "16 participants")


def test_ages_in_months_and_capped_ages_are_accepted(tmp_path):
    assert (
        parse_text(tmp_path, replace_cells("age", {n: str(108 + 9 * n) for n in range(16)}))["s15"].age == 243
    )
    assert parse_text(tmp_path, replace_cells("age", {0: "89+"}))["s00"].age == 89
