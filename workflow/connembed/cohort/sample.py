"""The job that selects an analysis's sample from its dataset, and adds the outcome and the covariates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from connembed.cohort.dataset import check_not_empty
from connembed.cohort.ingestion.collection import list_copy_notes
from connembed.cohort.ingestion.inclusion import InclusionResult
from connembed.cohort.participants.feature_tables import FeatureTable, check_outcome_copies
from connembed.cohort.records import Exclusion, Note, Participant
from connembed.cohort.relatedness.copies import list_duplicate_row_notes
from connembed.cohort.relatedness.overlap import find_overlap
from connembed.cohort.store import (
    StoredCohort,
    StoredDataset,
    read_records,
    write_participants,
    write_records,
)
from connembed.evaluation.outcomes import Outcome
from connembed.storage.formats import read_arrays
from connembed.storage.paths import AnalysisPaths


class SourceCohort(NamedTuple):
    """A cohort that went into the source model. `find_overlap` explains the two flags."""

    directory: str
    same_table: bool
    copies_only: bool


def include_participants(
    paths: AnalysisPaths,
    participants: Sequence[Participant],
    exclusions: Sequence[Exclusion],
    outcome: Outcome | None,
    batches: Sequence[str],
    tables: Mapping[str, str],
    source_cohorts: Sequence[SourceCohort],
) -> None:
    """Write those of `participants` whom the dataset includes and no source cohort has. Raise StudyError.

    `exclusions` are the analysis's, and replace the dataset's reason for the same id. `tables` maps each
    table of features to its input file.
    """
    dataset = StoredDataset.read(paths.dataset)
    feature_tables = {name: read_arrays(dataset.paths.get_feature_table_path(name)) for name in tables}
    if outcome:
        for name, path in tables.items():
            check_outcome_copies(path, FeatureTable(**feature_tables[name]), participants, outcome)

    scans, excluded_ids = {scan.id: scan for scan in dataset.scans}, {row.id for row in exclusions}
    sample = InclusionResult(
        [replace(row, **vars(scans[row.id])) for row in participants if row.id in scans],
        [row for row in read_records(dataset.paths.scan_exclusions, Exclusion) if row.id not in excluded_ids],
        read_records(dataset.paths.scan_notes, Note),
    )
    sample.exclude(exclusions)
    # Copies are sought within the sample, so that no link between two of its rows rests on an absent third.
    signatures: dict[str, Any] = {}
    for batch in batches:
        arrays = read_arrays(dataset.paths.get_batch_signatures_path(batch))
        signatures.update(zip(arrays["ids"], arrays["signatures"], strict=True))
    sample.notes += list_copy_notes(sample.participants, signatures)
    sample.notes += list_duplicate_row_notes(sample.participants, feature_tables)
    for directory, same_table, copies_only in source_cohorts:
        target = StoredCohort(paths, sample.participants, dataset.regions)
        overlap = find_overlap(
            target, tables, StoredCohort.read(AnalysisPaths(directory)), same_table, copies_only
        )
        sample.exclude(
            [Exclusion(id_, f"{reason}, which lends its model", "lender") for id_, reason in overlap.items()]
        )
    check_not_empty(sample)
    write_sample(paths, sample)


def write_sample(paths: AnalysisPaths, sample: InclusionResult) -> None:
    write_participants(paths, sample.participants)
    write_records(paths.exclusions, sample.exclusions, Exclusion._fields)
    write_records(paths.notes, sample.notes, Note._fields)
