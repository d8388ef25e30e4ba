"""Lists and numbers as text."""

import math
from collections.abc import Iterable


def format_list(items: Iterable[object], conjunction: str = "and") -> str:
    """Join `items` with commas and a final `conjunction`.

    >>> format_list([0.5, 2.0, "all"], "or")
    '0.5, 2 or all'
    """
    *leading, last = (f"{item:g}" if isinstance(item, float) else str(item) for item in items)
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def count_decimals(value: float, digits: int = 3) -> int:
    """Return the number of decimals that shows `value` to `digits` significant digits."""
    if not value or not math.isfinite(value):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0)


def format_significant(value: float) -> str:
    """Return `value` to three significant digits, without an exponent."""
    return f"{value:z.{count_decimals(value)}f}"
