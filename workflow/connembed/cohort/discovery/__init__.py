"""Finding each participant's files, and inferring their layout."""
