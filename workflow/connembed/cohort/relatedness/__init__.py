"""Finding copies, repeat scans and relatives, within a cohort and between cohorts."""
