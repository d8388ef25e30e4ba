"""Real fMRIPrep runs, in the flat directory of nilearn's `fetch_development_fmri`, without sidecars."""

import os
from pathlib import Path

import numpy as np
import yaml

from connembed.cli import run_init
from helpers.studies import run_workflow

DATA = Path(os.environ["CONNEMBED_DATA"])


def test_flat_directory_goes_from_init_to_connectivity(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_init([str(DATA / "fmriprep"), "--atlas", str(DATA / "atlases/aal.nii.gz")])
    assert "`repetition_time`" in capsys.readouterr().out
    config = yaml.safe_load(Path("study.yaml").read_text())
    assert "`repetition_time`" in run_workflow(tmp_path, config, "check", succeeds=False)

    config["cohorts"]["fmriprep"]["repetition_time"] = 2
    assert "4 people, 116 regions of aal, 4 runs" in run_workflow(tmp_path, config, "check")
    run_workflow(tmp_path, config, "connectivity")
    archives = [dict(np.load(path)) for path in (tmp_path / "results").rglob("sub-pixar*.npz")]
    matrices = [archive for archive in archives if "low" in archive]
    assert len(matrices) == 4
    for archive in matrices:
        # AAL numbers each left region directly before its right homologue, and homologues correlate.
        correlations = archive["low"][:90, :90]
        homotopic = np.nanmean(correlations.diagonal(1)[::2])
        assert homotopic > np.nanmean(correlations[np.triu_indices(90, 1)]) + 0.2
