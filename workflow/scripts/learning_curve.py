"""Cross-validate the primary method on growing fractions of each training fold."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.scoring import write_learning_curve
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_learning_curve(**snakemake.params.arguments)
