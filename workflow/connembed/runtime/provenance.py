"""The files under `provenance/`: the config, the software versions and the checksums of the inputs."""

import platform
import re
import shutil
import subprocess
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import yaml

from connembed import __version__
from connembed.storage.formats import write_json, write_text, write_tsv
from connembed.storage.locations import ROOT

_PACKAGES = ("snakemake", "numpy", "scipy", "scikit-learn", "nibabel", "nilearn", "pandas")


def write_run_record(
    config_path: str, software_path: str, config: dict[str, Any], software: dict[str, Any]
) -> None:
    write_text(config_path, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
    write_json(software_path, software)


def write_checksums(
    table_path: str, provenance_path: str, checksums: Mapping[str, str | None], provenance: dict[str, Any]
) -> None:
    """Write `checksums`, which is keyed by input file, and the `provenance` of the study that read them."""
    write_json(provenance_path, provenance)
    rows = ({"file": file, "sha256": checksum} for file, checksum in checksums.items())
    write_tsv(table_path, rows, ("file", "sha256"))


def describe_software() -> dict[str, object]:
    versions = {name: package.version for name in _PACKAGES for package in metadata.distributions(name=name)}
    return {
        "commit": _find_commit(),
        "versions": {"python": platform.python_version(), "connembed": __version__, **versions},
    }


def _find_commit() -> str | None:
    if (ROOT / ".git").exists() and shutil.which("git"):
        command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    direct_url = "".join(
        package.read_text("direct_url.json") or "" for package in metadata.distributions(name="connembed")
    )
    return next(iter(re.findall(r'"commit_id": "(\w+)"', direct_url)), None)
