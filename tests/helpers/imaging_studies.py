"""Small imaging studies for tests, and the imaging jobs run in one process."""

import json
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd

from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlases import provide_atlases
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.plan import ImagingPlan
from connembed.imaging.preprocessing.steps import realign_and_register, register_anatomy
from connembed.imaging.signals.confounds import MOTION_COLUMNS
from connembed.imaging.signals.nuisance import add_expansions, build_cosine_basis
from connembed.imaging.signals.quality import denoise_and_check_run
from connembed.imaging.sources.registry import find_image_source, plan_scans, run_extraction
from connembed.storage.paths import DatasetPaths

AFFINE = nib.affines.from_matvec(4.0 * np.eye(3), [-22, -26, -18])
SPACE_ENTITY = "space-MNI152NLin2009cAsym"
REGION_IDS = [2, 3, 5, 8, 13, 21]
# By program: the endings of one run's file names, and a word of the error if they are given as `fmriprep`.
UNSUPPORTED_OUTPUTS = {
    "fMRIPost-AROMA": (
        ["desc-aroma_timeseries.tsv", "space-MNI152NLin6Asym_res-2_desc-nonaggrDenoised_bold.nii.gz"],
        "preset: ica_aroma",
    ),
    "fMRIPrep's minimal level": (
        ["desc-coreg_boldref.nii.gz", "desc-brain_mask.nii.gz", "from-boldref_to-T1w_mode-image_xfm.txt"],
        "--level full",
    ),
    "C-PAC": (["space-MNI152NLin6ASym_reg-36Parameter_desc-preproc_bold.nii.gz"], "C-PAC"),
    "C-PAC with one strategy": (["space-template_desc-preproc_bold.nii.gz", "regressors.1D"], "C-PAC"),
    "XCP-D": ([f"{SPACE_ENTITY}_desc-denoised_bold.nii.gz", "outliers.tsv"], "XCP-D"),
}


def write_nifti(path, data, affine=AFFINE, repetition_time=2.0, time_unit="sec", dtype=None):
    image = nib.Nifti1Image(data, affine, dtype=dtype)
    image.header.set_xyzt_units("mm", time_unit)
    image.header["pixdim"][4] = repetition_time
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)
    return path


def create_bids_files(root, *names, text=""):
    """Create each file in its subject's `func` or `anat` directory, unless its name contains a slash."""
    for name in names:
        directories = [entity for entity in name.split("_") if entity.startswith(("sub-", "ses-"))]
        datatype = "anat" if "T1w.nii" in name else "func"
        path = root / name if "/" in name or not directories else root.joinpath(*directories, datatype, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def build_block_labels():
    labels = np.zeros((12, 14, 10), np.int16)
    for k, label in enumerate(REGION_IDS):
        labels[1 + 5 * (k % 2) : 6 + 5 * (k % 2), 1 + 4 * (k // 2) : 5 + 4 * (k // 2), 1:9] = label
    return labels


class FmriprepStudy:
    """One simulated fMRIPrep run. A test may change `data` or `table` before the files are written."""

    def __init__(self, root, volume_count=120, repetition_time=2.0):
        rng = np.random.default_rng(0)
        self.root, self.repetition_time, self.labels = root, repetition_time, build_block_labels()
        signals = rng.standard_normal((max(REGION_IDS) + 1, volume_count))
        self.data = 500 + 5 * signals[self.labels] + rng.standard_normal((*self.labels.shape, volume_count))
        columns = {name: 0.02 * rng.standard_normal(volume_count).cumsum() for name in MOTION_COLUMNS}
        columns |= {
            name: 400 + rng.standard_normal(volume_count) for name in ("csf", "white_matter", "global_signal")
        }
        components = {f"a_comp_cor_{k:02d}": rng.standard_normal(volume_count) for k in range(8)}
        cosines = build_cosine_basis(volume_count, repetition_time).T
        self.table = pd.DataFrame(
            add_expansions(columns)
            | components
            | {f"cosine{k:02d}": column for k, column in enumerate(cosines)}
            | {"framewise_displacement": np.r_[np.nan, np.full(volume_count - 1, 0.1)]}
            | {"std_dvars": np.r_[np.nan, np.ones(volume_count - 1)]}
        )
        self.metadata = {name: {"Mask": "CSF" if k < 3 else "combined"} for k, name in enumerate(components)}
        self.directory = root / "fmriprep/sub-01/func"
        self.image = self.directory / f"sub-01_task-rest_{SPACE_ENTITY}_desc-preproc_bold.nii.gz"
        self.confounds = self.directory / "sub-01_task-rest_desc-confounds_timeseries.tsv"
        self.sidecar = root / "fmriprep/task-rest_bold.json"
        self.atlas = root / "blocks.nii.gz"

    def write_files(self):
        write_nifti(self.image, self.data, repetition_time=self.repetition_time)
        write_nifti(self.atlas, self.labels)
        self.table.to_csv(self.confounds, sep="\t", index=False, na_rep="n/a")
        self.confounds.with_suffix(".json").write_text(json.dumps(self.metadata))
        self.sidecar.write_text(json.dumps({"RepetitionTime": self.repetition_time}))
        return self

    def process_files(self, **settings):
        defaults = {"fmriprep": str(self.root / "fmriprep"), "atlases": {"a": {"image": str(self.atlas)}}}
        return process_first_scan(defaults | settings, self.root)

    def write_and_process(self, **settings):
        return self.write_files().process_files(**settings)


def discover_scans(**settings):
    """Discover the runs without opening an atlas."""
    config = ImagingConfig(**settings)
    return find_image_source(config).discover_scans(config)


def plan_images(settings, data_dir):
    config = ImagingConfig(**settings)
    return plan_scans(find_image_source(config), config, provide_atlases(config, data_dir))


def process_first_scan(settings, directory):
    """Run the first scan's jobs with the arguments that the rules give them, writing under `directory`."""
    config, paths = ImagingConfig(**settings), DatasetPaths(str(directory))
    source, atlases = find_image_source(config), provide_atlases(config, directory)
    scan = next(iter(plan_scans(source, config, atlases).scans.values()))[0]
    cohort = SimpleNamespace(
        config=config, paths=paths, scans={scan.stem: scan}, atlases=atlases, simulated=True
    )
    plan = ImagingPlan({"test": cohort}, lambda arguments: arguments)
    wildcards = SimpleNamespace(cohort="test", stem=scan.stem)
    if inputs := source.get_extraction_inputs(paths, scan.stem):
        if anatomy := plan.get_realignment_inputs(wildcards):
            arguments = plan.build_anatomy_arguments(SimpleNamespace(cohort="test", stem=scan.anatomy_stem))
            register_anatomy(**arguments).write_file(anatomy["anatomy_path"])
        registered = realign_and_register(**plan.build_realignment_arguments(wildcards), **anatomy)
        registered.write_file(inputs["registration_path"])
    outputs = source.get_extraction_outputs(paths, scan.stem)
    run_extraction(**plan.build_extraction_arguments(wildcards), **inputs, **outputs)
    result = RunIntermediate.read_file(outputs["intermediate_path"])
    confounds_path = next(iter(scan.confound_files), outputs.get("confounds_path"))
    arguments = plan.build_denoising_arguments(wildcards)
    denoise_and_check_run(
        result, confounds_path, scan.space, arguments["atlas_spaces"], arguments["settings"]
    )
    return result


def assert_excluded(result, code, *offending_values):
    reason = result.record.exclusion_reason
    assert result.exclusion_code == code, reason
    assert all(str(value) in reason for value in offending_values), reason


def reorient_image(data, affine, axis_codes):
    """Return the data and affine of the same image stored along `axis_codes`, such as "PSL"."""
    target = nib.orientations.axcodes2ornt(axis_codes)
    transform = nib.orientations.ornt_transform(nib.io_orientation(affine), target)
    image = nib.Nifti1Image(data, affine).as_reoriented(transform)
    return np.asarray(image.dataobj), image.affine


def correlate_columns(first, second):
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(first.T, second.T, strict=True)])
