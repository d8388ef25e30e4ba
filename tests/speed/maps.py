"""A simulated fMRIPrep run (2 mm, 200 volumes) to denoised series of 116 maps, against nilearn.

The maps are AAL's regions, blurred so that they overlap. They lie on another grid than the run.
"""

import numpy as np
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiMapsMasker

from connembed.imaging.images.nifti import read_volume
from connembed.imaging.images.volume import Volume, Warp
from helpers.imaging_studies import process_first_scan, write_nifti
from speed import extraction

compare_results = extraction.compare_results


def prepare_inputs(data, scratch):
    extraction.prepare_inputs(data, scratch)
    affine = np.array([[-2, 0, 0, 90.5], [0, 2, 0, -126.5], [0, 0, 2, -72.5], [0, 0, 0, 1]])
    grid = Volume(np.zeros((91, 109, 91)), affine)
    labels = Warp.from_matrix(np.eye(4)).resample_labels(read_volume(data / "atlases/aal.nii.gz"), grid)
    maps = np.stack(
        [grid.with_data(labels == label).smooth_gaussian(3).data for label in range(1, 117)], axis=-1
    )
    write_nifti(scratch / "maps.nii.gz", maps * (maps > 0.01), affine)


def run_connembed(data, scratch):
    cohort = {
        "fmriprep": str(scratch / "fmriprep"),
        "atlases": {"maps": {"image": str(scratch / "maps.nii.gz")}},
    }
    return process_first_scan(cohort, scratch).arrays["series/maps"]


def run_peer(data, scratch):
    confounds, kept = load_confounds_strategy(str(scratch / extraction.IMAGE), "simple")
    masker = NiftiMapsMasker(scratch / "maps.nii.gz", standardize="zscore_sample")
    return masker.fit_transform(scratch / extraction.IMAGE, confounds=confounds, sample_mask=kept)
