"""A simulated raw study with no planted difference, as a user would bring it."""

import shutil

import pytest
import yaml

from connembed.datasets.simulated import simulate_cohort
from connembed.scaffold.draft import write_draft
from connembed.scaffold.options import InitOptions
from connembed.storage.formats import read_tsv
from helpers.studies import list_rules, run_workflow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("raw")
    simulate_cohort(directory / "bids", participant_count=13, effect=0, seed=0)
    broken = directory / "bids/sub-13/func/sub-13_task-rest_bold.nii.gz"
    broken.write_bytes(broken.read_bytes()[:100_000])
    write_draft(directory / "bids", InitOptions(directory / "draft.yaml"))
    config = yaml.safe_load((directory / "draft.yaml").read_text()) | {"outdir": "results"}
    config["cohorts"]["bids"] |= {
        "methods": ["extended"],
        "schemes": ["kfold"],
        "repeats": 1,
        "permutations": 199,
    }
    return directory, config, run_workflow(directory, config, "tables", cores=2)


def test_nothing_is_found_where_nothing_was_planted(study):
    tables = study[0] / "results/tables"
    (row,) = read_tsv(tables / "diagnosis.tsv")
    assert row["auc_low"] < 0.5 and row["data"] == "simulated"
    assert read_tsv(tables / "permutations.tsv")[0]["p"] > 0.05


def test_a_truncated_scan_is_named_and_the_cohort_finishes(study):
    directory, _, output = study
    (row,) = read_tsv(directory / "results/cohorts/bids/exclusions.tsv")
    assert row["id"] == "sub-13" and "truncated" in row["reason"] and row["reason"] in output


def test_a_denoising_setting_registers_nothing_again(study):
    directory, config, _ = study
    changed = {"cohorts": {"bids": config["cohorts"]["bids"] | {"denoise": {"global_signal": "basic"}}}}
    rules = set(list_rules(run_workflow(directory, changed, "tables", "-n")))
    assert "denoise_bids" in rules and not rules & {"realign_and_register", "extract_raw"}


def test_one_more_person_redoes_nobody_elses_images(study):
    directory, config, _ = study
    (directory / "bids/sub-18/func").mkdir(parents=True)
    shutil.copy(
        *directory.glob("bids/sub-05/func/*"), directory / "bids/sub-18/func/sub-18_task-rest_bold.nii.gz"
    )
    with (directory / "bids/participants.tsv").open("a") as table:
        table.write("sub-18\tASD\tA\t20\tF\n")
    rules = list_rules(run_workflow(directory, config, "tables", "-n"))
    assert {rules.count(rule) for rule in ("realign_and_register", "extract_raw", "denoise_bids")} == {1}
