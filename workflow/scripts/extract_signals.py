"""Extract a run's region signals, with the job of its image source."""

from typing import TYPE_CHECKING

from connembed.imaging.sources.registry import run_extraction
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    run_extraction(**snakemake.params.arguments, **snakemake.input, **snakemake.output)
