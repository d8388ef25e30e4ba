"""Evaluate each saved model on the labelled cohort that it was applied to."""

from typing import TYPE_CHECKING

from connembed.results.tables.writer import write_validation_tables
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_validation_tables(**snakemake.params.arguments)
