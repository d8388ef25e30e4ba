"""A quiet terminal: progress by stage in place of Snakemake's log of every job, which stays on disk."""

import logging
import os
import time
from collections import Counter
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
lazy from rich import console, progress  # every Snakemake run imports this module, and few use its logger

from snakemake_logger_plugin_connembed.failures import find_failure_cause, list_log_paths, read_logged_cause

QUIET_VARIABLE = "CONNEMBED_QUIET"  # tells the jobs that this logger prints the cause of a failure

# Each stage's rules, by how their names start. Targets and rules that only keep records have no stage.
RULE_PREFIXES_BY_STAGE = {
    "images": ("register_", "realign_", "extract_", "denoise_", "describe_"),
    "connectivity": ("read_", "include_", "stack_", "atlas_", "link_", "draw_"),
    "embeddings": ("embed",),
    "cross-validation": ("svm", "cross_", "permute", "trace_", "learning_", "test_"),
    "models": ("save_", "explain", "apply_"),
    "benchmarks": ("benchmark_features", "benchmark_splits", "benchmark_score", "benchmark_embed"),
    "tables and report": (
        "collect_",
        "diagnosis_",
        "validation_",
        "claims_",
        "benchmark_",
        "cohort_o",
        "cohort_f",
        "manuscript_",
        "page",
    ),
}
_ROUTINE_MESSAGE_PREFIXES = (
    "Using ",
    "Creating specified",
    "host:",
    "Building DAG",
    "Assuming unrestricted",
    "Provided ",
    "Conda environments",
    "Group jobs",
)
_POST_FAILURE_MESSAGE_PREFIXES = (
    "RuleException",
    "Exiting because",
    "Shutting down",
    "WorkflowError:\nAt least one job",
    "Removing output",
    "Waiting for running",
)
_PROGRESS_LINE_INTERVAL = 60  # seconds between lines on a long stage, where the output is not a terminal


def find_stage(rule: str) -> str | None:
    return next(
        (stage for stage, prefixes in RULE_PREFIXES_BY_STAGE.items() if rule.startswith(prefixes)), None
    )


class QuietTerminal(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        os.environ[QUIET_VARIABLE] = "1"
        self.console = console.Console(
            stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
        )
        self.progress = progress.Progress(
            *columns, console=self.console, speed_estimate_period=3600, disable=not self.console.is_terminal
        )
        self.tasks: dict[str, progress.TaskID] = {}
        self.stage_by_job: dict[int, str | None] = {}
        self.cause_by_job: dict[int, str] = {}
        self.exception_text = ""  # Snakemake reports a job's exception just before its failure
        self.last_line_time = time.monotonic()
        self.is_running = self.has_failed = False

    def emit(self, record: logging.LogRecord) -> None:
        event, message = getattr(record, "event", None), record.getMessage()
        if message.startswith("RuleException"):
            self.exception_text = message
        if self.common_settings.dryrun or self.common_settings.verbose:
            self.console.print(self.format(record))
        elif event == LogEvent.RUN_INFO:
            self._add_progress_tasks(vars(record)["stats"])
        elif event == LogEvent.JOB_INFO:
            stage = self.stage_by_job[vars(record)["jobid"]] = find_stage(vars(record)["rule_name"])
            if stage:
                self.progress.start_task(self.tasks[stage])
        elif event == LogEvent.JOB_FINISHED:
            self._advance_stage(self.stage_by_job.get(vars(record)["job_id"]))
        elif event in (LogEvent.JOB_ERROR, LogEvent.GROUP_ERROR):
            self._report_failure(vars(record))
        elif message.startswith("Complete log"):
            if self.has_failed:
                self.console.print(message.replace("Complete log(s):", "Snakemake's full log is"))
        elif hasattr(record, "connembed"):
            self.progress.stop()
            self.console.print(message)
        elif (
            record.levelno >= logging.WARNING
            and not message.startswith(_POST_FAILURE_MESSAGE_PREFIXES)
            and not (self.has_failed and event)
        ) or not (self.is_running or event or message.startswith(_ROUTINE_MESSAGE_PREFIXES)):
            self.console.print(message)

    def close(self) -> None:
        self.progress.stop()
        super().close()

    def _add_progress_tasks(self, jobs: dict[str, int]) -> None:
        counts: Counter[str | None] = Counter()
        for rule, count in jobs.items():
            counts[find_stage(rule)] += count
        self.tasks = {
            stage: self.progress.add_task(stage, start=False, total=counts[stage])
            for stage in RULE_PREFIXES_BY_STAGE
            if counts[stage]
        }
        self.is_running = True
        self.progress.start()

    def _advance_stage(self, stage: str | None) -> None:
        if not stage:
            return
        self.progress.advance(self.tasks[stage])
        task = self.progress.tasks[self.tasks[stage]]
        if not self.console.is_terminal and (
            task.finished or time.monotonic() - self.last_line_time > _PROGRESS_LINE_INTERVAL
        ):
            remaining = f", about {task.time_remaining / 60:.0f} min left" if task.time_remaining else ""
            self.console.print(f"{stage}: {task.completed:.0f} of {task.total:.0f} jobs done{remaining}")
            self.last_line_time = time.monotonic()

    def _report_failure(self, details: dict[str, Any]) -> None:
        """Print the cause for a job or a group. Only the executor's report has a message, if any does."""
        jobs = details.get("job_error_info") or [details]
        executor_message = details.get("executor_message") or details.get("rule_msg") or ""
        # In a group, the job that failed has a cause in its log. If none has, the first job represents all.
        job = next((job for job in jobs if read_logged_cause(list_log_paths(job))), jobs[0])
        log_paths = list_log_paths(job) + [Path(path) for path in details.get("aux_logs", ())]
        cause = find_failure_cause(log_paths, executor_message, self.exception_text)
        reported_cause = self.cause_by_job.get(job["jobid"])
        self.cause_by_job |= {
            member["jobid"]: cause for member in jobs if executor_message or not reported_cause
        }
        self.has_failed = True
        if reported_cause is None or (executor_message and cause != reported_cause):
            self.console.print(f"The step {job['rule_name']} failed: {cause}")
            for path in filter(Path.exists, log_paths):
                self.console.print(f"Its log is {path}")
