"""Covariates as predictors: a basis that spans their non-linear effects, missingness and interactions."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from connembed.diagnosis.preprocessing.covariates import Columns, normalise_levels

MAX_INTERACTION_COUNT = 300  # basis functions; the pairs of covariates that need the fewest come first
_MISSING_LEVEL = ""
_QUANTILES = np.linspace(0, 1, 17)[1:-1]
_UNIFORM_KNOT_COUNT = 9
_FREQUENCIES = np.arange(1, 7)
_MAX_CODE_COUNT = 100  # a numeric column with more distinct values is not a set of category codes


class FeatureGroups(NamedTuple):
    """Groups of basis functions that share a prior variance."""

    indices: np.ndarray  # each basis function's group
    is_optional: np.ndarray  # for each group, whether the fit may remove it


class ColumnBasis(NamedTuple):
    """One covariate's basis functions: piecewise-linear functions of its value, and then level indicators."""

    name: str
    knots: np.ndarray  # (knots,)
    knot_values: np.ndarray  # (functions, knots)
    levels: list[str]

    def transform(self, column: np.ndarray) -> np.ndarray:
        numbers = _parse_numbers(column)
        functions = [np.interp(numbers, self.knots, values) for values in self.knot_values]
        indicators: Iterable[np.ndarray] = (
            (normalise_levels(column, self.levels)[:, None] == self.levels).T if self.levels else []
        )
        return np.nan_to_num(np.array([*functions, *indicators], float).reshape(-1, len(column)).T)


@dataclass(frozen=True)
class CovariateBasis:
    """Each basis function is the product of two factors: the constant 1, or functions of `columns`.

    A rare category keeps its indicator and a number is not winsorised, because a baseline that ignores part
    of a confound would credit that part to the brain.
    """

    columns: list[ColumnBasis]
    factor_indices: np.ndarray  # (2, basis functions); index 0 is the constant
    groups: FeatureGroups | None = None  # needed only for fitting

    @classmethod
    def fit(cls, columns: Columns, min_level_size: int = 1) -> Self:
        bases, main_effects, interacting, offset = [], [([(0, 0)], False)], [], 1
        for name, column in columns.items():
            basis, sizes = _fit_column(name, column, min_level_size)
            linear_indices: list[int] = []
            for size, is_optional in sizes:
                indices = range(offset, offset + size)
                main_effects.append(([(0, index) for index in indices], is_optional))
                linear_indices += [] if is_optional else indices
                offset += size
            if sizes:
                bases.append(basis)
                interacting.append(linear_indices)
        pairs = sorted(combinations(interacting, 2), key=lambda pair: len(pair[0]) * len(pair[1]))
        totals = np.cumsum([len(first) * len(second) for first, second in pairs])
        groups = main_effects + [
            ([(i, j) for i in first for j in second], True)
            for first, second in pairs[: np.searchsorted(totals, MAX_INTERACTION_COUNT, "right")]
        ]
        factors, is_optional_group = zip(*groups, strict=True)
        group_indices = np.repeat(np.arange(len(groups)), list(map(len, factors)))
        return cls(
            bases, np.concatenate(factors).T, FeatureGroups(group_indices, np.array(is_optional_group))
        )

    def transform(self, columns: Columns, row_count: int) -> np.ndarray:
        """Return (row_count, basis functions). A covariate that `columns` lacks is missing in every row."""
        missing = np.full(row_count, np.nan)
        parts = [basis.transform(columns.get(basis.name, missing)) for basis in self.columns]
        factors = np.column_stack([np.ones(row_count), *parts])
        return factors[:, self.factor_indices[0]] * factors[:, self.factor_indices[1]]


def _parse_numbers(column: np.ndarray) -> np.ndarray:
    """Return the column as floats, so that category codes keep their order; all NaN if it holds text."""
    try:
        return np.array(column, float)
    except ValueError:
        return np.full(len(column), np.nan)


def _fit_column(
    name: str, column: np.ndarray, min_level_size: int
) -> tuple[ColumnBasis, list[tuple[int, bool]]]:
    """Return the basis, and the size of each of its groups with whether that group is optional."""
    numbers = _parse_numbers(column)
    values = np.sort(numbers[np.isfinite(numbers)])
    distinct_count = len(np.unique(values))
    knots, functions = _fit_functions(values, distinct_count) if distinct_count > 1 else (np.empty(0), [])
    sizes = [(len(group), index > 0) for index, group in enumerate(functions)]
    all_levels, counts = np.unique(normalise_levels(column), return_counts=True)
    level_names = all_levels[(counts >= min_level_size) & (counts < len(column))].tolist()
    level_sizes = [(len(level_names), False)]
    if distinct_count > 1:
        may_be_codes = 2 < distinct_count <= min(len(values) / 2, _MAX_CODE_COUNT)
        codes = [level for level in level_names if may_be_codes and level != _MISSING_LEVEL]
        missing = [level for level in level_names if level == _MISSING_LEVEL]
        level_names, level_sizes = codes + missing, [(len(codes), True), (len(missing), False)]
    knot_values = np.concatenate([np.empty((0, len(knots))), *functions])
    return ColumnBasis(name, knots, knot_values, level_names), sizes + [s for s in level_sizes if s[0]]


def _fit_functions(values: np.ndarray, distinct_count: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the knots of sorted `values`, and groups of centred functions there, from linear to rough."""
    # The range is rounded outwards, so that no knot is one participant's extreme value.
    step = 2 ** np.floor(np.log2(values.std() / 2))
    uniform = np.linspace(
        np.floor(values[0] / step) * step, np.ceil(values[-1] / step) * step, _UNIFORM_KNOT_COUNT
    )
    knots = np.union1d(uniform, np.quantile(values, _QUANTILES))
    standardised = (knots - values.mean()) / values.std()
    groups = [standardised[None]]
    if distinct_count > 2:
        ranks = (np.searchsorted(values, knots) + np.searchsorted(values, knots, "right")) / (2 * len(values))
        cosines = np.cos(np.pi * _FREQUENCIES[:, None] * ranks) / _FREQUENCIES[:, None]
        ramps = np.triu(np.ones((len(knots) - 1, len(knots))), 1)
        groups += [standardised[None] ** 2, cosines, ramps]
    centred = [
        group - np.array([[np.interp(values, knots, row).mean()] for row in group]) for group in groups
    ]
    return knots, centred
