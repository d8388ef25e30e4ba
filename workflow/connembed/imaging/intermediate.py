"""The data that one processing step of a run passes to the next."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from connembed.errors import ScanError, raise_if_system_error
from connembed.imaging.records import RunRecord
from connembed.storage.formats import PathLike, read_arrays, write_arrays


@dataclass
class RunIntermediate:
    """Named arrays and the run's record. Results from before an error are retained.

    The names of `arrays` are the stored keys of the `.npz` files under `work/`.
    """

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    record: RunRecord = field(default_factory=RunRecord)
    exclusion_code: str = ""

    @contextmanager
    def exclude_on_error(self) -> Iterator[None]:
        """Record the first ScanError as the reason for exclusion. A system error fails the job instead."""
        try:
            yield
        except ScanError as error:
            raise_if_system_error(error, f"an input file ({error})")
            if not self.record.exclusion_reason:
                self.record.exclusion_reason, self.exclusion_code = str(error), error.code

    def raise_if_excluded(self) -> None:
        if self.record.exclusion_reason:
            raise ScanError(self.record.exclusion_reason, code=self.exclusion_code)

    def add_notes(self, *notes: str) -> None:
        self.record.notes += notes

    def log_exclusion(self) -> None:
        if self.record.exclusion_reason:
            logging.warning("Excluded: %s", self.record.exclusion_reason)

    def write_file(self, path: PathLike) -> None:
        self.log_exclusion()
        metadata = {"record": json.dumps(self.record.to_json()), "exclusion_code": self.exclusion_code}
        write_arrays(path, self.arrays | metadata)

    @classmethod
    def read_file(cls, path: PathLike) -> Self:
        arrays = read_arrays(path)
        record = RunRecord.from_json(json.loads(arrays.pop("record").item()))
        return cls(arrays, record, arrays.pop("exclusion_code").item())
