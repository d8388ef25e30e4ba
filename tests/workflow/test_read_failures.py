"""A failure of the system fails the job, and is never stored as the exclusion of a scan."""

import builtins
import errno
import io
import os

import numpy as np
import pytest
from scipy.io import savemat

from connembed.storage.formats import read_tsv
from helpers.errors import raises_issue
from helpers.studies import InProcess, run_workflow, simulate_signals, write_study

# Makes the jobs, but not the plan, fail to open three files while the file `outage` exists.
SITE_CUSTOMIZE = """
import errno, os, sys

def fail_during_outage(event, arguments):
    is_affected = event == "open" and str(arguments[0]).endswith(("s01.1D", "s02.1D", "s03.1D"))
    if is_affected and "read_series" in sys.argv[0] and os.path.exists({outage!r}):
        raise OSError(errno.EIO, os.strerror(errno.EIO), str(arguments[0]))

sys.addaudithook(fail_during_outage)
"""
WRITERS = {"txt": np.savetxt, "npy": np.save, "mat": lambda path, values: savemat(path, {"series": values})}


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("code", [errno.EIO, errno.EACCES, errno.ESTALE, errno.ENOENT, errno.ENOMEM])
def test_a_system_error_in_a_reader_is_raised(tmp_path, monkeypatch, suffix, code):
    cohort = write_study(tmp_path, 4, timeseries={"toy": f"{tmp_path}/{{id}}.{suffix}"}, rows="time")
    for number in range(4):
        WRITERS[suffix](tmp_path / f"s{number:02d}.{suffix}", simulate_signals(number))
    open_file = io.open

    def open_or_fail(path, *arguments, **options):
        if str(path).endswith(f"s02.{suffix}"):
            raise OSError(code, os.strerror(code))
        return open_file(path, *arguments, **options)

    for module in (io, builtins):
        monkeypatch.setattr(module, "open", open_or_fail)
    with raises_issue("unreadable-input", f"s02.{suffix}", os.strerror(code), "`exclude`"):
        InProcess(tmp_path, cohort, "connectivity")
    excluded = InProcess(tmp_path, cohort | {"exclude": {"s02": "no access"}}, "connectivity")
    assert len(excluded.stored.participants) == 3


@pytest.mark.parametrize("suffix", WRITERS)
def test_corrupt_content_is_still_an_exclusion(tmp_path, suffix):
    cohort = write_study(tmp_path, 4, timeseries={"toy": f"{tmp_path}/{{id}}.{suffix}"}, rows="time")
    for number in range(4):
        WRITERS[suffix](tmp_path / f"s{number:02d}.{suffix}", simulate_signals(number))
    os.truncate(tmp_path / f"s02.{suffix}", 200)
    assert [row["id"] for row in read_tsv(InProcess(tmp_path, cohort, "connectivity").paths.exclusions)] == [
        "s02"
    ]


def test_files_are_included_after_an_outage_and_after_their_content_is_fetched(tmp_path, monkeypatch):
    config = {"cohorts": {"toy": write_study(tmp_path, 8)}}
    outage, annexed_file = tmp_path / "outage", tmp_path / "annexed"
    (tmp_path / "sitecustomize.py").write_text(SITE_CUSTOMIZE.format(outage=str(outage)))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "rois/s05.1D").rename(tmp_path / "remote")
    (tmp_path / "rois/s05.1D").symlink_to(annexed_file)
    exclusions = tmp_path / "results/cohorts/toy/exclusions.tsv"

    outage.touch()
    assert "s01.1D: Input/output error" in run_workflow(tmp_path, config, "connectivity", succeeds=False)
    outage.unlink()
    run_workflow(tmp_path, config, "connectivity", "--until", "include_people")
    assert [(row["id"], "datalad get" in row["reason"]) for row in read_tsv(exclusions)] == [("s05", True)]
    (tmp_path / "remote").rename(annexed_file)
    run_workflow(tmp_path, config, "connectivity", "--until", "include_people")
    assert read_tsv(exclusions) == []
