"""Derive the result tables from every analysis's predictions."""

from typing import TYPE_CHECKING

from connembed.results.tables.writer import write_analysis_tables
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_analysis_tables(**snakemake.params.arguments)
