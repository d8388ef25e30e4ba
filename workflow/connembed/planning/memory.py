"""Estimates of the memory that a job needs, in megabytes."""

from connembed.analysis.methods.method_config import MethodConfig
from connembed.errors import ValidationIssue
from connembed.planning.analysis_plan import AnalysisPlan
from connembed.planning.sample_plan import SamplePlan

INTERPRETER_MEGABYTES = 600  # with its libraries and working arrays


def estimate_stack_megabytes(sample: SamplePlan) -> dict[str, float]:
    """Return the size of one view of each atlas for the whole sample, in single precision."""
    return {
        atlas: 2e-6 * len(sample.participants) * layout.region_count**2
        for atlas, layout in sample.dataset.layouts.items()
    }


def estimate_stacks_memory(sample: SamplePlan, copy_count: float) -> int:
    """Return the memory of a job that holds `copy_count` copies of one view of the largest atlas."""
    return int(INTERPRETER_MEGABYTES + copy_count * max(estimate_stack_megabytes(sample).values(), default=0))


def estimate_method_memory(sample: SamplePlan, config: MethodConfig) -> int:
    array_megabytes = config.estimate_megabytes(len(sample.participants), estimate_stack_megabytes(sample))
    return int(INTERPRETER_MEGABYTES + array_megabytes)


def find_memory_issues(plan: AnalysisPlan, available_megabytes: int) -> list[ValidationIssue]:
    return [
        ValidationIssue(
            f"cohort {plan.paths.name}",
            "insufficient-memory",
            f"{name} needs about {required / 1000:.0f} GB for {len(plan.sample.participants):,} "
            f"participants, but this machine has {available_megabytes / 1000:.0f} GB.",
            "Leave it out of `methods`, use a coarser atlas, or run on a cluster.",
        )
        for name, config in plan.method_configs.items()
        if (required := estimate_method_memory(plan.sample, config)) > available_megabytes
    ]
