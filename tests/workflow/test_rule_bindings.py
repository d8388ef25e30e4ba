"""The strings that bind rules to scripts, to the terminal's stages and to Slurm's groups."""

import re

import yaml

from helpers.studies import ROOT
from snakemake_logger_plugin_connembed.terminal import RULE_PREFIXES_BY_STAGE, find_stage

RULE_TEXT = "\n".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
RULES = re.split(r"^ *rule\b", RULE_TEXT, flags=re.MULTILINE)[1:]
JOB_RULE_NAMES = {match[1] for rule in RULES if "script:" in rule and (match := re.match(r" (\w+):", rule))}
GENERATED_RULE_NAMES = {"extract_raw", "denoise_toy"}


def test_each_rule_hashes_the_script_that_it_runs():
    scripts = set()
    for rule in RULES:
        names = re.findall(r'"\.\./scripts/(\w+)\.py"', rule)
        assert re.findall(r'code=compute_script_hash\("(\w+)"\)', rule) == names, rule
        scripts.update(names)
    assert scripts == {path.stem for path in (ROOT / "workflow/scripts").glob("*.py")}


def test_each_rule_has_a_stage_and_each_prefix_has_a_rule():
    provenance_rules = {"record_run", "cohort_checksums"}
    assert {name for name in JOB_RULE_NAMES if not find_stage(name)} == provenance_rules
    for prefix in (prefix for prefixes in RULE_PREFIXES_BY_STAGE.values() for prefix in prefixes):
        assert any(name.startswith(prefix) for name in JOB_RULE_NAMES | GENERATED_RULE_NAMES), prefix


def test_each_slurm_group_names_a_rule():
    profile = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    assert profile["groups"] and profile["groups"].keys() <= JOB_RULE_NAMES
