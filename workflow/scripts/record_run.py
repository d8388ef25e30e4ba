"""Record the full config and the software versions."""

from typing import TYPE_CHECKING

from connembed.runtime.job import run_job
from connembed.runtime.provenance import write_run_record

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_run_record(snakemake.output.config, snakemake.output.software, **snakemake.params.arguments)
