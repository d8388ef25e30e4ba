"""The plan of a dataset: its scans and their files. It has no outcome, and no scan is processed here."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from connembed.cohort.discovery.joining import join_table_to_files
from connembed.cohort.ids import get_natural_sort_key
from connembed.cohort.ingestion.inclusion import InclusionCriteria
from connembed.cohort.ingestion.records import FileLayout, ParticipantFiles
from connembed.cohort.participants.joined_table import JoinedTable
from connembed.cohort.participants.joining import list_table_files
from connembed.cohort.participants.table import parse_participants
from connembed.cohort.records import Exclusion, ScanRecord
from connembed.config.cohort import CohortConfig
from connembed.config.study import StudyConfig
from connembed.datasets.atlases import provide_atlases
from connembed.errors import StudyError, ValidationIssue
from connembed.imaging.scans import PlannedAtlas, Scan
from connembed.planning.input_sources import DataProvider, InputSource, check_single_source, find_input_source
from connembed.storage.paths import METADATA_DIRECTORY, DatasetPaths

MAX_BATCH_SIZE = 120_000  # participants times regions in a job, on average: a few seconds of work


@dataclass
class DatasetPlan:
    """`config` is the cohort's, with the defaults that its input source gives."""

    paths: DatasetPaths
    config: CohortConfig
    input_source: InputSource
    atlases: dict[str, PlannedAtlas] = field(default_factory=dict)  # those with an image
    participants_table: JoinedTable | None = None
    scan_records: list[ScanRecord] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    sources: dict[str, ParticipantFiles] = field(default_factory=dict)  # by id
    layouts: dict[str, FileLayout] = field(default_factory=dict)  # by atlas
    scans: dict[str, Scan] = field(default_factory=dict)  # the runs of images, by stem
    notes: list[str] = field(default_factory=list)
    unselected_count: int = 0  # participants whom `keep` leaves out

    @property
    def name(self) -> str:
        return self.paths.name

    @property
    def tables(self) -> Mapping[str, str]:
        """The input file of each table of features."""
        return self.config.features

    @property
    def criteria(self) -> InclusionCriteria:
        return InclusionCriteria(self.config.min_regions, self.config.max_motion)

    @property
    def max_region_count(self) -> int:
        return max((layout.region_count for layout in self.layouts.values()), default=0)

    @cached_property
    def simulated(self) -> bool:
        return self.input_source.is_simulated(self.config)

    @cached_property
    def batches(self) -> dict[str, list[ParticipantFiles]]:
        """`sources` by batch. The id decides the batch, so that a new participant changes only one."""
        size = len(self.sources) * sum(layout.region_count for layout in self.layouts.values())
        batch_count = 1 << (size // MAX_BATCH_SIZE).bit_length()
        batches: dict[str, list[ParticipantFiles]] = {}
        for scan_id, source in self.sources.items():
            batches.setdefault(str(zlib.crc32(scan_id.encode()) % batch_count), []).append(source)
        return dict(sorted(batches.items()))

    def list_batch_outputs(self) -> list[str]:
        return [
            *map(self.paths.get_batch_records_path, self.batches),
            *map(self.paths.get_batch_signatures_path, self.batches),
        ]

    def list_atlas_tables(self) -> list[str]:
        return list(map(self.paths.get_atlas_table_path, self.layouts))

    @cached_property
    def participants_files(self) -> list[str]:
        """The participants tables and their sidecars."""
        return list_table_files(self.config.participants)

    def list_data_files(self) -> list[str]:
        """Return the user's scans, series, matrices and tables of features."""
        files = [
            path for source in self.sources.values() if not source.records for path in _list_files(source)
        ]
        return [*files, *(scan.image for scan in self.scans.values()), *self.tables.values()]

    def list_input_files(self) -> list[str]:
        paths = [*self.participants_files, self.config.stack_ids, *self.list_data_files()]
        paths += [path for atlas in self.atlases.values() for path in (atlas.image, atlas.labels)]
        paths += [path for scan in self.scans.values() for path in scan.input_files]
        return [str(path) for path in dict.fromkeys(paths) if path]


def list_imaging_outputs(sources: Iterable[ParticipantFiles]) -> list[str]:
    """Return the files that the imaging rules write for `sources`."""
    return [path for source in sources if source.records for path in (*_list_files(source), *source.records)]


def _list_files(source: ParticipantFiles) -> list[str]:
    return [path for paths in source.files.values() for path in paths]


def plan_dataset(
    paths: DatasetPaths, study: StudyConfig, provider: DataProvider, issues: list[ValidationIssue]
) -> DatasetPlan:
    """Join the participants table to the files.

    Errors are added to `issues`, or raise StudyError if nothing further can be checked.
    """
    check_single_source(study.cohorts[paths.name])
    config = find_input_source(study.cohorts[paths.name]).complete_config(paths.name, study, provider)
    source = find_input_source(config)
    plan = DatasetPlan(paths, config, source)
    try:
        records, unselected_ids = _read_scan_records(plan, issues)
    except StudyError as error:  # the files are still checked, so that one run reports both errors
        records, unselected_ids = None, []
        issues += error.issues
    ids = [record.id for record in records or ()]
    source.fetch_scans(ids, study.data_dir, provider)
    plan.atlases = provide_atlases(config, study.data_dir, provider.fetch_files)
    cache_directory = Path(study.outdir, METADATA_DIRECTORY)
    discovery = source.discover_files(config, paths, plan.atlases, [*ids, *unselected_ids], cache_directory)
    if records is None:
        return plan

    if (files := discovery.files) and config.participants is None:
        records = list(map(ScanRecord, sorted({*files.sources, *files.unusable}, key=get_natural_sort_key)))
    plan.scan_records, plan.exclusions, plan.sources = join_table_to_files(
        records, unselected_ids, files, config.exclude
    )
    plan.unselected_count, plan.notes = len(unselected_ids), list(discovery.notes)
    run_records = {path for files in plan.sources.values() for path in files.records}
    plan.scans = {
        scan.stem: scan for scan in discovery.scans if paths.get_run_record_path(scan.stem) in run_records
    }
    plan.layouts = discovery.layouts or source.infer_layouts(
        config, plan.atlases, plan.sources.values(), cache_directory
    )
    if config.max_motion is not None and not plan.scans and config.columns.motion is None:
        message = "`max_motion` needs each participant's motion."
        issues.append(ValidationIssue("", "missing-motion", message, "Set `columns: {motion: NAME}`."))
    issues += [
        ValidationIssue(
            "", "duplicate-name", f"{name!r} names both an atlas and a table of features.", "Rename one."
        )
        for name in plan.tables
        if name in plan.layouts
    ]
    return plan


def _read_scan_records(
    plan: DatasetPlan, issues: list[ValidationIssue]
) -> tuple[list[ScanRecord], list[str]]:
    """Set `plan.participants_table`. Return the rows that `keep` selects, and the ids of the others."""
    config = plan.config
    if config.participants is None:
        for key in ("positive", "outcome", "keep", "confounds", "features"):
            if getattr(config, key):
                raise StudyError(
                    f"`{key}` needs a table.", code="missing-table", hint="Name it with `participants`."
                )
        return [], []
    plan.participants_table = plan.input_source.read_participants_table(config.participants, config)
    participants, unselected_ids = parse_participants(plan.participants_table, config, issues)
    return [participant.to_scan_record() for participant in participants], unselected_ids
