"""The plan of an analysis's sample: which scans of its dataset it uses, and their outcome."""

from dataclasses import dataclass, field

from connembed.cohort.participants.outcome_column import assign_labels
from connembed.cohort.participants.table import parse_participants
from connembed.cohort.records import Exclusion, Participant
from connembed.config.cohort import CohortConfig
from connembed.errors import StudyError, ValidationIssue
from connembed.evaluation.outcomes import Outcome
from connembed.planning.dataset_plan import DatasetPlan
from connembed.storage.paths import AnalysisPaths


@dataclass
class SamplePlan:
    """Every analysis has one, also if it fits no model. `exclusions` are in addition to the dataset's."""

    dataset: DatasetPlan
    paths: AnalysisPaths
    config: CohortConfig
    participants: list[Participant] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    outcome: Outcome | None = None

    @property
    def quality_record_paths(self) -> dict[str, list[str]]:
        """The quality record of each run, for each participant whose series come from images."""
        sources = (self.dataset.sources.get(participant.id) for participant in self.participants)
        return {source.id: source.records for source in sources if source and source.records}

    @property
    def labelled_participants(self) -> list[Participant]:
        return [participant for participant in self.participants if participant.group is not None]


def plan_sample(
    dataset: DatasetPlan,
    paths: AnalysisPaths,
    config: CohortConfig,
    is_scored: bool,
    issues: list[ValidationIssue],
) -> SamplePlan:
    """A sample that a saved model scores keeps its unlabelled participants, and may hold a single class."""
    plan = SamplePlan(dataset, paths, config)
    if not dataset.scan_records:  # an error in the dataset is already reported
        return plan
    ids = dict.fromkeys(record.id for record in dataset.scan_records)
    table = dataset.participants_table
    rows = parse_participants(table, config, issues)[0] if table else map(Participant, ids)
    plan.participants = [row for row in rows if row.id in ids]
    if not config.has_outcome:
        return plan
    if not is_scored:
        plan.exclusions = [
            Exclusion(row.id, "no outcome in the table", "absent")
            for row in plan.participants
            if row.group is None
        ]
        plan.participants = plan.labelled_participants
    if not plan.participants:
        raise StudyError(
            f"No participant with a scan has an outcome in the column {config.columns.label}.",
            code="empty-cohort",
            hint="Check `columns: {label: ...}` and `keep`.",
        )
    try:
        plan.participants, plan.outcome = assign_labels(plan.participants, config, both_classes=not is_scored)
    except StudyError as error:
        issues += error.issues
    return plan
