"""Test one method against outcomes that are permuted within site."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.scoring import write_permutation_test
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_permutation_test(**snakemake.params.arguments)
