"""Built-in data: downloads and the simulated cohort."""
