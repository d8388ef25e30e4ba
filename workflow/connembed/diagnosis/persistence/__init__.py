"""Saved models and their format, `connembed-model`."""
