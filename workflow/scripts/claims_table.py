"""Concatenate the claims of the analyses and the benchmarks, and delete obsolete tables."""

from typing import TYPE_CHECKING

from connembed.results.tables.writer import write_claims_table
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_claims_table(snakemake.input, snakemake.output[0], snakemake.params.obsolete_files)
