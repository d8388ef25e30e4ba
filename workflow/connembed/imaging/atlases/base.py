"""The interface of all atlases, and an atlas after resampling to a run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from scipy import sparse


class ResampledAtlas(NamedTuple):
    """An atlas of P regions on a run's V voxels, in Fortran order, or on its V CIFTI brainordinates."""

    weights: sparse.csc_array  # (P, V); 1 at each voxel of a label
    fraction_in_view: np.ndarray  # (P,) of each region, inside the run's field of view

    @property
    def support_mask(self) -> np.ndarray:
        """A mask (V,) of the voxels at which some region has a weight."""
        return np.diff(self.weights.indptr) > 0


@dataclass
class BrainAtlas(ABC):
    """P regions, in the order of `ids`."""

    kind: ClassVar[Literal["labels", "maps", "surface"]]
    ids: np.ndarray
    names: list[str]

    @abstractmethod
    def get_labeled_voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each labelled voxel's index into `ids` (n,) and its world coordinates (n, 3)."""


def labels_to_weights(labels: np.ndarray, region_count: int) -> sparse.csc_array:
    """Return the weights (P, V) of `labels` (V,), which run from 1 to P, with 0 for the background."""
    voxels = np.flatnonzero(labels)
    return sparse.csc_array((np.ones(len(voxels)), (labels[voxels] - 1, voxels)), (region_count, len(labels)))


def compute_argmax_labels(weights: sparse.csc_array) -> np.ndarray:
    """Invert `labels_to_weights`: label each voxel with the region that has the largest positive weight."""
    entries = weights.tocoo()
    is_maximum = entries.data == weights.max(axis=0).toarray().ravel()[entries.col]
    is_maximum &= entries.data > 0
    labels = np.zeros(weights.shape[1], int)
    labels[entries.col[is_maximum]] = entries.row[is_maximum] + 1
    return labels
