"""Predicting each run's quality record from its headers, sidecars and confounds, for `connembed check`.

The jobs' own checks are applied to placeholder signals. A run that is excluded here is excluded by the
jobs, but they may exclude more: for its voxel values, or a raw run for its motion or registration.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from connembed.config.imaging import ImagingConfig
from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.atlases.surface import SurfaceAtlas
from connembed.imaging.images.cifti import DenseSeriesFile
from connembed.imaging.images.nifti import NiftiFile
from connembed.imaging.images.volume import Warp
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.scans import PlannedAtlas, Scan
from connembed.imaging.signals.confounds import MOTION_COLUMNS, ConfoundColumns
from connembed.imaging.signals.extraction import request_carpet
from connembed.imaging.signals.nuisance import build_cosine_basis
from connembed.imaging.signals.quality import DenoisingSettings, denoise_and_check_run
from connembed.imaging.sources.base import ImageSource
from connembed.imaging.sources.raw import TISSUE_MASKS


class ScanPreviewer:
    """Previews the runs of one cohort. Each voxel grid is compared with the atlases only once."""

    def __init__(
        self, source: ImageSource[Any], config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]
    ) -> None:
        self.source, self.config = source, config
        self.atlases = {name: read_atlas(atlas.image) for name, atlas in atlases.items()}
        self.valid_grids: set[tuple] = set()

    def preview_scan(self, scan: Scan) -> RunIntermediate:
        """Return the predicted record. The arrays are placeholders, unless the source is denoised."""
        source, config = self.source, self.config
        run, spaces = (
            source.preview_extraction(scan, config, self._check_atlas_overlap),
            source.get_atlas_spaces(scan, config),
        )
        confounds: str | ConfoundColumns | None = next(iter(scan.confound_files), None)
        if not source.is_denoised and (volume_count := run.record.acquired_count):
            confounds = confounds or _build_placeholder_confounds(
                volume_count, run.record.repetition_time or 0
            )
            for name, atlas in self.atlases.items():
                run.arrays |= {
                    f"means/{name}": np.zeros((volume_count, 1)),
                    f"coverage/{name}": np.ones(len(atlas.ids)),
                    f"ids/{name}": atlas.ids,
                }
        settings = DenoisingSettings(config.denoise, config.quality, config.dummy_scans)
        denoise_and_check_run(run, confounds, scan.space, spaces, settings)
        return run

    def _check_atlas_overlap(self, run: NiftiFile | DenseSeriesFile) -> None:
        """Raise ScanError if the atlases of the run's kind have no label in its field of view."""
        surfaces = {name: atlas for name, atlas in self.atlases.items() if isinstance(atlas, SurfaceAtlas)}
        if isinstance(run, DenseSeriesFile):
            request_carpet({name: atlas.resample_to(run) for name, atlas in surfaces.items()}, np.True_)
        elif (key := (run.grid.data.shape, run.grid.affine.tobytes())) not in self.valid_grids:
            resampled = {
                name: atlas.resample_to(run.grid, Warp.from_matrix(np.eye(4)))
                for name, atlas in self.atlases.items()
                if not isinstance(atlas, SurfaceAtlas)
            }
            request_carpet(resampled, np.True_)
            self.valid_grids.add(key)


def _build_placeholder_confounds(volume_count: int, repetition_time: float) -> ConfoundColumns:
    """Return the fewest regressors that a raw run can get, as noise, and a displacement of zero."""
    names, cosines = (
        (*MOTION_COLUMNS, *TISSUE_MASKS, "a_comp_cor_00"),
        build_cosine_basis(volume_count, repetition_time),
    )
    return (
        dict(zip(names, np.random.default_rng(0).standard_normal((len(names), volume_count)), strict=True))
        | {f"cosine{index:02d}": column for index, column in enumerate(cosines.T)}
        | dict.fromkeys(("framewise_displacement", "std_dvars"), np.zeros(volume_count))
    )
