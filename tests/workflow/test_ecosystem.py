"""The routes that Snakemake's users expect, and what the terminal shows."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
import yaml

from helpers.studies import ROOT, build_workflow_command, copy_workflow, run_workflow, write_study

PARENT = """
configfile: "study.yaml"

rule mine:
    input: "results/cohorts/toy/people.tsv"
    output: "count.txt"
    shell: "wc -l < {{input}} > {{output}}"

module connembed:
    snakefile: {snakefile}
    config: config

use rule * from connembed
"""


@pytest.mark.parametrize("route", ["git", "path"])
def test_another_workflow_uses_this_one_as_a_module(tmp_path, route):
    code = tmp_path / "code"
    copy_workflow(code)
    snakefile = repr(str(code / "workflow/Snakefile"))
    if route == "git":
        git = ["git", "-C", code, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init"], ["add", "workflow/Snakefile"], ["commit", "-m", "test"], ["tag", "v1"]):
            subprocess.run([*git, *arguments], check=True, capture_output=True)
        snakefile = f'gitfile({str(code)!r}, path="workflow/Snakefile", tag="v1")'
    (tmp_path / "Snakefile").write_text(PARENT.format(snakefile=snakefile))
    run_workflow(tmp_path, {"cohorts": {"toy": write_study(tmp_path)}}, "--profile", "none", root=tmp_path)
    assert (tmp_path / "count.txt").read_text().strip() == "25"
    assert not (tmp_path / "results/tables").exists()  # the parent keeps its own default target
    (tmp_path / "results/cohorts/toy/notes.tsv").write_text("mine")
    config = {"cohorts": {"toy": write_study(tmp_path)}}
    assert "notes.tsv" in run_workflow(tmp_path, config, "--profile", "none", root=tmp_path, succeeds=False)


def test_the_conda_file_stands_alone_and_holds_the_pinned_versions():
    *_, pip = yaml.safe_load((ROOT / "envs/environment.yaml").read_text())["dependencies"]
    pinned = {line.partition(" ;")[0] for line in (ROOT / "envs/requirements.txt").read_text().splitlines()}
    assert set(pip["pip"]) < pinned and {"numpy", "snakemake"} <= {
        pin.partition("=")[0] for pin in pip["pip"]
    }


def build_cli_invocation(directory, cohort, target):
    invocation = build_workflow_command(directory, {"cohorts": {"toy": cohort}})
    arguments = [sys.executable, "-c", "from connembed.cli import main; main()", target]
    return invocation | {"args": [*arguments, "--cores", "2", "--configfile", "study.yaml"]}


def test_a_terminal_gets_progress_bars_and_no_job_log(tmp_path):
    invocation = build_cli_invocation(tmp_path, write_study(tmp_path), "connectivity")
    controller, terminal = pty.openpty()
    invocation["env"]["TERM"] = "xterm"
    process, output = subprocess.Popen(**invocation, stdout=terminal, stderr=terminal), b""
    os.close(terminal)
    with suppress(OSError):  # Linux's sign that the terminal has closed
        while part := os.read(controller, 4096):
            output += part
    assert not process.wait()
    assert b"\x1b[" in output and b"3/3" in output and b"jobid" not in output
    assert "jobid" in next(tmp_path.glob(".snakemake/log/*")).read_text()


def test_a_failure_shows_its_cause_and_its_log(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Broken(DummyClassifier):\n"
        "    def fit(self, X, y): raise RuntimeError('cannot fit')\n"
    )
    cohort = write_study(
        tmp_path, methods=["mine"], recipes={"mine": {"estimator": "mine.Broken"}}, schemes=["site"]
    )
    completed = subprocess.run(
        **build_cli_invocation(tmp_path, cohort, "tables"), capture_output=True, text=True
    )
    lines = completed.stderr.splitlines()
    assert completed.returncode and len(lines) < 15 and "\x1b" not in completed.stderr
    assert "The step cross_validate failed: RuntimeError: cannot fit" in lines
    (log,) = (line.removeprefix("Its log is ") for line in lines if line.startswith("Its log"))
    assert "mine.py" in (tmp_path / log).read_text()
