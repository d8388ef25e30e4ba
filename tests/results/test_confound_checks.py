"""The checks on confounds and on diagnosis, from the input files to the verdict."""

import numpy as np
import pytest

from connembed.cohort.participants.diagnosis_column import find_diagnosis_column
from connembed.diagnosis import load_model
from connembed.parsing.tables import read_table
from connembed.storage.formats import write_tsv
from helpers.studies import (
    InProcess,
    build_participant_row,
    plan_study,
    simulate_signals,
    write_series,
    write_study,
)

ROW_COUNT = 80
INDICES = np.arange(ROW_COUNT)


def draw_noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape or ROW_COUNT)


def write_feature_study(directory, label, signal, table_columns, **settings):
    """Return the config of a cohort whose 10 features carry `signal`."""
    ids = [f"s{index:02d}" for index in INDICES]
    features = np.outer((signal - signal.mean()) / signal.std(), draw_noise(0, 10)) + draw_noise(
        1, ROW_COUNT, 10
    )
    tables = {
        "participants": {"outcome": label} | table_columns,
        "features": {f"feature_{index}": column for index, column in enumerate(features.T)},
    }
    for name, columns in tables.items():
        rows = zip(ids, *(column.tolist() for column in columns.values()), strict=True)
        write_tsv(
            directory / f"{name}.tsv",
            [dict(zip(["participant_id", *columns], row, strict=True)) for row in rows],
        )
    return (
        {
            "participants": str(directory / "participants.tsv"),
            "features": {"measures": str(directory / "features.tsv")},
            "columns": {"label": "outcome"} | settings.pop("columns", {}),
            "methods": ["extended", "confounds-only"],
            "schemes": ["kfold"],
            "folds": 5,
            "repeats": 1,
        }
        | ({"outcome": "number"} if label.dtype.kind == "f" else {"positive": "patient"})
        | settings
    )


def run_study(directory, cohort):
    """Return each method's row of results, and each check's row."""
    run = InProcess(directory, cohort)
    tables = run.tables()
    results = {row["method"]: row for row in tables[run.plan.outcome.table]}
    return results, {row["check"]: row for row in tables["checks"]}


def get_class_names(is_patient):
    return np.where(is_patient, "patient", "control")


@pytest.mark.parametrize(
    ("confound", "signal"),
    [
        (INDICES // 10, INDICES // 10),
        (INDICES // 4, INDICES // 4 % 2),
        (np.char.add("scanner ", (INDICES // 4).astype(str)), INDICES // 4 % 2),
        (INDICES + 0.5, np.abs(INDICES - 39.5)),
        (np.where(INDICES % 2, None, draw_noise(2)), INDICES % 2),
    ],
    ids=["ordered codes", "unordered codes", "rare categories", "U shape", "gaps"],
)
def test_the_baseline_reads_a_confound_in_any_form(tmp_path, confound, signal):
    is_patient = signal > signal.mean()
    is_patient[[3, 30, 50, 77]] ^= True  # a confound that equals the outcome is refused
    cohort = write_feature_study(
        tmp_path, get_class_names(is_patient), signal, {"dose": confound}, confounds=["dose"]
    )
    results, checks = run_study(tmp_path, cohort)
    assert results["confounds-only"]["auc"] > 0.88
    assert (checks["chance"]["verdict"], checks["confounds"]["verdict"]) == ("good", "caution")


def test_no_check_passes_if_site_equals_diagnosis(tmp_path):
    is_patient = INDICES % 2 == 1
    columns = {"site": np.where(is_patient, "A", "B"), "motion": np.exp(draw_noise(3)) / 10}
    roles = {name: name for name in columns}
    cohort = write_feature_study(tmp_path, get_class_names(is_patient), is_patient, columns, columns=roles)
    results, checks = run_study(tmp_path, cohort)
    assert results["confounds-only"]["auc"] == 1
    assert "good" not in {check["verdict"] for check in checks.values()}


@pytest.mark.parametrize(
    ("recipes", "verdict"),
    [
        ({}, "good"),
        ({"confounds-only": {"penalty": [1e9]}}, "good"),
        ({"confounds-only": {"covariates": ["sex"]}}, "caution"),
        ({"confounds-only": {"features": ["measures"]}}, "caution"),
        ({"combined": {"like": "extended"}}, "caution"),
    ],
    ids=str,
)
def test_a_real_effect_passes_unless_a_recipe_changes_the_comparison(tmp_path, recipes, verdict):
    is_patient = INDICES % 2 == 1
    columns = {"age": 30 + is_patient + 4 * draw_noise(4), "sex": np.where(draw_noise(5) > 0, "F", "M")}
    roles = {name: name for name in columns}
    cohort = write_feature_study(
        tmp_path, get_class_names(is_patient), is_patient, columns, columns=roles, recipes=recipes
    )
    results, checks = run_study(tmp_path, cohort)
    assert list(results) == ["extended", "confounds-only", "combined"]
    assert checks["confounds"]["verdict"] == verdict, checks["confounds"]["text"]


def test_combined_reads_the_features_of_the_primary_method(tmp_path):
    cohort = write_study(tmp_path, methods=["cpm"], ablations=["combined"])
    analysis_plan = plan_study(tmp_path, cohort).analyses["toy"]
    assert analysis_plan.method_configs["combined"].blocks == [("toy", "low")]
    assert analysis_plan.splits["confounds-only"] == analysis_plan.splits["combined"]


@pytest.mark.parametrize("title", ["scan length", "number of runs", "missing regions"])
def test_the_acquisition_joins_the_baseline_beside_a_users_column_of_its_name(tmp_path, title):
    cohort = write_study(tmp_path, 30, columns={}, methods=["confounds-only"], confounds=["volumes"])
    write_tsv(
        tmp_path / "participants.tsv",
        [build_participant_row(i) | {"volumes": i // 2 + 0.5} for i in range(30)],
    )
    cohort["timeseries"] = {"toy": str(tmp_path / "runs" / "{id}_run-{run}.1D")}
    for index in range(30):
        is_affected = index % 2 == 0
        series = simulate_signals(
            index, effect=0, volumes=80 if is_affected and title == "scan length" else 120
        )
        if is_affected and title == "missing regions":
            series[:, index // 2 % 12] = 0
        for number, run in enumerate(np.split(series, 2 if is_affected and title == "number of runs" else 1)):
            write_series(tmp_path / "runs" / f"s{index:02d}_run-{number + 1}.1D", run)
    results, checks = run_study(tmp_path, cohort)
    assert results["confounds-only"]["auc"] == 1
    assert f"A model of volumes and {title} alone" in checks["confounds"]["text"]


def test_a_saved_combined_model_gives_the_same_scores_in_python_and_names_no_rare_level(tmp_path):
    cohort = write_study(tmp_path, 36, methods=["combined"], confounds=["drug"])
    rows = [
        build_participant_row(i) | {"drug": "rare drug" if i == 0 else "ab"[i // 4 % 2]} for i in range(36)
    ]
    write_tsv(tmp_path / "participants.tsv", rows)
    series = [simulate_signals(i, volumes=60 + 20 * (i % 2) + i % 5 * 8) for i in range(36)]
    for index, values in enumerate(series):
        write_series(tmp_path / "rois" / f"s{index:02d}.1D", values)
    run = InProcess(tmp_path, cohort)
    model_directory = run.save()
    predictions, _ = run.predict(model_directory)
    model = load_model(model_directory)
    X = {"toy": series} | {name: [row[name] for row in rows] for name in model.card.columns}
    scores = model.calibration.compute_scores(model.compute_outputs(X))[:, 0]
    assert scores == pytest.approx([row["score"] for row in predictions], abs=1e-4)
    assert min(scores[::2]) > max(scores[1::2])
    assert "rare drug" not in (tmp_path / model_directory / "model.json").read_text()


@pytest.mark.parametrize(
    ("column", "setting", "reads_severity", "verdict"),
    [
        ("DX_GROUP", None, False, "caution"),
        ("group", None, True, "good"),
        ("arm", "arm", False, "caution"),
        ("arm", None, False, None),
        ("group", False, False, None),
    ],
)
def test_r_is_checked_within_diagnosis(tmp_path, column, setting, reads_severity, verdict):
    is_patient, severity = INDICES % 2, draw_noise(6)
    score = 5 * is_patient + severity
    diagnoses = np.where(INDICES < 12, None, get_class_names(is_patient))
    cohort = write_feature_study(
        tmp_path,
        score,
        score if reads_severity else is_patient,
        {column: diagnoses},
        columns={"diagnosis": setting},
        methods=["extended"],
    )
    results, checks = run_study(tmp_path, cohort)
    assert checks["chance"]["verdict"] == "good"
    assert checks.get("diagnosis", {}).get("verdict") == verdict
    if verdict == "caution":
        assert abs(results["extended"]["r_within_diagnosis"]) < 0.3 < 0.8 < results["extended"]["r"]


def test_r_is_checked_among_patients_if_controls_have_a_blank_diagnosis(tmp_path):
    is_patient = INDICES % 2
    columns = {"diagnosis": np.where(is_patient, "autism", None)}
    cohort = write_feature_study(
        tmp_path, 5 * is_patient + draw_noise(6), is_patient, columns, methods=["extended"]
    )
    assert run_study(tmp_path, cohort)[1]["diagnosis"]["verdict"] == "caution"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (["group", "DX_GROUP"], "DX_GROUP"),
        (["Research Group"], "Research Group"),
        (["primary_diagnosis"], "primary_diagnosis"),
        (["age_group", "age_at_diagnosis", "index"], None),
    ],
)
def test_a_column_of_diagnoses_is_found_by_its_name(tmp_path, header, expected):
    write_tsv(tmp_path / "table.tsv", [{"id": f"s{i}"} | dict.fromkeys(header, i % 2) for i in range(10)])
    assert find_diagnosis_column(read_table(tmp_path / "table.tsv", ["id"]), ["id"]) == expected
