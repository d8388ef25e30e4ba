"""Writing the tables that the registry defines."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import pandas as pd

from connembed.evaluation.uncertainty.intervals import CLAIM_COLUMNS
from connembed.results.analysis_results import AnalysisResults
from connembed.results.context import CohortReportContext, ValidationContext
from connembed.results.frames import concatenate_tables, read_result_table
from connembed.results.tables.builders import build_claim_table
from connembed.results.tables.registry import ANALYSIS_TABLES, VALIDATION_TABLES, AnalysisTable
from connembed.results.validation import ExternalValidation
from connembed.storage.formats import read_tsv, write_frame, write_tsv
from connembed.storage.manifest import remove_stale_outputs
from connembed.storage.paths import OutputPaths


def write_analysis_tables(
    contexts: Iterable[CohortReportContext], table_names: Sequence[str], paths: OutputPaths
) -> None:
    """Write each of `table_names` with the rows of every analysis, and the analyses' claims."""
    tables = [table for table in ANALYSIS_TABLES if table.name in table_names]
    parts, claims = defaultdict(list), []
    for results in map(AnalysisResults.from_context, contexts):  # one analysis in memory at a time
        for table in tables:
            parts[table.name].append(_build_analysis_rows(table, results))
        claims.append(build_claim_table(results))
    for table in tables:
        columns = ("cohort", "analysis", *table.columns)
        _write_table(paths.get_table_path(table.name), parts[table.name], columns, table.empty_columns)
    _write_table(paths.cohort_claims, claims, CLAIM_COLUMNS)


def write_validation_tables(contexts: Iterable[ValidationContext], paths: OutputPaths) -> None:
    """Write each validation table with the rows of every entry of `contexts`."""
    parts = defaultdict(list)
    for context in contexts:
        validation = ExternalValidation(context.name, paths, context.paths, context.outcome)
        identifiers = {"name": context.name, "cohort": validation.cohort_name, "analysis": context.paths.name}
        if context.simulated or validation.record.simulated:
            identifiers["data"] = "simulated"
        for table in VALIDATION_TABLES:
            parts[table.name].append(table.build(validation).assign(**identifiers))
    for table in VALIDATION_TABLES:
        columns = ("name", "cohort", "analysis", *table.columns)
        _write_table(paths.get_table_path(table.name), parts[table.name], columns)


def write_claims_table(claim_files: Iterable[str], output_path: str, obsolete_files: Iterable[str]) -> None:
    """Concatenate `claim_files`. Every config writes this table, so its job also deletes `obsolete_files`."""
    write_tsv(output_path, [row for file in claim_files for row in read_tsv(file, text=None)], CLAIM_COLUMNS)
    remove_stale_outputs(obsolete_files)


def _build_analysis_rows(table: AnalysisTable, results: AnalysisResults) -> pd.DataFrame:
    context = results.context
    job_tables = map(read_result_table, table.list_job_files(context))
    rows = table.build(results) if table.build else concatenate_tables(job_tables)
    data_type = "simulated" if context.simulated else "given"
    return rows.assign(cohort=context.name, analysis=context.analysis_name, data=data_type)


def _write_table(
    path: str, parts: Iterable[pd.DataFrame], columns: Sequence[str], empty_columns: Sequence[str] = ()
) -> None:
    """Write `columns` first. The column `data` comes last, unless it is one of them."""
    table = concatenate_tables(parts)
    other_columns = sorted(table.columns if len(table) else empty_columns, key=lambda name: name == "data")
    write_frame(path, table.reindex(columns=[*dict.fromkeys([*columns, *other_columns])]))
