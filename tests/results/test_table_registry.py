"""Everything that derives from a table's definition."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from connembed.planning.jobs.tables import TableRuleInputs
from connembed.results.frames import read_result_table
from connembed.results.tables import registry
from connembed.results.tables.writer import write_analysis_tables
from connembed.storage.formats import write_tsv
from connembed.storage.locations import LIBRARY
from helpers.reports import BINARY_OUTCOME, ScoredCohort, build_participants
from helpers.studies import plan_study, write_study

Y = np.arange(60) % 2
OPTIONAL_TABLES = {"confusion", "calibration", "regression", "learning"}


def list_imported_modules(code):
    process = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"],
        env=os.environ | {"PYTHONPATH": str(LIBRARY.parent)},
        capture_output=True,
        text=True,
        check=True,
    )
    return set(process.stdout.split())


def test_listing_the_tables_imports_neither_pandas_nor_scipy():
    modules = list_imported_modules("from connembed.planning.jobs.tables import TableRuleInputs")
    assert "connembed.results.tables.builders" in modules
    assert not modules & {"pandas", "scipy"}


def test_table_names_are_unique():
    assert len(set(registry.TABLE_NAMES)) == len(registry.TABLE_NAMES)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"confusion", "calibration"}),
        ({"learning_curve": True}, {"confusion", "calibration", "learning"}),
    ],
)
def test_a_table_that_is_not_enabled_is_obsolete_with_its_copies(tmp_path, settings, expected):
    study = plan_study(tmp_path, write_study(tmp_path, **settings))
    assert set(registry.list_configured_tables(study.config)) & OPTIONAL_TABLES == expected
    obsolete_files = set(TableRuleInputs(study).list_obsolete_files(None))
    for name in OPTIONAL_TABLES:
        files = {study.paths.get_table_path(name, suffix) for suffix in ("tsv", "md", "tex")}
        assert files & obsolete_files == (set() if name in expected else files)


def test_the_job_files_of_the_tables_are_inputs_of_the_rule(tmp_path):
    cohort = write_study(tmp_path, methods=["extended"], permutations=19, learning_curve=True)
    study = plan_study(tmp_path, cohort)
    paths = study.analyses["toy"].paths
    assert TableRuleInputs(study).list_analysis_files(None) == [
        paths.predictions,
        paths.links,
        paths.get_permutations_path("extended"),
        paths.learning,
    ]


def test_every_analysis_table_starts_with_its_cohort_analysis_and_declared_columns(tmp_path):
    cohort = ScoredCohort(tmp_path, BINARY_OUTCOME, build_participants(BINARY_OUTCOME, Y), {"extended": Y})
    write_analysis_tables([cohort.context], registry.TABLE_NAMES, cohort.paths)
    for definition in registry.ANALYSIS_TABLES:
        table = read_result_table(cohort.paths.get_table_path(definition.name))
        expected = ["cohort", "analysis", *definition.columns]
        assert list(table)[: len(expected)] == expected
        assert set(table["analysis"]) <= {"toy"}


def test_a_table_without_a_builder_concatenates_the_job_files_of_each_analysis(tmp_path):
    contexts = []
    for name, p in {"first": 0.01, "second": 0.5}.items():
        participants = build_participants(BINARY_OUTCOME, Y)
        cohort = ScoredCohort(tmp_path / name, BINARY_OUTCOME, participants, {"extended": Y})
        context = cohort.context._replace(permuted_methods=("extended",), simulated=name == "first")
        row = {"method": "extended", "permutations": 99, "p": p}
        write_tsv(context.paths.get_permutations_path("extended"), [row])
        contexts.append(context)
    write_analysis_tables(contexts, ["permutations", "checks"], cohort.paths)
    permutations, checks = (
        pd.read_csv(cohort.paths.get_table_path(name), sep="\t") for name in ("permutations", "checks")
    )
    assert permutations[["p", "data"]].to_numpy().tolist() == [[0.01, "simulated"], [0.5, "given"]]
    assert checks.query("check == 'permutations'")["verdict"].tolist() == ["good", "caution"]


def test_a_further_analysis_has_its_own_rows_under_the_same_cohort(tmp_path):
    cohort = ScoredCohort(tmp_path, BINARY_OUTCOME, build_participants(BINARY_OUTCOME, Y), {"extended": Y})
    paths = cohort.paths.get_analysis_paths("toy/analyses/007")
    shutil.copytree(cohort.context.paths.path, paths.path, ignore=shutil.ignore_patterns("analyses"))
    write_analysis_tables([cohort.context, cohort.context._replace(paths=paths)], ["diagnosis"], cohort.paths)
    table = read_result_table(cohort.paths.get_table_path("diagnosis"))
    assert table[["cohort", "analysis"]].to_numpy().tolist() == [["toy", "toy"], ["toy", "007"]]
