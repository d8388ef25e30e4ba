"""Statistics and checks that derive from the stored scores, without presentation."""
