"""The connections, regions and fuzzy rules that covary with a method's out-of-fold scores."""
