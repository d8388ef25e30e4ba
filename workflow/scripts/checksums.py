"""Record the checksum of each input file, and the config that named them."""

from typing import TYPE_CHECKING

from connembed.runtime.job import run_job
from connembed.runtime.provenance import write_checksums

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_checksums(snakemake.output.table, snakemake.output.provenance, **snakemake.params.arguments)
