"""Determine a cohort's regions from its files, and find the participants whose files do not match them."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from connembed.cohort.ids import get_natural_sort_key
from connembed.cohort.ingestion.records import AtlasRecord
from connembed.connectivity.acquisition import Acquisition
from connembed.core.regions import RegionSet, differ_only_by_number


class RegionConsensus(NamedTuple):
    """The regions of one atlas. The dictionaries are keyed by participant id."""

    atlas: str
    regions: RegionSet
    errors: dict[str, str]
    notes: dict[str, list[str]]
    acquisitions: dict[str, Acquisition]


class _ParticipantRegions(NamedTuple):
    """Without a header, `regions` are the cohort's modal regions."""

    has_header: bool
    regions: list[str]
    non_missing: set[str]


def find_region_consensus(
    atlas: str, records: Mapping[str, AtlasRecord], min_regions: float
) -> RegionConsensus:
    """A region belongs to the cohort if half of `records` have it, so no model uses an extra region."""
    modal_regions = _find_modal_regions(records.values())
    errors, regions_by_id = {}, {}
    for participant_id, record in records.items():
        if record.header or record.width == len(modal_regions):
            names = record.header.split("\t") if record.header else modal_regions
            non_missing = set(names) - {names[index] for index in record.missing}
            regions_by_id[participant_id] = _ParticipantRegions(bool(record.header), names, non_missing)
        else:
            errors[participant_id] = (
                f"{atlas}: {record.width} regions where others have {len(modal_regions)}, "
                "and no header names them"
            )

    cohort_regions = RegionSet(
        regions=_select_majority_regions([entry.regions for entry in regions_by_id.values()])
        or modal_regions,
        has_names=any(record.header for record in records.values()),
        common_regions=_select_majority_regions([entry.non_missing for entry in regions_by_id.values()])
        or modal_regions,
    )
    notes, acquisitions = {}, {}
    for participant_id, entry in regions_by_id.items():
        if mismatch := _describe_mismatch(entry, cohort_regions, modal_regions, min_regions):
            errors[participant_id] = f"{atlas}: {mismatch}"
        notes[participant_id] = [f"{atlas}: {note}" for note in _describe_differences(entry, cohort_regions)]
        acquisitions[participant_id] = Acquisition(
            tuple(sorted(records[participant_id].runs, reverse=True)),
            np.array([region not in entry.non_missing for region in cohort_regions.regions]),
        )
    return RegionConsensus(atlas, cohort_regions, errors, notes, acquisitions)


def _find_modal_regions(records: Collection[AtlasRecord]) -> list[str]:
    """Return the most frequent header, or else the most frequent count. The longest wins a tie."""
    if headers := Counter(record.header for record in records if record.header):
        return max(headers, key=lambda header: (headers[header], header.count("\t"))).split("\t")
    widths = Counter(record.width for record in records)
    return RegionSet.from_count(max(widths, key=lambda width: (widths[width], width))).regions


def _select_majority_regions(region_lists: Collection[Collection[str]]) -> list[str]:
    """Return the regions that are in at least half of `region_lists`."""
    counts = Counter(region for regions in region_lists for region in regions)
    return sorted(
        (region for region, count in counts.items() if 2 * count >= len(region_lists)),
        key=get_natural_sort_key,
    )


def _describe_mismatch(
    participant: _ParticipantRegions, cohort: RegionSet, modal_regions: list[str], min_regions: float
) -> str | None:
    """Return the reason to exclude `participant`, if there is one."""
    missing_count = len(set(cohort.common_regions) - participant.non_missing)
    if len(cohort.common_regions) - missing_count < min_regions * len(cohort.common_regions):
        return f"lacks {missing_count} of {len(cohort.common_regions)} regions (min_regions: {min_regions:g})"
    if len(participant.regions) > 1.5 * len(modal_regions):
        return f"{len(participant.regions)} regions where others have {len(modal_regions)}"
    if participant.has_header or not cohort.has_names:
        return None
    if cohort.regions != modal_regions:
        return "no header, while the other files differ in their regions"
    if not differ_only_by_number(modal_regions):
        return "no header to match with the region names of the other files"
    return None


def _describe_differences(participant: _ParticipantRegions, cohort: RegionSet) -> Iterator[str]:
    if missing_regions := [region for region in cohort.regions if region not in participant.non_missing]:
        yield f"missing regions {', '.join(missing_regions)}"
    if extra_regions := sorted(participant.non_missing.difference(cohort.regions), key=get_natural_sort_key):
        yield f"ignored regions that most people lack: {', '.join(extra_regions)}"
