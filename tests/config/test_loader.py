import pickle

import pytest
import yaml
from pydantic import ValidationError

from connembed.config.loader import load_config, read_shipped_config
from connembed.errors import StudyError
from helpers.errors import assert_issue, raises_issue


def load_text(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    return load_config(yaml.safe_load(text), [tmp_path / "study.yaml"])


def test_demo_is_used_only_without_cohorts_and_benchmarks():
    assert list(load_config({"seed": 3}).cohorts) == ["demo", "demo-severity"]
    assert load_config({"benchmarks": {"a": {"dataset": "digits"}}}).cohorts == {}
    paper_config = load_config(read_shipped_config("paper"))
    assert {"abide", "abide-nyu"} <= paper_config.cohorts.keys()
    assert list(paper_config.benchmarks) == ["coil20", "mpeg7", "mpeg7-contours"]


def test_values_are_converted_to_the_types_of_their_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """
    cohorts:
      2024:
        participants: my table.csv
        positive: 1
        folds: "5"
        methods: paper
        harmonise: "True"
        exclude:
        atlases: {aal: }
        recipes: {paper: {C: [1e-3]}}
    """
    cohort = load_text(tmp_path, text).cohorts["2024"]
    assert cohort.participants == str(tmp_path / "my table.csv")
    assert (cohort.positive, cohort.folds, cohort.harmonise) == ("1", 5, True)
    assert (cohort.methods, cohort.exclude, cohort.atlases["aal"].image) == (("paper",), {}, None)
    assert cohort.recipes["paper"].C == (0.001,)


def test_all_issues_are_reported_at_once(tmp_path):
    text = """
    sede: 1
    cohorts:
      my/study:
        exclude: {0050002: moved}
        repeats: many
        folds: 1
        schemes: [k-fold]
        positive: yes
        rows: time
        rows: regions
    """
    with pytest.raises(StudyError) as raised:
        load_text(tmp_path, text)
    expected_issues = [
        ("unknown-setting", "'sede'", "'seed'"),
        ("unquoted-number", "line 5", "0050002", 20482),
        ("invalid-name", "'my/study'"),
        ("invalid-type", ".repeats", "'many'"),
        ("out-of-range", ".folds", 1, 2),
        ("unknown-value", "'k-fold'", "'kfold'"),
        ("invalid-type", ".positive", True),
        ("duplicate-key", "line 11", "'rows'"),
    ]
    for expected_issue in expected_issues:
        assert_issue(raised.value.issues, *expected_issue)
    assert len(str(raised.value).splitlines()) == len(expected_issues)


@pytest.mark.parametrize(
    ("text", "code", "offending_value"),
    [
        ("cohorts: {a: {repeats: true}}", "invalid-type", True),
        ("cohorts: {a: {folds: 2.5}}", "invalid-type", 2.5),
        ("cohorts: {a: {max_motion: .nan}}", "invalid-type", "nan"),
        ("cohorts: {a: {curves: 1}}", "invalid-type", "a.curves"),
        ("cohorts: {a: {columns: age}}", "invalid-type", "'age'"),
        ("cohorts: {a: {columns: {diagnosis: true}}}", "invalid-type", "columns.diagnosis"),
        ("cohorts: {a: {timeseries: rois}}", "invalid-type", "'rois'"),
        ("cohorts: {a: {timeseries: {}}}", "empty-value", "a.timeseries"),
        ("cohorts: {a: {schemes: []}}", "empty-value", "a.schemes"),
        ("cohorts: {a: {denoise: {motion: ful}}}", "unknown-value", "'full'"),
        ("cohorts: {a: {recipes: {b: {theta: [0, 1.5]}}}}", "out-of-range", 1.5),
        ("cohorts: {a: {atlases: {b: {imgae: c}}}}", "unknown-setting", "'image'"),
        ("benchmarks: {a: {dims: [5, 5]}}", "duplicate-value", [5, 5]),
        ("predict: {a: {model: b}}", "missing-setting", "'cohort'"),
    ],
)
def test_one_invalid_value_gives_one_issue(tmp_path, text, code, offending_value):
    with raises_issue(code, offending_value) as raised:
        load_text(tmp_path, text)
    assert len(raised.value.issues) == 1


def test_classes_stay_text_and_estimator_parameters_become_numbers(tmp_path):
    text = """
    cohorts:
      a:
        positive: [1, 2.5, "1.10", 3.00]
        confounds: iq
        max_motion: 0.20
        recipes: {custom: {estimator: a.B, parameters: {C: [1e-3, 2], depth: None, kernel: rbf}}}
    """
    cohort = load_text(tmp_path, text).cohorts["a"]
    assert (cohort.positive, cohort.confounds) == (("1", "2.5", "1.10", "3.0"), ("iq",))
    assert cohort.recipes["custom"].parameters == {"C": [0.001, 2], "depth": None, "kernel": "rbf"}


@pytest.mark.parametrize("setting", ["positive: 1.10", "keep: {site: [1.1, 1.10]}", "exclude: {1.10: moved}"])
def test_class_that_yaml_would_change_is_rejected(tmp_path, setting):
    with raises_issue("unquoted-number", '"1.10"'):
        load_text(tmp_path, f"cohorts:\n  a:\n    {setting}")


def test_borrow_is_a_path_unless_it_names_a_cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cohorts = load_config({"cohorts": {"a": {"borrow": "model"}, "b": {"borrow": "a"}}}).cohorts
    assert (cohorts["a"].borrow, cohorts["b"].borrow) == (str(tmp_path / "model"), "a")


@pytest.mark.parametrize("name", ["demo", "paper"])
def test_config_is_frozen_and_survives_pickling_and_its_provenance_record(name):
    config = load_config(read_shipped_config(name))
    record = yaml.safe_dump(config.model_dump(mode="json", exclude_none=True), sort_keys=False)
    assert (
        repr(load_config(yaml.safe_load(record))) == repr(pickle.loads(pickle.dumps(config))) == repr(config)
    )
    with pytest.raises(ValidationError):
        config.seed = 1
