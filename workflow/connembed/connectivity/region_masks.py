"""Masking regions so that scans lack the same ones, since most views mix all the regions that are present."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from connembed.connectivity.matrices import MIN_REGION_COUNT

_RARE_FRACTION = 0.02  # of the scans; a region that fewer lack is not dropped from all
_MAX_DROPPED_FRACTION = 0.25  # of the regions


@dataclass(frozen=True)
class RegionRule:
    """Every scan loses the regions `dropped`, and lacks `gap_count` further ones.

    A scan with fewer missing regions is padded with regions drawn in proportion to `gap_weights`, which
    counts for each region the scans that lack it.
    """

    dropped: tuple[int, ...] = ()
    gap_count: int = 0
    gap_weights: tuple[int, ...] = ()

    @classmethod
    def fit(cls, missing_masks: np.ndarray) -> Self:
        """`missing_masks` has the shape (scans, regions)."""
        counts = missing_masks.sum(axis=0)
        dropped = counts == len(missing_masks)
        frequent = np.flatnonzero(~dropped & (counts >= _RARE_FRACTION * len(missing_masks)))
        limit = int(_MAX_DROPPED_FRACTION * (~dropped).sum())
        for region in frequent[np.argsort(-counts[frequent], kind="stable")][:limit]:
            remaining = ~missing_masks & ~dropped
            if (remaining.sum(axis=1) - remaining[:, region]).min() >= MIN_REGION_COUNT:
                dropped[region] = True
        weights = np.where(dropped, 0, counts)
        gap_count = int((missing_masks & ~dropped).sum(axis=1).max())
        if gap_count == np.count_nonzero(weights):  # padding would draw every one of these regions
            return cls(tuple(np.flatnonzero(counts).tolist()))
        return cls(tuple(np.flatnonzero(dropped).tolist()), gap_count, tuple(weights.tolist()))

    @property
    def masks_any(self) -> bool:
        return bool(self.dropped or self.gap_count)

    def extend_to(self, missing_masks: np.ndarray) -> RegionRule:
        """Return this rule if it covers the gaps in `missing_masks`, and otherwise one that does."""
        masks = missing_masks.copy()
        masks[:, list(self.dropped)] = True
        gap_counts = masks.sum(axis=1) - len(self.dropped)
        return self if gap_counts.max() <= self.gap_count else self.fit(masks)

    def compute_mask(self, correlations: np.ndarray) -> np.ndarray:
        """Return which regions of the scan with these `correlations` are treated as missing."""
        missing_mask = np.isnan(correlations.diagonal())
        mask = missing_mask.copy()
        mask[list(self.dropped)] = True
        if (padding_count := len(self.dropped) + self.gap_count - mask.sum()) > 0:
            # The seed comes from the scan, so the mask does not depend on the scan's id or position.
            rng = np.random.default_rng(zlib.crc32(np.packbits(correlations > np.nanmean(correlations))))
            weights = np.where(mask, 0, self.gap_weights)
            mask[rng.choice(len(mask), padding_count, replace=False, p=weights / weights.sum())] = True
        return mask if (~mask).sum() >= MIN_REGION_COUNT else missing_mask
