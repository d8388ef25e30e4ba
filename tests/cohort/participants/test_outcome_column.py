"""Continuous, multiclass and pooled outcomes, and confounds, from the table to the plan."""

import pytest

from helpers.errors import assert_issue
from helpers.studies import COLUMNS, OUTCOMES, InProcess, plan_study
from helpers.user_files import write_study_with_columns

IQ = [80 + n * 7 % 47 for n in range(24)]
NUMBER = {"columns": {"label": "iq"}, "outcome": "number", "positive": None}
CLASSES = {"outcome": "classes", "positive": None}


def plan_columns(directory, table, **settings):
    return plan_study(
        directory, write_study_with_columns(directory, table, **{"methods": ["pearson-ridge"]} | settings)
    )


def replace_third(values, cell):
    return [*values[:2], cell, *values[3:]]


def get_labels(study):
    assert not study.issues
    return [participant.label for participant in study.samples["toy"].participants]


def test_continuous_outcome_keeps_its_values(tmp_path):
    study = plan_columns(tmp_path, {"iq": replace_third([f"{value},5" for value in IQ], "-9999")}, **NUMBER)
    assert get_labels(study) == [value + 0.5 for value in IQ[:2] + IQ[3:]]
    assert [exclusion.id for exclusion in study.samples["toy"].exclusions] == ["s02"]


def test_other_columns_identify_a_thousands_separator(tmp_path):
    assert get_labels(plan_columns(tmp_path, {"iq": [f"1,{value:03}" for value in IQ]}, **NUMBER))[0] == 1080


def test_value_within_the_range_is_no_missing_value_code(tmp_path):
    assert get_labels(plan_columns(tmp_path, {"iq": replace_third(IQ, 99)}, **NUMBER))[2] == 99
    assert get_labels(plan_columns(tmp_path, {"iq": range(-9, 15)}, **NUMBER))[0] == -9


def test_classes_are_numbered_in_sorted_order(tmp_path):
    study = plan_columns(tmp_path, {}, **OUTCOMES["classes"])
    assert get_labels(study)[:4] == [0, 2, 1, 2]
    assert study.samples["toy"].outcome.names == ("ASD-1", "ASD-2", "control")


def test_positive_list_pools_its_classes(tmp_path):
    study = plan_columns(tmp_path, {"group": [0, 1, 0, 2, 0, "3.0"]}, positive=[1, 2, 3])
    assert get_labels(study) == [0, 1] * 12
    assert study.samples["toy"].outcome.names == ("0", "1 or 2 or 3.0")


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["1.1", "1.10", "1.2"], {}),
        (["+", "++", "-"], {}),
        (["Ca", "K", "Na"], {}),
        (["AA", "Aa", "aa"], {"exact_labels": True}),
    ],
)
def test_similar_classes_and_sites_stay_distinct_when_stored(tmp_path, cells, settings):
    sites = [site for site in cells for _ in range(8)]
    cohort = write_study_with_columns(tmp_path, {"group": cells, "site": sites}, **CLASSES, **settings)
    participants = InProcess(tmp_path, cohort).stored.participants
    assert [(row.label, row.group) for row in participants] == list(enumerate(cells)) * 8
    assert [row.site for row in participants] == sites


@pytest.mark.parametrize(
    ("column", "settings"), [("group", CLASSES), ("group", {"positive": "aa"}), ("site", {})]
)
def test_codes_that_differ_only_in_case_need_exact_labels(tmp_path, column, settings):
    issues = plan_columns(tmp_path, {column: ["AA", "Aa", "aa"]}, **settings).issues
    assert_issue(issues, "ambiguous-label-case", column, "AA, Aa, aa")


def test_case_is_ignored_for_two_classes_or_on_request(tmp_path):
    assert get_labels(plan_columns(tmp_path, {"group": ["ASD", "HC", "ASD", "hc"]})) == [1, 0] * 12
    study = plan_columns(tmp_path, {"site": ["AA", "Aa", "aa"]}, exact_labels=False)
    assert len({participant.site for participant in study.samples["toy"].participants}) == 1


def test_confounds_are_numbers_or_categories(tmp_path):
    table = {"iq": replace_third(IQ, "-9999"), "hand": ["L", "R", "r", "n/a", "R"], "coil": [8, 32, 64]}
    cohort = write_study_with_columns(
        tmp_path, table, confounds=list(table), regress=["iq"], methods=["confounds-only"]
    )
    study = InProcess(tmp_path, cohort)
    assert study.stored.participants[2].confounds == {"iq": None, "hand": "R", "coil": "64"}
    assert study.stored.participants[3].confounds == {"iq": 101, "hand": None, "coil": "8"}
    assert study.plan.method_configs["confounds-only"].covariates == (*COLUMNS, *table)


@pytest.mark.parametrize(
    ("table", "settings", "code", "value"),
    [
        ({"iq": IQ}, NUMBER | {"outcome": None}, "missing-outcome", "`outcome: number`"),
        ({"group": IQ}, {"positive": 80}, "too-many-classes", "`outcome: number`"),
        ({"group": IQ}, CLASSES, "too-many-classes", "24 values"),
        ({"iq": IQ}, NUMBER | {"positive": 80}, "conflicting-settings", "`positive`"),
        ({"iq": [100]}, NUMBER, "too-few-participants", "iq"),
        ({"group": ["ASD"]}, CLASSES, "constant-outcome", "group"),
        ({"iq": replace_third(IQ, "high")}, NUMBER, "non-numeric-value", "'high' (line 4)"),
        ({"iq": replace_third(IQ, "inf")}, NUMBER, "non-numeric-value", "'inf' (line 4)"),
        ({"iq": ["low", "high"]}, NUMBER, "non-numeric-value", "`outcome: classes`"),
        ({"iq": replace_third(IQ, "1,065"), "motion": [0]}, NUMBER, "ambiguous-decimal-mark", "'1,065'"),
        *(
            ({"iq": replace_third(IQ, code)}, NUMBER, "missing-value-code", f"'{code}' (line 4)")
            for code in (-999, 999, -1)
        ),
        ({"iq": replace_third(range(24), 99)}, NUMBER, "missing-value-code", "'99' (line 4)"),
        ({"iq": replace_third(IQ, -999)}, {"confounds": ["iq"]}, "missing-value-code", "'-999' (line 4)"),
        ({"iq": replace_third(IQ, "high")}, {"confounds": ["iq"]}, "non-numeric-value", "'high' (line 4)"),
        ({"iq": [f"{n} points" for n in IQ]}, {"confounds": ["iq"]}, "invalid-confound", "'80 points'"),
        ({}, {"confounds": ["iq"]}, "missing-column", "'iq'"),
        ({"group": replace_third(["A", "B"] * 12, "C")}, CLASSES, "too-few-participants", "'C'"),
        ({}, {"positive": ["ASD", "ADHD"]}, "unknown-positive-class", "'ADHD'"),
        ({"iq": IQ}, NUMBER | {"confounds": ["IQ"]}, "confound-is-outcome", "IQ"),
        (
            {"iq": IQ, "squared": [n**2 for n in IQ]},
            NUMBER | {"confounds": ["squared"]},
            "confound-is-outcome",
            "squared",
        ),
        ({"drug": ["yes", "no"]}, {"confounds": ["drug"]}, "confound-is-outcome", "drug"),
        (
            {},
            {"methods": ["custom"], "recipes": {"custom": {"estimator": "sklearn.svm.Absent"}}},
            "estimator-not-importable",
            "sklearn.svm.Absent",
        ),
    ],
)
def test_error_is_reported_during_planning(tmp_path, table, settings, code, value):
    assert_issue(plan_columns(tmp_path, table, **settings).issues, code, value)
