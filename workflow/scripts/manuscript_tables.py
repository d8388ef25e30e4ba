"""Write each table again as Markdown and as LaTeX."""

from typing import TYPE_CHECKING

from connembed.report.tables.manuscript import write_manuscript_tables
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_manuscript_tables(snakemake.input)
