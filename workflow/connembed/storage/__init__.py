"""The files that the workflow writes: their paths, formats and checksums."""
