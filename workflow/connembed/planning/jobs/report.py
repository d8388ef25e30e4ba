"""The jobs of the report: overviews, figures, manuscript tables and the page."""

from collections.abc import Callable
from dataclasses import dataclass

from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS
from connembed.planning.dataset_plan import list_imaging_outputs
from connembed.planning.jobs.base import Arguments, JobPlanner, Wildcards
from connembed.planning.report_context import build_benchmark_context, build_cohort_context
from connembed.results.tables.registry import list_analysis_tables, list_configured_tables, list_validations
from connembed.storage.locations import ROOT

TEMPLATE_PATH = ROOT / "workflow" / "report" / "page.html"


@dataclass(frozen=True)
class ReportJobs(JobPlanner):
    """The overview is keyed by the wildcard `analysis`, and the figures by `cohort`."""

    list_target_outputs: Callable[[str], list[str]]

    def list_overview_inputs(self, wildcards: Wildcards) -> list[str]:
        return list_imaging_outputs(self.study.samples[wildcards.analysis].dataset.sources.values())

    def estimate_overview_memory(self, wildcards: Wildcards) -> int:
        return 600 + self.study.samples[wildcards.analysis].dataset.max_region_count ** 2 // 2000

    def build_overview_arguments(self, wildcards: Wildcards) -> Arguments:
        sample = self.study.samples[wildcards.analysis]
        record_paths = sample.quality_record_paths
        return {"paths": sample.paths, "outcome": sample.outcome, "quality_record_paths": record_paths}

    def list_figure_inputs(self, wildcards: Wildcards) -> list[str]:
        paths, sample = self.study.paths, self.study.samples[wildcards.cohort]
        files = [sample.paths.means, *sample.dataset.list_atlas_tables()]
        files += [
            paths.get_prediction_path(name, "json") for name in self._list_validations(wildcards.cohort)
        ]
        if self.study.has_analysis(wildcards.cohort):
            plan = self.study.analyses[wildcards.cohort]
            files += map(paths.get_table_path, list_analysis_tables(self.study.config))
            if plan.primary_method in plan.explained_methods:
                files += [
                    plan.paths.get_explanation_path(plan.primary_method, name) for name in EXPLANATION_COLUMNS
                ]
        return files

    def estimate_figure_memory(self, wildcards: Wildcards) -> int:
        return 1000 + len(self.study.samples[wildcards.cohort].participants) // 10

    def build_figure_arguments(self, wildcards: Wildcards) -> Arguments:
        return {
            "paths": self.study.paths,
            "context": build_cohort_context(self.study, wildcards.cohort),
            "table_names": list_configured_tables(self.study.config),
            "validations": self._list_validations(wildcards.cohort),
        }

    def list_table_files(self, *suffixes: str) -> list[str]:
        """Return the path of each configured table with each of `suffixes`."""
        names = list_configured_tables(self.study.config)
        return [self.study.paths.get_table_path(name, suffix) for name in names for suffix in suffixes]

    def list_page_inputs(self, wildcards: Wildcards) -> list[str]:
        config, paths = self.study.config, self.study.paths
        return [
            *self.list_target_outputs("report"),
            *self.list_table_files("md", "tex"),
            *(paths.get_benchmark_paths(name).features for name in config.benchmarks),
            *(paths.get_analysis_paths(name).scan_quality for name in config.cohorts),
            *map(paths.get_figure_index_path, config.cohorts),
        ]

    def build_page_arguments(self, wildcards: Wildcards) -> Arguments:
        """The template is passed as text, so that a change in it reruns the job."""
        config = self.study.config
        return {
            "paths": self.study.paths,
            "cohorts": [build_cohort_context(self.study, name) for name in config.cohorts],
            "benchmarks": [build_benchmark_context(self.study, name) for name in config.benchmarks],
            "prediction_cohorts": {name: entry.cohort for name, entry in config.predict.items()},
            "table_names": list_configured_tables(config),
            "template": TEMPLATE_PATH.read_text(encoding="utf-8"),
        }

    def _list_validations(self, cohort: str) -> list[str]:
        """Return the `predict` entries that are tested against the labels of `cohort`."""
        config = self.study.config
        return [name for name in list_validations(config) if config.predict[name].cohort == cohort]
