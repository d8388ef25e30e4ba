"""Describe a cohort: its scans' quality, its motion and its mean matrices."""

from typing import TYPE_CHECKING

from connembed.results.overview import write_overview
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_overview(**snakemake.params.arguments)
