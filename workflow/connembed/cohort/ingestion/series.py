"""Read one participant's files for one atlas, and validate, standardise and pool their runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from connembed.cohort.ids import get_natural_sort_key
from connembed.cohort.ingestion.matrices import convert_to_correlations
from connembed.cohort.ingestion.records import FileLayout
from connembed.connectivity.matrices import (
    MIN_REGION_COUNT,
    find_present_regions,
    low_order,
    pool_correlations,
    standardise_series,
)
from connembed.connectivity.recording import reorder_regions
from connembed.core import limits
from connembed.core.regions import find_indices
from connembed.errors import InputError, ScanError
from connembed.parsing.labeled_matrix import LabeledMatrix
from connembed.parsing.matrix_content import FORM_DESCRIPTIONS, identify_form, read_stack_member
from connembed.parsing.matrix_files import read_matrix_file
from connembed.storage.numeric_tsv import read_numeric_tsv

_DUPLICATE_TOLERANCE = 0.1  # standard deviations; rounding changes a value by less


@dataclass(frozen=True)
class PooledSeries:
    """`values` is (volumes, regions), with each run standardised separately. A missing region is NaN.

    `regions` has the names in natural order, and is empty if neither the files nor an atlas give any.
    `runs` has each run's volume count. A precomputed matrix has `low` and no volumes.
    """

    values: np.ndarray
    low: np.ndarray
    regions: list[str]
    runs: list[int]
    run_matrices: Sequence[np.ndarray] = ()  # if `low` pools several precomputed matrices


class _Run(NamedTuple):
    values: np.ndarray
    region_names: list[str]


def read_series(
    paths: Sequence[str], layout: FileLayout, is_own_output: bool = False, stack_index: int | None = None
) -> PooledSeries:
    """Pool the runs in `paths`. A region that is missing in one run is missing in all. Raise ScanError.

    With `is_own_output`, the files are connembed's denoised series, whose format is not inferred.
    `stack_index` is the participant's index in a file that has all participants.
    """
    runs: list[_Run] = []
    for path in paths:
        if is_own_output:
            matrix = LabeledMatrix(*read_numeric_tsv(path))
        else:
            matrix = read_matrix_file(path) if stack_index is None else read_stack_member(path, stack_index)
        try:
            runs += _extract_runs(matrix, layout)
            _check_regions_match(runs[0], runs[-1])
        except InputError as error:
            raise ScanError(str(error), code=error.code, scope=Path(path).name) from error
    regions = sorted({name for run in runs for name in run.region_names}, key=get_natural_sort_key)
    axes = (0, 1) if layout.measure else (1,)
    arrays = [
        reorder_regions(values, find_indices(names, regions), axes) if names else values
        for values, names in runs
    ]
    series = _pool_matrices(arrays, regions) if layout.measure else _pool_runs(arrays, regions)
    if (present_count := len(find_present_regions(series.low))) < MIN_REGION_COUNT:
        raise ScanError(
            f"{present_count} regions are usable, but at least {MIN_REGION_COUNT} are needed",
            code="too-few-regions",
        )
    return series


def _extract_runs(matrix: LabeledMatrix, layout: FileLayout) -> list[_Run]:
    """Columns without names take the atlas's labels, in ascending order. Raise InputError."""
    values, names = (
        convert_to_correlations(matrix, layout) if layout.measure else _orient_series(matrix, layout)
    )
    if (region_count := values.shape[1]) > limits.MAX_REGION_COUNT:
        raise InputError(
            f"it has {region_count:,} regions, but the limit is {limits.MAX_REGION_COUNT:,}",
            code="limit-exceeded",
        )
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"more than one region is named {duplicates[0]!r}", code="duplicate-region")
    if layout.labels and not names and region_count != len(layout.labels):
        raise InputError(
            f"it has {region_count} regions and no header, but the atlas has {len(layout.labels)} labels",
            code="atlas-mismatch",
        )
    runs = [values] if layout.measure else map(_drop_censored_volumes, np.split(values, matrix.run_starts))
    return [_Run(run, names or list(layout.labels)) for run in runs]


def _orient_series(matrix: LabeledMatrix, layout: FileLayout) -> tuple[np.ndarray, list[str]]:
    if (form := identify_form(matrix)) != "series":
        raise InputError(f"it holds {FORM_DESCRIPTIONS[form]}, not region series", code="wrong-setting")
    if rows := layout.rows or matrix.orientation or layout.default_rows:
        return matrix.to_series(rows)
    raise InputError(
        "no header shows whether rows are volumes or regions; set `rows`", code="ambiguous-orientation"
    )


def _drop_censored_volumes(series: np.ndarray) -> np.ndarray:
    """Tools write a censored volume as missing values, or as 0 in every region."""
    series = series[~(np.isnan(series) | (series == 0)).all(axis=1)]
    if len(series) < limits.MIN_VOLUME_COUNT:
        raise InputError(
            f"it has {len(series)} volumes, but at least {limits.MIN_VOLUME_COUNT} are needed",
            code="too-few-volumes",
        )
    return series


def _check_regions_match(first_run: _Run, run: _Run) -> None:
    """Either both runs have region names, or neither has and their region counts are equal."""
    if len({bool(item.region_names) or item.values.shape[1] for item in (first_run, run)}) > 1:
        raise InputError(
            "its regions cannot be matched to those of the other runs", code="region-count-mismatch"
        )


def _pool_runs(runs: list[np.ndarray], regions: list[str]) -> PooledSeries:
    runs = _drop_duplicate_runs(runs)
    pooled = np.concatenate([standardise_series(run) for run in runs])
    if len(pooled) > limits.MAX_VOLUME_COUNT:
        raise ScanError(
            f"there are {len(pooled):,} volumes, but the limit is {limits.MAX_VOLUME_COUNT:,}",
            code="limit-exceeded",
        )
    pooled[:, np.isnan(pooled).any(axis=0)] = np.nan
    return PooledSeries(pooled.astype(np.float32), low_order(pooled), regions, [len(run) for run in runs])


def _pool_matrices(matrices: list[np.ndarray], regions: list[str]) -> PooledSeries:
    low = pool_correlations(matrices)
    no_volumes = np.empty((0, len(low)), np.float32)
    return PooledSeries(no_volumes, low, regions, [0] * len(matrices), matrices if len(matrices) > 1 else ())


def _drop_duplicate_runs(runs: list[np.ndarray]) -> list[np.ndarray]:
    """Drop each run that copies another or concatenates others, as XCP-D's `--combine-runs` does.

    A concatenation that has further volumes too replaces its parts.
    """
    retained_indices: list[int] = []
    for index in sorted(range(len(runs)), key=lambda index: len(runs[index])):
        offsets = {0}
        for retained_index in retained_indices:
            offsets |= {offset + len(runs[retained_index]) for offset in offsets}
        part_indices = [i for i in retained_indices if _contains_run(runs[index], runs[i], offsets)]
        if sum(len(runs[i]) for i in part_indices) < len(runs[index]):
            retained_indices = [*(i for i in retained_indices if i not in part_indices), index]
    return [runs[index] for index in sorted(retained_indices)]


def _contains_run(series: np.ndarray, run: np.ndarray, offsets: set[int]) -> bool:
    """Whether `run` occurs in `series`, at any scale, at its end or at one of `offsets`."""
    last_offset, standardised_run = len(series) - len(run), standardise_series(run)
    return any(
        np.allclose(
            standardise_series(series[offset : offset + len(run)]),
            standardised_run,
            atol=_DUPLICATE_TOLERANCE,
            equal_nan=True,
        )
        for offset in {last_offset, *offsets}
        if offset <= last_offset
    )
