"""Find the connections, regions, networks and fuzzy rules behind one method's scores."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.explanation import write_explanation
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_explanation(**snakemake.params.arguments)
