"""Parse one column of the participants table as numbers or as categories."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import median

from connembed.cohort.participants.joined_table import JoinedTable
from connembed.errors import InputError, ValidationIssue
from connembed.parsing.categories import find_ambiguous_spellings, normalise_category, parse_categories
from connembed.parsing.column_metadata import find_time_unit
from connembed.parsing.text import create_number_parser, is_missing, is_number, parse_number

type Numbers = list[float | None]

NUMBER_HINT = "Write the number alone, or n/a if it is unknown."
_LARGE_MISSING_CODES = {99, 777, 888, 997, 998, 999, 7777, 8888, 9999, 99999}  # with either sign
_SMALL_MISSING_CODES = {-1, -7, -8, -9}
_MAX_AGE = 125
_MAX_LEVEL_COUNT = 8  # a confound with at most this many distinct integers may be categorical
_MIN_LEVEL_SIZE = 5
_UNITS_PER_YEAR = {r"(mo|month|mth)": 12, r"w(ee)?k": 365.25 / 7, r"d(ay)?": 365.25}


@dataclass(frozen=True)
class ColumnParser:
    """An invalid cell is appended to `issues` and parsed as None, so that validation can continue."""

    table: JoinedTable
    name: str
    issues: list[ValidationIssue]

    def parse_numbers(self, hint: str = NUMBER_HINT) -> Numbers:
        cells = [cell.removesuffix("+") or cell for cell in self.table.get_column(self.name)]  # BIDS: `89+`
        values: Numbers = [None] * len(cells)
        try:
            parse_cell = create_number_parser(cells, context_cells=chain.from_iterable(self.table.rows))
        except InputError as error:
            self.issues.append(
                ValidationIssue(str(self.table.path), error.code, f"under {self.name}, {error}.")
            )
            return values
        invalid_rows = []
        for row, cell in enumerate(cells):
            try:
                values[row] = None if math.isnan(value := parse_cell(cell)) else value
            except ValueError:
                invalid_rows.append(row)
        self._report_rows(invalid_rows, "non-numeric-value", "which is not a number", hint)
        return values

    def parse_measurements(self, hint: str = NUMBER_HINT) -> Numbers:
        """Parse numbers, and reject those that look like codes for missing values."""
        values = self.parse_numbers(hint)
        cause = "which looks like a code for a missing value"
        return self._reject_rows(values, find_missing_value_codes(values), "missing-value-code", cause)

    def parse_motion(self) -> Numbers:
        return self._reject_negative_values(self.parse_measurements())

    def parse_ages(self, strict: bool) -> Numbers:
        """Convert to years where the column's metadata, or else its name, gives other units.

        Without units, all ages may be in months or days. Unless `strict`, an age is rejected as too high
        only if it is a common code for a missing value.
        """
        ages = self._reject_negative_values(self.parse_numbers())
        metadata = self.table.get_metadata(self.name)
        name_unit = find_time_unit(self.name)
        divisors = [
            _get_units_per_year(metadata[source].units or name_unit) for source in self.table.row_sources
        ]
        years = [age and age / divisor for age, divisor in zip(ages, divisors, strict=True)]
        max_age = max(_MAX_AGE, 3 * median([age for age in years if age is not None] or [0]))
        invalid_rows = [
            row
            for row, age in enumerate(years)
            if age and age > max_age and (strict or ages[row] in _LARGE_MISSING_CODES)
        ]
        coded_rows = [row for row in find_missing_value_codes(ages) if divisors[row] > 1]
        return self._reject_rows(
            years, sorted({*invalid_rows, *coded_rows}), "invalid-age", "which is not an age"
        )

    def parse_confound(self, exact: bool) -> Sequence[float | str | None]:
        """Parse categories if the column has levels, is text, or has a few shared integers; else numbers."""
        cells = self.table.get_column(self.name)
        present_cells = [cell for cell in cells if not is_missing(cell)]
        level_sizes = Counter(map(normalise_category, present_cells))
        if level_sizes.keys() <= set(map(normalise_category, self.table.get_levels(self.name))):
            return parse_categories(cells, exact)
        numeric_count = sum(
            is_number(cell.removesuffix("+").replace(",", "") or cell) for cell in present_cells
        )
        if 2 * numeric_count < len(present_cells):
            if len(level_sizes) > max(_MAX_LEVEL_COUNT, len(present_cells) / 2):
                cause = (
                    f"among {len(level_sizes)} distinct texts, but a confound is a number or a few categories"
                )
                self._report_rows(
                    list(map(cells.index, present_cells[:2])), "invalid-confound", cause, NUMBER_HINT
                )
            return parse_categories(cells, exact)
        values = self.parse_measurements()
        has_few_levels = len(level_sizes) <= _MAX_LEVEL_COUNT and min(level_sizes.values()) >= _MIN_LEVEL_SIZE
        if has_few_levels and all(
            is_number(cell) and parse_number(cell).is_integer() for cell in present_cells
        ):
            return parse_categories(cells)
        return values

    def parse_sites(self, exact: bool | None) -> list[str | None]:
        """The upper-case and the lower-case spelling of a site are one site."""
        cells = self.table.get_column(self.name)
        spellings = find_ambiguous_spellings(cells)
        if exact is None and any(
            spelling not in (spelling.upper(), spelling.lower()) for spelling in spellings
        ):
            self.report_ambiguous_case(spellings)
        return parse_categories(cells, bool(exact))

    def report_ambiguous_case(self, spellings: Sequence[str]) -> None:
        message = f"{self.name} holds {', '.join(spellings)}, which differ only in letter case."
        hint = (
            "Set `exact_labels: true` if they are different, or `exact_labels: false` if they are the same."
        )
        self.issues.append(ValidationIssue(str(self.table.path), "ambiguous-label-case", message, hint))

    def _reject_negative_values(self, values: Numbers) -> Numbers:
        negative_rows = [row for row, value in enumerate(values) if value and value < 0]
        return self._reject_rows(values, negative_rows, "negative-value", "but it cannot be negative")

    def _reject_rows(self, values: Numbers, rows: list[int], code: str, cause: str) -> Numbers:
        self._report_rows(rows, code, cause, "If it is unknown, write n/a.")
        rejected_rows = set(rows)
        return [None if row in rejected_rows else value for row, value in enumerate(values)]

    def _report_rows(self, rows: list[int], code: str, cause: str, hint: str) -> None:
        """Report those of `rows` that are in the same file as the first."""
        if rows:
            source = self.table.row_sources[rows[0]]
            cells = self.table.format_cells(
                self.name, [row for row in rows if self.table.row_sources[row] is source]
            )
            self.issues.append(
                ValidationIssue(str(source.table.path), code, f"{self.name} holds {cells}, {cause}.", hint)
            )


def _get_units_per_year(units: str) -> float:
    """Units such as `years and months` count as years."""
    matches = (count for unit, count in _UNITS_PER_YEAR.items() if re.search(rf"(?i)\b{unit}s?\b", units))
    return 1 if "year" in units.lower() else next(matches, 1)


def find_missing_value_codes(values: Sequence[float | None]) -> list[int]:
    """Return the indices of codes such as -999 or 99 that lie far outside the other `values`."""
    numbers = {row: value for row, value in enumerate(values) if value is not None and not math.isnan(value)}
    codes = {
        row: value
        for row, value in numbers.items()
        if abs(value) in _LARGE_MISSING_CODES or value in _SMALL_MISSING_CODES
    }
    measurements = [value for row, value in numbers.items() if row not in codes]
    if not measurements:
        return []
    low, high = min(measurements), max(measurements)
    return [
        row
        for row, code in codes.items()
        if (abs(code) in _LARGE_MISSING_CODES and max(low - code, code - high) > high - low)
        or (code < 0 <= low and low - code >= 5)
    ]
