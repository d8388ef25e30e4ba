"""The demo, run once, by a wheel that is installed outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pytest

from connembed.storage.formats import read_json, read_tsv
from helpers.browser import open_page
from helpers.studies import ROOT, find_logged_warnings


@pytest.fixture(scope="module")
def connembed(tmp_path_factory):
    """The installed command. Its environment borrows the pinned packages, but not the checkout's library."""
    directory = tmp_path_factory.mktemp("installed") / "a lab's tools"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", directory, ROOT], check=True)
    venv.create(directory / "env", symlinks=True)
    install = ["--python", directory / "env/bin/python", "install", "--no-deps", *directory.glob("*.whl")]
    subprocess.run([*pip, *install], check=True)
    (next(directory.glob("env/lib/*/site-packages")) / "pinned.pth").write_text(site.getsitepackages()[0])
    environment = {k: v for k, v in os.environ.items() if k not in ("SNAKEMAKE_PROFILE", "PYTHONPATH")}
    environment["XDG_CACHE_HOME"] = os.devnull  # as unwritable as a read-only home, even for root

    def run_command(*arguments):
        command = [directory / "env/bin/connembed", *arguments]
        completed = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
        assert completed.returncode == 0, completed.stderr[-4000:]
        return completed.stdout + completed.stderr

    run_command.results = directory / "results"
    return run_command


@pytest.fixture(scope="module")
def results(connembed):
    output = connembed("--cores", "2")
    # The number of progress lines grows with the run's duration, and so depends on the machine.
    messages = [line for line in output.splitlines() if " jobs done" not in line]
    assert "shipped/workflow/profiles" in output and len(messages) < 25
    assert "result: " in output and output.rstrip().splitlines()[-1].endswith("results/report.html")
    return connembed.results


def test_no_job_logs_a_warning(results):
    assert list(results.glob("logs/**/*.log")) and find_logged_warnings(results) == []


def test_help_and_version(connembed):
    assert "connembed init PATH" in connembed("--help")
    assert connembed("--version").startswith("connembed 0.")


def test_the_demo_finds_the_planted_difference(results):
    rows = {(row["scheme"], row["method"]): row for row in read_tsv(results / "tables/diagnosis.tsv")}
    for method in ("paper", "extended", "pearson-ridge"):
        assert rows["kfold", method]["auc"] > 0.75
        assert rows["site", method]["auc_low"] < 0.9  # 24 people never prove perfection
    assert min(rows["kfold", method]["auc"] for method in ("paper", "extended", "pearson-ridge")) < 1
    severity = read_tsv(results / "tables/regression.tsv")[0]
    assert severity["method"] == "extended" and 0.5 < severity["r"] < 0.95
    assert {(row["n"], row["data"]) for row in rows.values()} == {(24, "simulated")}
    assert read_tsv(results / "tables/permutations.tsv")[0]["p"] < 0.05
    leading = read_tsv(results / "cohorts/demo/explanation/extended/connections.tsv")[0]
    assert "network 4" not in leading["first_name"] + leading["second_name"]  # nothing was planted there


def test_the_demo_writes_every_stage(results):
    assert len(list(results.glob("cohorts/demo/**/sub-*_desc-confounds_timeseries.tsv"))) == 24
    assert len(read_tsv(results / "cohorts/demo/quality/scans.tsv")) == 24
    assert read_json(results / "cohorts/demo/model/model.json")["simulated"]
    accuracy = {row["method"]: row["accuracy"] for row in read_tsv(results / "tables/benchmarks-summary.tsv")}
    assert accuracy["sr-ssdr-extended"] > accuracy["sr-ssdr"] > accuracy["pca"]
    assert {row["source"] for row in read_tsv(results / "tables/claims.tsv")} == {"TSK", "Sr-SSDR"}
    for name in ("tables/diagnosis.md", "tables/diagnosis.tex", "figures/cohort-demo/connections-wedges.pdf"):
        assert (results / name).stat().st_size


def test_a_second_run_does_nothing(connembed, results):
    assert "Nothing to be done" in connembed("--cores", "2")


def test_the_page_stands_alone(results, tmp_path):
    page = open_page(shutil.copy(results / "report.html", tmp_path))
    assert page.image_count >= 12
    for words in ("simulated data", "Scan quality", "Fuzzy rules of paper", "The sources' claims", "4-fold"):
        assert words in page.text
