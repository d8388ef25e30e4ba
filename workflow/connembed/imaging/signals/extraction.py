"""Extracting every atlas's region signals from a run into its RunIntermediate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.atlases.base import ResampledAtlas, compute_argmax_labels
from connembed.imaging.atlases.loading import AnyAtlas
from connembed.imaging.atlases.surface import SurfaceAtlas
from connembed.imaging.bids.sidecars import read_sidecars, resolve_repetition_time
from connembed.imaging.images.cifti import DenseSeriesFile
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.images.sections import compute_section_coordinates, sample_sections
from connembed.imaging.images.volume import Volume, Warp
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.signals.regions import (
    RegionSignals,
    VoxelReader,
    VoxelSample,
    compute_surface_signals,
    compute_volume_signals,
)

CARPET_ROW_COUNT = 200


def record_timing(
    result: RunIntermediate,
    run: NiftiFile | DenseSeriesFile,
    sidecar_paths: Sequence[str],
    configured_repetition_time: float | None,
) -> tuple[float, dict[str, Any]]:
    """Record the repetition time and the volume count. Return the former and the sidecars' metadata."""
    metadata = read_sidecars(sidecar_paths)
    repetition_time, notes = resolve_repetition_time(
        metadata, run.header_repetition_time, configured_repetition_time
    )
    result.record.repetition_time, result.record.acquired_count = repetition_time, run.volume_count
    result.add_notes(*notes)
    return repetition_time, metadata


def extract_surface_signals(
    result: RunIntermediate, run: DenseSeriesFile, atlases: Mapping[str, AnyAtlas]
) -> None:
    """Store the signals of the surface atlases among `atlases`."""
    resampled = {
        name: atlas.resample_to(run) for name, atlas in atlases.items() if isinstance(atlas, SurfaceAtlas)
    }
    samples = {"carpet": request_carpet(resampled, np.ones(run.brainordinate_count, bool))}
    _store_signals(result, compute_surface_signals(run, resampled, samples), atlases)


def extract_volume_signals(
    result: RunIntermediate,
    read_voxels: VoxelReader,
    mask: Volume,
    warp: Warp,
    atlases: Mapping[str, AnyAtlas],
    tissues: Mapping[str, ResampledAtlas] = frozendict(),
    samples: Mapping[str, VoxelSample] = frozendict(),
) -> RegionSignals:
    """Store the signals of the volumetric `atlases`. Return them with those of `tissues` and `samples`."""
    resampled = {
        name: atlas.resample_to(mask, warp)
        for name, atlas in atlases.items()
        if not isinstance(atlas, SurfaceAtlas)
    }
    labels = compute_argmax_labels(next(iter(resampled.values())).weights).reshape(mask.data.shape, order="F")
    result.arrays["sections/atlas"] = sample_sections(
        mask.with_data(labels), compute_section_coordinates(mask, warp.matrix), order=0
    )
    flat_mask = mask.data.ravel("F")
    samples = {"carpet": request_carpet(resampled, flat_mask), **samples}
    signals = compute_volume_signals(read_voxels, flat_mask, {**resampled, **tissues}, samples)
    _store_signals(result, signals, atlases)
    return signals


def request_carpet(atlases: Mapping[str, ResampledAtlas], brain_mask: np.ndarray | np.bool) -> VoxelSample:
    """Return the carpet plot's sample of labelled voxels. Raise ScanError if none is in `brain_mask`."""
    is_labeled = np.logical_or.reduce([atlas.support_mask for atlas in atlases.values()])
    if not (is_labeled & brain_mask).any():
        raise ScanError(
            "the atlas and the brain do not overlap; are they in the same space?", code="no-atlas-overlap"
        )
    return VoxelSample(is_labeled, CARPET_ROW_COUNT)


def _store_signals(result: RunIntermediate, signals: RegionSignals, atlases: Mapping[str, AnyAtlas]) -> None:
    result.arrays["carpet"] = signals.samples["carpet"]
    for name in filter(signals.signals.__contains__, atlases):
        result.arrays |= {
            f"means/{name}": signals.signals[name],
            f"ids/{name}": atlases[name].ids,
            f"coverage/{name}": signals.coverage[name],
        }
