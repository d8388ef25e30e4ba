"""An output directory that an earlier release wrote opens and reruns.

Each archive in `tests/stored` holds a simulated study, its config and the output of that release.
"""

import tarfile

import pandas as pd
import pytest
import yaml

from connembed.diagnosis import load_model
from helpers.studies import ROOT, run_workflow


def read_table(path):
    return pd.read_csv(path, sep="\t")


@pytest.fixture(params=["0.1.0", "0.2.0"])
def study_directory(tmp_path, request):
    with tarfile.open(ROOT / f"tests/stored/output-{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_output_directory_of_an_earlier_release_reruns(study_directory):
    results = study_directory / "results"
    stored_files = {path for path in results.glob("[!.]*/**/*.*") if "logs" not in path.parts}
    stored_files -= set(results.glob("cohorts/*/*/batch-*.json"))  # 0.1.0's markers of finished jobs
    (results / "tables/mine.tsv").write_text("mine")
    stored_scores = read_table(results / "cohorts/toy/predictions.tsv").query("method == 'extended'")
    stored_exclusions = read_table(results / "cohorts/toy/exclusions.tsv")
    assert load_model(results / "cohorts/toy/model").card.outcome.names == ("control", "ASD")
    config = yaml.safe_load((study_directory / "study.yaml").read_text())

    run_workflow(study_directory, config, cores=2)

    assert [path for path in stored_files if not path.exists()] == []
    scores = read_table(results / "cohorts/toy/predictions.tsv").query("method == 'extended'")
    assert scores["id"].tolist() == stored_scores["id"].tolist()
    assert scores["score"].tolist() == pytest.approx(stored_scores["score"].tolist(), abs=1e-4)
    assert read_table(results / "cohorts/toy/exclusions.tsv")["id"].equals(stored_exclusions["id"])
    assert (results / "tables/mine.tsv").read_text() == "mine"
    assert "Nothing to be done" in run_workflow(study_directory, config)
