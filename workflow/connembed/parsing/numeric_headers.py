"""Distinguish a header of numeric names, such as `4 6 8` or `1.1 1.2 9.46`, from a first volume."""

import re
from collections.abc import Sequence
from statistics import median

from connembed.parsing.text import is_missing, is_number, parse_number

_NUMERIC_NAME_PATTERN = re.compile(r"\d+([.,]\d+)?(e\d+)?")
_MIN_ASCENDING_COUNT = 5
_CONCLUSIVE_ASCENDING_COUNT = 10  # this many values are not sorted by chance


def is_numeric_header(cells: Sequence[str], sample_rows: Sequence[Sequence[str]]) -> bool:
    """Whether `cells` are distinct, unsigned, and either ascending or formatted unlike `sample_rows`."""
    names = [cell for cell in cells if cell]
    if len(set(names)) < max(len(names), 2) or not all(map(_NUMERIC_NAME_PATTERN.fullmatch, names)):
        return False
    rows = [[cell for cell in row if is_number(cell) and not is_missing(cell)] for row in sample_rows]
    values = [cell for row in rows for cell in row]
    return bool(values) and (_has_different_format(names, values) or _is_only_ascending_row(names, rows))


def has_fractional_part(cell: str) -> bool:
    return is_number(cell) and parse_number(cell) % 1 > 0


def _has_different_format(names: Sequence[str], values: Sequence[str]) -> bool:
    if not any(map(has_fractional_part, values)):
        return False
    if not any(map(has_fractional_part, names)):
        return True
    decimal_counts = set(map(_count_decimals, values))
    digit_counts = list(map(_count_significant_digits, values))
    if len(decimal_counts) > 1:
        return max(map(_count_significant_digits, names)) + 2 <= median(digit_counts)
    # All values have one fixed format, so it suffices that most names are shorter than that format.
    shorter_names = [name for name in names if _count_significant_digits(name) < max(digit_counts)]
    return 2 * sum(_count_decimals(name) not in decimal_counts for name in shorter_names) > len(names)


def _count_decimals(cell: str) -> int:
    match = re.search(r"[.,](\d+)", cell)
    return len(match[1]) if match else 0


def _count_significant_digits(cell: str) -> int:
    mantissa = cell.lower().partition("e")[0]
    return len(re.sub(r"\D", "", mantissa).lstrip("0"))


def _is_only_ascending_row(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether `names` ascend, and neither the means of the regions nor chance explains that."""
    if len(names) < _MIN_ASCENDING_COUNT or not _is_ascending(names) or any(map(_is_ascending, rows)):
        return False
    if len(names) >= _CONCLUSIVE_ASCENDING_COUNT or all(map(str.isdecimal, names)):
        return True
    has_negative_values = any(parse_number(cell) < 0 for row in rows for cell in row)
    return has_negative_values and parse_number(names[0]) >= 1


def _is_ascending(cells: Sequence[str]) -> bool:
    """Whether `cells` ascend by value, or as section numbers, in which 1.10 follows 1.9."""
    values = list(map(parse_number, cells))
    section_numbers = [list(map(int, re.findall(r"-?\d+", cell))) for cell in cells]
    return values == sorted(values) or section_numbers == sorted(section_numbers)
