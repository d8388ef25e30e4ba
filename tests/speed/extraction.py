"""A simulated fMRIPrep run (2 mm, 200 volumes, `.nii.gz`) to denoised AAL series, against nilearn."""

import numpy as np
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker

from connembed.imaging.images.nifti import read_volume
from connembed.imaging.images.volume import Volume, Warp
from helpers.imaging_studies import FmriprepStudy, process_first_scan, write_nifti

IMAGE = "fmriprep/sub-01/func/sub-01_task-rest_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"


def prepare_inputs(data, scratch):
    FmriprepStudy(scratch, volume_count=200).write_files()
    affine = np.array([[2, 0, 0, -96], [0, 2, 0, -132], [0, 0, 2, -78], [0, 0, 0, 1.0]])
    labels = Warp.from_matrix(np.eye(4)).resample_labels(
        read_volume(data / "atlases/aal.nii.gz"), Volume(np.zeros((97, 115, 97)), affine)
    )
    rng = np.random.default_rng(0)
    run = 500 + 5 * rng.standard_normal((117, 200), np.float32)[labels]
    run += 10 * rng.standard_normal(run.shape, np.float32)
    write_nifti(scratch / IMAGE, run, affine)
    write_nifti(scratch / "aal.nii.gz", labels, affine)


def run_connembed(data, scratch):
    cohort = {
        "fmriprep": str(scratch / "fmriprep"),
        "atlases": {"aal": {"image": str(scratch / "aal.nii.gz")}},
    }
    return process_first_scan(cohort, scratch).arrays["series/aal"]


def run_peer(data, scratch):
    confounds, kept = load_confounds_strategy(str(scratch / IMAGE), "simple")
    masker = NiftiLabelsMasker(scratch / "aal.nii.gz", standardize="zscore_sample")
    return masker.fit_transform(scratch / IMAGE, confounds=confounds, sample_mask=kept)


def compare_results(result, peer):
    difference = np.abs(result - peer).max()
    assert difference < 0.01
    return f"largest difference {difference:.0e} SD"
