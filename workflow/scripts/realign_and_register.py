"""Estimate a raw run's motion, and register it to the template."""

from typing import TYPE_CHECKING

from connembed.imaging.preprocessing.steps import realign_and_register
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    realign_and_register(**snakemake.params.arguments, **snakemake.input).write_file(snakemake.output[0])
