"""Test each connection against the outcome."""

from typing import TYPE_CHECKING

from connembed.analysis.group_tests import write_edge_table
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_edge_table(**snakemake.params.arguments)
