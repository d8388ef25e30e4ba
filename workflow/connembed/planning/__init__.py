"""The plan of a run: its datasets, analyses, jobs and files. It uses no Snakemake object."""
