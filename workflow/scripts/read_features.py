"""Check and store one table of features."""

from typing import TYPE_CHECKING

from connembed.cohort.participants.feature_tables import store_feature_table
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    store_feature_table(**snakemake.params.arguments)
