"""ABIDE I, as preprocessed by the Preprocessed Connectomes Project, in nilearn's cache layout."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from connembed.datasets.download import Download, Fetch
from connembed.parsing.tables import Table, read_table

BASE_URL = "https://s3.amazonaws.com/fcp-indi/data/Projects/ABIDE_Initiative"
PHENOTYPES_FILENAME = "Phenotypic_V1_0b_preprocessed1.csv"
STRATEGIES = {"cc200": "filt_global", "ho": "filt_noglobal"}  # the denoising strategy, by atlas
ACCEPTED_RATINGS = {
    "qc_rater_1": {"OK"},
    "qc_anat_rater_2": {"OK", "maybe"},
    "qc_func_rater_2": {"OK", "maybe"},
    "qc_anat_rater_3": {"OK"},
    "qc_func_rater_3": {"OK"},
}


def _locate_series(atlas: str, participant_id: str, data_dir: str) -> Download:
    directory, filename = f"cpac/{STRATEGIES[atlas]}", f"{participant_id}_rois_{atlas}.1D"
    return Download(
        f"{BASE_URL}/Outputs/{directory}/rois_{atlas}/{filename}",
        Path(data_dir, "ABIDE_pcp", directory, filename),
    )


def locate_phenotypes(data_dir: str) -> Download:
    return Download(f"{BASE_URL}/{PHENOTYPES_FILENAME}", Path(data_dir, "ABIDE_pcp", PHENOTYPES_FILENAME))


def fetch_series(participant_ids: Iterable[str], data_dir: str, fetch: Fetch) -> None:
    """Download the series of `participant_ids` that are not yet in `data_dir`."""
    fetch([_locate_series(atlas, file_id, data_dir) for file_id in participant_ids for atlas in STRATEGIES])


def build_cohort_settings(data_dir: str) -> dict[str, Any]:
    column_names = ("FILE_ID", "diagnosis", "site", "AGE_AT_SCAN", "SEX", "func_mean_fd")
    return {
        "participants": str(locate_phenotypes(data_dir).path),
        "columns": dict(zip(("id", "label", "site", "age", "sex", "motion"), column_names, strict=True)),
        "positive": "autism",
        "timeseries": {atlas: str(_locate_series(atlas, "{id}", data_dir).path) for atlas in STRATEGIES},
    }


def read_phenotypes(path: str) -> Table:
    """Return the rows of the participants with a scan, with three additional columns.

    `diagnosis` is autism or control, `site` merges the samples of UM, UCLA and Leuven, and `quality` is
    pass if every rater accepted the scan.
    """
    table = read_table(path, ["FILE_ID"])
    rows, line_numbers = [], []
    for row, line_number in zip(table.rows, table.line_numbers, strict=True):
        cells = dict(zip(table.header, row, strict=True))
        if cells["FILE_ID"] != "no_filename":
            is_accepted = all(cells[rater] in ratings for rater, ratings in ACCEPTED_RATINGS.items())
            diagnosis = {"1": "autism", "2": "control"}.get(cells["DX_GROUP"], "")
            site = re.sub(r"_\d$", "", cells["SITE_ID"])
            rows.append([*row, diagnosis, site, "pass" if is_accepted else "fail"])
            line_numbers.append(line_number)
    return Table(table.path, [*table.header, "diagnosis", "site", "quality"], rows, line_numbers)
