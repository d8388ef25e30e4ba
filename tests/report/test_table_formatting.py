"""Table formatting for the page and for a manuscript."""

import numpy as np
import pandas as pd
import pytest

from connembed.report.tables.formatting import format_cell, format_table, read_display_table
from connembed.report.tables.manuscript import format_latex, format_markdown, write_manuscript_tables
from connembed.results.demographics import summarise_characteristics
from connembed.results.frames import read_result_table
from connembed.storage.formats import write_frame
from helpers.reports import MULTICLASS_OUTCOME, build_participants


def list_text_rows(table):
    return [table.header, *([str(cell) for cell in row] for row in table.rows)]


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"sen": 0.7049, "sen_low": 0.6, "sen_high": 0.8}, "70.5 (60.0 to 80.0)"),
        ({"difference": -0.0001, "low": -0.0004, "high": 0.02}, "0.000 (0.000 to 0.020)"),
        ({"auc": 1, "auc_low": np.nan, "auc_high": np.nan}, "1.000"),
        ({"mae": 0.00123, "mae_low": 0.0009, "mae_high": 0.0016}, "0.00123 (0.00090 to 0.00160)"),
        ({"accuracy": 0.9, "sd": 0.012}, "90.0 ± 1.2"),
        ({"p": 1e-9}, "< 0.001"),
        ({"n": 1200000.0}, "1200000"),
        ({"in_training": False}, "no"),
        ({"auc": np.nan}, "n/a"),
    ],
)
def test_cell_formatting(row, expected):
    assert str(format_cell(row, next(iter(row)))) == expected


def test_class_named_low_is_not_an_interval_bound():
    scores = pd.DataFrame([{"score": 0.5, "score_low": 0.25, "score_high": 0.5, "auc": np.nan}])
    assert list_text_rows(format_table(scores)) == [
        ["score", "score low", "score high"],
        ["0.500", "0.250", "0.500"],
    ]


def test_names_that_look_like_numbers_or_formulas_stay_text(tmp_path):
    names = ["9.46", "1e3", "007", "=1+1", "n/a", "None"]
    write_frame(tmp_path / "table.tsv", pd.DataFrame({"first_name": names, "site": names}))
    assert "\n'=1+1\t" in (tmp_path / "table.tsv").read_text()
    assert list_text_rows(format_table(read_result_table(tmp_path / "table.tsv")))[1:] == [
        [name, name] for name in names
    ]


def test_markdown_and_latex_escape_users_text():
    table = format_table(pd.DataFrame({"site": ["[a|b_c] &\n<i> $x$ 5%"], "r2": [0.5]}))
    assert r"\[a\|b\_c\] \& \<i\> \$x\$ 5%" in format_markdown(table)
    assert r"{[}a\textbar{}b\_c] \& \ensuremath{<}i\ensuremath{>} \$x\$ 5\%" in format_latex(table)
    assert "R$^2$" in format_latex(table)


def test_a_manuscript_table_keeps_intervals_and_marks_simulated_cohorts(tmp_path):
    metrics = {"n": 60, "spe": 0.5, "spe_low": 0.25, "spe_high": 0.75, "n_people": 60, "n_auc": 12}
    records = [{"cohort": "a", "data": "simulated"} | metrics, {"cohort": "b", "data": "given"} | metrics]
    write_frame(tmp_path / "diagnosis.tsv", pd.DataFrame(records))
    write_manuscript_tables([tmp_path / "diagnosis.tsv"])
    header, _, *rows = (
        [text.strip() for text in row.strip("|").split("|")]
        for row in (tmp_path / "diagnosis.md").read_text().splitlines()
    )
    assert header == ["cohort", "n", "specificity (%)", "n for the AUC"]
    assert rows == [[name, "60", "50.0 (25.0 to 75.0)", "12"] for name in ("a (simulated)", "b")]
    assert "a (simulated)" in (tmp_path / "diagnosis.tex").read_text()


def test_demographics_have_a_column_for_each_class(tmp_path):
    table = summarise_characteristics(
        build_participants(MULTICLASS_OUTCOME, [0, 1, 1, 2, 2, 2]), MULTICLASS_OUTCOME
    ).assign(cohort="toy")
    write_frame(tmp_path / "characteristics.tsv", table)
    write_manuscript_tables([tmp_path / "characteristics.tsv"])
    header, _, sizes = (tmp_path / "characteristics.md").read_text().replace("|", " ").splitlines()
    assert header.split() == ["toy", "everyone", "low", "mid", "high"]
    assert sizes.split() == ["n", "6", "1", "2", "3"]


@pytest.mark.parametrize(
    ("analysis", "expected"), [("a", ["cohort", "n"]), ("srs", ["cohort", "analysis", "n"])]
)
def test_analysis_column_is_shown_only_if_it_differs_from_the_cohort(tmp_path, analysis, expected):
    write_frame(tmp_path / "flow.tsv", pd.DataFrame([{"cohort": "a", "analysis": analysis, "n": 1}]))
    assert list(read_display_table(tmp_path / "flow.tsv")) == expected
