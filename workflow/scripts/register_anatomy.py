"""Register a T1 image to the template."""

from typing import TYPE_CHECKING

from connembed.imaging.preprocessing.steps import register_anatomy
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    register_anatomy(**snakemake.params.arguments).write_file(snakemake.output[0])
