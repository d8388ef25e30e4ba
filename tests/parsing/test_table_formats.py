"""Each container gives the same table, and an oversized one is rejected."""

import gzip
import json
import math

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from connembed.core import limits
from connembed.parsing.column_metadata import read_column_metadata
from connembed.parsing.tables import read_table
from connembed.parsing.text import is_missing, parse_number
from helpers.errors import raises_issue
from helpers.user_files import write_rows, write_workbook, write_xls

HEADER = ["id", "group", "age", "site"]
ROWS = [[50772, 1, 20.25, "Zürich"], [50773, 2, None, "007"]]


def write_sav(path, rows, **options):
    pyreadstat.write_sav(pd.DataFrame(rows[1:], columns=rows[0]), path, **options)


WRITERS = {
    "csv": write_rows,
    "xls": write_xls,
    "xlsx": lambda path, rows: write_workbook(path, Data=rows),
    "sav": write_sav,
    "zsav": lambda path, rows: write_sav(path, rows, compress=True),
}


@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("container", WRITERS)
def test_container_is_identified_by_content(tmp_path, container, is_gzipped):
    path = tmp_path / "table.xls"
    WRITERS[container](path, [HEADER, *ROWS])
    if is_gzipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    table = read_table(path, ["id"])
    assert table.header == HEADER
    assert table.rows == [["50772", "1", "20.25", "Zürich"], ["50773", "2", "", "007"]]


def test_worksheet_rows_keep_their_numbers_and_errors_are_missing(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Empty=[], Data=[[], [], HEADER, [1, "#DIV/0!", "#N/A", "A"]])
    table = read_table(path, ["id"])
    assert (table.rows, table.line_numbers) == ([["1", "", "", "A"]], [4])


def test_merged_range_has_its_value_in_each_row(tmp_path):
    rows = [[], [None, "Title"], [None, *HEADER], [None, None, None, "years"]]
    rows += [[None, 1, "patient", 20], [None, 2], [None, 3, 0], [None, 4], [None, 5]]
    workbook = openpyxl.load_workbook(path := write_workbook(tmp_path / "a.xlsx", Data=rows))
    for cell_range in ("A1:A9", "B2:E2", "B3:B4", "C3:C4", "C5:C6", "C7:C8", "E9:E20"):
        workbook["Data"].merge_cells(cell_range)
    workbook.save(path)
    assert read_table(path).get_column("group") == ["patient", "patient", "0", "0", ""]


def test_spss_user_missing_values_and_value_labels_are_read(tmp_path):
    write_sav(
        tmp_path / "a.sav",
        [HEADER, [1, 1, 998, "XX"], [2, 9, 30, "A"]],
        variable_value_labels={"group": {1: "patient", 2: "control"}},
        missing_ranges={"group": [9], "age": [{"lo": 900, "hi": 999}], "site": ["XX"]},
    )
    assert read_table(tmp_path / "a.sav").rows == [["1", "1", "", ""], ["2", "", "30", "A"]]
    assert read_column_metadata(tmp_path / "a.sav")["group"].levels == {"1": "patient", "2": "control"}


def test_sidecar_levels_and_units_are_read(tmp_path):
    path = write_rows(tmp_path / "a.tsv", [HEADER, *ROWS], "\t")
    levels = {"1": "patient", "2": {"Description": "control"}}
    sidecar = {"Group": {"Levels": levels}, "age": {"Units": "months", "Levels": []}, "site": "where"}
    (tmp_path / "a.json").write_text(json.dumps(sidecar), "utf-8-sig")
    assert read_column_metadata(path) == {
        "group": ({"1": "patient", "2": "control"}, ""),
        "age": ({}, "months"),
        "site": ({}, ""),
    }
    (tmp_path / "a.json").write_text("{")
    with raises_issue("unreadable-file", "a.json"):
        read_column_metadata(path)


def test_error_codes_are_missing_values_and_similar_names_are_not():
    codes = (
        "#NULL! #N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #SPILL! #NV #WERT! #¡REF! Err:502 <NA> . .a -9999,0"
    )
    assert all(is_missing(cell) and math.isnan(parse_number(cell)) for cell in codes.split())
    assert not any(map(is_missing, ["#1", "#", "#Insula", ".5", "Na", "none", "--", "NV", "yes!"]))


@pytest.mark.parametrize(
    ("container", "limit_name", "limit"),
    [
        ("csv", "MAX_TABLE_BYTES", 30_000),
        ("csv", "MAX_TABLE_LINE_COUNT", 1000),
        ("xlsx", "MAX_TABLE_BYTES", 100_000),
        ("xls", "MAX_TABLE_CELL_COUNT", 1000),
        ("zsav", "MAX_TABLE_CELL_COUNT", 1000),
    ],
)
def test_small_file_that_expands_past_a_limit_is_rejected(
    tmp_path, monkeypatch, container, limit_name, limit
):
    path = tmp_path / "table.gz"
    WRITERS[container](path, [HEADER, *ROWS * 1000])
    path.write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setattr(limits, limit_name, limit)
    with raises_issue("file-too-large", "table.gz"):
        read_table(path)
