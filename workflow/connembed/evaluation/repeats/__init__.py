"""The search for repeat scans and duplicate rows."""
