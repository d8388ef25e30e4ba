"""Snakemake finds its loggers by the names of their packages. `--logger connembed` selects this one.

Snakemake imports it before any Snakefile, so it must not import connembed: the Snakefile chooses which copy
of the library is used.
"""

from snakemake_logger_plugin_connembed.failures import FAILURE_PREFIX
from snakemake_logger_plugin_connembed.terminal import QUIET_VARIABLE
from snakemake_logger_plugin_connembed.terminal import QuietTerminal as LogHandler

__all__ = ["FAILURE_PREFIX", "QUIET_VARIABLE", "LogHandler"]
