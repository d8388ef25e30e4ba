"""The cause of a job's failure, from its log, its executor or the state of the file system."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

FAILURE_PREFIX = "Failed: "  # precedes the cause, on the last line of a job's log
_PROBE_BYTE_COUNT = 1 << 20
# How `subprocess.CalledProcessError` words an exit by SIGKILL, directly or through a shell.
_KILLED_PATTERN = re.compile(r"died with <Signals\.SIGKILL|exit status 137\b")


def list_log_paths(job: Mapping[str, Any]) -> list[Path]:
    return [Path(log.partition(" (")[0]).absolute() for log in job.get("log") or []]


def read_logged_cause(log_paths: Sequence[Path]) -> str:
    """Return the cause at the end of the first of `log_paths`, or "" if there is none."""
    text = log_paths[0].read_text(errors="replace") if log_paths and log_paths[0].is_file() else ""
    return text.strip().rpartition("\n")[2].partition(FAILURE_PREFIX)[2]


def find_failure_cause(log_paths: Sequence[Path], executor_message: str, exception_text: str = "") -> str:
    """Return the most specific cause. After a refused submission, a log can only be an earlier run's.

    `exception_text` is Snakemake's report of how a local job's process ended.
    """
    reported = " ".join(
        executor_message.partition("For further error")[0].partition("sbatch call:")[0].split()
    )
    if "sbatch" in reported or "submission failed" in reported:
        return reported
    return (
        read_logged_cause(log_paths)
        or _find_write_error(log_paths[0] if log_paths else Path.cwd() / "_")
        or reported
        or _describe_exit(exception_text)
    )


def _describe_exit(exception_text: str) -> str:
    if _KILLED_PATTERN.search(exception_text):
        return "it was killed before it could log a cause. The system does that when memory runs out."
    return (
        "Python stopped before the step could log a cause, and its own message is above. If that is an "
        "ImportError, the environment is incomplete, so install connembed again."
    )


def _find_write_error(path: Path) -> str:
    """Return why nothing can be written beside `path`, if so. A job cannot log that the disk is full."""
    directory = next(filter(Path.exists, path.parents))
    try:
        with tempfile.TemporaryFile(dir=directory) as probe:
            probe.write(os.urandom(_PROBE_BYTE_COUNT))  # zeros take no space in a compressed file system
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        return f"cannot write to {directory}: {error.strerror}."
    return ""
