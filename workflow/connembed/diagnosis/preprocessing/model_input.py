"""A model's input: the recordings, covariates and feature tables of a set of rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.recording import Recording, ReorderedRecording, convert_to_recording
from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.core.blocks import Block
from connembed.diagnosis.preprocessing.covariates import Columns, convert_column
from connembed.errors import InputError


class AtlasRecordings(NamedTuple):
    region_count: int
    get_recording: Callable[[int], Recording]  # by row
    equalisation: Equalisation | None = None  # which `get_recording` has already applied

    @classmethod
    def from_scans(cls, scans: Sequence[Any]) -> AtlasRecordings:
        region_count = convert_to_recording(scans[0]).region_count
        return cls(region_count, lambda row: convert_to_recording(scans[row], region_count))


@dataclass(frozen=True)
class ModelInput:
    """`rows` indexes the other fields, so that a subset shares the memory and the `cache` of the whole.

    `stacks` holds all `total_row_count` rows' features by (source, view): the tables and precomputed views.
    """

    rows: np.ndarray
    atlases: Mapping[str, AtlasRecordings]
    all_columns: Columns
    stacks: Mapping[tuple[str, str], Block]
    total_row_count: int
    cache: dict[object, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_data(cls, X: Any, atlases: Sequence[str] | None = None) -> ModelInput:
        """Parse the `X` that `ConnectomeModel` documents. A list of scans is the first of `atlases`."""
        if isinstance(X, ModelInput):
            return X
        is_mapping = hasattr(X, "keys") and getattr(X, "ndim", 2) == 2
        items = X.items() if is_mapping else [((atlases or ["atlas"])[0], X)]
        entries = {name: list(values) for name, values in items}
        sizes = sorted({len(values) for values in entries.values()})
        if len(sizes) != 1 or not sizes[0]:
            raise InputError(
                f"Every entry of X must have one value for each participant, but their lengths are {sizes}.",
                code="length-mismatch",
            )
        recordings, columns, stacks = {}, {}, {}
        for name, values in entries.items():
            if np.ndim(values[0]) == 0 and not isinstance(values[0], Recording):
                columns[name] = convert_column(np.array(values, object))
            elif np.ndim(values[0]) == 1:
                stacks[name, TABLE_VIEW] = Block(np.array(values, float))
            else:
                recordings[name] = AtlasRecordings.from_scans(values)
        return cls(np.arange(sizes[0]), recordings, columns, stacks, sizes[0])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> ModelInput:
        return replace(self, rows=self.rows[rows])

    @property
    def tables(self) -> list[str]:
        return [source for source, view in self.stacks if view == TABLE_VIEW]

    def get_covariates(self, names: Sequence[str] | None = None) -> Columns:
        """Return those of the covariates `names` that the input has. By default, return all."""
        names = list(self.all_columns) if names is None else names
        return {name: self.all_columns[name][self.rows] for name in names if name in self.all_columns}

    def check_region_counts(self, expected_counts: Mapping[str, int]) -> None:
        """Raise InputError if an atlas has another number of regions than in `expected_counts`."""
        for name, atlas in self.atlases.items():
            if expected_counts.get(name, atlas.region_count) != atlas.region_count:
                raise InputError(
                    f"The model's atlas {name} has {expected_counts[name]} regions, but X has "
                    f"{atlas.region_count}.",
                    code="region-count-mismatch",
                )

    def load_recordings(self, atlas: str) -> list[Recording]:
        return [self.atlases[atlas].get_recording(row) for row in self.rows]

    def compute_block(self, source: str, view: str, fitted_state: np.ndarray | None = None) -> Block:
        """Return the features of `source` in `view`."""
        if (source, view) in self.stacks:
            return self.stacks[source, view][self.rows]
        if source not in self.atlases or view == TABLE_VIEW:
            raise InputError(
                f"X has no {source!r}. It has {', '.join([*self.atlases, *self.tables])}.",
                code="unknown-source",
            )
        recordings = map(self.atlases[source].get_recording, self.rows)
        return Block(VIEWS[view].compute_vectors(recordings, fitted_state))

    def reorder_regions(self, source: str, order: np.ndarray) -> ModelInput:
        """Return the input with the regions or columns of `source` indexed by `order`; -1 is missing."""
        if source in self.tables:
            table = Block(np.where(order < 0, np.nan, self.stacks[source, TABLE_VIEW].to_array()[:, order]))
            return replace(self, stacks={**self.stacks, (source, TABLE_VIEW): table}, cache={})
        atlas = self.atlases[source]
        if np.array_equal(order, np.arange(atlas.region_count)):
            return self
        reordered = AtlasRecordings(
            len(order), lambda row: ReorderedRecording(atlas.get_recording(row), order), atlas.equalisation
        )
        stacks = {key: block for key, block in self.stacks.items() if key[0] != source}
        return replace(self, atlases={**self.atlases, source: reordered}, stacks=stacks, cache={})

    def add_acquisition_columns(self) -> ModelInput:
        """Return the sample with `ACQUISITION_COVARIATES` measured from its recordings, if it lacks them."""
        if not self.atlases or ACQUISITION_COVARIATES.keys() <= self.all_columns.keys():
            return self
        values = np.full((len(ACQUISITION_COVARIATES), self.total_row_count), np.nan)
        for row in self.rows:
            recordings = [atlas.get_recording(row) for atlas in self.atlases.values()]
            run_lengths = recordings[0].run_lengths
            missing_count = sum(recording.missing_mask.sum() for recording in recordings)
            values[:, row] = sum(run_lengths) or np.nan, np.count_nonzero(run_lengths), missing_count
        columns = dict(zip(ACQUISITION_COVARIATES, values, strict=True))
        return replace(self, all_columns={**columns, **self.all_columns})

    def equalise_atlases(self, equalisations: Mapping[str, Equalisation]) -> ModelInput:
        """Apply each atlas's rules, extended to these scans. An atlas that is already equalised is kept."""
        pending = {
            name: self._equalise_atlas(atlas, equalisations[name])
            for name, atlas in self.atlases.items()
            if name in equalisations and atlas.equalisation is None
        }
        return replace(self, atlases={**self.atlases, **pending}, cache={}) if pending else self

    def _equalise_atlas(self, atlas: AtlasRecordings, base: Equalisation) -> AtlasRecordings:
        sites = self.all_columns.get("site", np.full(self.total_row_count, None))
        rules = base.extend_to(lambda index: atlas.get_recording(self.rows[index]), sites[self.rows].tolist())
        return AtlasRecordings(
            atlas.region_count,
            lambda row: rules.equalise_recording(atlas.get_recording(row), sites[row]),
            rules,
        )

    def compute_cached(self, key: object, compute: Callable[[ModelInput], np.ndarray]) -> np.ndarray:
        """Return the rows of `compute`, which must be row-wise. It runs once for each `key`, on all rows."""
        if key not in self.cache:
            self.cache[key] = compute(replace(self, rows=np.arange(self.total_row_count)))
        return self.cache[key][self.rows]
