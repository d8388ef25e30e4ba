"""Tables in the encodings, quoting styles and workbook layouts that spreadsheets produce."""

import gzip
import tracemalloc
import zipfile

import openpyxl
import pytest

from connembed.errors import InputError
from connembed.parsing.categories import find_ambiguous_spellings, parse_categories
from connembed.parsing.tables import read_table
from connembed.parsing.text import create_number_parser
from helpers.errors import raises_issue
from helpers.user_files import write_rows, write_workbook

HEADER = ["id", "group", "notes"]
PARTICIPANT_ROWS = [[f"s{n}", ("ASD", "control")[n % 2], "fine"] for n in range(60)]


def format_table_text(notes, header=HEADER, delimiter=","):
    rows = [
        dict(zip(HEADER, row, strict=True)) | {"notes": notes.get(n, "fine")}
        for n, row in enumerate(PARTICIPANT_ROWS)
    ]
    return "\n".join(
        delimiter.join(row) for row in [header, *([row[name] for name in header] for row in rows)]
    )


@pytest.mark.parametrize(
    ("encoding", "delimiter", "site"),
    [
        ("latin-1", ",", "Zürich\N{NO-BREAK SPACE}2"),
        ("cp1252", ";", "Sainte-Anne \N{EN DASH} Hôpital"),
        ("utf-16", "\t", "北京 Zürich"),
        ("utf-8", ",", "Zürich"),
        ("utf-8", ",", "北京"),
        ("utf-8", ",", "é±°"),
        ("utf-8-sig", "|", "Москва"),
    ],
)
@pytest.mark.parametrize("row_count", [1, 60])
def test_each_encoding_is_decoded(tmp_path, encoding, delimiter, site, row_count):
    rows = [["s", "ASD", site], *PARTICIPANT_ROWS[1:row_count]]
    table = read_table(write_rows(tmp_path / "a.txt", [HEADER, *rows], delimiter, encoding))
    assert (table.header, table.rows) == (HEADER, rows)


@pytest.mark.parametrize("delimiter", [",", "\t", ", "])
@pytest.mark.parametrize("header", [HEADER, ["id", "notes", "group"]])
@pytest.mark.parametrize(
    ("notes", "line_number"),
    [
        ({19: '"moved'}, 21),
        ({19: '"moved', 40: 'is 5"'}, 21),
        ({19: '"moved', 20: 'is 5"'}, 21),
        ({59: '"moved'}, 61),
    ],
)
def test_unclosed_quote_is_rejected_with_its_line_number(tmp_path, notes, line_number, header, delimiter):
    (tmp_path / "a.csv").write_text(format_table_text(notes, header, delimiter))
    with raises_issue("unclosed-quote", f"line {line_number},"):
        read_table(tmp_path / "a.csv")


def test_closed_quotes_drop_no_row(tmp_path):
    notes = {3: '"moved, slept,\nand then, at last, left"', 7: 'is 5" tall', 9: '"Bob" was late'}
    (tmp_path / "a.csv").write_text(format_table_text(notes))
    table = read_table(tmp_path / "a.csv")
    assert table.get_column("id") == [row[0] for row in PARTICIPANT_ROWS]
    assert table.get_column("notes")[3] == "moved, slept,\nand then, at last, left"
    assert table.line_numbers[3:5] == [5, 7]


def test_row_wider_than_header_is_rejected(tmp_path):
    (tmp_path / "a.csv").write_text(format_table_text({4: "moved,slept"}))
    with raises_issue("ragged-row", "line 6", "4 cells"):
        read_table(tmp_path / "a.csv")


def test_a_table_on_a_later_sheet_is_found(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", About=[["Our study"], ["id", "a number"]], Data=[HEADER, *PARTICIPANT_ROWS]
    )
    assert read_table(path, ["id", "group"]).rows == PARTICIPANT_ROWS


def test_sheets_with_different_ids_are_reported_and_can_be_concatenated(tmp_path):
    patients = [["ID", "Age", "HAMD"], ["p1", 30, 21]]
    path = write_workbook(tmp_path / "a.xlsx", MDD=patients, Controls=[["Age", "id"], [31, "c1"]])
    with raises_issue("ambiguous-sheet", "`sheet: MDD`", "`sheet: [MDD, Controls]`"):
        read_table(path, ["id", "age", "hamd"])
    table = read_table(path, ["id"], ["MDD", "controls"])
    assert table.rows == [["MDD", "p1", "30", "21"], ["controls", "c1", "31", ""]]
    with raises_issue("missing-sheet", "'HC'", "MDD, Controls"):
        read_table(path, ["id"], ["HC"])


def test_cell_outside_the_table_is_ignored(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", Data=[HEADER, [*PARTICIPANT_ROWS[0], None, "ask Ann"], PARTICIPANT_ROWS[1]]
    )
    assert read_table(path, ["id"]).get_column("group") == ["ASD", "control"]


def test_distant_formatted_cell_allocates_no_memory(tmp_path):
    workbook = openpyxl.load_workbook(write_workbook(tmp_path / "a.xlsx", Data=[HEADER, *PARTICIPANT_ROWS]))
    workbook["Data"]["XFD1048576"].number_format = "0.00"
    workbook.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    rows = read_table(tmp_path / "a.xlsx").rows
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == PARTICIPANT_ROWS
    assert peak < 20e6


def test_invalid_file_is_rejected_with_its_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "zip.xlsx", "w") as archive:
        archive.writestr("people.csv", "id\n1\n")
    (tmp_path / "cut.sav").write_bytes(b"$FL2" + bytes(40))
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress(format_table_text({}).encode())[:-20])
    (tmp_path / "binary.xls").write_bytes(bytes(range(256)))
    (tmp_path / "empty.csv").write_text(",,\n")
    codes = {
        "zip.xlsx": "invalid-format",
        "cut.sav": "invalid-format",
        "cut.csv.gz": "unreadable-file",
        "binary.xls": "invalid-encoding",
        "empty.csv": "empty-file",
        "absent.csv": "unreadable-file",
    }
    for name, code in codes.items():
        with raises_issue(code, name):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("cells", "expected_numbers"),
    [
        (["1,065", "2.5"], [1065, 2.5]),
        (["1.065", "2,5"], [1065, 2.5]),
        (["1,065", "0,5"], [1.065, 0.5]),
        (["1 065,5", "2\N{NO-BREAK SPACE}300"], [1065.5, 2300]),
        (["1,065", "1,200,300"], [1065, 1200300]),
        (["1.200,5", "\N{MINUS SIGN}3"], [1200.5, -3]),
    ],
)
def test_decimal_mark_is_inferred_from_other_cells(cells, expected_numbers):
    assert list(map(create_number_parser(cells), cells)) == expected_numbers


def test_valid_utf8_is_never_decoded_as_windows_1252(tmp_path):
    rows = [
        [f"sub-0{n}", "2.51", "1204.5", "\N{MINUS SIGN}0.3" if n in (1, 4) else "0.7"] for n in range(1, 7)
    ]
    path = write_rows(tmp_path / "a.csv", [["participant_id", "thickness", "volume", "score"], *rows])
    assert read_table(path).rows == rows


def test_ambiguous_comma_is_rejected():
    with raises_issue("ambiguous-decimal-mark", "'1,065'", error_type=InputError):
        create_number_parser(["1,065", "980"])


def test_category_takes_its_most_frequent_spelling():
    cells = ["ASD", " asd", "ASD", "1", "1.0", "01", "1", "N/a", "-9999", "-"]
    assert parse_categories(cells) == ["ASD"] * 3 + ["1"] * 4 + [None] * 3
    assert find_ambiguous_spellings(["control", "Control"] * 2) == []
    assert find_ambiguous_spellings(["AA", "Aa", "aa"] * 2) == ["AA", "Aa", "aa"]
