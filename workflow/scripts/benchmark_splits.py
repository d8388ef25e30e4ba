"""Draw the splits of one benchmark."""

from typing import TYPE_CHECKING

from connembed.benchmark.splits import write_splits
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_splits(
        snakemake.input[0], snakemake.output[0], seed=snakemake.params.seed, **snakemake.params.arguments
    )
