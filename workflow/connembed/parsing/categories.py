"""Decide whether two spellings denote the same name, class or site."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from connembed.parsing.text import is_missing


def normalise_name(text: object) -> str:
    """Return a comparison key that ignores case, padding and Unicode form, and treats `_` as a space."""
    words = unicodedata.normalize("NFKC", str(text)).replace("_", " ").split()
    return " ".join(words).casefold()


@lru_cache(maxsize=65536)
def normalise_category(cell: str) -> str:
    """Return a comparison key: `ASD` equals ` asd`, `1` equals `01` and `1.0`, but `1.1` is not `1.10`."""
    text = normalise_name(cell).replace("\N{MINUS SIGN}", "-")
    if integer_match := re.fullmatch(r"([-+]?\d+)([.,]0+)?", text):
        return f"{int(integer_match[1])}.0"
    if re.fullmatch(r"-?\d+,\d+", text):
        return text.replace(",", ".")
    return text


def parse_categories(cells: Sequence[str], exact: bool = False) -> list[str | None]:
    """Return each cell in the most frequent spelling of its category, or None if it is missing.

    With `exact`, categories are case-sensitive. If `+` occurs, `-` is a category and not a missing value.
    """
    counts = Counter(cell.strip() for cell in cells)
    missing_cells = set(filter(is_missing, counts))
    if any(set(cell) == {"+"} for cell in counts):
        missing_cells.discard("-")
    get_key = str if exact else normalise_category
    cells_by_frequency = sorted(counts.keys() - missing_cells, key=lambda cell: (counts[cell], cell))
    spelling_by_key = {get_key(cell): cell for cell in cells_by_frequency}
    spelling_by_cell = {cell: spelling_by_key[get_key(cell)] for cell in cells_by_frequency}
    return [spelling_by_cell.get(cell.strip()) for cell in cells]


def find_ambiguous_spellings(cells: Sequence[str]) -> list[str]:
    """Return spellings that differ only in case but may be distinct classes, such as AA, Aa and aa.

    Upper-case and capitalised forms of a word count as typing errors. A code of one or two letters, or with
    inner capitals, is ambiguous if two of its spellings each occur more than once.
    """
    repeated_spellings = defaultdict(list)
    for cell, count in Counter(cell.strip() for cell in cells).items():
        if count > 1 and not is_missing(cell):
            repeated_spellings[cell.casefold()].append(cell)
    for folded_cell, spellings in repeated_spellings.items():
        is_code = len(folded_cell) <= 2 or sum(map(_has_inner_capitals, spellings)) > 1
        if len(spellings) > 1 and is_code:
            return sorted(spellings)
    return []


def _has_inner_capitals(word: str) -> bool:
    return word not in (word.lower(), word.upper(), word.title(), word.capitalize())
