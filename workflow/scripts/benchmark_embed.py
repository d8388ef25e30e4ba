"""Embed a user's rows with all their labels, and infer the missing labels."""

from typing import TYPE_CHECKING

from connembed.benchmark.protocol import write_embedding
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_embedding(
        snakemake.input[0], snakemake.output.embedding, snakemake.output.labels, **snakemake.params.arguments
    )
