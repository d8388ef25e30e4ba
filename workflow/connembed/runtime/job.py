"""The context in which every rule's script runs."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from connembed.errors import StudyError, find_system_error
from connembed.storage.manifest import open_manifest
from connembed.storage.paths import METADATA_DIRECTORY
from snakemake_logger_plugin_connembed import FAILURE_PREFIX, QUIET_VARIABLE


@contextmanager
def run_job(log_path: str) -> Iterator[None]:
    """Send `logging` and warnings to `log_path`, and record each written file in the output manifest.

    A failure ends the job with a one-line cause, and leaves any traceback in the log.
    """
    gc.freeze()  # the imported libraries need not be searched for garbage, now or at exit
    try:
        parents = Path(log_path).absolute().parents
        manifest = open_manifest(next(parent for parent in parents if (parent / METADATA_DIRECTORY).is_dir()))
        manifest.record_file(manifest.get_name(log_path), None)
        logging.basicConfig(
            filename=log_path, filemode="w", level=logging.INFO, format="%(asctime)s %(message)s"
        )
        logging.captureWarnings(True)
        warnings.simplefilter("default", DeprecationWarning)
        yield
    except Exception as error:
        cause = _describe_failure(error)
        logging.raiseExceptions = False  # on a full disk, the log cannot be written either
        if not isinstance(error, StudyError):
            logging.exception("The job failed")
        logging.error("%s%s", FAILURE_PREFIX, cause)
        sys.exit(1 if QUIET_VARIABLE in os.environ and _has_cause(log_path) else f"\nconnembed: {cause}\n")


def _describe_failure(error: Exception) -> str:
    """Return the cause in one line. A reader that blamed a file for a lack of memory is overruled."""
    if isinstance(find_system_error(error), MemoryError):
        return "it ran out of memory. Use fewer `--cores`, or a machine with more memory."
    text = str(error) if isinstance(error, StudyError) else f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


def _has_cause(log_path: str) -> bool:
    return Path(log_path).exists() and FAILURE_PREFIX.encode() in Path(log_path).read_bytes()
