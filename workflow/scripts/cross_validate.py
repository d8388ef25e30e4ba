"""Score every fold of some splits with one method."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.scoring import write_scores
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_scores(**snakemake.params.arguments, **snakemake.output)
