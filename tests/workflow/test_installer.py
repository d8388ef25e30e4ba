"""`envs/run`, with mocks in place of the installation."""

import errno
import fcntl
import os
import runpy
import shutil
import subprocess
import venv

from helpers.studies import ROOT


def test_it_installs_once_where_an_exclusive_lock_needs_a_writable_descriptor(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "envs", tmp_path / "envs")
    locks, pip_calls = [], []

    def lock_as_on_nfs(file, operation):
        if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        locks.append(operation)

    def run_pip(arguments, **options):
        pip_calls.append(arguments)
        return subprocess.CompletedProcess(arguments, 0)

    monkeypatch.setattr(fcntl, "flock", lock_as_on_nfs)
    monkeypatch.setattr(venv, "create", lambda directory, **options: directory.mkdir())
    monkeypatch.setattr(subprocess, "run", run_pip)
    install_packages = runpy.run_path(str(tmp_path / "envs/run"))["install_packages"]

    install_packages()
    install_packages()

    assert locks == [fcntl.LOCK_EX] and len(pip_calls) == 2
