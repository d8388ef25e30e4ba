"""Read one feature set, and store its matrix and encoded labels."""

from typing import TYPE_CHECKING

from connembed.benchmark.features import write_feature_set
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_feature_set(snakemake.params.path, features_path=snakemake.output[0], **snakemake.params.arguments)
