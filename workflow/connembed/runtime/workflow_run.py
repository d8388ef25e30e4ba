"""One run of the workflow, from the parsing of the Snakefile to the end of the last job.

Parsing only loads the config. The output directory is scanned before the DAG is built, a target is planned
when Snakemake asks for its inputs, and the directory is locked when the first job is about to start.
"""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from connembed.config.loader import is_demo, load_config
from connembed.errors import StudyError, ValidationIssue
from connembed.imaging.preprocessing.template_paths import resolve_template_paths
from connembed.planning.memory import find_memory_issues
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.planning.targets import list_target_outputs
from connembed.results.tables.registry import list_configured_tables
from connembed.runtime import output_guard
from connembed.runtime.data_provider import LocalDataProvider
from connembed.runtime.orphaned_outputs import find_orphaned_outputs
from connembed.runtime.snakemake_adapter import SnakemakeAdapter
from connembed.runtime.study_identity import find_study_conflicts
from connembed.runtime.summary import format_plan, format_results
from connembed.storage.input_checksums import InputChecksums
from connembed.storage.locations import START_DIRECTORY_VARIABLE, get_start_directory
from connembed.storage.manifest import OutputManifest, open_manifest
from connembed.storage.paths import OutputPaths
from connembed.storage.stored_parts import StudyProvenance
lazy from connembed.planning.check import check_study

_CONFIG_SECTION_BY_WILDCARD = frozendict(
    cohort="cohorts", analysis="cohorts", benchmark="benchmarks", prediction="predict"
)


class WorkflowRun:
    """`logger` is Snakemake's."""

    def __init__(
        self, config: Mapping[str, Any], snakemake: SnakemakeAdapter, logger: logging.Logger
    ) -> None:
        self.snakemake, self.is_demo = snakemake, is_demo(config)
        self.log_message = partial(logger.info, extra={"connembed": True})  # the quiet terminal shows these
        # Slurm starts a group job inside `outdir`, but config paths are relative to the start directory.
        if snakemake.is_main_process:
            os.environ[START_DIRECTORY_VARIABLE] = str(Path.cwd())
        self.settings = load_config(config, snakemake.config_files)
        self.directory = Path(self.settings.outdir)
        self.config_files = [os.path.relpath(file, self.directory) for file in snakemake.config_files]
        # Unless it is a module, the workflow runs inside `outdir`, which keeps Snakemake's metadata there.
        prefix = os.path.relpath(self.directory, get_start_directory()) if snakemake.is_module else ""
        self.paths = OutputPaths(prefix)
        self.study = StudyPlan(self.settings, self.paths, LocalDataProvider(lambda: snakemake.executes_jobs))
        self.input_checksums = InputChecksums(self.directory)
        self.selections: dict[str, TargetSelection] = {}
        self._start_time = time.time()
        self._owned_files: list[str] = []
        self._conflicts: list[ValidationIssue] = []
        self._unrecorded_files: set[str] = set()
        snakemake.add_dag_hooks(self._prepare_dag, self._check_dag)

    @cached_property
    def manifest(self) -> OutputManifest:
        return open_manifest(self.directory)

    def describe_provenance(self, outcome_description: str | None = None) -> dict[str, Any]:
        return StudyProvenance(self.config_files, outcome_description, self.is_demo).to_json()

    def list_outputs(self, target: str, wildcards: object = None) -> list[str]:
        """Plan `target` and return its files, or exit with every error listed."""
        return list_target_outputs(self.study, self._select_target(target), target)

    def run_check(self, wildcards: object = None) -> list[str]:
        """Run the target `check`. It has no job, so the run ends here unless it has other targets."""
        self._select_target("check")
        if self.snakemake.targets == {"check"}:
            sys.exit(0)
        return []

    def on_start(self) -> None:
        with _exit_on_error():
            output_guard.lock_directory(self.directory)
            _exit_if_errors(self.study.issues)  # a file that is requested by its path has no target
            output_guard.remove_partial_files(self.manifest)
            self.manifest.compact_journals()
        if any(dataset.scans for dataset in self.study.datasets.values()):
            resolve_template_paths()

    def on_finish(self, *, succeeded: bool) -> None:
        self.snakemake.cancel_scheduler_timers()
        with _exit_on_error("finish"):
            self.manifest.compact_journals(after_run=True)
        for target, selection in self.selections.items() if succeeded else ():
            self.log_message("\n".join(format_results(self.study, selection, target)))
        if output_guard.remove_stale_tables(self.directory, list_configured_tables(self.settings)):
            self.log_message(
                "report.html and the figures are from an earlier run. The target `report` renews them."
            )
        for name in self._find_stale_models():
            self.log_message(
                f"The saved model and the explanation of {name} are from an earlier run, and may not fit "
                "these results. The target `diagnosis` renews them."
            )

    def _prepare_dag(self) -> None:
        self.snakemake.double_memory_on_retry()
        if not self.snakemake.is_main_process:
            return
        match_output = self.snakemake.create_output_matcher()

        def is_output(name: str) -> bool:
            return any(map(self._is_configured, match_output(self.paths.join(name))))

        with _exit_on_error():
            output_guard.adopt_first_release(self.manifest)
            self._owned_files, self._conflicts = output_guard.scan_output_directory(self.manifest, is_output)
            results = [self.paths.join(name) for name in self._owned_files if not name.endswith(".log")]
            self._unrecorded_files = self.snakemake.force_unrecorded_outputs(results)

    def _is_configured(self, wildcards: Mapping[str, str]) -> bool:
        sections = _CONFIG_SECTION_BY_WILDCARD
        return all(
            wildcards[key] in getattr(self.settings, sections[key]) for key in wildcards.keys() & sections
        )

    def _check_dag(self) -> None:
        if not self.snakemake.is_main_process:
            return
        outputs = self.snakemake.list_job_outputs()
        _exit_if_errors([*self._conflicts, *output_guard.find_link_conflicts(outputs)])
        if count := len(self._unrecorded_files.intersection(outputs)):
            self.log_message(f"Snakemake has no record of {count} of the results, so they are made again.")

    def _select_target(self, target: str) -> TargetSelection:
        if target not in self.selections:
            with _exit_on_error():
                self.selections[target] = self._plan_target(target)
        return self.selections[target]

    def _plan_target(self, target: str) -> TargetSelection:
        study, selection = self.study, self.study.select_targets([target])
        lines = format_plan(study, selection, self.is_demo)
        if target == "check":
            lines = check_study(study, selection)
        if orphans := find_orphaned_outputs(study, selection, self._owned_files):
            lines.append(
                "Left over from an earlier config, and not in the report: "
                f"{output_guard.format_paths(orphans)}. Delete what you no longer need."
            )
        errors = [*self._conflicts, *self._find_run_errors(selection)]
        errors = [*study.issues, *errors]
        if target == "check":
            print(*lines, *([] if errors else ["No problem found."]), sep="\n", flush=True)
        elif not errors and not self.selections:
            self.log_message("\n".join(lines))
        _exit_if_errors(errors)
        return selection

    def _find_run_errors(self, selection: TargetSelection) -> Iterator[ValidationIssue]:
        """Yield what prevents a valid study from running in this directory and on this machine."""
        study = self.study
        if self.snakemake.is_main_process:  # a cluster job does not know the config's files
            yield from find_study_conflicts(
                study, selection, self.config_files, self.is_demo, self.input_checksums
            )
        for name in selection.cohorts:
            directory = OutputPaths(str(self.directory)).get_dataset_paths(name).path
            if files := [
                file for file in study.datasets[name].list_input_files() if file.startswith(f"{directory}/")
            ]:
                message = f"{files[0]} is an input, but the results of {name} go there."
                yield ValidationIssue("", "input-in-output", message, "Change `outdir`.")
        megabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 10**6
        for key in selection.analyses if self.snakemake.executes_locally else ():
            yield from find_memory_issues(study.analyses[key], megabytes)

    def _find_stale_models(self) -> list[str]:
        """Return the cohorts whose scores this run renewed, if its only target saves no model."""
        if self.selections.keys() != {"tables"}:
            return []
        get_mtime = output_guard.get_mtime
        return [
            cohort.name
            for cohort in map(self.paths.get_analysis_paths, self.selections["tables"].analyses)
            if 0 < get_mtime(cohort.model_card) < self._start_time < get_mtime(cohort.predictions)
        ]


def format_errors(errors: Iterable[ValidationIssue | str], action: str = "start") -> str:
    return f"\nconnembed cannot {action}:" + "".join(f"\n  - {error}" for error in errors) + "\n"


def _exit_if_errors(errors: list[ValidationIssue]) -> None:
    """Raise SystemExit, because Snakemake prints a traceback for any other exception."""
    if errors:
        sys.exit(format_errors(errors))


@contextmanager
def _exit_on_error(action: str = "start") -> Iterator[None]:
    try:
        yield
    except StudyError as error:
        sys.exit(format_errors(error.issues, action))
    except OSError as error:
        cause = ": ".join(map(str, filter(None, [error.filename, error.strerror or error])))
        sys.exit(format_errors([f"{cause}. Check the permissions and the free space."], action))
