"""BIDS directories: file names, sidecars and the index of runs."""
