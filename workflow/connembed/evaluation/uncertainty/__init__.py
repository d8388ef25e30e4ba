"""Metrics of out-of-fold predictions, with their confidence intervals."""
