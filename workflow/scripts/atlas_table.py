"""List a dataset's regions of one atlas."""

from typing import TYPE_CHECKING

from connembed.cohort.anatomy import write_atlas_table
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_atlas_table(**snakemake.params.arguments)
