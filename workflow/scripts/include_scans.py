"""Apply the inclusion criteria, and list the dataset's scans."""

from typing import TYPE_CHECKING

from connembed.cohort.dataset import include_scans
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    include_scans(**snakemake.params.arguments)
