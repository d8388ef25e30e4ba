"""Reading a cohort's files with the code of the jobs, without writing any output."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.console import Console
from rich.progress import track

from connembed.cohort.ingestion.batches import RunQuality, read_participant, summarize_run_qualities
from connembed.cohort.ingestion.collection import list_copy_notes
from connembed.cohort.ingestion.inclusion import InclusionResult, apply_inclusion_criteria
from connembed.cohort.ingestion.records import AtlasRecord, ParticipantFiles, ParticipantRecord
from connembed.cohort.participants.feature_tables import check_outcome_copies, read_feature_table
from connembed.cohort.records import Note
from connembed.cohort.relatedness.copies import compute_scan_signature, list_duplicate_row_notes
from connembed.cohort.relatedness.link_files import Link
from connembed.cohort.relatedness.links import extract_fingerprints, link_participants
from connembed.connectivity.recording import Recording, reorder_regions
from connembed.connectivity.views import VIEWS
from connembed.core.regions import find_indices
from connembed.evaluation.outcomes import Outcome
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.sources.registry import find_image_source
from connembed.planning.dataset_plan import DatasetPlan
from connembed.planning.sample_plan import SamplePlan
lazy from connembed.imaging.preview import ScanPreviewer

MAX_LINK_SEARCH_SIZE = 3000  # participants; the run itself searches a cohort of any size for repeat scans


class _ScanSummary(NamedTuple):
    """The data of a participant's first atlas that the search for copies and repeat scans needs."""

    regions: list[str]
    correlations: np.ndarray
    signature: np.ndarray

    def compute_log_view(self, cohort_regions: list[str]) -> np.ndarray:
        indices = find_indices(self.regions or cohort_regions, cohort_regions)
        recording = Recording(np.empty((0, len(cohort_regions))))
        recording.low = reorder_regions(self.correlations, indices, (0, 1))
        return VIEWS["log"].compute_vectors([recording])[0]


@dataclass
class DryReadResult:
    plan: SamplePlan
    inclusion: InclusionResult
    feature_names: dict[str, list[str]]  # by feature table
    scan_summaries: dict[str, _ScanSummary]  # by id
    record_notes: list[Note]  # from reading a participant's files, such as an excluded run
    run_notes: Counter[str]  # the number of image runs with each note

    def find_links(self, outcome: Outcome) -> list[Link]:
        participants, notes, fingerprints = self.inclusion.participants, self.inclusion.notes, None
        if participants and self.scan_summaries:
            regions = next(iter(self.inclusion.regions.values())).regions
            views = [
                self.scan_summaries[participant.id].compute_log_view(regions) for participant in participants
            ]
            signatures = {key: summary.signature for key, summary in self.scan_summaries.items()}
            notes, fingerprints = (
                [*list_copy_notes(participants, signatures), *notes],
                extract_fingerprints(np.array(views)),
            )
        return link_participants(participants, notes, fingerprints, outcome)[0]


def dry_read_cohort(plan: SamplePlan) -> DryReadResult:
    """Read every file, but of images only the headers, and apply the inclusion criteria. Raise StudyError."""
    tables = {
        name: read_feature_table(path, plan.dataset.scan_records, plan.config.columns.names_by_role)
        for name, path in plan.dataset.tables.items()
    }
    if plan.outcome:
        for name, path in plan.dataset.tables.items():
            check_outcome_copies(path, tables[name], plan.participants, plan.outcome)
    summaries: dict[str, _ScanSummary] = {}
    run_notes = Counter[str]()
    is_image_dataset = bool(plan.dataset.scans)
    records = list(
        _preview_images(plan.dataset, run_notes)
        if is_image_dataset
        else _read_series(plan.dataset, summaries)
    )
    table_ids = {name: set(table.ids) for name, table in tables.items()}
    inclusion = apply_inclusion_criteria(
        plan.participants,
        records,
        [*plan.dataset.exclusions, *plan.exclusions],
        plan.dataset.criteria,
        table_ids,
    )
    inclusion.notes += list_duplicate_row_notes(
        inclusion.participants, {name: table._asdict() for name, table in tables.items()}
    )
    return DryReadResult(
        plan,
        inclusion,
        {name: table.names.tolist() for name, table in tables.items()},
        summaries,
        [Note(record.id, note) for record in records for note in record.notes],
        run_notes,
    )


def _track_sources(dataset: DatasetPlan) -> Iterable[ParticipantFiles]:
    console, sources = Console(stderr=True), list(dataset.sources.values())
    return track(
        sources, f"Reading {dataset.name}", console=console, transient=True, disable=not console.is_terminal
    )


def _read_series(dataset: DatasetPlan, summaries: dict[str, _ScanSummary]) -> Iterator[ParticipantRecord]:
    """Yield each participant's record, and add to `summaries` unless the cohort is too large."""
    for source in _track_sources(dataset):
        record, series_by_atlas = read_participant(source, dataset.layouts)
        if series_by_atlas and len(dataset.sources) <= MAX_LINK_SEARCH_SIZE:
            series = next(iter(series_by_atlas.values()))
            signature = compute_scan_signature(series.values, series.low)
            summaries[source.id] = _ScanSummary(series.regions, series.low, signature)
        yield record


def _preview_images(dataset: DatasetPlan, run_notes: Counter[str]) -> Iterator[ParticipantRecord]:
    """Yield each participant's predicted record, and count the notes on their runs in `run_notes`."""
    image_source = find_image_source(dataset.config)
    assert image_source
    previewer = ScanPreviewer(image_source, dataset.config, dataset.atlases)
    scans = {dataset.paths.get_run_record_path(stem): scan for stem, scan in dataset.scans.items()}
    for source in _track_sources(dataset):
        runs = [previewer.preview_scan(scans[path]) for path in source.records]
        run_notes.update(note for run in runs for note in run.record.notes)
        yield _predict_record(source.id, runs, source.files)


def _predict_record(
    participant_id: str, runs: Sequence[RunIntermediate], atlases: Iterable[str]
) -> ParticipantRecord:
    """Return the best record that ingestion can make of the previewed `runs`."""
    qualities = [
        RunQuality(run.record.exclusion_reason, run.record.mean_displacement, run.record.retained_count or 0)
        for run in runs
    ]
    record = summarize_run_qualities(participant_id, qualities)
    usable = [run.arrays for run in runs if not run.record.exclusion_reason]
    lengths = [quality.volumes for quality in qualities if not quality.excluded]
    for atlas in atlases if usable else ():
        regions = usable[0][f"ids/{atlas}"]
        missing = np.concatenate([run[f"ids/{atlas}"][run[f"coverage/{atlas}"] == 0] for run in usable])
        missing_indices = np.flatnonzero(np.isin(regions, missing)).tolist()
        record.atlases[atlas] = AtlasRecord(
            "\t".join(map(str, regions)), len(regions), missing_indices, lengths
        )
    return record
