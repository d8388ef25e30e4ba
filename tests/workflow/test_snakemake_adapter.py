"""The contract with Snakemake: its internals behave as the adapter expects, and names refer to real rules.

`test_failure_causes.py` covers the adapter's changes to retries and group jobs.
"""

import json
import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from helpers.studies import ROOT, run_workflow
from snakemake_logger_plugin_connembed.terminal import RULE_PREFIXES_BY_STAGE, find_stage

SNAKEFILE = """
import json, threading
from pathlib import Path
from connembed.runtime.snakemake_adapter import SnakemakeAdapter

adapter, observed = SnakemakeAdapter(workflow, Path("rules")), {}

def before_dag():
    observed["unrecorded"] = sorted(adapter.force_unrecorded_outputs(["a.txt"]))

def after_dag():
    match_output = adapter.create_output_matcher()
    observed["matches"] = [match_output(path) for path in ("a.txt", "a.log", "parent.out")]
    observed["outputs"] = adapter.list_job_outputs()
    observed["targets"] = sorted(adapter.targets)
    observed["flags"] = [adapter.is_main_process, adapter.is_module, adapter.executes_locally]
    Path("observed.json").write_text(json.dumps(observed))

adapter.add_dag_hooks(before_dag, after_dag)

onsuccess:
    timer = threading.Timer(60, lambda: None)
    timer.start()
    adapter.cancel_scheduler_timers()
    pending = [t for t in threading.enumerate() if isinstance(t, threading.Timer) and not t.finished.is_set()]
    timer.cancel()
    assert pending == [timer]

include: "rules/letter.smk"

rule parent:
    input: "a.txt"
    output: touch("parent.out")
"""
RULE = """
rule letter:
    output: "{name}.txt"
    log: "{name}.log"
    shell: "echo made > {output}"
"""


def test_snakemake_internals_behave_as_the_adapter_expects(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/letter.smk").write_text(RULE)
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "a.txt").write_text("without metadata")

    def run_snakemake(*options):
        arguments = [sys.executable, "-m", "snakemake", "parent", "--cores", "1", *options]
        subprocess.run(arguments, cwd=tmp_path, check=True)
        return json.loads((tmp_path / "observed.json").read_text())

    expected = {
        "unrecorded": ["a.txt"],
        "matches": [[{"name": "a"}], [{"name": "a"}], []],
        "outputs": ["a.txt", "a.log"],
        "targets": ["parent"],
        "flags": [True, False, True],
    }
    assert run_snakemake() == expected
    assert (tmp_path / "a.txt").read_text() == "made\n"
    assert run_snakemake("-n") == expected | {"unrecorded": [], "flags": [True, False, False]}


def test_snakemake_has_an_upper_bound_and_only_the_adapter_uses_its_internals():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (requirement,) = (item for item in map(Requirement, dependencies) if item.name == "snakemake")
    assert "<" in {specifier.operator for specifier in requirement.specifier}
    usage = re.compile(r"^ *(?:lazy )?(?:from|import) snakemake[. ]|_workflow\.\w", re.MULTILINE)
    users = [path.name for path in ROOT.glob("workflow/connembed/**/*.py") if usage.search(path.read_text())]
    assert users == ["snakemake_adapter.py"]


@pytest.fixture(scope="module")
def rule_names(tmp_path_factory):
    """The rules of the demo, which has every kind."""
    output = run_workflow(tmp_path_factory.mktemp("rules"), {"seed": 0}, "--list-rules")
    return set(re.findall(r"^\w+$", output, re.MULTILINE))


def test_each_prefix_of_the_logger_selects_a_rule_and_each_working_rule_has_a_stage(rule_names):
    for stage, prefixes in RULE_PREFIXES_BY_STAGE.items():
        names = [name for name in rule_names if find_stage(name) == stage]
        assert [prefix for prefix in prefixes if not any(name.startswith(prefix) for name in names)] == []
    targets = re.findall(r"^rule (\w+):", (ROOT / "workflow/rules/targets.smk").read_text(), re.MULTILINE)
    provenance_rules = {"record_run", "cohort_checksums", "benchmark_checksums"}
    assert {name for name in rule_names if not find_stage(name)} <= {
        "all",
        "report",
        *targets,
        *provenance_rules,
    }


def test_each_slurm_group_names_a_rule(rule_names):
    profile = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    assert profile["groups"] and profile["groups"].keys() <= rule_names
    assert profile["group-components"].keys() <= set(profile["groups"].values())
