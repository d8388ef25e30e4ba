"""Find participants who are in both a model's training cohort (the source) and its target cohort."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from connembed.cohort.records import Participant
from connembed.cohort.relatedness.copies import compute_scan_signature, find_copy_pairs, select_exact_copies
from connembed.cohort.relatedness.links import (
    Pair,
    extract_fingerprints,
    find_recorded_pairs,
    pair_equal_keys,
)
from connembed.cohort.store import StoredCohort
from connembed.connectivity.recording import Recording, ReorderedRecording
from connembed.connectivity.views import VIEWS
from connembed.errors import StudyError
from connembed.evaluation.components import label_components
from connembed.evaluation.repeats.duplicates import find_duplicate_rows, standardise_columns
from connembed.evaluation.repeats.search import find_repeats
from connembed.parsing.categories import normalise_name
from connembed.storage.formats import read_arrays
from connembed.storage.paths import DatasetPaths

MIN_OVERLAP_Z = 6.5  # below that of a certain repeat, since a false exclusion costs little
MAX_CHANCE_LINK_FRACTION = 0.2  # of the target; beyond it, uncertain links to the source count too


def find_overlap(
    target: StoredCohort,
    tables: Collection[str],
    source: StoredCohort,
    same_table: bool,
    copies_only: bool = False,
) -> dict[str, str]:
    """Return the reason for each id of `target` that is a labelled participant of `source`, or a relative.

    `tables` names the target's feature tables. Ids, subjects and families count across the cohorts only if
    both come from the `same_table`. With `copies_only`, similar connectivity is no evidence.
    """
    source = StoredCohort(
        source.paths, [p for p in source.participants if p.label is not None], source.regions
    )
    if not (target.participants and source.participants):
        return {}
    participants, target_count = [*target.participants, *source.participants], len(target.participants)
    comparable = participants if same_table else target.participants
    family_pairs = pair_equal_keys([participant.family for participant in comparable])
    identity_pairs = [
        *find_recorded_pairs(comparable),
        *_pair_scans(target, source, copies_only),
        *_pair_table_rows(target, tables, source),
    ]

    reasons: dict[str, str] = {}
    for pairs, relation in (
        (identity_pairs, "appears to be"),
        (identity_pairs + family_pairs, "is a relative of"),
    ):
        groups = label_components(len(participants), pairs)
        matches = {
            groups[row]: participants[row].id for row in reversed(range(target_count, len(participants)))
        }
        for participant, group in zip(target.participants, groups, strict=False):
            if group in matches:
                reasons.setdefault(
                    participant.id, f"{relation} {matches[group]} of the cohort {source.paths.name}"
                )
    return reasons


def _pair_scans(target: StoredCohort, source: StoredCohort, copies_only: bool) -> list[Pair]:
    """Search the first atlas that both have. The source's rows are numbered after the target's."""
    atlas = next((name for name in source.regions if name in target.regions), None)
    if atlas is None:
        return []
    vectors, signatures = [], []
    for recording in _load_recordings(target, source, atlas):
        vectors.append(VIEWS["log"].compute_vectors([recording])[0])
        signatures.append(compute_scan_signature(recording.runs[0], recording.low))
    sites = [f"target:{p.site}" for p in target.participants] + [
        f"source:{p.site}" for p in source.participants
    ]
    repeats = find_repeats(extract_fingerprints(np.array(vectors)), np.array(sites))
    target_count = len(target.participants)
    linked_rows = {repeat.first for repeat in repeats if repeat.first < target_count <= repeat.second}
    exceeds_chance = len(linked_rows) > max(MAX_CHANCE_LINK_FRACTION * target_count, 3)
    pairs = find_copy_pairs(np.array(signatures))
    pairs += [
        repeat[:2] for repeat in repeats if repeat.certain or repeat.z >= MIN_OVERLAP_Z or exceeds_chance
    ]
    return select_exact_copies(np.array(signatures), pairs) if copies_only else pairs


def _load_recordings(target: StoredCohort, source: StoredCohort, atlas: str) -> Iterator[Recording]:
    try:
        order = source.regions[atlas].find_indices_in(target.regions[atlas])
    except ValueError as error:
        raise StudyError(
            f"The atlas {atlas} of {target.paths.name} does not match that of {source.paths.name}: {error}."
        ) from error
    yield from (
        ReorderedRecording(target.load_recording(atlas, row), order)
        for row in range(len(target.participants))
    )
    yield from (source.load_recording(atlas, row) for row in range(len(source.participants)))


def _pair_table_rows(target: StoredCohort, tables: Collection[str], source: StoredCohort) -> Iterator[Pair]:
    """Compare the columns of the same name, as they are and as z scores within each cohort."""
    target_tables = [
        _read_columns(target.paths.dataset.get_feature_table_path(name), target.participants)
        for name in tables
    ]
    source_files = sorted(Path(source.paths.dataset.path).glob(DatasetPaths("").get_feature_table_path("*")))
    source_tables = [_read_columns(file, source.participants) for file in source_files]
    for pair in product(target_tables, source_tables):
        if names := sorted(pair[0].keys() & pair[1].keys()):
            blocks = [np.column_stack([columns[name] for name in names]) for columns in pair]
            yield from find_duplicate_rows(np.vstack(blocks))
            yield from find_duplicate_rows(np.vstack([standardise_columns(block) for block in blocks]))


def _read_columns(file: str | Path, participants: Sequence[Participant]) -> dict[str, np.ndarray]:
    """Return each column of a stored feature table for `participants`, NaN where one has no row."""
    table = read_arrays(file)
    row_by_id = {scan_id: row for row, scan_id in enumerate(table["ids"])}
    padded = np.pad(table["values"], [(0, 1), (0, 0)], constant_values=np.nan)
    values = padded[[row_by_id.get(participant.id, -1) for participant in participants]]
    return dict(zip(map(normalise_name, table["names"].tolist()), values.T, strict=True))
