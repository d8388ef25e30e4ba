"""Write one view, or one table of features, of all scans as one array."""

from typing import TYPE_CHECKING

from connembed.cohort.ingestion.stacks import write_stack
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_stack(**snakemake.params.arguments, threads=snakemake.threads)
