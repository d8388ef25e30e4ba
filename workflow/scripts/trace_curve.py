"""Cross-validate `paper` at each value of one setting, with the others fixed."""

from typing import TYPE_CHECKING

from connembed.analysis.jobs.scoring import write_setting_curve
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    write_setting_curve(**snakemake.params.arguments)
