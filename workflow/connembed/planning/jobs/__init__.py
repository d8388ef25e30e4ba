"""The inputs, arguments and memory of each job, as functions of its wildcards."""
