"""ABIDE's CC200 series, for the comparisons that use them."""

import os
import shutil

import numpy as np

from connembed.datasets.abide import build_cohort_settings, locate_phenotypes, read_phenotypes
from connembed.storage.formats import write_tsv
from helpers.studies import run_workflow

CORES = len(os.sched_getaffinity(0))


def list_series_files(data):
    return sorted(data.glob("ABIDE_pcp/cpac/filt_global/*_rois_cc200.1D"))


def build_cohort_config(data, scratch, **changes):
    """A user's config for these files, with its own table."""
    table, settings = read_phenotypes(locate_phenotypes(data).path), build_cohort_settings(data)
    write_tsv(scratch / "people.tsv", [dict(zip(table.header, row, strict=True)) for row in table.rows])
    inputs = {
        "participants": str(scratch / "people.tsv"),
        "timeseries": {"cc200": settings["timeseries"]["cc200"]},
    }
    return settings | inputs | changes


def run_afresh(scratch, settings, target):
    shutil.rmtree(scratch / "results", ignore_errors=True)
    run_workflow(scratch, {"cohorts": {"abide": settings}}, target, cores=CORES)
    return scratch / "results/cohorts/abide"


def load_series(data, participant):
    return np.loadtxt(data / f"ABIDE_pcp/cpac/filt_global/{participant}_rois_cc200.1D")
