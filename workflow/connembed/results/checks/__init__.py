"""The checks that decide whether a result can be trusted."""
