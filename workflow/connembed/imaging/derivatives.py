"""Writing results as BIDS derivatives."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from connembed import __version__
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.signals.confounds import MOTION_COLUMNS, ConfoundColumns
from connembed.storage.formats import PathLike, write_json, write_text, write_tsv
from connembed.storage.manifest import remove_stale_outputs

# BIDS does not yet specify region series, confounds or quality records. fMRIPrep ignores its own likewise.
BIDSIGNORE = "*_timeseries.tsv\n*_timeseries.json\n*_desc-quality_bold.json\n*_desc-quality_bold.png\n"


def _write_columns(path: PathLike, names: list[str], values: np.ndarray) -> None:
    write_tsv(path, (dict(zip(names, row, strict=True)) for row in values.tolist()), names)


def write_confounds(path: PathLike, columns: ConfoundColumns) -> None:
    """Write `columns`, or only a header if there are none because the realignment failed."""
    names = list(columns) or [*MOTION_COLUMNS, "framewise_displacement"]
    _write_columns(path, names, np.array(list(columns.values())).T)


def write_denoised_series(
    path: PathLike, run: RunIntermediate, atlas: str, settings: Mapping[str, Any]
) -> None:
    """Write the series of `atlas`, which is an empty file if `run` is excluded, and its JSON sidecar."""
    record, arrays = run.record, run.arrays
    metadata: dict[str, Any] = {
        "Atlas": atlas,
        "Source": record.source_file,
        "Excluded": record.exclusion_reason,
        "SpatialReference": record.scan_space,
        "AtlasSpace": record.atlas_spaces[atlas],
        "RepetitionTime": record.repetition_time,
        "Settings": settings,
    }
    if f"ids/{atlas}" in arrays:
        ids = [str(label) for label in arrays[f"ids/{atlas}"]]
        metadata["Coverage"] = dict(zip(ids, arrays[f"coverage/{atlas}"].round(4), strict=True))
    if record.exclusion_reason:
        write_text(path, "")
    else:
        _write_columns(path, ids, arrays[f"series/{atlas}"])
        metadata |= {
            "Registration": record.registration_route,
            "SliceTimingCorrected": record.slice_timing_corrected,
            "Regressors": record.regressor_names,
            "SoftwareFilters": dict(zip(("HighPassHz", "LowPassHz"), record.passband, strict=True)),
            "RemovedVolumes": np.flatnonzero(~arrays["kept"]),
            "DegreesOfFreedom": record.degrees_of_freedom,
        }
    write_json(Path(path).with_suffix(".json"), metadata)


def remove_unplanned_series(directory: Path, planned_paths: Iterable[str]) -> None:
    """Delete the series and records of the runs and atlases that are no longer in the study.

    Registrations and confounds are retained, so that restoring a run is cheap.
    """
    planned_stems = {Path(path).stem for path in planned_paths}
    for pattern in ("sub-*_desc-denoised_timeseries.*", "sub-*_desc-quality_bold.*"):
        remove_stale_outputs(path for path in directory.rglob(pattern) if path.stem not in planned_stems)


def describe_derivatives(
    *,
    cohort_name: str,
    source_directory: str,
    is_simulated: bool,
    planned_paths: Iterable[str],
    description_path: str,
    bidsignore_path: str,
) -> None:
    """Write the files that make a cohort's series a BIDS dataset, and delete its unplanned series."""
    remove_unplanned_series(Path(description_path).parent, planned_paths)
    description = {
        "Name": f"Region series of the cohort {cohort_name}{' (simulated)' if is_simulated else ''}",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "connembed", "Version": __version__}],
        "SourceDatasets": [{"URL": Path(source_directory).absolute().as_uri()}],
    }
    write_json(description_path, description)
    write_text(bidsignore_path, BIDSIGNORE)
