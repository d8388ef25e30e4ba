"""Real atlas files, and other people's programs: Connectome Workbench and the BIDS validator."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from connembed.cohort.anatomy import load_atlas_regions
from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlases import provide_atlases
from connembed.datasets.simulated import simulate_cohort
from connembed.imaging.atlases.loading import read_atlas
from connembed.parsing.image_formats import read_parcellated_cifti
from helpers.derivative_files import CiftiStudy, write_xcpd
from helpers.loopback_server import serve_files
from helpers.studies import run_workflow
from speed import cifti

DATA = Path(os.environ["CONNEMBED_DATA"])
SCHAEFER = "Schaefer2018_200Parcels_7Networks_order"


def test_the_real_schaefer_files_are_fetched_through_one_503(tmp_path, monkeypatch):
    """The 2 mm volume is served in place of the 1 mm one."""
    served = {
        f"MNI/{SCHAEFER}_FSLMNI152_1mm.nii.gz": f"{SCHAEFER}_FSLMNI152_2mm.nii.gz",
        f"MNI/{SCHAEFER}.txt": f"{SCHAEFER}.txt",
        f"HCP/fslr32k/cifti/{SCHAEFER}.dlabel.nii": f"{SCHAEFER}.dlabel.nii",
    }
    with serve_files(monkeypatch) as server:
        for path, name in served.items():
            server.files[f"/SCHAEFER/{path}"] = (DATA / "atlases" / name).read_bytes()
            server.faults[f"/SCHAEFER/{path}"] = [503]
        fetched = provide_atlases(
            ImagingConfig(atlases={"schaefer-200": None, "schaefer-200-fslr": None}), tmp_path
        )
    regions = load_atlas_regions(fetched["schaefer-200"].image, fetched["schaefer-200"].labels, in_mni=True)
    volume, surface = (read_atlas(atlas.image, atlas.labels) for atlas in fetched.values())
    assert volume.names == surface.names and len(set(volume.names)) == 200
    assert all((region.centre[0] < 0) == ("_LH_" in region.name) for region in regions)


@pytest.mark.skipif(not shutil.which("wb_command"), reason="needs Connectome Workbench")
def test_cifti_means_and_names_are_workbenchs(tmp_path):
    cifti.prepare_inputs(DATA, tmp_path, volume_count=20)
    actual, reference = cifti.run_connembed(DATA, tmp_path), cifti.run_peer(DATA, tmp_path)
    np.testing.assert_allclose(actual, reference, rtol=1e-6)
    assert read_parcellated_cifti(tmp_path / "run.ptseries.nii")[1] == read_atlas(DATA / cifti.ATLAS).names


@pytest.mark.skipif(not shutil.which("bids-validator-deno"), reason="needs `pip install bids-validator-deno`")
def test_the_bids_validator_finds_no_error(tmp_path):
    """On the derivatives of simulated raw scans, one of them cut off, of CIFTI runs and of XCP-D output."""
    raw = simulate_cohort(tmp_path / "raw", participant_count=6, effect=0, seed=0)
    broken = next(tmp_path.glob("raw/sub-06/func/*.nii.gz"))
    broken.write_bytes(broken.read_bytes()[:50_000])
    write_xcpd(tmp_path / "xcpd")
    atlases = {"parcels-6": {"image": str(CiftiStudy(tmp_path).write_files().dlabel)}}
    cohorts = {"raw": raw, "xcpd": {"xcpd": "xcpd"}, "cifti": {"fmriprep": "fmriprep", "atlases": atlases}}
    run_workflow(tmp_path, {"cohorts": cohorts}, "timeseries")
    for name in cohorts:
        command = ["bids-validator-deno", "--json", tmp_path / f"results/cohorts/{name}/derivatives"]
        issues = json.loads(subprocess.run(command, capture_output=True).stdout)["issues"]["issues"]
        print(f"\n{name}: {[(issue['severity'], issue['code']) for issue in issues]}")
        assert not [issue for issue in issues if issue["severity"] == "error"]
