"""Parcel means of a simulated CIFTI run (91,282 grayordinates, 1,200 volumes), against Workbench.

The atlas is the real Schaefer `dlabel`. Both sides read it and the run from their files. Needs `wb_command`.
"""

import subprocess

import nibabel as nib
import numpy as np
from nibabel.cifti2 import BrainModelAxis, SeriesAxis

from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.sources.fmriprep import extract_fmriprep_signals
from helpers.derivative_files import write_cifti

ATLAS = "atlases/Schaefer2018_200Parcels_7Networks_order.dlabel.nii"


def prepare_inputs(data, scratch, volume_count=1200):
    """As in fMRIPrep's files, the medial wall is left out and subcortical voxels follow the cortex."""
    atlas = read_atlas(data / ATLAS)
    cortex = BrainModelAxis.from_index_mapping(atlas.file.columns)[atlas.labels > 0]
    deep = np.arange(91 * 109 * 91).reshape(91, 109, 91) < 91_282 - len(cortex)
    models = cortex + BrainModelAxis.from_mask(deep, "brain_stem", np.diag([2, 2, 2, 1.0]))
    run = 1000 + 20 * np.random.default_rng(0).standard_normal((volume_count, len(models)), np.float32)
    write_cifti(scratch / "run.dtseries.nii", run, SeriesAxis(0, 0.72, volume_count), models)


def run_connembed(data, scratch):
    run = str(scratch / "run.dtseries.nii")
    return extract_fmriprep_signals(surface_path=run, atlas_paths={"a": data / ATLAS}).arrays["means/a"]


def run_peer(data, scratch):
    parcellated = scratch / "run.ptseries.nii"
    command = [
        "wb_command",
        "-cifti-parcellate",
        scratch / "run.dtseries.nii",
        data / ATLAS,
        "COLUMN",
        parcellated,
    ]
    subprocess.run(command, check=True)
    return nib.load(parcellated).get_fdata()


def compare_results(result, peer):
    difference = np.abs(result / peer - 1).max()
    assert difference < 1e-6
    return f"largest relative difference {difference:.0e}"
