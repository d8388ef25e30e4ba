"""Embed one view in every fold of a split."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.two_stages import write_embeddings
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_embeddings(**snakemake.params.arguments, **snakemake.output)
