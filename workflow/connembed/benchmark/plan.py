"""The inputs and outputs of each benchmark. The Snakefile imports this module, so it avoids slow imports."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from connembed.benchmark.budgets import format_figure_suffix, is_count, sort_budgets
from connembed.benchmark.description import format_label_budgets
from connembed.benchmark.methods import ABLATIONS, METHODS
from connembed.benchmark.sources import (
    MAX_BYTES,
    MAX_ROW_COUNT,
    check_limit,
    detect_source_kind,
    find_image_files,
)
from connembed.config.benchmark import BenchmarkConfig
from connembed.core.limits import MAX_TABLE_BYTES
from connembed.datasets.download import Download
from connembed.datasets.images import list_dataset_downloads
from connembed.errors import StudyError
from connembed.storage.paths import OutputPaths

TABLES = ("benchmarks", "benchmarks-summary", "benchmarks-rounds")
READER_KEYS = ("columns", "unlabelled", "exact_labels", "features", "size", "scaling")


@dataclass(frozen=True)
class BenchmarkPlan:
    name: str
    summary: str
    path: str | None  # None for scikit-learn's digits
    files: list[str]  # the file itself, or the images in a directory
    source_megabytes: int  # the total size of `files`
    budgets_by_method: dict[str, list[float]]  # the values of `labelled` at which each method runs
    reader_options: BenchmarkConfig  # only READER_KEYS are set, so other settings do not trigger a reread

    @property
    def methods(self) -> list[str]:
        """The method names, in the order of METHODS."""
        return list(self.budgets_by_method)

    @property
    def jobs(self) -> dict[str, dict[str, list[float]]]:
        """The entries of `budgets_by_method`, grouped by scoring job."""
        jobs: dict[str, dict[str, list[float]]] = {}
        for method, budgets in self.budgets_by_method.items():
            jobs.setdefault(METHODS[method].job, {})[method] = budgets
        return jobs


def get_budgets_by_method(config: BenchmarkConfig) -> dict[str, list[float]]:
    """Return the label budgets at which each method runs, in the order of METHODS."""
    requested_methods = config.methods or tuple(METHODS)
    count_methods = config.count_methods or requested_methods
    budgets_by_method = {
        method: [
            budget
            for budget in sort_budgets(config.labelled)
            if method in count_methods or not is_count(budget)
        ]
        for method in METHODS
        if method in requested_methods
    }
    return {method: budgets for method, budgets in budgets_by_method.items() if budgets}


def list_plotted_budgets(config: BenchmarkConfig) -> list[float]:
    """Return the budgets at which every method runs. Each has a figure of accuracy by dimension."""
    by_method = get_budgets_by_method(config).values()
    return [
        budget
        for budget in sort_budgets(config.labelled)
        if all(budget in method_budgets for method_budgets in by_method)
    ]


def list_figure_suffixes(config: BenchmarkConfig) -> list[str]:
    """Return the file name suffix of each of the benchmark's figures."""
    methods = set(get_budgets_by_method(config))
    suffixes = [format_figure_suffix(budget) for budget in list_plotted_budgets(config)]
    if len(config.labelled) > 1:
        suffixes.append("labels")
    if methods & set(ABLATIONS):
        suffixes.append("ablations")
    if methods & {"sr-ssdr", "sr-ssdr-adaptive"}:
        suffixes.append("convergence")
    return suffixes


def list_downloads(config: BenchmarkConfig, data_dir: str | Path) -> list[Download]:
    return list_dataset_downloads(config.dataset or "", data_dir)


def _list_source_files(path: Path) -> list[Path]:
    if not path.exists():
        raise StudyError(
            "no such file or directory.",
            code="missing-file",
            hint="Correct the benchmark's `path`.",
            scope=str(path),
        )
    if not path.is_dir():
        check_limit(
            path,
            path.stat().st_size,
            MAX_TABLE_BYTES if detect_source_kind(path) == "table" else MAX_BYTES,
            "bytes",
        )
        return [path]
    files = find_image_files(path)
    if not files:
        raise StudyError(
            "holds no images.",
            code="no-images",
            hint="For a table or a .mat file, give that file as `path`.",
            scope=str(path),
        )
    check_limit(path, len(files), MAX_ROW_COUNT, "images")
    if broken_links := [file for file in files if not file.exists()]:
        raise StudyError(
            f"a broken symbolic link ({len(broken_links)} in all).",
            code="broken-link",
            hint="Fetch its target, or remove it.",
            scope=str(broken_links[0]),
        )
    return files


def _check_methods_and_budgets(name: str, config: BenchmarkConfig) -> None:
    requested_methods = config.methods or tuple(METHODS)
    for key, valid_methods in (("methods", METHODS), ("count_methods", requested_methods)):
        if unknown_methods := [
            method for method in getattr(config, key) or () if method not in valid_methods
        ]:
            raise StudyError(
                f"unknown method {', '.join(unknown_methods)}.",
                code="unknown-method",
                hint=f"Choose from {', '.join(valid_methods)}.",
                scope=f"benchmarks.{name}.{key}",
            )
    if invalid_budgets := [budget for budget in config.labelled if is_count(budget) and budget % 1]:
        raise StudyError(
            f"{invalid_budgets[0]} is neither a fraction below 1 nor an integer count of labels per class.",
            code="invalid-label-budget",
            hint="Write 12.5% as 0.125.",
            scope=f"benchmarks.{name}.labelled",
        )


def plan_benchmark(name: str, config: BenchmarkConfig, data_dir: str | Path) -> BenchmarkPlan:
    """Return the plan, after all checks of `config` that do not read the data."""
    if (config.dataset is None) == (config.path is None):
        raise StudyError(
            "give either `path` (your own data) or `dataset`, and not both.",
            code="invalid-source",
            scope=f"benchmarks.{name}",
        )
    _check_methods_and_budgets(name, config)
    download_paths = [item.path for item in list_downloads(config, data_dir)]
    path = Path(config.path) if config.path else next(iter(download_paths), None)
    files = _list_source_files(path) if path else []
    kind = detect_source_kind(path) if path else "arrays"
    if kind != "images" and config.features == "contours":
        raise StudyError(
            "`features: contours` needs a directory or archive of images.",
            code="contours-need-images",
            scope=f"benchmarks.{name}",
        )
    budgets = get_budgets_by_method(config)
    return BenchmarkPlan(
        name=name,
        summary=(
            f"{config.dataset or path}; {format_label_budgets(config.labelled)}; "
            f"methods: {len(budgets)}; splits: {config.repeats}"
        ),
        path=str(path) if path else None,
        files=[str(file) for file in files],
        source_megabytes=sum(file.stat().st_size for file in files) // 10**6,
        budgets_by_method=budgets,
        reader_options=BenchmarkConfig(**config.model_dump(include=set(READER_KEYS))),
    )


def list_table_outputs(benchmarks: Mapping[str, BenchmarkConfig], paths: OutputPaths) -> list[str]:
    """Return the paths of the tables, if there are any `benchmarks`."""
    return [*map(paths.get_table_path, TABLES), paths.benchmark_claims] if benchmarks else []


def list_figure_outputs(benchmarks: Mapping[str, BenchmarkConfig], paths: OutputPaths) -> list[str]:
    return [
        paths.get_benchmark_figure_path(name, suffix) + extension
        for name, config in benchmarks.items()
        for suffix in list_figure_suffixes(config)
        for extension in (".png", ".pdf")
    ]


def list_all_outputs(benchmarks: Mapping[str, BenchmarkConfig], paths: OutputPaths) -> list[str]:
    """Return the tables and figures and, for users' own data, the embedding and the inferred labels."""
    user_directories = [paths.get_benchmark_paths(name) for name, config in benchmarks.items() if config.path]
    embedding_files = [
        file for directory in user_directories for file in (directory.embedding, directory.labels)
    ]
    return [*list_table_outputs(benchmarks, paths), *list_figure_outputs(benchmarks, paths), *embedding_files]
