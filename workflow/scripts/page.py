"""Write the report."""

from typing import TYPE_CHECKING

from connembed.report.html.page import write_report
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_report(**snakemake.params.arguments)
