"""Draw one split, which every method then reads."""

from typing import TYPE_CHECKING

from connembed.analysis.splits import write_split
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_split(**snakemake.params.arguments)
