"""Seeded null and trap studies, which measure the error rate of each statistic that the report prints.

Each module of `calibration.designs` registers simulated designs. `python -m calibration` runs them in full,
and `test_calibration.py` runs the first few studies of each.
"""
