"""Pearson's correlations of ABIDE's 1,035 files, in Python, against `numpy.loadtxt` and nilearn."""

import warnings

import numpy as np
from nilearn.connectome import ConnectivityMeasure
from sklearn.covariance import EmpiricalCovariance

from connembed.connectivity import low_order
from connembed.parsing.matrix_files import read_matrix_file
from speed import abide

CHECKED = 50


def prepare_inputs(data, scratch):
    assert len(abide.list_series_files(data)) == 1035


def run_connembed(data, scratch):
    return np.array(
        [low_order(read_matrix_file(file).values) for file in abide.list_series_files(data)][:CHECKED]
    )


def run_peer(data, scratch):
    measure = ConnectivityMeasure(EmpiricalCovariance(store_precision=False), kind="correlation")
    with warnings.catch_warnings(action="ignore"):
        return measure.fit_transform([np.loadtxt(file) for file in abide.list_series_files(data)])[:CHECKED]


def compare_results(result, peer):
    difference = np.nanmax(np.abs(result - peer))
    assert difference < 1e-5
    return f"largest difference {difference:.0e}"
