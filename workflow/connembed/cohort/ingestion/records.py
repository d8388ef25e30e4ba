"""The types that planning passes to the ingestion jobs, and those that the jobs store."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self


class FileLayout(NamedTuple):
    """How to read the files of one atlas."""

    rows: str | None  # `time` or `regions`; None if each file's own header says
    region_count: int
    labels: tuple[str, ...] = ()  # the atlas's label ids, for columns without names
    measure: str | None = None  # a value of `matrix_values`; None for series
    edge_order: str | None = None
    description: str = ""  # what was concluded, in whole sentences
    diagonals: tuple[str, ...] = ()  # the kinds that agree with an inferred `measure`
    default_rows: str | None = None  # for the files without a header, if others have one


class ParticipantFiles(NamedTuple):
    """One participant's files. `records` has each run's quality record, if the runs came from images."""

    id: str
    files: dict[str, list[str]]  # by atlas, one path per run
    records: list[str]
    stack_indices: Mapping[str, int] = frozendict()  # by atlas, where one file has all participants


class AtlasRecord(NamedTuple):
    header: str  # the regions' names, joined by tabs; empty if they have none
    width: int
    missing: list[int]
    runs: list[int]  # their lengths


@dataclass
class ParticipantRecord:
    """The result of reading one participant's files. The field names are the stored keys."""

    id: str
    reason: str | None = None  # for exclusion
    motion: float | None = None
    notes: list[str] = field(default_factory=list)
    atlases: dict[str, AtlasRecord] = field(default_factory=dict)
    checksum: int | None = None

    @property
    def runs(self) -> list[int]:
        """The lengths of the first atlas's runs."""
        return next((atlas.runs for atlas in self.atlases.values()), [])

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        atlases = {name: AtlasRecord(*entry) for name, entry in content["atlases"].items()}
        return replace(cls(**content), atlases=atlases)
