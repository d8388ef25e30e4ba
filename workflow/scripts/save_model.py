"""Fit the primary method on all labelled participants, and save its weights."""

from typing import TYPE_CHECKING

from connembed.analysis.saved_models.saving import save_method
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    save_method(**snakemake.params.arguments)
