"""The jobs that complete a dataset. None of them reads an outcome."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import islice

from connembed.cohort.ingestion.collection import collect_batch_records
from connembed.cohort.ingestion.inclusion import InclusionCriteria, InclusionResult, format_exclusions
from connembed.cohort.records import SCAN_FIELDS, Exclusion, Note, ScanRecord
from connembed.cohort.store import StoredDataset, write_records
from connembed.connectivity.equalisation import Equalisation
from connembed.errors import StudyError
from connembed.storage.formats import write_json
from connembed.storage.paths import DatasetPaths

_MAX_REASON_COUNT, _MAX_ID_COUNT = 5, 3  # in an error message


def include_scans(
    paths: DatasetPaths,
    scans: Sequence[ScanRecord],
    exclusions: Sequence[Exclusion],
    batches: Sequence[str],
    tables: Sequence[str],
    criteria: InclusionCriteria,
) -> None:
    """Apply `criteria` to the ingested `scans`, and write the dataset's tables. Raise StudyError."""
    inclusion = collect_batch_records(paths, scans, exclusions, batches, tables, criteria)
    check_not_empty(inclusion)
    write_dataset(paths, inclusion)


def check_not_empty(inclusion: InclusionResult) -> None:
    """Raise StudyError with the reasons for exclusion if nobody is included. The log lists all of them."""
    if inclusion.participants:
        return
    for exclusion in inclusion.exclusions:
        logging.info("excluded %s: %s", exclusion.id, exclusion.reason)
    exclusions = sorted(inclusion.exclusions, key=lambda exclusion: exclusion.kind == "absent")
    reasons = islice(format_exclusions(exclusions, _MAX_ID_COUNT), _MAX_REASON_COUNT)
    raise StudyError(
        f"No participant is included ({'; '.join(reasons)}).",
        code="empty-cohort",
        hint="Correct the input files, or the setting that excludes them.",
    )


def write_dataset(paths: DatasetPaths, inclusion: InclusionResult) -> None:
    scans = inclusion.participants
    write_records(paths.scans, scans, SCAN_FIELDS)
    write_records(paths.scan_exclusions, inclusion.exclusions, Exclusion._fields)
    write_records(paths.scan_notes, inclusion.notes, Note._fields)
    entries = {}
    for atlas, regions in inclusion.regions.items():
        equalisation = Equalisation().extend_to(
            partial(StoredDataset(paths, scans, inclusion.regions).load_recording, atlas),
            [scan.site for scan in scans],
            [inclusion.acquisitions[atlas][scan.id] for scan in scans],
        )
        entries[atlas] = regions.to_json() | {"equalisation": equalisation.to_json()}
    write_json(paths.regions, entries)
