"""The sentences that say how scan length, runs and missing regions were equalised."""

from collections.abc import Iterator, Sequence

from connembed.cohort.records import Participant
from connembed.cohort.store import read_equalisations
from connembed.connectivity.equalisation import Equalisation, get_site_key
from connembed.results.wording import format_count
from connembed.storage.paths import AnalysisPaths


def describe_equalisation(paths: AnalysisPaths, participants: Sequence[Participant]) -> list[str]:
    """Return the sentences, or none if every site's scans already had the same runs and regions."""
    equalisations = read_equalisations(paths.dataset)
    if not equalisations:
        return []
    site_count = len({get_site_key(participant.site) for participant in participants})
    sentences = [*_describe_windows(next(iter(equalisations.values())), participants, site_count)]
    for atlas, equalisation in equalisations.items():
        sentences += _describe_regions(atlas, equalisation, site_count)
    return sentences


def _describe_windows(
    equalisation: Equalisation, participants: Sequence[Participant], site_count: int
) -> Iterator[str]:
    volume_counts = {}
    for participant in participants:
        windows = equalisation.get_rule(participant.site).windows
        if windows.cuts_scan(participant.volumes, participant.runs):
            volume_counts[get_site_key(participant.site)] = windows.volume_count
    if not volume_counts:
        return
    counts = [*volume_counts.values()]
    size = f" (about {_format_range(counts, 'volume')})" if any(counts) else ""  # unknown for matrices
    yield (
        f"Scans differed in length or in their number of runs{_format_sites(len(counts), site_count)}, "
        f"so connectivity was computed in windows that held the same amount of data{size}."
    )
    yield "Linear models used the mean over each scan's windows, and other models used its first window."


def _describe_regions(atlas: str, equalisation: Equalisation, site_count: int) -> Iterator[str]:
    rules = [rule.regions for rule in equalisation.site_rules.values()]
    if counts := [len(rule.dropped) for rule in rules if rule.dropped]:
        yield (
            f"In {atlas}, we left {_format_range(counts, 'region')} out of every scan"
            f"{_format_sites(len(counts), site_count)}, because of gaps in some or all of those scans."
        )
    if counts := [rule.gap_count for rule in rules if rule.gap_count]:
        yield (
            f"In {atlas}, we masked regions at random{_format_sites(len(counts), site_count)}, so that each "
            f"scan had as many gaps as the others ({_format_range(counts, 'region')})."
        )


def _format_sites(affected_count: int, site_count: int) -> str:
    if site_count == 1:
        return ""
    return (
        " within each site"
        if affected_count == site_count
        else f" within {affected_count} of the {site_count} sites"
    )


def _format_range(counts: Sequence[int], unit: str) -> str:
    prefix = f"{min(counts):,} to " if min(counts) < max(counts) else ""
    return prefix + format_count(max(counts), unit)
