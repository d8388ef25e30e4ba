"""Simulated CIFTI files and XCP-D output, under the names that the real tools give them."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis

from connembed.datasets.signals import simulate_region_signals
from connembed.imaging.signals.confounds import MOTION_COLUMNS
from helpers.imaging_studies import AFFINE, REGION_IDS, FmriprepStudy

VERTEX_COUNT, MEDIAL_WALL_SIZE = 60, 6  # per hemisphere; the first vertices are the medial wall


def build_brain_models(with_wall, vertices=VERTEX_COUNT):
    """Return two hemispheres and a thalamus of eight voxels."""
    indices = np.arange(0 if with_wall else MEDIAL_WALL_SIZE, vertices)
    left, right = (
        BrainModelAxis.from_surface(indices, vertices, f"cortex_{side}") for side in ("left", "right")
    )
    thalamus = BrainModelAxis.from_mask(np.pad(np.ones((2, 2, 2)), 1), "thalamus_left", AFFINE)
    return left + right + thalamus


def get_parcel_labels(models):
    """Label three parcels on the left, two on the right, and the thalamus. The first has the medial wall."""
    left, right = (models.name == f"CIFTI_STRUCTURE_CORTEX_{side}" for side in ("LEFT", "RIGHT"))
    parcel_indices = np.select([left, right], [models.vertex // 20, 3 + models.vertex // 30], 5)
    return np.where(
        right & (models.vertex < MEDIAL_WALL_SIZE), 0, np.take(REGION_IDS, parcel_indices, mode="clip")
    )


def write_cifti(path, data, rows, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Cifti2Image(np.asarray(data, np.float32), (rows, columns)).to_filename(path)
    return path


def write_dlabel(path):
    models = build_brain_models(with_wall=True)
    table = {0: ("???", (0, 0, 0, 0))} | {key: (f"Parcel {key}", (1, 0, 0, 1)) for key in REGION_IDS}
    return write_cifti(path, [get_parcel_labels(models)], LabelAxis(["parcels"], table), models)


class CiftiStudy(FmriprepStudy):
    """The same run also as a `dtseries`, in which each parcel holds the mean of the volume's region."""

    def __init__(self, root):
        super().__init__(root)
        self.models = build_brain_models(with_wall=False)
        means = {key: self.data[self.labels == key].mean(axis=0) for key in REGION_IDS}
        self.dense = np.column_stack([means[key] for key in get_parcel_labels(self.models)])
        self.dtseries = self.directory / "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii"
        self.dlabel = root / "parcels.dlabel.nii"

    def write_files(self):
        write_cifti(
            self.dtseries, self.dense, SeriesAxis(0, self.repetition_time, len(self.dense)), self.models
        )
        write_dlabel(self.dlabel)
        return super().write_files()


def build_region_names(count):
    return [f"{'LR'[k % 2]}H_Vis_{k // 2 + 1}" for k in range(count)]


def write_xcpd(
    root, run="sub-01_task-rest", censored=(), interpolated=False, atlases=None, entity="seg", seed=0
):
    """Write a run of 80 volumes. Return the last atlas's series at the volumes that are not `censored`.

    Interpolated volumes have extreme values, so that any use of them fails a test.
    """
    directory = root / run.partition("_")[0] / "func"
    directory.mkdir(parents=True, exist_ok=True)
    (root / "dataset_description.json").write_text(json.dumps({"GeneratedBy": [{"Name": "XCP-D"}]}))
    flags = np.isin(np.arange(80), censored)

    def write_table(ending, table):
        pd.DataFrame(table).to_csv(directory / f"{run}_{ending}.tsv", sep="\t", index=False, na_rep="n/a")

    write_table("outliers", {"framewise_displacement": 1 * flags})
    write_table(
        "motion", dict.fromkeys(MOTION_COLUMNS, 0.0) | {"framewise_displacement": np.r_[0, 0.1 + flags[1:]]}
    )
    write_table(
        "design", {name: np.zeros(80) for name in (*MOTION_COLUMNS, "csf", "white_matter", "global_signal")}
    )
    band = {"Bandpass filter": {"High-pass cutoff (Hz)": 0.01, "Low-pass cutoff (Hz)": 0.08}}
    sidecar = {"RepetitionTime": 2, "NuisanceParameters": "27P", "SoftwareFilters": band}
    (directory / f"{run}_space-fsLR_den-91k_desc-denoised_bold.json").write_text(json.dumps(sidecar))
    for name, count in (atlases or {"Gordon": 8}).items():
        series = simulate_region_signals(np.random.default_rng(seed), 80, count)
        series[flags] = 1000
        table = pd.DataFrame(series if interpolated else series[~flags], columns=build_region_names(count))
        write_table(f"space-fsLR_{entity}-{name}_stat-mean_timeseries", table)
        write_table(f"space-fsLR_{entity}-{name}_stat-pearsoncorrelation_relmat", table.iloc[:2, :2])
    return series[~flags]
