"""Tables of features other than connectivity."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from connembed.cohort.store import read_exclusions
from connembed.storage.formats import read_arrays
from helpers.errors import raises_issue
from helpers.studies import OUTCOMES, InProcess, build_participant_row, write_study
from helpers.user_files import write_rows

THICKNESS = np.random.default_rng(0).normal(2.5, 0.2, (24, 3)).round(3)


def write_thickness_study(directory, extra_columns=(), **settings):
    columns = {"Subject": [f"sub-S{n:02}" for n in range(24)]} | dict(zip("abc", THICKNESS.T, strict=True))
    pd.DataFrame(columns | dict(extra_columns)).iloc[::-1].to_csv(directory / "thickness.csv")
    return write_study(
        directory, features={"thickness": str(directory / "thickness.csv")}, timeseries=None, **settings
    )


def test_features_are_joined_by_id_without_ids_labels_and_remarks(tmp_path):
    cohort = write_thickness_study(
        tmp_path,
        {"group": [build_participant_row(n)["group"] for n in range(24)], "QC notes": ["checked", ""] * 12},
    )
    table = read_arrays(InProcess(tmp_path, cohort).paths.dataset.get_feature_table_path("thickness"))
    assert table["names"].tolist() == ["a", "b", "c"]
    assert table["ids"].tolist() == [f"s{n:02}" for n in range(24)]
    assert_allclose(table["values"], THICKNESS)


def test_participant_without_feature_values_is_excluded(tmp_path):
    cohort = write_thickness_study(tmp_path)
    rows = [[f"s{n:02}", *THICKNESS[n, :2], "#N/A"] for n in range(2, 24)]
    write_rows(tmp_path / "thickness.csv", [["lh.aparc.thickness", *"abc"], ["s01", "", "", ""], *rows], "\t")
    study = InProcess(tmp_path, cohort)
    assert len(study.stored.participants) == 22
    assert [exclusion.id for exclusion in read_exclusions(study.paths)] == ["s00", "s01"]


@pytest.mark.parametrize(
    ("column", "settings", "code"),
    [
        ([1, 2] * 12, {}, "label-copy"),
        ([3, 0, 9, 0] * 6, OUTCOMES["classes"], "label-copy"),
        ([1, 0, 9, 0] * 6, {"columns": {"label": "subtype"}, "positive": ["ASD-1", "ASD-2"]}, "label-copy"),
        (np.exp([build_participant_row(n)["severity"] for n in range(24)]), OUTCOMES["number"], "label-copy"),
        (["F", "M"] * 12, {}, "non-numeric-value"),
        ([-999, *THICKNESS[1:, 0]], {}, "missing-value-code"),
    ],
)
def test_column_that_is_no_feature_is_rejected(tmp_path, column, settings, code):
    with raises_issue(code, "suspect"):
        InProcess(tmp_path, write_thickness_study(tmp_path, {"suspect": column}, **settings))


@pytest.mark.parametrize(
    ("ids", "code", "value"),
    [(range(100, 124), "no-matching-ids", "s00"), (["s00", "s01"] * 12, "duplicate-id", "s01")],
)
def test_table_that_does_not_join_is_rejected(tmp_path, ids, code, value):
    with raises_issue(code, value):
        InProcess(tmp_path, write_thickness_study(tmp_path, {"Subject": ids}))
