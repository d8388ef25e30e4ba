"""Write the description that makes a cohort's series a BIDS derivative, and delete unplanned series."""

from typing import TYPE_CHECKING

from connembed.imaging.derivatives import describe_derivatives
from connembed.runtime.job import run_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with run_job(snakemake.log[0]):
    describe_derivatives(**snakemake.params.arguments, **snakemake.output)
