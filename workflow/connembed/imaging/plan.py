"""The inputs, arguments and memory of each imaging job, as functions of its wildcards."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from connembed.config.imaging import ImagingConfig
from connembed.imaging.scans import PlannedAtlas, Scan
from connembed.imaging.signals.quality import DenoisingSettings
from connembed.imaging.sources.base import ImageSource
from connembed.imaging.sources.raw import RawScan
from connembed.imaging.sources.registry import find_image_source
from connembed.storage.paths import DatasetPaths

BASE_MEMORY_MB = 600


class ImageCohortPlan(Protocol):
    """The part of a cohort's plan that the imaging rules use."""

    config: ImagingConfig
    paths: DatasetPaths
    scans: Mapping[str, Scan]  # by stem
    atlases: Mapping[str, PlannedAtlas]
    simulated: bool


class RunWildcards(Protocol):
    cohort: str
    stem: str


class JobInputs(Protocol):
    size_mb: float


def estimate_streaming_memory(path: str, weight: int) -> int:
    """Return the megabytes above BASE_MEMORY_MB for a streamed image: sublinear in its file size."""
    size_mb = 0.0
    with suppress(OSError):
        size_mb = Path(path).stat().st_size / 1e6
    return int(weight * 20 * size_mb**0.5)


@dataclass
class ImagingPlan:
    """`attach_checksums` makes each path in a job's arguments compare by its file's content."""

    cohorts: Mapping[str, ImageCohortPlan]
    attach_checksums: Callable[[Any], Any]

    def build_anatomy_arguments(self, wildcards: RunWildcards) -> dict[str, Any]:
        return {
            "image_path": self.attach_checksums(self._find_t1_path(wildcards)),
            "nonlinear": self.cohorts[wildcards.cohort].config.registration.nonlinear,
        }

    def estimate_anatomy_memory(self, wildcards: RunWildcards) -> int:
        return BASE_MEMORY_MB + estimate_streaming_memory(self._find_t1_path(wildcards), 2)

    def get_realignment_inputs(self, wildcards: RunWildcards) -> dict[str, str]:
        stem = self._get_raw_scan(wildcards).anatomy_stem
        return (
            {
                "anatomy_path": self.cohorts[wildcards.cohort].paths.get_intermediate_path(
                    f"anat/{stem}", "T1w"
                )
            }
            if stem
            else {}
        )

    def build_realignment_arguments(self, wildcards: RunWildcards) -> dict[str, Any]:
        scan, config = self._get_raw_scan(wildcards), self.cohorts[wildcards.cohort].config
        return self.attach_checksums(
            {
                "image_path": scan.image,
                "echo_paths": scan.echoes,
                "echo_times": scan.echo_times,
                "defect": scan.defect,
                "dummy_scans": config.dummy_scans,
                "nonlinear": config.registration.nonlinear,
            }
        )

    def estimate_realignment_memory(self, wildcards: RunWildcards) -> int:
        return BASE_MEMORY_MB + estimate_streaming_memory(self._get_raw_scan(wildcards).image, 2)

    def build_extraction_arguments(self, wildcards: RunWildcards) -> dict[str, Any]:
        cohort, source = self._get_cohort_and_source(wildcards)
        atlas_paths = {name: cohort.atlases[name].image for name in sorted(cohort.atlases)}
        arguments = source.build_extraction_arguments(
            cohort.scans[wildcards.stem], cohort.config, atlas_paths
        )
        return {"config_key": source.config_key, **self.attach_checksums(arguments)}

    def estimate_extraction_memory(self, wildcards: RunWildcards) -> int:
        """A probabilistic atlas is held in memory, and can need more than the run."""
        cohort = self.cohorts[wildcards.cohort]
        scan = cohort.scans[wildcards.stem]
        atlas_memory = sum(estimate_streaming_memory(atlas.image, 4) for atlas in cohort.atlases.values())
        return BASE_MEMORY_MB + estimate_streaming_memory(scan.image, scan.stream_count) + atlas_memory

    def get_denoising_inputs(self, wildcards: RunWildcards) -> dict[str, str]:
        cohort, source = self._get_cohort_and_source(wildcards)
        return source.get_extraction_outputs(cohort.paths, wildcards.stem)

    def build_denoising_arguments(self, wildcards: RunWildcards) -> dict[str, Any]:
        cohort, source = self._get_cohort_and_source(wildcards)
        scan, config = cohort.scans[wildcards.stem], cohort.config
        return {
            "stem": scan.stem,
            "source_file": os.path.relpath(scan.image, source.get_directory(config)),
            "is_simulated": cohort.simulated,
            "scan_space": scan.space,
            "atlas_spaces": source.get_atlas_spaces(scan, config),
            "confound_files": self.attach_checksums(scan.confound_files),
            "settings": DenoisingSettings(config.denoise, config.quality, config.dummy_scans),
        }

    @staticmethod
    def estimate_denoising_memory(wildcards: RunWildcards, input: JobInputs) -> int:
        return 400 + int(20 * input.size_mb)

    def build_description_arguments(self, wildcards: RunWildcards) -> dict[str, Any]:
        cohort, source = self._get_cohort_and_source(wildcards)
        atlases, paths = source.list_atlas_names(cohort.config), cohort.paths
        return {
            "cohort_name": wildcards.cohort,
            "source_directory": source.get_directory(cohort.config),
            "is_simulated": cohort.simulated,
            "planned_paths": [
                *map(paths.get_run_record_path, cohort.scans),
                *(paths.get_run_series_path(stem, atlas) for stem in cohort.scans for atlas in atlases),
            ],
        }

    def _get_cohort_and_source(self, wildcards: RunWildcards) -> tuple[ImageCohortPlan, ImageSource[Any]]:
        cohort = self.cohorts[wildcards.cohort]
        source = find_image_source(cohort.config)
        assert source
        return cohort, source

    def _get_raw_scan(self, wildcards: RunWildcards) -> RawScan:
        scan = self.cohorts[wildcards.cohort].scans[wildcards.stem]
        assert isinstance(scan, RawScan)
        return scan

    def _find_t1_path(self, wildcards: RunWildcards) -> str:
        """Return the T1 image whose name is `wildcards.stem`."""
        scans = (scan for scan in self.cohorts[wildcards.cohort].scans.values() if isinstance(scan, RawScan))
        return next(scan.anatomy for scan in scans if scan.anatomy and scan.anatomy_stem == wildcards.stem)
