"""Aggregate every benchmark's scores into the tables and the claims."""

from typing import TYPE_CHECKING

from connembed.benchmark.results import write_benchmark_tables
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_benchmark_tables(
        snakemake.input.scores,
        snakemake.input.rounds,
        snakemake.params.fixed_dims,
        dict(snakemake.output.items()),
    )
