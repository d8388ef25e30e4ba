"""Score a cohort with a saved model."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.prediction import write_predictions
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_predictions(**snakemake.params.arguments, **snakemake.output)
