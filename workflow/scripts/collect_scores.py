"""Concatenate an analysis's scores, and the settings that each fold selected."""

from typing import TYPE_CHECKING

from connembed.analysis.scores import collect_scores
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    collect_scores(snakemake.params.method_files_by_output)
