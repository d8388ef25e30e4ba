"""The location of the workflow's files: beside the library in a checkout, inside it in a wheel."""

import os
from pathlib import Path

LIBRARY = Path(__file__).parents[1]
ROOT = LIBRARY / "shipped" if (LIBRARY / "shipped").is_dir() else LIBRARY.parents[1]
START_DIRECTORY_VARIABLE = "CONNEMBED_START"  # passes the start directory to the jobs


def get_start_directory() -> str:
    """Return the working directory of the user's command, which the config's paths are relative to."""
    return os.environ.get(START_DIRECTORY_VARIABLE) or str(Path.cwd())
