"""The inputs, params and memory estimates of the benchmark rules, as functions of their wildcards."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from connembed.benchmark.plan import BenchmarkPlan, list_figure_suffixes, list_plotted_budgets
from connembed.config.benchmark import BenchmarkConfig
from connembed.storage.input_checksums import InputChecksums
from connembed.storage.paths import OutputPaths


@dataclass(frozen=True)
class BenchmarkRuleInputs:
    """`configs` and `plans` are keyed by the wildcard `benchmark`."""

    configs: Mapping[str, BenchmarkConfig]
    plans: Mapping[str, BenchmarkPlan]
    paths: OutputPaths
    checksums: InputChecksums

    def identify_source(self, wildcards: Any) -> str | None:
        """Return the path of the source file or directory, with the checksum of its content."""
        plan = self.plans[wildcards.benchmark]
        if plan.path and Path(plan.path).is_dir():
            return self.checksums.identify_directory(plan.path, plan.files)
        return self.checksums.attach_checksums(plan.path)

    def get_reader_arguments(self, wildcards: Any) -> dict[str, Any]:
        return {"config": self.plans[wildcards.benchmark].reader_options}

    def get_split_arguments(self, wildcards: Any) -> dict[str, Any]:
        config = self.configs[wildcards.benchmark]
        return {"budgets": sorted(config.labelled), "repeats": config.repeats}

    def get_scoring_arguments(self, wildcards: Any) -> dict[str, Any]:
        config, plan = self.configs[wildcards.benchmark], self.plans[wildcards.benchmark]
        return {
            "budgets_by_method": plan.jobs[wildcards.job],
            "dims": sorted({*config.dims, config.fixed_dim}),
        }

    def get_embedding_arguments(self, wildcards: Any) -> dict[str, Any]:
        name = wildcards.benchmark
        return {"method": self.plans[name].methods[0], "dim": self.configs[name].fixed_dim}

    def get_fixed_dims(self, wildcards: Any) -> dict[str, int]:
        return {name: config.fixed_dim for name, config in self.configs.items()}

    def list_score_files(self, wildcards: Any) -> dict[str, list[str]]:
        """Return the `scores` and `rounds` files of every scoring job."""
        jobs = [
            (self.paths.get_benchmark_paths(name), job)
            for name in self.configs
            for job in self.plans[name].jobs
        ]
        return {
            "scores": [directory.get_scores_path(job) for directory, job in jobs],
            "rounds": [directory.get_rounds_path(job) for directory, job in jobs],
        }

    def plan_figures(self, wildcards: Any) -> dict[str, list]:
        """Return each benchmark's plotted budgets, and the path stem of each figure by suffix."""
        return {
            name: [
                list_plotted_budgets(config),
                {
                    suffix: self.paths.get_benchmark_figure_path(name, suffix)
                    for suffix in list_figure_suffixes(config)
                },
            ]
            for name, config in self.configs.items()
        }

    def estimate_reading_memory_mb(self, wildcards: Any) -> int:
        return 2000 + 30 * self.plans[wildcards.benchmark].source_megabytes


def estimate_splitting_memory_mb(wildcards: Any, input: Any) -> int:
    return 500 + int(input.size_mb)


def estimate_fitting_memory_mb(wildcards: Any, input: Any) -> int:
    """Allow for copies of the stored features, and up to 100 kB per row for graphs and kernels."""
    features_path = Path(input[0])
    if not features_path.exists():  # a dry run
        return 1000
    with np.load(features_path) as arrays:
        return 1200 + len(arrays["labels"]) // 10 + 5 * features_path.stat().st_size // 10**6


def estimate_table_memory_mb(wildcards: Any, input: Any) -> int:
    return 500 + int(20 * input.size_mb)
