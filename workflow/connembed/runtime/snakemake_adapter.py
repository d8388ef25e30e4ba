"""The only module that uses Snakemake's internals. `test_snakemake_adapter.py` is its contract."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.io import IOFile
from snakemake.jobs import GroupJob
from snakemake.resources import GroupResources

from connembed.runtime.output_guard import get_mtime
from connembed.storage.locations import ROOT

_MTIME_TOLERANCE = 1e-3  # seconds; Snakemake stores modification times as floats


class SnakemakeAdapter:
    """What connembed needs of `workflow`, the global of a Snakefile. Create it while that file is parsed."""

    def __init__(self, workflow: Any, rules_directory: Path = ROOT / "workflow" / "rules") -> None:
        self._workflow, self._rules_directory = workflow, rules_directory.resolve()
        self.is_main_process: bool = workflow.is_main_process
        self.is_module = not workflow.modifier.is_main_snakefile()
        self.is_default_target_unset = workflow.default_target is None
        is_entry_point = self.is_main_process and not self.is_module
        self.config_files = list(workflow.overwrite_configfiles or ()) if is_entry_point else []
        if is_entry_point:  # a parent workflow's groups are not ours to change
            _patch_group_jobs()

    @property
    def targets(self) -> set[str]:
        return set(self._workflow.dag_settings.targets)

    @property
    def executes_jobs(self) -> bool:
        """False in a dry run, for a graph or a list, and inside a cluster job."""
        return (
            self.is_main_process and self._workflow.executor_plugin is not None and not self._workflow.dryrun
        )

    @property
    def executes_locally(self) -> bool:
        return self.executes_jobs and self._workflow.local_exec

    @property
    def _rules(self) -> list[Any]:
        """connembed's rules, without those of a workflow that uses it as a module."""
        rules = self._workflow.rules
        return [rule for rule in rules if Path(rule.snakefile).resolve().parent == self._rules_directory]

    def add_dag_hooks(self, before: Callable[[], None], after: Callable[[], None]) -> None:
        """Call `before` and `after` around the building of the DAG.

        Unlike `onstart`, they are also called in a module, in a dry run, and if no job is needed.
        """
        build_dag = self._workflow._build_dag

        def build_dag_with_hooks() -> None:
            before()
            build_dag()
            after()

        self._workflow._build_dag = build_dag_with_hooks

    def create_output_matcher(self) -> Callable[[str], list[dict[str, str]]]:
        """Return a function that gives the wildcards of each output or log pattern that a path matches."""
        patterns = [file for rule in self._rules for file in (*rule.output, *rule.log)]
        return lambda path: [match.groupdict() for pattern in patterns if (match := pattern.match(path))]

    def list_job_outputs(self) -> list[str]:
        """Return the outputs and logs of connembed's jobs in the DAG, whether or not they must run."""
        rules, jobs = set(self._rules), self._workflow.dag.jobs
        return [str(file) for job in jobs if job.rule in rules for file in (*job.output, *job.log)]

    def force_unrecorded_outputs(self, paths: Iterable[str]) -> set[str]:
        """Force the job of each of `paths` whose metadata is missing or older than the file. Return those.

        Snakemake cannot compare params without metadata, and would take such a file to be current.
        """
        records = {path: self._workflow.persistence.metadata(IOFile(path)) for path in paths}
        unrecorded = {
            path
            for path, record in records.items()
            if not record or (record.endtime or 0) + _MTIME_TOLERANCE < get_mtime(path)
        }
        self._workflow.dag.forcefiles.update(unrecorded)
        return unrecorded

    def double_memory_on_retry(self) -> None:
        """Make each attempt of a job request twice the `mem_mb` of the attempt before."""
        for rule in self._rules:
            if "mem_mb" in rule.resources:
                rule.resources["mem_mb"] = partial(_scale_memory, rule.resources["mem_mb"])

    def cancel_scheduler_timers(self) -> None:
        """Cancel the timers of Snakemake's rate limiter, which would delay the exit by a second."""
        scheduler_module = type(self._workflow.scheduler).__module__
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer) and thread.function.__module__ == scheduler_module:
                thread.cancel()


def _scale_memory(
    resource: Any, wildcards: Any, input: Any, threads: int, attempt: int, rulename: str, async_run: Any
) -> Any:
    """Evaluate `resource` for `attempt`. Snakemake passes the other arguments by their names."""
    options = {"input": input, "threads": threads, "rulename": rulename, "async_run": async_run}
    megabytes = resource.evaluate(wildcards, attempt=attempt, **options).value
    return (
        megabytes * 2 ** (attempt - 1) if isinstance(megabytes, int) else megabytes
    )  # "<TBD>" without inputs


def _patch_group_jobs() -> None:
    """Give a group job its members' `runtime` and not their sum, and keep the executor's error message.

    A partition refuses a sum above its limit, and `GroupJob.log_error` discards the reason for the refusal.
    """
    combine_resources, log_error = GroupResources.basic_layered, GroupJob.log_error

    def combine_with_one_runtime(toposorted_jobs: list[list[Any]], **options: Any) -> dict[str, Any]:
        resources = dict(combine_resources(toposorted_jobs, **options))
        runtimes = [job.resources.get("runtime") for level in toposorted_jobs for job in level]
        limits = [runtime for runtime in runtimes if isinstance(runtime, int)]
        return resources | ({"runtime": max(limits)} if limits else {})

    GroupResources.basic_layered = combine_with_one_runtime
    GroupJob.log_error = lambda job, msg=None, **options: log_error(job, msg, executor_message=msg, **options)
