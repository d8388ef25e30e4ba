"""The registry of image sources."""

from collections.abc import Mapping
from typing import Any

from connembed.config.imaging import ImagingConfig
from connembed.errors import ScanError, StudyError
from connembed.imaging.bids.sidecars import read_sidecars
from connembed.imaging.scans import DiscoveredScans, PlannedAtlas, Scan
from connembed.imaging.sources.base import ImageSource
from connembed.imaging.sources.fmriprep import FmriprepSource
from connembed.imaging.sources.raw import RawBidsSource
from connembed.imaging.sources.xcpd import XcpdSource
lazy from connembed.imaging.images.cifti import DenseSeriesFile
lazy from connembed.imaging.images.nifti import open_run

# From the least to the most processed. If several match a directory, `connembed init` chooses the last.
_SOURCES: list[ImageSource[Any]] = [RawBidsSource(), FmriprepSource(), XcpdSource()]
IMAGE_SOURCES = frozendict({source.config_key: source for source in _SOURCES})


def find_image_source(config: ImagingConfig) -> ImageSource[Any] | None:
    """Return the source whose directory `config` names, or None for a cohort without images."""
    return next((source for source in _SOURCES if source.get_directory(config)), None)


def find_image_directory(config: ImagingConfig) -> str | None:
    source = find_image_source(config)
    return source.get_directory(config) if source else None


def plan_scans(
    source: ImageSource[Any], config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]
) -> DiscoveredScans[Any]:
    """Discover the runs of `source`, and count the regions of each atlas. Raise StudyError."""
    if source.is_denoised:
        return source.discover_scans(config)
    if not atlases:
        raise StudyError(
            "Images need an atlas, as in `atlases: {aal: {image: FILE, labels: FILE}}`.", code="missing-atlas"
        )
    discovered = source.discover_scans(config)
    check_repetition_times(source, config, discovered)
    return discovered._replace(region_counts={name: atlas.region_count for name, atlas in atlases.items()})


def check_repetition_times(
    source: ImageSource[Any], config: ImagingConfig, discovered: DiscoveredScans[Any]
) -> None:
    """Raise StudyError if the runs need a repetition time, and none of them has one."""
    scans = [scan for runs in discovered.scans.values() for scan in runs if not scan.defect]
    results = (result for result in map(_lacks_repetition_time, scans) if result is not None)
    if not (source.is_denoised or config.repetition_time) and next(results, False) and all(results):
        raise StudyError(
            f"{source.get_directory(config)}: no sidecar or header gives a repetition time.",
            code="missing-repetition-time",
            hint="Set `repetition_time` to the seconds between volumes.",
        )


def _lacks_repetition_time(scan: Scan) -> bool | None:
    """Return None for an invalid file, which the run's job reports."""
    try:
        metadata = read_sidecars(scan.sidecars)
        if metadata.get("RepetitionTime") is not None or metadata.get("VolumeTiming"):
            return False
        run = DenseSeriesFile(scan.image) if scan.image.endswith(".dtseries.nii") else open_run(scan.image)
    except ScanError:
        return None
    return not run.header_repetition_time > 0


def run_extraction(config_key: str, intermediate_path: str, **arguments: Any) -> None:
    """Run the extraction job of the source `config_key`, and write its result to `intermediate_path`."""
    IMAGE_SOURCES[config_key].extract_signals(**arguments).write_file(intermediate_path)
