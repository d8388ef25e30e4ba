"""Saving an analysis's model, and applying a saved model to another cohort."""
