"""The record types of a plan: a run's files, the runs of a directory, and an atlas."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from connembed.errors import ScanError


class ScanDefect(NamedTuple):
    """A reason for exclusion that is known before any image is opened. The code `no-run` means no scan."""

    code: str
    message: str


def raise_for_defect(defect: Sequence[str] | None) -> None:
    """Raise ScanError for a ScanDefect, which a job receives as a list."""
    if defect:
        raise ScanError(defect[1], code=defect[0])


def find_dangling_link(paths: Iterable[str | None]) -> ScanDefect | None:
    """Return the defect for the first of `paths` that is a symbolic link without a target."""
    name = next((Path(path).name for path in paths if path and not Path(path).exists()), None)
    message = f"{name} is a dangling link; fetch its content (`datalad get`)"
    return ScanDefect("dangling-link", message) if name else None


@dataclass(frozen=True)
class Scan:
    """One run. Each image source has a subclass with the other files that it reads."""

    image: str  # the path of the run's main file
    stem: str  # the run's BIDS path, up to its last entity
    space: str
    sidecars: tuple[str, ...]
    defect: ScanDefect | None

    @property
    def input_files(self) -> list[str | None]:
        """The user's files that the run's jobs read. The list may contain None and duplicates."""
        return [self.image, *self.sidecars]

    @property
    def stream_count(self) -> int:
        """The number of images that the extraction reads at the same time."""
        return 1

    @property
    def confound_files(self) -> list[str]:
        """The confounds table that came with the run, followed by its sidecar."""
        return []


class DiscoveredScans[ScanType: Scan](NamedTuple):
    """The runs of a directory. The keys are subject labels, without `sub-`.

    `scans` includes the defective runs of a subject who also has a valid one, so that each gets a record.
    """

    scans: dict[str, list[ScanType]]
    unusable: dict[str, ScanDefect]  # for each subject without a valid run
    notices: list[str]  # whole sentences, for `connembed check` and the report
    region_counts: dict[str, int]  # by atlas


class PlannedAtlas(NamedTuple):
    """An atlas whose files exist and have been validated."""

    image: str
    labels: str | None
    space: str
    region_count: int
    kind: Literal["labels", "maps", "surface"]
