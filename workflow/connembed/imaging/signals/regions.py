"""Computing the region signals of any number of atlases in one pass over a run."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from connembed.errors import ScanError
from connembed.imaging.atlases.base import ResampledAtlas
from connembed.imaging.images.cifti import DenseSeriesFile

# Takes flat Fortran-order voxel indices (n,), and yields their values (n,) in each volume.
type VoxelReader = Callable[[np.ndarray], Iterable[np.ndarray]]

_NO_SIGNAL_MESSAGE = "no voxel in the brain has a finite, non-zero signal throughout the run"


class VoxelSample(NamedTuple):
    """A request for the series of at most `max_count` voxels, evenly spaced over the flat `mask`."""

    mask: np.ndarray
    max_count: int


class RegionSignals(NamedTuple):
    """By atlas, `signals` (T, P) and `coverage` (P,); by voxel sample, `samples` (T, n)."""

    signals: dict[str, np.ndarray]
    coverage: dict[str, np.ndarray]
    samples: dict[str, np.ndarray]


def compute_volume_signals(
    read_voxels: VoxelReader,
    mask: np.ndarray,
    atlases: Mapping[str, ResampledAtlas],
    samples: Mapping[str, VoxelSample],
) -> RegionSignals:
    """Compute the region signals of a volumetric run within the flat `mask`.

    A voxel that is ever non-finite, or always zero, is omitted from every volume. If `mask` contains such a
    voxel, the run is read a second time without it.
    """
    masks = [*(atlas.support_mask for atlas in atlases.values()), *(item.mask for item in samples.values())]
    voxels = np.flatnonzero(mask & np.logical_or.reduce(masks))
    while voxels.size:
        weights = sparse.vstack([atlas.weights[:, voxels] for atlas in atlases.values()], "csr")
        sample_indices = {
            name: _select_evenly(sample.mask[voxels], sample.max_count) for name, sample in samples.items()
        }
        all_indices = np.concatenate(list(sample_indices.values()))
        sums, sampled_values, magnitudes = [], [], np.zeros(len(voxels), np.float32)
        for values in read_voxels(voxels):
            sums.append(weights @ values)
            sampled_values.append(values[all_indices].astype(np.float32))
            magnitudes += np.abs(values)
        if (is_valid := np.isfinite(magnitudes) & (magnitudes != 0)).all():
            ends = np.cumsum([len(indices) for indices in sample_indices.values()])
            series = dict(zip(sample_indices, np.hsplit(np.array(sampled_values), ends[:-1]), strict=True))
            return _split_by_atlas(atlases, voxels, np.array(sums), series)
        voxels = voxels[is_valid]
    raise ScanError(_NO_SIGNAL_MESSAGE, code="no-signal")


def compute_surface_signals(
    run: DenseSeriesFile, atlases: Mapping[str, ResampledAtlas], samples: Mapping[str, VoxelSample]
) -> RegionSignals:
    """Compute the region signals of a CIFTI run, omitting invalid brainordinates in the same pass."""
    weights = sparse.vstack([atlas.weights for atlas in atlases.values()], "csc")
    sample_indices = {name: _select_evenly(sample.mask, sample.max_count) for name, sample in samples.items()}
    sampled_blocks: dict[str, list[np.ndarray]] = {name: [] for name in sample_indices}
    sums, is_valid = np.zeros((weights.shape[0], run.volume_count)), np.zeros(run.brainordinate_count, bool)
    for span, series in run.iter_blocks():
        magnitudes = np.abs(series).sum(axis=1)
        is_valid[span] = np.isfinite(magnitudes) & (magnitudes != 0)
        series[~is_valid[span]] = 0
        block_weights = weights[:, span].tocsr()
        regions = np.flatnonzero(np.diff(block_weights.indptr))
        sums[regions] += block_weights[regions] @ series
        for name, indices in sample_indices.items():
            sampled_blocks[name].append(
                series[indices[(indices >= span.start) & (indices < span.stop)] - span.start]
            )
    if not is_valid.any():
        raise ScanError(_NO_SIGNAL_MESSAGE, code="no-signal")
    sampled = {name: np.concatenate(blocks).T.astype(np.float32) for name, blocks in sampled_blocks.items()}
    return _split_by_atlas(atlases, np.flatnonzero(is_valid), sums.T, sampled)


def _split_by_atlas(
    atlases: Mapping[str, ResampledAtlas],
    voxels: np.ndarray,
    sums: np.ndarray,
    samples: dict[str, np.ndarray],
) -> RegionSignals:
    """Convert `sums` (T, regions of all atlases), the weighted sums over `voxels`, to signals by atlas."""
    result = RegionSignals({}, {}, samples)
    ends = np.cumsum([len(atlas.fraction_in_view) for atlas in atlases.values()])
    for (name, atlas), atlas_sums in zip(atlases.items(), np.hsplit(sums, ends[:-1]), strict=True):
        weights, totals = atlas.weights[:, voxels], abs(atlas.weights).sum(axis=1)
        result.signals[name] = _solve_least_squares(weights, atlas_sums)
        result.coverage[name] = (
            atlas.fraction_in_view * abs(weights).sum(axis=1) / np.where(totals, totals, 1)
        )
    return result


def _solve_least_squares(weights: sparse.csc_array, sums: np.ndarray) -> np.ndarray:
    """Return the coefficients (T, P) of the regions' `weights` in each volume; NaN for an empty region.

    For labels, which do not overlap, these are the region means.
    """
    gram = weights @ weights.T
    non_empty = np.flatnonzero(gram.diagonal())
    norms = np.sqrt(gram.diagonal()[non_empty])
    scaled = sums[:, non_empty] / norms
    if gram.nnz > len(non_empty):
        cosines = gram.toarray()[np.ix_(non_empty, non_empty)] / np.outer(norms, norms)
        scaled = scaled @ np.linalg.pinv(cosines, 1e-12, hermitian=True)
    signals = np.full(sums.shape, np.nan)
    signals[:, non_empty] = scaled / norms
    return signals


def _select_evenly(mask: np.ndarray, max_count: int) -> np.ndarray:
    indices = np.flatnonzero(mask)
    return indices[np.linspace(0, len(indices) - 1, min(max_count, len(indices))).astype(int)]
