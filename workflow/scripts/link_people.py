"""Find the scans of one participant, and the groups that must stay in one fold."""

from typing import TYPE_CHECKING

from connembed.cohort.relatedness.links import link_cohort
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    link_cohort(**snakemake.params.arguments)
