"""Feature sets and the few-label protocol."""
