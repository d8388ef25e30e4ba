"""Collect the records of all batches, and decide which scans the dataset includes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from connembed.cohort.ingestion.inclusion import InclusionCriteria, InclusionResult, apply_inclusion_criteria
from connembed.cohort.ingestion.records import ParticipantRecord
from connembed.cohort.records import Exclusion, Note, ScanRecord
from connembed.cohort.relatedness.copies import find_copy_pairs
from connembed.storage.formats import read_arrays, read_json
from connembed.storage.manifest import remove_stale_outputs
from connembed.storage.paths import DatasetPaths


def collect_batch_records(
    paths: DatasetPaths,
    participants: Sequence[ScanRecord],
    exclusions: Sequence[Exclusion],
    batches: Sequence[str],
    tables: Sequence[str],
    criteria: InclusionCriteria,
) -> InclusionResult:
    """Apply `criteria`, and delete the stored files of the scans that have left the dataset."""
    records = [
        ParticipantRecord.from_json(content)
        for batch in batches
        for content in read_json(paths.get_batch_records_path(batch))
    ]
    ids_by_table = {table: set(read_arrays(paths.get_feature_table_path(table))["ids"]) for table in tables}
    inclusion = apply_inclusion_criteria(participants, records, exclusions, criteria, ids_by_table)
    readable_ids = [record.id for record in records if not record.reason]
    remove_stale_scan_files(paths, readable_ids, inclusion.regions, batches)
    return inclusion


def list_copy_notes(participants: Sequence[ScanRecord], signatures: Mapping[str, np.ndarray]) -> list[Note]:
    """Return a note for each scan whose signature matches that of an earlier one."""
    ids = [participant.id for participant in participants if participant.id in signatures]
    template = "the same or nearly the same scan as {}; both stay on one side of every split"
    return [
        Note(ids[copy_index], template.format(ids[original_index]), copy_of=ids[original_index])
        for original_index, copy_index in find_copy_pairs(np.array([signatures[scan_id] for scan_id in ids]))
    ]


def remove_stale_scan_files(
    paths: DatasetPaths, scan_ids: Sequence[str], atlases: Iterable[str], batches: Sequence[str]
) -> None:
    """Delete the stored files of batches, scans and atlases that have left the dataset.

    A batch's files are deleted first. Without its scans' files, they would count as current if it returned.
    """
    current = [*map(paths.get_batch_records_path, batches), *map(paths.get_batch_signatures_path, batches)]
    current += [
        get_path(atlas, scan_id)
        for atlas in atlases
        for scan_id in scan_ids
        for get_path in (paths.get_series_path, paths.get_matrices_path)
    ]
    remove_stale_outputs(paths.list_scan_files(), keep=current)
