"""The quick form of the calibration suite: the first few studies of each design."""

import pytest

from calibration.registry import define_error_rate, load_designs

SIGNIFICANCE = 0.005


@pytest.mark.parametrize("design", load_designs().values(), ids=lambda design: design.name)
def test_design_is_within_bounds(design):
    results = design.run_studies(range(design.quick_study_count))
    assert results
    for measurement, values in results.items():
        assert measurement.accepts(values, SIGNIFICANCE), (measurement, sum(values) / len(values))


def test_an_inflated_error_rate_is_rejected():
    assert not define_error_rate("test").accepts([True] * 8 + [False] * 12, SIGNIFICANCE)
    assert define_error_rate("test").accepts([True] * 2 + [False] * 18, SIGNIFICANCE)
