"""Plot every benchmark's figures."""

from typing import TYPE_CHECKING

from connembed.report.figures.benchmarks import write_benchmark_figures
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_benchmark_figures(dict(snakemake.input.items()), snakemake.params.figures)
