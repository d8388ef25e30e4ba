"""Apply every criterion for inclusion to a dataset's participants."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from connembed.cohort.ids import get_natural_sort_key
from connembed.cohort.ingestion.records import ParticipantRecord
from connembed.cohort.ingestion.region_consensus import RegionConsensus, find_region_consensus
from connembed.cohort.records import Exclusion, Note, ScanRecord
from connembed.connectivity.acquisition import Acquisition
from connembed.connectivity.dynamic import MIN_DYNAMIC_VOLUME_COUNT
from connembed.core.regions import RegionSet
from connembed.errors import ValidationIssue


class InclusionCriteria(NamedTuple):
    min_regions: float
    max_motion: float | None


@dataclass
class InclusionResult[Row: ScanRecord]:
    participants: list[Row] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    regions: dict[str, RegionSet] = field(default_factory=dict)
    acquisitions: dict[str, dict[str, Acquisition]] = field(default_factory=dict)  # by atlas and id

    def exclude(self, exclusions: Sequence[Exclusion]) -> None:
        excluded_ids = {exclusion.id for exclusion in exclusions}
        self.participants = [row for row in self.participants if row.id not in excluded_ids]
        self.notes = [note for note in self.notes if note.id not in excluded_ids]
        self.exclusions = sorted(
            [*self.exclusions, *exclusions], key=lambda exclusion: get_natural_sort_key(exclusion.id)
        )


def apply_inclusion_criteria(
    participants: Sequence[ScanRecord],
    records: Sequence[ParticipantRecord],
    planning_exclusions: Sequence[Exclusion],
    criteria: InclusionCriteria,
    ids_by_table: Mapping[str, Collection[str]],
) -> InclusionResult:
    """Combine `participants` with their ingestion `records`. `ids_by_table` is for the tables of features."""
    record_by_id = {record.id: record for record in records}
    readable_records = [record for record in records if not record.reason]
    consensuses = [
        find_region_consensus(
            atlas, {record.id: record.atlases[atlas] for record in readable_records}, criteria.min_regions
        )
        for atlas in (readable_records[0].atlases if readable_records else ())
    ]
    result = InclusionResult[ScanRecord](
        exclusions=list(planning_exclusions),
        regions={consensus.atlas: consensus.regions for consensus in consensuses},
        acquisitions={consensus.atlas: consensus.acquisitions for consensus in consensuses},
    )
    exclusions = []
    for participant in participants:
        scan_errors = [consensus.errors.get(participant.id) for consensus in consensuses]
        if record := record_by_id.get(participant.id):
            participant = _add_scan_fields(participant, record, consensuses)
            scan_errors.insert(0, record.reason)
            result.notes += [Note(participant.id, note) for note in _list_notes(record, consensuses)]
        result.participants.append(participant)
        if scan_error := next(filter(None, scan_errors), None):
            exclusions.append(Exclusion(participant.id, scan_error, "scan"))
        elif exclusion := _find_exclusion(participant, criteria.max_motion, ids_by_table):
            exclusions.append(exclusion)
    result.exclude(exclusions)
    return result


def _add_scan_fields(
    participant: ScanRecord, record: ParticipantRecord, consensuses: Sequence[RegionConsensus]
) -> ScanRecord:
    """The table's motion takes precedence over the measured one."""
    acquisitions = filter(None, (consensus.acquisitions.get(participant.id) for consensus in consensuses))
    return replace(
        participant,
        motion=record.motion if participant.motion is None else participant.motion,
        volumes=sum(record.runs) or None,
        runs=len(record.runs),
        checksum=record.checksum,
        missing_regions=sum(int(acquisition.missing_mask.sum()) for acquisition in acquisitions),
    )


def _find_exclusion(
    participant: ScanRecord, max_motion: float | None, ids_by_table: Mapping[str, Collection[str]]
) -> Exclusion | None:
    for table, ids in ids_by_table.items():
        if participant.id not in ids:
            return Exclusion(participant.id, f"no values in the table {table}", "absent")
    if max_motion is None or (participant.motion is not None and participant.motion < max_motion):
        return None
    status = "unknown" if participant.motion is None else "too high"
    return Exclusion(
        participant.id, f"mean displacement is {status} (max_motion: {max_motion:g} mm)", "choice"
    )


def _list_notes(record: ParticipantRecord, consensuses: Sequence[RegionConsensus]) -> Iterator[str]:
    yield from record.notes
    for consensus in consensuses:
        yield from consensus.notes.get(record.id, [])
    if 0 < (volume_count := max(record.runs, default=0)) < MIN_DYNAMIC_VOLUME_COUNT:
        yield f"only {volume_count} volumes in a run; the dynamic view needs {MIN_DYNAMIC_VOLUME_COUNT}"


def check_excluded_fraction(
    included_count: int, exclusions: Sequence[Exclusion], max_excluded: float
) -> list[ValidationIssue]:
    """Return an issue if the fraction of unusable scans exceeds `max_excluded`."""
    unusable = [exclusion for exclusion in exclusions if exclusion.kind == "scan"]
    if len(unusable) <= max_excluded * (scan_count := len(unusable) + included_count):
        return []
    message = (
        f"{len(unusable)} of {scan_count} people have unusable scans, more than max_excluded "
        f"({max_excluded:.0%}). The first is {unusable[0].id}: {unusable[0].reason}."
    )
    return [ValidationIssue("", "too-many-exclusions", message, "Mend the scans, or raise max_excluded.")]


def format_exclusions(exclusions: Sequence[Exclusion], max_id_count: int) -> Iterator[str]:
    """Yield one line for each reason."""
    ids_by_reason = defaultdict(list)
    for exclusion in exclusions:
        ids_by_reason[exclusion.reason].append(exclusion.id)
    for reason, ids in ids_by_reason.items():
        suffix = f" and {len(ids) - max_id_count} more" if len(ids) > max_id_count else ""
        yield f"left out: {', '.join(ids[:max_id_count])}{suffix}: {reason}"
