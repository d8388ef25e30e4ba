"""A numeric matrix from a file, with the names of its rows and columns if it has any."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

# The default headers of pandas, R, MATLAB and Excel: each first name, with its prefix and its number.
_DEFAULT_HEADERS = {"0": ("", 0)} | {
    f"{prefix}1": (prefix, 1) for prefix in ("V", "X", "Var", "Column", "Column ")
}


class LabeledMatrix(NamedTuple):
    values: np.ndarray
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    row_numbers: list[str] | None = None  # time points or label ids
    declared_orientation: str | None = None  # fixed by the file format
    declared_measure: str | None = None  # likewise
    run_starts: Sequence[int] = ()  # the first volume of each run but the first
    participant_ids: list[str] | None = None  # of a stack
    id_candidates: Sequence[Sequence[str]] = ()  # vectors that are ids if they match the participants table

    @property
    def orientation(self) -> str | None:
        """The axis of the rows, `time` or `regions`, if the file determines it."""
        if self.declared_orientation:
            return self.declared_orientation
        if self.column_names and not self.row_names:
            return "time"
        if self.row_names and not self.column_names:
            return "regions"
        return None

    def to_series(self, orientation: str) -> tuple[np.ndarray, list[str]]:
        """Return the (volumes, regions) values, and the region names if there are any."""
        if orientation == "time":
            return self.values, self.column_names or []
        return self.values.T, self.row_names or self.row_numbers or []


def parse_region_names(cells: Sequence[str]) -> list[str] | None:
    """Return `cells` without AFNI's prefixes, or None for a default header such as V1, V2, V3."""
    names = list(map(_strip_afni_prefix, cells))
    if names and names[0] in _DEFAULT_HEADERS:
        prefix, first_number = _DEFAULT_HEADERS[names[0]]
        if names == [f"{prefix}{first_number + i}" for i in range(len(names))]:
            return None
    return names


@cache  # the files of a cohort have the same header
def _strip_afni_prefix(cell: str) -> str:
    name = re.sub(r"^#?\s*((NZ)?(Mean|Med)_)?", "", cell)
    return re.sub(r"^(\d+)\.0+$", r"\1", name)
