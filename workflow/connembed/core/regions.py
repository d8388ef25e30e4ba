"""The regions of an atlas, and the matching of a model's regions to a cohort's."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from connembed.errors import InputError

_MIN_SHARED_FRACTION = 0.75
_MAX_MEAN_DISTANCE_MM = 6.0


@dataclass(frozen=True)
class RegionSet:
    """A cohort's or a model's regions of one atlas.

    `has_names` is false if they are identified by index alone. Most participants have `common_regions`.
    """

    regions: list[str]
    has_names: bool
    common_regions: list[str]
    centres: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def from_count(cls, count: int) -> Self:
        regions = [str(i + 1) for i in range(count)]
        return cls(regions, False, regions)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(content["regions"], content["named"], content["common"], content.get("centres", {}))

    def to_json(self) -> dict[str, Any]:
        return {
            "regions": self.regions,
            "named": self.has_names,
            "common": self.common_regions,
            "centres": self.centres,
        }

    def find_indices_in(self, cohort_regions: RegionSet) -> np.ndarray:
        """Return the index of each of these regions in `cohort_regions`, or -1. Raise InputError."""
        if self.has_names and cohort_regions.has_names:
            self._check_names_match(cohort_regions)
            self._check_centres_match(cohort_regions)
            return find_indices(cohort_regions.regions, self.regions)
        if self.has_names and not differ_only_by_number(self.regions):
            raise InputError(
                f"its files need a header with the model's region names, such as {self.regions[0]}",
                code="missing-region-names",
            )
        if cohort_regions.has_names and not differ_only_by_number(cohort_regions.regions):
            raise InputError(
                "the model's regions have no names, so give files without a header",
                code="unexpected-region-names",
            )
        for regions in (self.regions, self.common_regions):
            if len(regions) == len(cohort_regions.regions):
                return find_indices(regions, self.regions)
        raise InputError(f"it has {len(cohort_regions.regions)} regions", code="region-count-mismatch")

    def _check_names_match(self, cohort_regions: RegionSet) -> None:
        # A shorter sequence 1..n may be a coarser atlas, and not this atlas with missing regions.
        is_sequential = cohort_regions.regions == self.from_count(len(cohort_regions.regions)).regions
        if is_sequential and cohort_regions.regions not in (self.regions, self.common_regions):
            raise InputError(f"it has {len(cohort_regions.regions)} regions", code="region-count-mismatch")
        known_regions = set(self.regions)
        if unknown_regions := [region for region in cohort_regions.regions if region not in known_regions]:
            raise InputError(
                f"the model has no region {', '.join(unknown_regions[:5])}", code="unknown-region"
            )
        shared_regions = set(cohort_regions.common_regions) & set(self.common_regions)
        if len(shared_regions) < _MIN_SHARED_FRACTION * len(self.common_regions):
            raise InputError(
                f"only {len(shared_regions)} of those regions are usable", code="too-few-regions"
            )

    def _check_centres_match(self, cohort_regions: RegionSet) -> None:
        located_regions = self.centres.keys() & cohort_regions.centres.keys()
        distances = [
            math.dist(self.centres[region], cohort_regions.centres[region]) for region in located_regions
        ]
        if distances and np.mean(distances) > _MAX_MEAN_DISTANCE_MM:
            raise InputError(
                f"regions of the same number lie {np.mean(distances):.0f} mm apart on average",
                code="region-centre-mismatch",
            )


def differ_only_by_number(regions: Iterable[str]) -> bool:
    """Whether the names differ only in their digits, so that unnamed columns can be matched by index."""
    return len({re.sub(r"\d+", "#", name) for name in regions}) == 1


def find_indices(available_names: list[str], names: list[str]) -> np.ndarray:
    """Return the index of each of `names` in `available_names`, or -1 if it is missing."""
    index_by_name = {name: i for i, name in enumerate(available_names)}
    return np.array([index_by_name.get(name, -1) for name in names])
