"""Age, site and other covariates as numbers, on the scale of the training rows."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from connembed.parsing.categories import normalise_category

type Columns = Mapping[str, np.ndarray]  # numeric: floats with NaN; categorical: objects with None
MIN_CATEGORY_SIZE = 5  # rows in a category, and at each end of a number's range


class EncodedVariable(NamedTuple):
    """A numeric column, or one `level` of a categorical one."""

    column: str
    level: str | None = None


def convert_column(values: object, categorical: bool = False) -> np.ndarray:
    """Return floats if `values` are numeric and not `categorical`, and otherwise text or None."""
    cells = np.asarray(values)
    if cells.dtype.kind in "fiub" and not categorical:
        return cells.astype(float)
    non_missing = [
        isinstance(cell, str | int | np.integer) or (isinstance(cell, float) and cell == cell)
        for cell in cells.tolist()
    ]
    if not categorical and not any(isinstance(cell, str) for cell in cells.tolist()):
        return np.where(non_missing, cells, np.nan).astype(float)
    return np.array(
        [str(cell) if is_present else None for cell, is_present in zip(cells, non_missing, strict=True)],
        object,
    )


def normalise_levels(column: np.ndarray, levels: Collection[str | None] | None = None) -> np.ndarray:
    """Return each entry's normalised category, or an empty string if it is missing.

    Case is significant only where the training rows have several spellings, such as AA and Aa. For other
    rows, pass the training rows' `levels`.
    """
    cells = [cell or "" for cell in convert_column(column, categorical=True)]
    if levels is None:
        spelling_counts = Counter(map(normalise_category, set(cells)))
        levels = {cell for cell in cells if spelling_counts[normalise_category(cell)] > 1}
    return np.array([cell if cell in levels else normalise_category(cell) for cell in cells])


@dataclass(frozen=True)
class CovariateEncoder:
    """Standardised numbers and centred indicators. A missing or unseen value takes the training mean.

    Weights fitted on a variable that isolates one training row would reveal that row's features. So a
    category of fewer than `MIN_CATEGORY_SIZE` rows counts as missing, and numbers are winsorised at that
    rank from each end.
    """

    variables: list[EncodedVariable]
    mean: np.ndarray
    scale: np.ndarray
    bounds: np.ndarray  # (2, variables)

    @classmethod
    def fit(cls, columns: Columns, row_count: int) -> Self:
        variables = []
        for name, column in columns.items():
            if column.dtype.kind == "f":
                variables.append(EncodedVariable(name))
            else:
                sizes = Counter(normalise_levels(column).tolist())
                variables += [
                    EncodedVariable(name, level)
                    for level, size in sizes.items()
                    if level and size >= MIN_CATEGORY_SIZE
                ]
        values = _encode_variables(columns, variables, row_count)
        is_numeric = [variable.level is None for variable in variables]
        bounds = np.repeat([[0.0], [1.0]], len(variables), axis=1)
        for j in np.flatnonzero(is_numeric):
            bounds[:, j] = _compute_winsorising_bounds(values[:, j])
        clipped = np.ma.masked_invalid(values.clip(*bounds))
        standard_deviation = np.ma.filled(clipped.std(axis=0), 0)
        # Indicators keep their scale, or a small site would outweigh everything else.
        scale = np.where(standard_deviation > 1e-9, np.where(is_numeric, standard_deviation, 1.0), np.inf)
        return cls(variables, np.ma.filled(clipped.mean(axis=0), 0), scale, bounds)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))

    def transform(self, columns: Columns, row_count: int, winsorise: bool = True) -> np.ndarray:
        """Return (row_count, n_variables). A column that `columns` lacks is missing in every row."""
        values = _encode_variables(columns, self.variables, row_count)
        return np.nan_to_num(((values.clip(*self.bounds) if winsorise else values) - self.mean) / self.scale)


def _compute_winsorising_bounds(values: np.ndarray) -> tuple[float, float]:
    """Return bounds just inside the fifth value from each end, or (0, 0) for too few `values`."""
    ordered = np.sort(values[np.isfinite(values)])
    if len(ordered) < 2 * MIN_CATEGORY_SIZE:
        return 0.0, 0.0
    return ordered[MIN_CATEGORY_SIZE - 1 : MIN_CATEGORY_SIZE + 1].mean(), ordered[
        -MIN_CATEGORY_SIZE - 1 : 1 - MIN_CATEGORY_SIZE
    ].mean()


def _encode_variables(columns: Columns, variables: list[EncodedVariable], row_count: int) -> np.ndarray:
    values = np.full((row_count, len(variables)), np.nan)
    for name in columns.keys() & {variable.column for variable in variables}:
        indices = [j for j, variable in enumerate(variables) if variable.column == name]
        if variables[indices[0]].level is None:
            values[:, indices[0]] = np.array(columns[name], float)
        else:
            levels = [variables[j].level for j in indices]
            matches = normalise_levels(columns[name], levels)[:, None] == levels
            values[:, indices] = np.where(matches.any(axis=1, keepdims=True), matches, np.nan)
    return values
