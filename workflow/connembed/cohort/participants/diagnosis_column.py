"""Find the column of diagnoses in the participants table of a cohort with a continuous outcome."""

import re
from collections.abc import Collection, Iterable

from connembed.cohort.participants.outcome_column import MAX_CLASS_COUNT
from connembed.parsing.categories import normalise_name, parse_categories
from connembed.parsing.tables import Table

# Patterns of normalised column names, from the most to the least specific.
_NAME_PATTERNS = (
    r"diagnos\w+",
    r"dx ?(group)?",
    r"(.* )?(diagnos\w+|diag|dx)( .*)?",
    r"((research|clinical|study|subject|patient|disease) ?)?(group|status)( ?(id|name|code|label))?",
    r"patient|disease|disorder|case ?control",
)
_TIME_PATTERN = re.compile(r"\b(age|date|years?)\b")


def list_diagnosis_names(header: Iterable[str]) -> list[str]:
    """Return the names in `header` that may denote a diagnosis, the most specific first."""
    words_by_name = {name: re.sub(r"[\W_]+", " ", normalise_name(name)) for name in header}
    matches = (
        name
        for pattern in _NAME_PATTERNS
        for name, words in words_by_name.items()
        if re.fullmatch(pattern, words) and not _TIME_PATTERN.search(words)
    )
    return list(dict.fromkeys(matches))


def find_diagnosis_column(table: Table, excluded_names: Collection[str]) -> str | None:
    """Return the column that is named like a diagnosis and holds a few shared categories, if there is one."""
    excluded_keys = table.duplicate_names | set(map(normalise_name, excluded_names))
    for name in list_diagnosis_names(
        name for name in table.header if normalise_name(name) not in excluded_keys
    ):
        values = parse_categories(table.get_column(name))  # a blank counts, since controls often have one
        if 1 < len(set(values)) <= min(MAX_CLASS_COUNT, len(values) / 2):
            return name
    return None
