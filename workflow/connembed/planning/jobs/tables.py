"""The inputs, params and memory estimate of the rules that write tables, as functions of their wildcards."""

from dataclasses import dataclass
from typing import Any

from connembed.planning.report_context import build_cohort_context
from connembed.planning.study_plan import StudyPlan
from connembed.results.context import CohortReportContext, ValidationContext
from connembed.results.tables.registry import (
    ANALYSIS_TABLES,
    list_analysis_tables,
    list_obsolete_tables,
    list_validations,
)


@dataclass(frozen=True)
class TableRuleInputs:
    study: StudyPlan

    def list_score_files(self, wildcards: Any) -> list[str]:
        return [path for files in self.get_score_files_by_output(wildcards).values() for _, path in files]

    def get_score_files_by_output(self, wildcards: Any) -> dict[str, list[tuple[str, str]]]:
        """Return the (method, path) pairs that make up `predictions.tsv`, and those of `settings.tsv`."""
        plan = self.study.analyses[wildcards.analysis]
        return {
            plan.paths.predictions: plan.list_score_files("scores"),
            plan.paths.settings: plan.list_score_files("settings"),
        }

    def list_analysis_files(self, wildcards: Any) -> list[str]:
        """Return each analysis's predictions and links, and the job files that the tables declare."""
        files = []
        for context in self._build_analysis_contexts():
            files += [context.paths.predictions, context.paths.links]
            files += [file for table in ANALYSIS_TABLES for file in table.list_job_files(context)]
        return list(dict.fromkeys(files))

    def get_analysis_arguments(self, wildcards: Any) -> dict[str, Any]:
        return {
            "contexts": self._build_analysis_contexts(),
            "table_names": list_analysis_tables(self.study.config),
            "paths": self.study.paths,
        }

    def list_prediction_files(self, wildcards: Any) -> list[str]:
        return [
            self.study.paths.get_prediction_path(name, suffix)
            for name in list_validations(self.study.config)
            for suffix in ("tsv", "json")
        ]

    def get_validation_arguments(self, wildcards: Any) -> dict[str, Any]:
        config = self.study.config
        samples = {name: self.study.samples[config.predict[name].cohort] for name in list_validations(config)}
        return {
            "contexts": [
                ValidationContext(name, sample.paths, sample.outcome, sample.dataset.simulated)
                for name, sample in samples.items()
                if sample.outcome
            ],
            "paths": self.study.paths,
        }

    def list_claim_files(self, wildcards: Any) -> list[str]:
        config, paths = self.study.config, self.study.paths
        return [
            *([paths.cohort_claims] if list_analysis_tables(config) else []),
            *([paths.benchmark_claims] if config.benchmarks else []),
        ]

    def list_obsolete_files(self, wildcards: Any) -> list[str]:
        """Return each obsolete table and its manuscript copies."""
        return [
            self.study.paths.get_table_path(name, suffix)
            for name in list_obsolete_tables(self.study.config)
            for suffix in ("tsv", "md", "tex")
        ]

    def _build_analysis_contexts(self) -> list[CohortReportContext]:
        return [build_cohort_context(self.study, plan.paths.name) for plan in self.study.list_analyses()]


def estimate_table_job_memory_mb(wildcards: Any, input: Any) -> int:
    return 600 + int(20 * input.size_mb)
