"""The stored formats of a dataset and of an analysis's sample."""

import csv
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from connembed.cohort.records import Exclusion, Note, Participant, ScanRecord
from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.recording import Recording, reorder_regions
from connembed.core.regions import RegionSet, find_indices
from connembed.storage.formats import is_blank, read_json, read_tsv, write_tsv
from connembed.storage.paths import AnalysisPaths, DatasetPaths

_PARTICIPANT_COLUMNS = (
    *("id", "group", "label", "site", "age", "sex", "motion", "family", "subject", "diagnosis"),
    *("volumes", "runs", "checksum", "missing_regions"),
)
_TEXT_COLUMNS = ("id", "group", "site", "sex", "family", "subject", "session", "diagnosis")
_NUMBER_PREFIX, _CATEGORY_PREFIX = "number:", "category:"  # of a confound's column name


class StoredRecording(Recording):
    """One scan's arrays, read on demand and in the dataset's order of regions."""

    def __init__(self, paths: DatasetPaths, atlas: str, scan_id: str, regions: RegionSet) -> None:
        self.series_path = paths.get_series_path(atlas, scan_id)
        self.matrices_path = paths.get_matrices_path(atlas, scan_id)
        self.regions = regions

    @cached_property
    def low(self) -> np.ndarray:
        return self._read_array(self.matrices_path, "low", (0, 1))

    @cached_property
    def high(self) -> np.ndarray:
        with np.load(self.matrices_path) as stored:
            has_extra_regions = self.regions.has_names and not set(stored["regions"]) <= set(
                self.regions.regions
            )
        return super().high if has_extra_regions else self._read_array(self.matrices_path, "high", (0, 1))

    @cached_property
    def run_lengths(self) -> tuple[int, ...]:
        with np.load(self.series_path) as stored:
            return tuple(sorted(stored["runs"].tolist(), reverse=True))

    @cached_property
    def runs(self) -> list[np.ndarray]:
        with np.load(self.series_path) as stored:
            return np.split(self._read_array(self.series_path, "series", (1,)), stored["runs"].cumsum()[:-1])

    @property
    def run_matrices(self) -> list[np.ndarray]:
        if len(self.run_lengths) == 1:
            return [self.low]
        return list(self._read_array(self.series_path, "run_matrices", (1, 2)))

    def _read_array(self, path: str, name: str, region_axes: tuple[int, ...]) -> np.ndarray:
        with np.load(path) as stored:
            names = stored["regions"].tolist()
            if not names or names == self.regions.regions:
                return stored[name]
            return reorder_regions(stored[name], find_indices(names, self.regions.regions), region_axes)


@dataclass(frozen=True)
class StoredDataset:
    """Scans of a dataset, sorted by id, and each atlas's regions."""

    paths: DatasetPaths
    scans: Sequence[ScanRecord]
    regions: Mapping[str, RegionSet]

    @classmethod
    def read(cls, paths: DatasetPaths) -> Self:
        return cls(paths, [ScanRecord(**row) for row in _read_rows(paths.scans)], read_region_sets(paths))

    def load_recording(self, atlas: str, row: int) -> StoredRecording:
        return StoredRecording(self.paths, atlas, self.scans[row].id, self.regions[atlas])

    def load_equalised_recording(self, atlas: str, equalisation: Equalisation, row: int) -> Recording:
        recording, scan = self.load_recording(atlas, row), self.scans[row]
        windows, regions = equalisation.get_rule(scan.site)
        if regions.masks_any or windows.cuts_scan(scan.volumes, scan.runs):
            return equalisation.equalise_recording(recording, scan.site)
        return recording  # its series file need not be opened


@dataclass(frozen=True)
class StoredCohort:
    """The sample of one analysis, sorted by id. Every row index refers to `participants`."""

    paths: AnalysisPaths
    participants: list[Participant]
    regions: Mapping[str, RegionSet]

    @classmethod
    def read(cls, paths: AnalysisPaths) -> Self:
        return cls(paths, read_participants(paths), read_region_sets(paths.dataset))

    @cached_property
    def dataset(self) -> StoredDataset:
        """The dataset, restricted to the sample's scans."""
        return StoredDataset(self.paths.dataset, self.participants, self.regions)

    @property
    def checksum(self) -> str:
        """The checksum of all labelled participants' data."""
        checksums = sorted(row.checksum or 0 for row in self.participants if row.label is not None)
        return hashlib.sha256(repr(checksums).encode()).hexdigest()

    def load_recording(self, atlas: str, row: int) -> StoredRecording:
        return self.dataset.load_recording(atlas, row)

    def load_features(self, source: str, view: str, *, writable: bool = False) -> np.ndarray:
        """Return the sample's rows of a stack. Writing to a `writable` result does not change the file."""
        stack = np.load(
            self.paths.dataset.get_features_path(source, view), mmap_mode="c" if writable else "r"
        )
        if len(stack) == len(self.participants):
            return stack
        row_by_id = {row["id"]: index for index, row in enumerate(_read_rows(self.paths.dataset.scans))}
        return stack[[row_by_id[participant.id] for participant in self.participants]]


def write_records(path: str, records: Iterable[Any], columns: Sequence[str]) -> None:
    """Write the attributes `columns` of each of `records` as a table."""
    write_tsv(path, ({name: getattr(record, name) for name in columns} for record in records), columns)


def write_participants(paths: AnalysisPaths, participants: Sequence[Participant]) -> None:
    categorical = {
        name for row in participants for name, value in row.confounds.items() if isinstance(value, str)
    }
    rows = [
        {name: getattr(participant, name) for name in _PARTICIPANT_COLUMNS}
        | {
            (_CATEGORY_PREFIX if name in categorical else _NUMBER_PREFIX) + name: value
            for name, value in participant.confounds.items()
        }
        for participant in participants
    ]
    write_tsv(paths.participants, rows, () if rows else _PARTICIPANT_COLUMNS)


def read_participants(paths: AnalysisPaths) -> list[Participant]:
    with Path(paths.participants).open(encoding="utf-8") as file:
        header = next(csv.reader(file, delimiter="\t"))
    confounds = [name for name in header if name.startswith((_NUMBER_PREFIX, _CATEGORY_PREFIX))]
    return [
        Participant(
            **{name: row[name] for name in _PARTICIPANT_COLUMNS if name in row},
            confounds={name.partition(":")[2]: row[name] for name in confounds},
        )
        for row in _read_rows(
            paths.participants, [name for name in header if name.startswith(_CATEGORY_PREFIX)]
        )
    ]


def _read_rows(path: str, extra_text_columns: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Return the rows of a table of scans or participants, with None for a missing value."""
    return [
        {name: None if is_blank(value) else value for name, value in row.items()}
        for row in read_tsv(path, [*_TEXT_COLUMNS, *extra_text_columns])
    ]


def read_region_sets(paths: DatasetPaths) -> dict[str, RegionSet]:
    return {atlas: RegionSet.from_json(entry) for atlas, entry in read_json(paths.regions).items()}


def read_equalisations(paths: DatasetPaths) -> dict[str, Equalisation]:
    """Return each atlas's rules, which were fitted on all of the dataset's scans."""
    entries = read_json(paths.regions)
    return {atlas: Equalisation.from_json(entry["equalisation"]) for atlas, entry in entries.items()}


def read_exclusions(paths: AnalysisPaths) -> list[Exclusion]:
    return read_records(paths.exclusions, Exclusion)


def read_notes(paths: AnalysisPaths) -> list[Note]:
    return read_records(paths.notes, Note)


def read_records[Record: (Exclusion, Note)](path: str, record_type: type[Record]) -> list[Record]:
    return [record_type(**row) for row in read_tsv(path, record_type._fields)]
