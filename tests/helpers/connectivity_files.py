"""Write simulated series and matrices in other tools' containers, and read a cohort as its jobs would."""

import gzip
from pathlib import Path

import numpy as np
from scipy.io import savemat

from connembed.cohort.ingestion.batches import read_participant
from connembed.errors import StudyError
from helpers.studies import plan_study, simulate_signals

MATLAB_73_DIRECTORY = Path(__file__).parents[1] / "parsing" / "matlab-v73"
REGION_NAMES = [f"atlas.{letter}" for letter in "ABCDEFGHIJKL"]


def simulate_correlations(seed):
    return np.corrcoef(simulate_signals(seed).T)


def apply_fisher(correlations, diagonal=0.0):
    matrix = np.arctanh(correlations - np.diag(correlations.diagonal()))
    np.fill_diagonal(matrix, diagonal)
    return matrix


def compute_partial_correlations(correlations):
    precision = np.linalg.inv(correlations)
    scales = np.sqrt(precision.diagonal())
    return 2 * np.eye(len(scales)) - precision / np.outer(scales, scales)


def create_cell_array(items):
    return np.fromiter(items, object)[None]


def compress_file(path):
    path.write_bytes(gzip.compress(path.read_bytes()))


def write_matlab_73(path, series):
    """Replace the placeholder values of a stored file with the (60, 12) `series`."""
    template = (MATLAB_73_DIRECTORY / "series.mat").read_bytes()
    placeholder = np.arange(720.0).reshape(60, 12).tobytes("F")
    assert placeholder in template
    path.write_bytes(template.replace(placeholder, series.tobytes("F")))


def write_conn_series(path, series, **variables):
    """Write the tissue signals, the regions and a covariate, as CONN does."""
    noise = np.random.default_rng(0).normal(size=(len(series), 3))
    cells = [noise[:, :1], noise, noise, *series.T[:, :, None], noise[:, 1:2]]
    names = ["Grey Matter", "White Matter", "CSF", *REGION_NAMES, "QC_timeseries"]
    centres = [np.ones((1, 3))] * (len(names) - 1) + [np.full((1, 3), np.nan)]
    cell_arrays = {"data": cells, "d1data": cells, "names": names, "xyz": centres}
    savemat(path, {name: create_cell_array(items) for name, items in cell_arrays.items()} | variables)


def write_conn_results(path, correlations):
    """The targets are in another order than the sources, and include a tissue signal."""
    values = np.column_stack([apply_fisher(correlations, np.nan)[:, ::-1], np.full(12, 0.5)])
    names, target_names = map(create_cell_array, (REGION_NAMES, [*REGION_NAMES[::-1], "Grey Matter"]))
    savemat(path, {"Z": values, "names": names, "names2": target_names, "DOF": 57})


def write_netcc(path, correlations):
    with path.open("w") as file:
        file.write("# 12  # Number of network ROIs\n# 2  # Number of netcc matrices\n# WITH_ROI_LABELS\n")
        np.savetxt(file, [REGION_NAMES, range(1, 13)], "%10s ", "\t")
        np.savetxt(file, correlations, "%12.7f", "\t", header="CC")
        np.savetxt(file, apply_fisher(correlations, 4), "%12.7f", "\t", header="FZ")


def write_arrays_by_id(directory, arrays, setting="matrices", file_name="{id}.npy"):
    """Write `arrays` as the files of s00, s01 and so on, and return the cohort's config."""
    for index, array in enumerate(arrays):
        save_array = np.save if file_name.endswith(".npy") else np.savetxt
        save_array(directory / file_name.format(id=f"s{index:02}"), array)
    return {setting: {"toy": str(directory / file_name)}}


def plan_dataset(directory, cohort):
    """Return the dataset's plan. Raise StudyError."""
    study = plan_study(directory, cohort, "connectivity")
    if study.issues:
        raise StudyError.from_issues(study.issues)
    return study.datasets["toy"]


def read_dataset(directory, cohort):
    """Return the PooledSeries of each readable participant, and the others' reasons, both by id."""
    dataset = plan_dataset(directory, cohort)
    results = [read_participant(source, dataset.layouts) for source in dataset.sources.values()]
    return (
        {record.id: series["toy"] for record, series in results if series},
        {record.id: record.reason for record, _ in results if record.reason},
    )
