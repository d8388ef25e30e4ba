"""The rows of a dataset's and of an analysis's tables. The field names are the stored column names."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Literal, NamedTuple

import numpy as np

from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES

NUMERIC_ROLES = ("age", "motion")
TEXT_ROLES = ("site", "sex")
ROLES = ("site", "age", "sex", "motion")  # the covariates that have a key under `columns`


@dataclass(frozen=True)
class ScanRecord:
    """One row of a dataset: the pooled runs of one participant and session. It has no outcome.

    `subject` is None where `id` names the participant, and `session` is None where sessions are pooled.
    The fields after `motion` are set by ingestion.
    """

    id: str
    _: KW_ONLY
    subject: str | None = None
    session: str | None = None
    site: str | None = None
    motion: float | None = None
    volumes: int | None = None
    runs: int | None = None
    checksum: int | None = None
    missing_regions: int | None = None  # summed over the atlases


SCAN_FIELDS = tuple(scan_field.name for scan_field in fields(ScanRecord))


@dataclass(frozen=True)
class Participant(ScanRecord):
    """One row of an analysis's sample: a scan with its outcome and covariates.

    `group` is the outcome as the table spells it. `label` is the index of its class, or the number itself.
    `diagnosis` is read only where the outcome is a number.
    """

    group: str | None = None
    label: float | None = None
    _: KW_ONLY
    age: float | None = None
    sex: str | None = None
    family: str | None = None
    confounds: dict[str, float | str | None] = field(default_factory=dict)
    diagnosis: str | None = None

    def to_scan_record(self) -> ScanRecord:
        return ScanRecord(**{name: getattr(self, name) for name in SCAN_FIELDS})


class Exclusion(NamedTuple):
    """`kind` is `scan` (unusable), `absent` (no file, row or outcome), `choice` or `lender`."""

    id: str
    reason: str
    kind: Literal["scan", "absent", "choice", "lender"]


class Note(NamedTuple):
    id: str
    note: str
    copy_of: str | None = None


def get_covariate_columns(participants: Sequence[Participant]) -> dict[str, np.ndarray]:
    """Return each role and confound as floats with NaN for a missing value, or as text with None."""
    cells = {role: [getattr(participant, role) for participant in participants] for role in ROLES}
    for name in participants[0].confounds if participants else ():
        if all(cell is None for cell in cells.get(name, ())):  # a role with values takes precedence
            cells[name] = [participant.confounds[name] for participant in participants]
    return {name: _build_column(name, values) for name, values in cells.items()}


def get_acquisition_columns(scans: Sequence[ScanRecord]) -> dict[str, np.ndarray]:
    """Return each of `ACQUISITION_COVARIATES` as floats, with NaN where it is unknown."""
    return {
        name: np.array([getattr(scan, name.removeprefix("scan:")) for scan in scans], float)
        for name in ACQUISITION_COVARIATES
    }


def _build_column(name: str, values: list) -> np.ndarray:
    is_text = name in TEXT_ROLES or any(isinstance(value, str) for value in values)
    return np.array(values, object if is_text else float)


def get_non_missing_mask(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.isfinite(column)
    return np.array([cell is not None for cell in column], bool)
