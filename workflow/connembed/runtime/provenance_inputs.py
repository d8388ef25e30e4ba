"""The params of the rules that write `provenance/`, as functions of their wildcards."""

from dataclasses import dataclass
from typing import Any

from connembed.runtime.provenance import describe_software
from connembed.runtime.study_identity import get_outcome_description
from connembed.runtime.workflow_run import WorkflowRun


@dataclass(frozen=True)
class ProvenanceRuleInputs:
    run: WorkflowRun

    def get_run_arguments(self, wildcards: Any) -> dict[str, Any]:
        config = self.run.study.config.model_dump(mode="json", exclude_none=True)
        return {"config": config, "software": describe_software()}

    def get_cohort_arguments(self, wildcards: Any) -> dict[str, Any]:
        sample = self.run.study.samples[wildcards.cohort]
        return {
            "checksums": self.run.input_checksums.compute_checksums(sample.dataset.list_input_files()),
            "provenance": self.run.describe_provenance(get_outcome_description(sample)),
        }

    def get_benchmark_arguments(self, wildcards: Any) -> dict[str, Any]:
        files = self.run.study.benchmarks[wildcards.benchmark].files
        return {
            "checksums": self.run.input_checksums.compute_checksums(files),
            "provenance": self.run.describe_provenance(),
        }
