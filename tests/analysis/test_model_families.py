"""The registry of model families, and the resolution of a recipe."""

import inspect
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from connembed.analysis.methods import families
from connembed.analysis.methods.registry import FAMILIES, METHODS
from connembed.analysis.methods.resolution import CohortCapabilities, resolve_method
from connembed.analysis.stored_predictions import read_predictions
from connembed.config.analysis import AnalysisConfig, RecipeConfig
from connembed.evaluation.outcomes import BinaryOutcome
from connembed.storage.code_hash import compute_code_hash
from helpers.errors import raises_issue
from helpers.studies import InProcess, write_study

CAPABILITIES = CohortCapabilities(
    BinaryOutcome(("control", "patient")), ("a", "b"), (), ("site", "age", "group"), ("group",), False
)
FOREST = "sklearn.ensemble.RandomForestClassifier"


def resolve_recipe(**recipe):
    return resolve_method("new", AnalysisConfig.model_validate({"recipes": {"new": recipe}}), CAPABILITIES)


def test_each_family_module_is_registered():
    module_files = set(Path(families.__file__).parent.glob("[!_]*.py"))
    assert {Path(inspect.getfile(family)) for family in FAMILIES.values()} == module_files


@pytest.mark.parametrize("family", FAMILIES.values())
def test_each_recipe_key_is_a_setting_and_a_field(family):
    assert set(family.recipe_keys) <= RecipeConfig.model_fields.keys() & {f.name for f in fields(family)}


def test_the_registry_imports_no_estimator():
    code = "import sys, connembed.analysis.methods.resolution; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("sklearn", "connembed.diagnosis."))] == []


def test_every_stage_depends_on_the_code_of_its_family():
    config = resolve_recipe(like="paper")
    stages = [config, config.get_svm_config(), *config.get_embedding_configs().values()]
    assert {stage.code_hash for stage in stages} == {compute_code_hash(Path(inspect.getfile(type(config))))}
    assert config.code_hash in repr(config) and config.code_hash != resolve_recipe(like="cpm").code_hash


def test_the_recipe_of_a_model_card_has_fixed_keys():
    assert resolve_recipe(like="combined", rules=[3]).to_json() == {
        "kind": "ridge", "views": ("log",), "atlases": ("a", "b"), "covariates": ("site", "age"),
        "acquisition": True, "premise": ("age",), "rules": (3,), "penalty": (0.35, 2.0, 0.05),
    }  # fmt: skip
    assert METHODS["borrowed"].to_json()["borrows"] is True


@pytest.mark.parametrize(
    ("recipe", "code", "value"),
    [
        ({"like": "extendd"}, "unknown-method", "extendd"),
        ({"like": "cpm", "penalty": [1]}, "unused-recipe-key", "penalty"),
        ({"like": "lender"}, "missing-source-model", "new"),
        ({"like": "extended", "regress": ["group"]}, "outcome-as-covariate", "group"),
        ({"like": "extended", "atlases": ["c"]}, "unknown-atlas", "'c'"),
        ({"like": "extended", "premise": ["all"]}, "unknown-column", "all"),
        ({"like": "dynamic-ridge"}, "view-needs-series", "dynamic"),
        ({"like": "paper", "premise": ["all", "age"]}, "mixed-premise", "age"),
        ({"like": "cpm", "preserve": ["age"]}, "preserve-without-harmonise", "new"),
        ({"like": "cpm", "views": []}, "no-method-inputs", "new"),
        ({"estimator": "sklearn.svm.Absent"}, "estimator-not-importable", "Absent"),
        ({"estimator": "pathlib.Path"}, "not-an-estimator", "pathlib.Path"),
        ({"estimator": "sklearn.svm.SVR"}, "estimator-outcome-mismatch", "SVR"),
        ({"estimator": FOREST, "parameters": {"max_depth": [2, -1]}}, "invalid-estimator-parameter", -1),
        ({"estimator": FOREST, "regress": ["age"]}, "non-linear-adjustment", "new"),
    ],
)
def test_an_invalid_recipe_is_rejected(recipe, code, value):
    with raises_issue(code, value):
        resolve_recipe(**recipe)


def test_the_interval_follows_the_family_and_not_the_name(tmp_path):
    source_model = InProcess(tmp_path / "source", write_study(tmp_path / "source", first=100)).save()
    recipes = {"frozen": {"like": "lender"}, "lender": {"like": "pearson-ridge"}}
    cohort = write_study(
        tmp_path, borrow=source_model, methods=["frozen"], recipes=recipes, schemes=["kfold"]
    )
    run = InProcess(tmp_path, cohort).score()
    predictions = read_predictions(
        run.paths, run.stored.participants, run.plan.outcome, run.plan.method_configs
    )
    assert not predictions["kfold", "frozen"].refitted and predictions["kfold", "lender"].refitted
