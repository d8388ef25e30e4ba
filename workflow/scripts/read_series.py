"""Check and store the series and matrices of one batch of participants."""

from typing import TYPE_CHECKING

from connembed.cohort.ingestion.batches import store_batch
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    store_batch(**snakemake.params.arguments)
