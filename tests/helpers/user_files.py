"""Write users' input files, and run `init` and `check` on them without starting Snakemake."""

import csv
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
import openpyxl
import xlwt
import yaml

from connembed.cli import parse_init_arguments
from connembed.config.loader import load_config
from connembed.planning.check import check_study
from connembed.planning.study_plan import StudyPlan
from connembed.runtime.data_provider import LocalDataProvider
from connembed.scaffold.draft import write_draft
from connembed.storage.paths import OutputPaths
from helpers.studies import build_participant_row, plan_study, write_study


def write_rows(path, rows, delimiter=",", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(list(row))
    workbook.save(path)
    return path


def write_xls(path, rows):
    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Data")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    workbook.save(path)


def write_atlas(path, labels):
    """A label image with one slice for each label, 4 mm apart along x."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = np.repeat(np.array(labels, np.int16), 4).reshape(-1, 2, 2)
    nib.save(nib.Nifti1Image(data, np.diag([4.0, 4, 4, 1])), path)
    return path


def write_study_with_columns(directory, columns, /, participant_count=24, **overrides):
    """Call `write_study`, and add or replace `columns`. Each is a list, repeated to the table's length."""
    cohort = write_study(directory, participant_count, **overrides)
    rows = [
        build_participant_row(n) | {name: cells[n % len(cells)] for name, cells in columns.items()}
        for n in range(participant_count)
    ]
    write_rows(directory / "participants.tsv", [rows[0], *(row.values() for row in rows)], "\t")
    return cohort


class CheckResult(NamedTuple):
    """The output of `check`, and the errors that it found."""

    study: StudyPlan
    text: str

    @property
    def problems(self):
        return "\n".join(map(str, self.study.issues))

    @property
    def cohort(self):
        return next(iter(self.study.samples.values()))


def run_check(directory, cohort, **config):
    study = plan_study(directory, cohort, "check", **config)
    return CheckResult(study, "\n".join(check_study(study, study.selection)))


class InitResult(NamedTuple):
    stdout: str
    config: dict
    checked: CheckResult

    @property
    def settings(self):
        return next(iter(self.config["cohorts"].values()))

    @property
    def files(self):
        """The names of the first participant's files, by atlas."""
        source = next(iter(self.checked.cohort.dataset.sources.values()))
        return {atlas: [Path(path).name for path in paths] for atlas, paths in source.files.items()}


def run_init(directory, data_path=".", *options, output="study.yaml"):
    """Run `connembed init` and then `check` in `directory`. A question raises StudyError."""
    with chdir(directory):
        stdout = write_draft(*parse_init_arguments([str(data_path), "-o", output, *options]))
        config = yaml.safe_load(Path(output).read_bytes())
        settings = load_config(config, [output])
        study = StudyPlan(settings, OutputPaths(settings.outdir), LocalDataProvider())
        lines = check_study(study, study.select_targets(["check"]))
    return InitResult(stdout, config, CheckResult(study, "\n".join(lines)))
