"""The jobs of a dataset, keyed by the wildcard `cohort`. No outcome is among their inputs or arguments."""

from pathlib import Path

from connembed.cohort.ingestion.records import ParticipantFiles
from connembed.connectivity.views import TABLE_VIEW
from connembed.imaging.spaces import is_adult_mni
from connembed.parsing.categories import normalise_name
from connembed.parsing.tables import read_table
from connembed.planning.dataset_plan import DatasetPlan, list_imaging_outputs
from connembed.planning.jobs.base import Arguments, JobPlanner, Wildcards
from connembed.planning.memory import INTERPRETER_MEGABYTES

MAX_SINGLE_THREAD_SCAN_COUNT = 300


class DatasetJobs(JobPlanner):
    def get_plan(self, wildcards: Wildcards) -> DatasetPlan:
        return self.study.datasets[wildcards.cohort]

    def list_series_inputs(self, wildcards: Wildcards) -> list[str]:
        return list_imaging_outputs(self.get_plan(wildcards).batches[wildcards.batch])

    def build_series_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        sources = self.checksums.attach_checksums(plan.batches[wildcards.batch])
        return {
            "paths": plan.paths,
            "batch": wildcards.batch,
            "sources": [ParticipantFiles(*source) for source in sources],
            "layouts": plan.layouts,
        }

    def estimate_series_memory(self, wildcards: Wildcards) -> int:
        """A job loads a stack whole, and converts it to double precision."""
        plan = self.get_plan(wildcards)
        stack_size = sum(
            len(plan.sources) * plan.layouts[atlas].region_count ** 2
            for atlas in plan.batches[wildcards.batch][0].stack_indices
        )
        return 1000 + plan.max_region_count**2 // 8000 + stack_size // 40_000

    def build_feature_table_arguments(self, wildcards: Wildcards) -> Arguments:
        """The label column is no feature. It is named only if the table has it, to avoid needless reruns."""
        plan = self.get_plan(wildcards)
        path, columns = plan.tables[wildcards.table], plan.config.columns.names_by_role
        with self.study.collect_issues(f"cohort {plan.name}"):
            if normalise_name(columns["label"]) not in map(
                normalise_name, read_table(path, [columns["id"]]).header
            ):
                del columns["label"]
        return {
            "input_path": self.checksums.attach_checksums(path),
            "output_path": plan.paths.get_feature_table_path(wildcards.table),
            "scans": plan.scan_records,
            "columns": columns,
        }

    def estimate_feature_table_memory(self, wildcards: Wildcards) -> int:
        return 500 + Path(self.get_plan(wildcards).tables[wildcards.table]).stat().st_size // 40_000

    def list_inclusion_inputs(self, wildcards: Wildcards) -> list[str]:
        plan = self.get_plan(wildcards)
        return [*plan.list_batch_outputs(), *map(plan.paths.get_feature_table_path, plan.tables)]

    def build_inclusion_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        return {
            "paths": plan.paths,
            "scans": plan.scan_records,
            "exclusions": plan.exclusions,
            "batches": list(plan.batches),
            "tables": list(plan.tables),
            "criteria": plan.criteria,
        }

    def estimate_inclusion_memory(self, wildcards: Wildcards) -> int:
        return INTERPRETER_MEGABYTES + len(self.get_plan(wildcards).scan_records) // 10

    def list_stack_inputs(self, wildcards: Wildcards) -> list[str]:
        paths = self.get_plan(wildcards).paths
        tables = [paths.get_feature_table_path(wildcards.source)] if wildcards.view == TABLE_VIEW else []
        return [paths.scans, paths.regions, *tables]

    def build_stack_arguments(self, wildcards: Wildcards) -> Arguments:
        return {"paths": self.get_plan(wildcards).paths, "source": wildcards.source, "view": wildcards.view}

    def count_stack_threads(self, wildcards: Wildcards) -> int:
        return 4 if len(self.get_plan(wildcards).scan_records) > MAX_SINGLE_THREAD_SCAN_COUNT else 1

    def estimate_stack_memory(self, wildcards: Wildcards) -> int:
        return INTERPRETER_MEGABYTES + self.get_plan(wildcards).max_region_count ** 2 // 1000

    def build_atlas_table_arguments(self, wildcards: Wildcards) -> Arguments:
        """The regions are described by the atlas's image and labels, or by a built-in table."""
        plan = self.get_plan(wildcards)
        if atlas := plan.atlases.get(wildcards.atlas):
            source = {"image": atlas.image, "labels": atlas.labels, "in_mni": is_adult_mni(atlas.space)}
        else:
            source = {"table": plan.input_source.get_region_table_path(wildcards.atlas)}
        return {"paths": plan.paths, "atlas": wildcards.atlas, **self.checksums.attach_checksums(source)}
