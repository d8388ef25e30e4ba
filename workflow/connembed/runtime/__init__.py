"""One run of the workflow: its environment, its jobs, and the guard of its output directory."""
