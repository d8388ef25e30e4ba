"""The definition of every result table.

The targets, the rules' inputs and outputs, the manuscript copies and the removal of obsolete tables all
derive from this module. To add a table, write its function in `builders.py` and define it here.
Planning imports both modules, so they import pandas and SciPy only lazily.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from connembed.benchmark.plan import TABLES as BENCHMARK_TABLE_NAMES
from connembed.config.cohort import CohortConfig
from connembed.config.study import StudyConfig
from connembed.results.context import CohortReportContext
from connembed.results.tables import builders

if TYPE_CHECKING:  # not lazy imports, which `dataclass` would trigger when it reads the annotations
    import pandas as pd

    from connembed.results.analysis_results import AnalysisResults
    from connembed.results.validation import ExternalValidation

CLAIMS_TABLE_NAME = "claims"  # joins the claims of the analyses and of the benchmarks
_CLASSIFICATION_METRICS = ("acc", "auc", "sen", "spe", "bac")


@dataclass(frozen=True)
class AnalysisTable:
    """A table with rows for each analysis.

    Attributes
    ----------
    name
        The stem of the file.
    columns
        The columns that follow `cohort` and `analysis`. Any other column of the rows comes after them.
    build
        Returns the rows of one analysis. If None, the rows are those of the job files.
    is_enabled
        The table exists if this is true for any cohort that trains models. `build` is then called for
        every analysis, and returns no row where the table does not apply.
    list_job_files
        Returns the files that the table needs, besides the analysis's predictions and links.
    empty_columns
        Further columns of a table without rows, so that a script that selects them still works.
    title, caption
        If `title` is set, the report shows the table among each analysis's results, below `caption`.
    """

    name: str
    columns: tuple[str, ...]
    build: Callable[[AnalysisResults], pd.DataFrame] | None = None
    is_enabled: Callable[[CohortConfig], bool] = lambda config: True
    list_job_files: Callable[[CohortReportContext], list[str]] = lambda context: []
    empty_columns: tuple[str, ...] = ()
    title: str | None = None
    caption: str = ""


@dataclass(frozen=True)
class ValidationTable:
    """A table with rows for each labelled `predict` entry. `columns` follow `name`, `cohort`, `analysis`."""

    name: str
    columns: tuple[str, ...]
    build: Callable[[ExternalValidation], pd.DataFrame]


ANALYSIS_TABLES = (
    AnalysisTable(
        "diagnosis",
        ("scheme", "method", "n", *_CLASSIFICATION_METRICS),
        partial(builders.build_metric_table, table_name="diagnosis"),
    ),
    AnalysisTable(
        "sites",
        ("method", "site", "n"),
        builders.build_site_table,
        empty_columns=("n_positive", *_CLASSIFICATION_METRICS),
    ),
    AnalysisTable(
        "comparisons",
        ("scheme", "method", "against", "metric", "difference", "low", "high", "p"),
        builders.build_comparison_table,
        title="Paired differences between the methods",
        caption="Each difference is the method less the one that it is set against, in the same folds. "
        "The p-values are not corrected for their number.",
    ),
    AnalysisTable(
        "permutations",
        ("method", "permutations"),
        list_job_files=builders.list_permutation_files,
        empty_columns=("auc", "null_mean", "null_95", "p"),
        title="Permutation tests, on the first repeat",
    ),
    AnalysisTable(
        "motion",
        ("scheme", "method", "r", "r_positive", "r_negative"),
        builders.build_motion_table,
        title="Correlation of the scores with head motion",
        caption="The first correlation is adjusted for the outcome.",
    ),
    AnalysisTable(
        "curves",
        ("setting", "value"),
        list_job_files=builders.list_curve_files,
        empty_columns=_CLASSIFICATION_METRICS,
    ),
    AnalysisTable("subgroups", ("method", "by", "subgroup", "n"), builders.build_subgroup_table),
    AnalysisTable("flow", ("step", "n"), builders.build_flow_table),
    AnalysisTable(
        "characteristics",
        ("group", "characteristic", "n", "mean", "sd", "summary"),
        builders.build_characteristics_table,
    ),
    AnalysisTable(
        "checks",
        ("check", "verdict", "text"),
        builders.build_check_table,
        list_job_files=builders.list_permutation_files,
    ),
    AnalysisTable(
        "confusion",
        ("scheme", "method", "observed", "predicted", "count"),
        builders.build_confusion_table,
        is_enabled=lambda config: config.outcome != "number",
    ),
    AnalysisTable(
        "calibration",
        ("scheme", "method", "n", "probability", "frequency"),
        builders.build_calibration_table,
        is_enabled=lambda config: config.outcome != "number",
    ),
    AnalysisTable(
        "regression",
        ("scheme", "method", "n", "r", "r2", "mae"),
        partial(builders.build_metric_table, table_name="regression"),
        is_enabled=lambda config: config.outcome == "number",
    ),
    AnalysisTable(
        "learning",
        ("method", "n_train"),
        is_enabled=lambda config: bool(config.learning_curve),
        list_job_files=builders.list_learning_curve_files,
    ),
)

VALIDATION_TABLES = (
    ValidationTable("validation", ("n",), builders.build_validation_table),
    ValidationTable("validation-sites", ("site", "n"), builders.build_validation_site_table),
    ValidationTable(
        "validation-calibration",
        ("n", "probability", "frequency"),
        lambda validation: validation.pooled.compute_calibration(),
    ),
)

TABLE_NAMES = (
    *(table.name for table in ANALYSIS_TABLES),
    *(table.name for table in VALIDATION_TABLES),
    *BENCHMARK_TABLE_NAMES,
    CLAIMS_TABLE_NAME,
)


def list_titled_tables() -> list[AnalysisTable]:
    """Return the tables that the report shows without a section of their own, in order."""
    return [table for table in ANALYSIS_TABLES if table.title]


def list_analysis_tables(config: StudyConfig) -> list[str]:
    """Return the names of the analysis tables that `config` enables."""
    cohorts = [cohort for cohort in config.cohorts.values() if cohort.trains_models]
    return [table.name for table in ANALYSIS_TABLES if any(map(table.is_enabled, cohorts))]


def list_validations(config: StudyConfig) -> list[str]:
    """Return the names of the `predict` entries whose cohort has an outcome."""
    return [
        name
        for name, entry in config.predict.items()
        if entry.cohort in config.cohorts and config.cohorts[entry.cohort].has_outcome
    ]


def list_validation_tables(config: StudyConfig) -> list[str]:
    return [table.name for table in VALIDATION_TABLES] if list_validations(config) else []


def list_configured_tables(config: StudyConfig) -> list[str]:
    """Return the name of every table that `config` produces."""
    return [
        *list_validation_tables(config),
        *list_analysis_tables(config),
        *(BENCHMARK_TABLE_NAMES if config.benchmarks else ()),
        CLAIMS_TABLE_NAME,
    ]


def list_obsolete_tables(config: StudyConfig) -> list[str]:
    """Return the names of the tables that an earlier config may have written, and `config` does not.

    A config that only applies a saved model keeps the tables of the study that trained it.
    """
    if not (list_analysis_tables(config) or config.benchmarks):
        return []
    return sorted({*TABLE_NAMES} - {*list_configured_tables(config)})
