"""The terminal names the real cause of a failure. Slurm's commands are mocks."""

import errno
import os
import re
import resource
import subprocess
import sys

import pytest

from helpers.studies import ROOT, copy_workflow, find_logged_warnings, run_workflow, write_study
from snakemake_logger_plugin_connembed.failures import FAILURE_PREFIX, find_failure_cause

REFUSAL = "sbatch: error: invalid partition specified: typo"
MOCK_COMMANDS = {
    "sbatch": f'echo "$@" >> "$0.calls"; echo "{REFUSAL}" >&2; exit 1',
    "sinfo": "echo 'main*'",
    "scontrol": "echo 'MinJobAge = 300 sec'; echo 'MaxArraySize = 1001'",
    **dict.fromkeys(["sacct", "sacctmgr", "scancel", "squeue", "srun", "sshare"], "exit 0"),
}


def run_job_body(directory, statement, **options):
    (directory / ".connembed").mkdir()
    (directory / "logs").mkdir()
    script = (
        f"import warnings\nfrom connembed.runtime.job import run_job\nwith run_job('logs/a.log'): {statement}"
    )
    environment = os.environ | {"CONNEMBED_QUIET": "1"}
    arguments = [sys.executable, "-B", "-c", script]
    return subprocess.run(
        arguments, cwd=directory, env=environment, capture_output=True, text=True, **options
    )


def test_a_refused_submission_is_quoted_and_each_retry_doubles_the_memory(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, body in MOCK_COMMANDS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    options = ["--profile", str(ROOT / "workflow/profiles/slurm"), "--logger", "connembed", "--keep-going"]
    options += ["--groups", "read_series=intake", "include_scans=intake"]  # a chain of two jobs
    options += ["--set-resources", "record_run:mem_mb=500+threads"]  # an expression, like Snakemake's default
    options += ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]

    output = run_workflow(
        tmp_path, {"cohorts": {"toy": write_study(tmp_path, 4)}}, "connectivity", *options, succeeds=False
    )

    failures = [line for line in output.splitlines() if line.startswith("The step")]
    assert len(failures) >= 2 and all(REFUSAL in line for line in failures), output
    submissions = (tmp_path / "bin/sbatch.calls").read_text().splitlines()
    assert {re.search(r" -t (\d+)", submission)[1] for submission in submissions} == {"240"}
    for name in ("group_intake", "rule_record_run"):
        megabytes = [int(re.search(r"--mem (\d+)", line)[1]) for line in submissions if name in line]
        assert megabytes == [megabytes[0] * factor for factor in (1, 2, 4)]


@pytest.mark.parametrize(
    ("statement", "cause", "wrong_cause"),
    [
        ("import absent_library", "ImportError", "memory"),
        ("import os; os.kill(os.getpid(), 9)", "memory", "ImportError"),
    ],
)
def test_a_job_that_ends_before_it_opens_its_log_is_called_killed_only_if_it_was(
    tmp_path, statement, cause, wrong_cause
):
    copy_workflow(tmp_path / "code")
    (tmp_path / "code/workflow/scripts/record_run.py").write_text(statement)
    config, options = {"cohorts": {"toy": write_study(tmp_path, 4)}}, ["--logger", "connembed"]
    output = run_workflow(
        tmp_path, config, "provenance/config.yaml", *options, succeeds=False, root=tmp_path / "code"
    )
    (failure,) = [line for line in output.splitlines() if line.startswith("The step")]
    assert cause in failure and wrong_cause not in failure


def test_a_job_that_cannot_write_its_log_prints_the_cause(tmp_path):
    completed = run_job_body(
        tmp_path, "pass", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    )
    assert completed.returncode and os.strerror(errno.EFBIG) in completed.stderr


def test_a_lack_of_memory_is_named_even_if_a_reader_blames_the_file(tmp_path):
    assert run_job_body(tmp_path, "raise ValueError('corrupt') from MemoryError()").returncode
    assert "out of memory" in find_failure_cause([tmp_path / "logs/a.log"], "")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_is_named_when_the_log_is_empty(tmp_path, monkeypatch, code):
    def fail_to_sync(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail_to_sync)
    assert os.strerror(code) in find_failure_cause([tmp_path / "logs/a.log"], "SLURM status is: 'FAILED'.")


def test_the_log_takes_precedence_over_the_executor_unless_the_job_never_started(tmp_path):
    log = tmp_path / "a.log"
    assert "TIMEOUT" in find_failure_cause([log], "SLURM status is: 'TIMEOUT'.")
    log.write_text(f"{FAILURE_PREFIX}a bad value\n")
    assert find_failure_cause([log], "SLURM status is: 'FAILED'.") == "a bad value"
    assert find_failure_cause([log], REFUSAL) == REFUSAL


@pytest.mark.parametrize("category", ["FutureWarning", "DeprecationWarning"])
def test_a_warning_in_a_job_is_found_in_its_log(tmp_path, category):
    run_job_body(tmp_path, f"warnings.warn_explicit('outdated', {category}, 'library.py', 1)", check=True)
    (warning,) = find_logged_warnings(tmp_path)
    assert f"{category}: outdated" in warning
