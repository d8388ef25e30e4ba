"""A strict reader of numeric tables that a program wrote. It infers nothing about their format."""

import csv
import os
from pathlib import Path

import numpy as np

from connembed.errors import ScanError


def read_numeric_tsv(path: str | os.PathLike[str]) -> tuple[np.ndarray, list[str]]:
    """Return the values (rows, columns), with NaN for `n/a`, and the column names of the header row.

    The apostrophe with which `write_tsv` escapes a name is removed. An invalid file raises ScanError.
    """
    try:
        with Path(path).open(encoding="utf-8", newline="") as file:
            header, *rows = list(csv.reader(file, delimiter="\t")) or [[]]
        if not rows or any(len(row) != len(header) for row in rows):
            raise ValueError("it is empty or truncated")
        values = np.array([[np.nan if cell in ("n/a", "") else float(cell) for cell in row] for row in rows])
    except (OSError, ValueError, csv.Error) as error:
        raise ScanError(f"{Path(path).name} cannot be read: {error}", code="corrupt-file") from error
    return values, [name.removeprefix("'") for name in header]
