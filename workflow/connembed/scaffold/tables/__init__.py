"""Drafting the settings for the participants table."""
