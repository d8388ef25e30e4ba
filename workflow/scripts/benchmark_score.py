"""Score one job's methods on the stored splits."""

from typing import TYPE_CHECKING

from connembed.benchmark.protocol import write_scores
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_scores(
        snakemake.input.features,
        snakemake.input.splits,
        snakemake.output.scores,
        snakemake.output.rounds,
        **snakemake.params.arguments,
    )
