"""`connembed init` finds the column that names participants, where the id names the scan."""

import numpy as np
import pytest

from connembed.parsing.tables import read_table
from connembed.scaffold.tables.subject import find_subject_column
from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init, write_rows

HEADER = ["Image Data ID", "Group", "Sex", "Visit", "Scanner model", "MMSE", "Drug"]


def list_rows(name=None, template="{}"):
    """Twenty participants with two scans each. `MMSE` and `Drug` determine the group."""
    rng, rows = np.random.default_rng(0), [[*HEADER, name or "Note"]]
    for scan in range(40):
        participant, is_patient = scan // 2, scan // 2 % 2
        group, sex = ("CN", "AD")[is_patient], "FM"[participant // 2 % 2]
        score, drug = 30 - 12 * is_patient - rng.integers(10), is_patient and rng.integers(1, 14)
        subject = template.format(participant) if name else ""
        rows.append([f"I9{scan:05}", group, sex, f"v{scan % 2}", "ABC"[scan % 3], score, drug, subject])
    return rows


@pytest.mark.parametrize(
    ("name", "template", "roles"),
    [
        ("Subject", "{}", {}),
        ("PATIENT_NO", "{}", {"label": "Group"}),
        ("Kennung", "{}", {"sex": "Sex"}),
        ("code", "002_S_{:04}", {"label": "Group"}),
        (None, "", {"label": "Group", "sex": "Sex"}),
        (None, "", {"label": "Group"}),
    ],
)
def test_subject_column_is_found_by_name_or_by_values(tmp_path, name, template, roles):
    table = read_table(write_rows(tmp_path / "table.csv", list_rows(name, template)), HEADER)
    assert find_subject_column(table, {"id": "Image Data ID"} | roles) == name


def test_draft_names_the_subject_column(tmp_path):
    directory, rows = tmp_path / "a" / "study", list_rows("Subject", "900_S_{:04}")[:29]
    for number, row in enumerate(rows[1:]):
        write_series(directory / "series" / f"{row[0]}.1D", simulate_signals(number, volumes=12, regions=5))
    write_rows(directory / "collection.csv", rows)
    cohort = run_init(directory).config["cohorts"]["study"]
    assert (cohort["columns"]["subject"], cohort["folds"]) == ("Subject", 7)
