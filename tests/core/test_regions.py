"""Matching a model's regions to another cohort's."""

from dataclasses import replace

import pytest

from connembed.core.regions import RegionSet
from connembed.errors import InputError
from helpers.errors import raises_issue


def create_named_regions(names):
    return RegionSet(names.split(), True, names.split())


MODEL = create_named_regions("a b c d e")


def test_regions_are_matched_by_name_or_else_by_index():
    assert MODEL.find_indices_in(create_named_regions("e a b c")).tolist() == [1, 2, 3, -1, 0]
    assert create_named_regions("2 4 9").find_indices_in(RegionSet.from_count(3)).tolist() == [0, 1, 2]
    assert RegionSet.from_count(3).find_indices_in(create_named_regions("ROI_2 ROI_4 ROI_9")).tolist() == [
        0,
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("model", "cohort", "code", "offending_value"),
    [
        (MODEL, RegionSet.from_count(5), "missing-region-names", "such as a"),
        (RegionSet.from_count(5), MODEL, "unexpected-region-names", "header"),
        (RegionSet.from_count(5), RegionSet.from_count(6), "region-count-mismatch", 6),
        (create_named_regions("1 2 3 4 5"), create_named_regions("1 2 3 4"), "region-count-mismatch", 4),
        (MODEL, create_named_regions("a b c d x"), "unknown-region", "region x"),
        (MODEL, create_named_regions("a b c"), "too-few-regions", 3),
        (
            replace(MODEL, centres={"a": [0, 0, 0]}),
            replace(MODEL, centres={"a": [0, 30, 40]}),
            "region-centre-mismatch",
            "50 mm",
        ),
    ],
)
def test_incompatible_regions_are_rejected(model, cohort, code, offending_value):
    with raises_issue(code, offending_value, error_type=InputError):
        model.find_indices_in(cohort)
