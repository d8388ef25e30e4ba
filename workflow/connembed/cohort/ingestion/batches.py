"""Ingestion of one participant: their files become stored series and matrices, or a reason for exclusion."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple, Self

import numpy as np
from isal.isal_zlib import crc32

from connembed.cohort.ingestion.records import AtlasRecord, FileLayout, ParticipantFiles, ParticipantRecord
from connembed.cohort.ingestion.series import PooledSeries, read_series
from connembed.cohort.relatedness.copies import compute_scan_signature
from connembed.connectivity.matrices import compute_topographic
from connembed.errors import ScanError, raise_if_system_error
from connembed.storage.formats import read_json, write_arrays, write_json
from connembed.storage.paths import DatasetPaths


class RunQuality(NamedTuple):
    """The fields that ingestion needs from the quality record of a run that came from images."""

    excluded: str | None
    mean_fd: float | None
    volumes: int

    @classmethod
    def read(cls, path: str) -> Self:
        record = read_json(path)
        return cls(record["excluded"], record.get("mean_fd"), record.get("volumes", 0))


def read_participant(
    source: ParticipantFiles, layouts: Mapping[str, FileLayout]
) -> tuple[ParticipantRecord, dict[str, PooledSeries]]:
    """Return the participant's record, and their series by atlas.

    Runs that their quality record excludes are left out, and the participant is excluded if none remains.
    """
    qualities = list(map(RunQuality.read, source.records))
    record = summarize_run_qualities(source.id, qualities)
    if record.reason:
        return record, {}
    series = {}
    for atlas, paths in source.files.items():
        retained_paths = [
            path for index, path in enumerate(paths) if not (qualities and qualities[index].excluded)
        ]
        try:
            series[atlas] = read_series(
                retained_paths, layouts[atlas], bool(source.records), source.stack_indices.get(atlas)
            )
        except ScanError as error:
            raise_if_system_error(error, " or ".join(retained_paths))
            return ParticipantRecord(source.id, str(error)), {}
        record.atlases[atlas] = _build_atlas_record(series[atlas])
    return record, series


def _build_atlas_record(series: PooledSeries) -> AtlasRecord:
    missing_indices = np.flatnonzero(np.isnan(series.low.diagonal()))
    return AtlasRecord("\t".join(series.regions), len(series.low), missing_indices.tolist(), series.runs)


def summarize_run_qualities(participant_id: str, qualities: Sequence[RunQuality]) -> ParticipantRecord:
    """Return a record with the mean motion and the excluded runs, or with a reason if all are excluded."""
    reasons = [run.excluded for run in qualities if run.excluded]
    if qualities and len(reasons) == len(qualities):
        return ParticipantRecord(participant_id, "; ".join(dict.fromkeys(reasons)))
    notes = [f"one run left out: {reason}" for reason in reasons]
    return ParticipantRecord(participant_id, motion=_compute_mean_motion(qualities), notes=notes)


def _compute_mean_motion(qualities: Sequence[RunQuality]) -> float | None:
    measured = [run for run in qualities if not run.excluded and run.mean_fd is not None]
    if not measured:
        return None
    displacements = np.array([run.mean_fd for run in measured])
    return float(np.average(displacements, weights=[run.volumes for run in measured]))


def store_batch(
    paths: DatasetPaths,
    batch: str,
    sources: Sequence[ParticipantFiles],
    layouts: Mapping[str, FileLayout],
) -> None:
    """Write each participant's series and matrices, and then the batch's own two files.

    The rules know the participants' files only through those two and `people.tsv`. Snakemake skips the rerun
    if a small input has the same content, so each record carries a checksum of the participant's data.
    """
    records, signatures = [], {}
    for source in sources:
        record, by_atlas = read_participant(source, layouts)
        for atlas, series in by_atlas.items():
            _write_series_and_matrices(paths, atlas, source.id, series)
            record.checksum = _update_checksum(series, record.checksum or 0)
        if by_atlas:
            first = next(iter(by_atlas.values()))
            signatures[source.id] = compute_scan_signature(first.values, first.low)
        records.append(asdict(record))
    arrays = {"ids": np.array(list(signatures), str), "signatures": np.array(list(signatures.values()))}
    write_arrays(paths.get_batch_signatures_path(batch), arrays)
    write_json(paths.get_batch_records_path(batch), records)


def _write_series_and_matrices(
    paths: DatasetPaths, atlas: str, participant_id: str, series: PooledSeries
) -> None:
    regions = np.array(series.regions, str)
    arrays = {"series": series.values, "runs": np.array(series.runs), "regions": regions}
    if series.run_matrices:
        arrays["run_matrices"] = np.array(series.run_matrices, np.float32)
    write_arrays(paths.get_series_path(atlas, participant_id), arrays)
    low = series.low.astype(np.float32)
    high = compute_topographic(low).astype(np.float32)
    write_arrays(
        paths.get_matrices_path(atlas, participant_id), {"low": low, "high": high, "regions": regions}
    )


def _update_checksum(series: PooledSeries, checksum: int) -> int:
    """Return `checksum` extended by one atlas's data."""
    for array in (
        series.values,
        np.array(series.regions, str),
        series.low.astype(np.float32),
        *series.run_matrices,
    ):
        checksum = crc32(array.tobytes(), checksum)
    return checksum
