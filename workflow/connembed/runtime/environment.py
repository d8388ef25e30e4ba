"""The environment of the workflow and of its jobs. `envs/run` imports this, so it needs no package."""

import multiprocessing
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from connembed.storage.locations import ROOT

PROFILES = ROOT / "workflow" / "profiles"
FULL_LOG_OPTION = "--full-log"


def _prepend_to_path(variable: str, directory: str | Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(directory), os.environ.get(variable)]))


def set_job_environment() -> None:
    """Set the environment variables that every job inherits."""
    # Otherwise glibc returns each freed matrix to the system, and page faults take a tenth of the time.
    os.environ.setdefault("MALLOC_TOP_PAD_", str(2**27))
    if (ROOT / "workflow" / "connembed").is_dir():  # an installed copy must not shadow the checkout
        _prepend_to_path("PYTHONPATH", ROOT / "workflow")
    # Snakemake puts `sys.executable` into shell commands as it is, which a space or an apostrophe breaks.
    if shlex.quote(sys.executable) != sys.executable:
        multiprocessing.set_executable(sys.executable)  # it does not search PATH
        directory, sys.executable = os.path.split(sys.executable)
        _prepend_to_path("PATH", directory)


def add_quiet_logger(arguments: list[str]) -> list[str]:
    """Add connembed's logger to Snakemake's arguments, unless the full log or another logger is asked for."""
    if FULL_LOG_OPTION in arguments or any(argument.startswith("--logger") for argument in arguments):
        return [argument for argument in arguments if argument != FULL_LOG_OPTION]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], "--logger=connembed", *arguments[end:]]


def execute_command(command: Sequence[str], bin_directory: Path) -> NoReturn:
    """Replace this process by `command`, with `bin_directory` first on the PATH."""
    _prepend_to_path("PATH", bin_directory)
    os.environ.setdefault("SNAKEMAKE_PROFILE", str(PROFILES / "local"))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    existing_parent = next(path for path in (cache, *cache.parents) if os.path.exists(path))  # noqa: PTH110
    if not os.access(existing_parent, os.W_OK | os.X_OK):  # a read-only home, in which Snakemake cannot start
        os.environ["XDG_CACHE_HOME"] = os.environ["MPLCONFIGDIR"] = tempfile.mkdtemp(prefix="connembed-")
    try:
        os.execvp(command[0], list(command))
    except FileNotFoundError:
        sys.exit(f"{command[0]}: command not found")
