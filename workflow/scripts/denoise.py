"""Denoise a run's region signals, apply the quality limits, and draw its quality figure."""

from typing import TYPE_CHECKING

from connembed.imaging.signals.denoising_job import write_denoised_run
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_denoised_run(
        **snakemake.params.arguments,
        inputs=dict(snakemake.input.items()),
        series_paths=snakemake.output.series,
        record_path=snakemake.output.record,
        figure_path=snakemake.output.figure,
    )
