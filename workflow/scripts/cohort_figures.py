"""Draw one cohort's figures."""

from typing import TYPE_CHECKING

from connembed.report.figures.cohort_figures import write_cohort_figures
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_cohort_figures(**snakemake.params.arguments)
