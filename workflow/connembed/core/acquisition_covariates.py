"""The covariates that are measured from the scans, and not read from the participants table."""

# Each column's name, with its title in the report. The prefix keeps a user's columns apart from these.
ACQUISITION_COVARIATES = frozendict(
    {"scan:volumes": "scan length", "scan:runs": "number of runs", "scan:missing_regions": "missing regions"}
)
