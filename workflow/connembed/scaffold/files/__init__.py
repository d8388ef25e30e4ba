"""Drafting the settings for scans, series, matrices and atlases."""
