"""Equalising scan length, number of runs and missing regions within each site. No outcome is used."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from connembed.connectivity.acquisition import Acquisition, estimate_correlation_time
from connembed.connectivity.matrices import MIN_REGION_COUNT, find_present_regions
from connembed.connectivity.recording import Recording, ReorderedRecording
from connembed.connectivity.region_masks import RegionRule
from connembed.connectivity.windows import WindowRule

_SHORT_OUTLIER_DEFICIT = 1 / 3  # of the site's median length
_GAP_OUTLIER_EXCESS = 0.05  # of the regions, beyond the site's median number of gaps


class SiteRule(NamedTuple):
    windows: WindowRule = WindowRule()
    regions: RegionRule = RegionRule()


@dataclass(frozen=True)
class Equalisation:
    """One atlas's rule for each site.

    With `average_windows`, a view is its mean over all of a scan's windows. That equalises the expected value
    and uses every volume, which suits a linear model. Otherwise only the first window is used, which also
    equalises the variance.
    """

    site_rules: Mapping[str, SiteRule] = field(default_factory=dict)
    average_windows: bool = True

    def extend_to(
        self,
        get_recording: Callable[[int], Recording],
        sites: Sequence[object],
        acquisitions: Sequence[Acquisition] | None = None,
    ) -> Self:
        """Return rules that the scans 0 to `len(sites) - 1` can all follow.

        A site keeps its present rule as far as its scans allow, so an empty `Equalisation` fits new rules.
        `acquisitions` avoids reading the recordings.
        """
        if not len(sites):
            return self
        scans = acquisitions or [Acquisition.from_recording(get_recording(i)) for i in range(len(sites))]
        keys = np.array([get_site_key(site) for site in sites])
        masks = np.array([scan.missing_mask for scan in scans])
        is_short, is_sparse = find_outliers(scans, keys)

        def estimate_times(rows: np.ndarray) -> np.ndarray:
            return np.array([estimate_correlation_time(get_recording(row).runs) for row in rows])

        site_rules = dict(self.site_rules)
        for key in np.unique(keys).tolist():
            windows, regions = self.get_rule(key)
            rows = np.flatnonzero((keys == key) & ~is_short)
            lengths = [scans[row].run_lengths for row in rows.tolist()], cache(partial(estimate_times, rows))
            site_rules[key] = SiteRule(
                windows if windows.is_satisfied_by(*lengths) else WindowRule.fit(*lengths),
                regions.extend_to(masks[(keys == key) & ~is_sparse]),
            )
        return replace(self, site_rules=site_rules)

    def get_rule(self, site: object) -> SiteRule:
        """An unseen `site` gets the longest window, and loses the regions that every site has lost."""
        if rule := self.site_rules.get(get_site_key(site)):
            return rule
        rules = list(self.site_rules.values()) or [SiteRule()]
        if len(rules) == 1:
            return rules[0]
        dropped = set.intersection(*(set(rule.regions.dropped) for rule in rules))
        windows = max((rule.windows for rule in rules), key=lambda windows: windows.volume_count)
        return SiteRule(windows, RegionRule(tuple(sorted(dropped))))

    def equalise_recording(self, recording: Recording, site: object) -> Recording:
        return _EqualisedRecording(recording, self.get_rule(site), self.average_windows)

    def to_json(self) -> dict[str, Any]:
        sites = {
            site: {
                "window_lengths": windows.lengths,
                "effective": windows.effective,
                "window_volumes": windows.volume_count,
                "dropped_regions": regions.dropped,
                "gap_count": regions.gap_count,
                "gap_weights": regions.gap_weights,
            }
            for site, (windows, regions) in self.site_rules.items()
        }
        return {"average_windows": self.average_windows, "sites": sites}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        site_rules = {
            site: SiteRule(
                WindowRule(tuple(entry["window_lengths"]), entry["effective"], entry["window_volumes"]),
                RegionRule(tuple(entry["dropped_regions"]), entry["gap_count"], tuple(entry["gap_weights"])),
            )
            for site, entry in content["sites"].items()
        }
        return cls(site_rules, content["average_windows"])


def get_site_key(site: object) -> str:
    """Scans whose `site` is None or NaN form one site."""
    return "" if site is None or site != site else str(site)


def find_outliers(scans: Sequence[Acquisition], sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the few scans that are too short, and that lack too many regions, to set a site's rule.

    Each mask holds at most two scans or 1% of the cohort, so that a class cannot consist of such scans.
    """
    lengths = np.array([max(scan.run_lengths[0], 1) for scan in scans])
    gaps = np.array([scan.missing_mask.mean() for scan in scans])
    deficits, excesses = np.zeros((2, len(scans)))
    for site in np.unique(sites):
        rows = sites == site
        deficits[rows] = 1 - lengths[rows] / np.median(lengths[rows])
        excesses[rows] = gaps[rows] - np.median(gaps[rows])
    limit = max(min(2, len(scans) // 10), len(scans) // 100)

    def select_largest(values: np.ndarray, threshold: float) -> np.ndarray:
        return values > max(threshold, np.sort(values)[-limit - 1])

    return select_largest(deficits, _SHORT_OUTLIER_DEFICIT), select_largest(excesses, _GAP_OUTLIER_EXCESS)


class _EqualisedRecording(Recording):
    """`runs` and `low` are those of the whole scan; the views read `windows`."""

    def __init__(self, recording: Recording, rule: SiteRule, average_windows: bool) -> None:
        self.recording, self.rule, self.average_windows = recording, rule, average_windows

    @property
    def runs(self) -> list[np.ndarray]:
        return self.recording.runs

    @cached_property
    def low(self) -> np.ndarray:
        return self.recording.low

    @cached_property
    def windows(self) -> list[Recording]:
        scan, rule = self.recording, self.rule
        if rule.regions.masks_any:
            mask = rule.regions.compute_mask(scan.low)
            scan = ReorderedRecording(scan, np.where(mask, -1, np.arange(len(mask))))
        if rule.windows.keeps_whole(self.recording.run_lengths):
            return [scan]
        windows = rule.windows.cut_windows(scan)
        usable = (window for window in windows if len(find_present_regions(window.low)) >= MIN_REGION_COUNT)
        return list(islice(usable, None if self.average_windows else 1)) or [scan]
