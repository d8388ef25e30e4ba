"""One module for each family of statistics."""
