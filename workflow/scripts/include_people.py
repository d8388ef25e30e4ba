"""Select an analysis's sample from its dataset."""

from typing import TYPE_CHECKING

from connembed.cohort.sample import include_participants
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    include_participants(**snakemake.params.arguments)
