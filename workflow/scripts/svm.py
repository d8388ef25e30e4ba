"""Fit the multi-kernel SVM on each fold's stored embeddings, and score the fold."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.two_stages import write_svm_scores
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_svm_scores(**snakemake.params.arguments, **snakemake.output)
