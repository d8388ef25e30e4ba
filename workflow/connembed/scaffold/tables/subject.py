"""Finding the column that names the participant, in a table whose id column names the scan."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

lazy from scipy.stats import binom

from connembed.evaluation.outcomes import MIN_CLASS_SIZE
from connembed.parsing.tables import Table
from connembed.parsing.text import is_missing, is_number
from connembed.scaffold.tables.columns import strip_separators

SUBJECT_NAME = re.compile(
    r"(src|study|orig(inal)?)?"
    r"(subject|subj|sub|participant|patient|pt|person|individual|proband|volunteer|animal|mouse|rat|case)"
    r"(id|no|nr|num|number|code|name|key|label)?|[re]?id|mrn|guid|ursi"
)
MIN_UNNAMED_SUBJECT_COUNT = 2 * MIN_CLASS_SIZE  # fewer values under another name may be sites or scanners
MIN_AGREEMENT = 0.9  # the fraction of repeated rows that must agree with the participant's first row
SIGNIFICANCE = 1e-3


def find_subject_column(table: Table, columns: Mapping[str, str]) -> str | None:
    """Return the repeating column that identifies participants. `columns` holds those that have a role.

    Its name may show it. Otherwise its values must: rows that share one have the same sex, or the same label.
    """
    sexes, labels = (table.get_column(columns[role]) if role in columns else [] for role in ("sex", "label"))
    ranks = {}
    for name, count in Counter(table.header).items():
        if count > 1 or not name or name in columns.values():
            continue
        cells = table.get_column(name)
        values = {cell for cell in cells if not is_missing(cell)}
        pairs = _pair_repeated_rows(cells)
        if not pairs or len(values) < MIN_CLASS_SIZE or _compute_agreement(pairs, sexes) < MIN_AGREEMENT:
            continue
        is_named = bool(SUBJECT_NAME.fullmatch(strip_separators(name)))
        if is_named or _identifies_participants(values, pairs, sexes, labels):
            ranks[name] = is_named, not any(map(is_number, values)), len(pairs)
    return max(ranks, key=ranks.__getitem__, default=None)


def select_participant_rows(table: Table, subject: str, label: str) -> Table:
    """Return one row for each participant and label, so that the folds are counted in participants."""
    keys = zip(table.get_column(subject), table.get_column(label), strict=True)
    rows = {row if is_missing(key[0]) else key: row for row, key in enumerate(keys)}
    return table.select_rows(sorted(rows.values()))


def _identifies_participants(
    values: set[str], pairs: Sequence[tuple[int, int]], sexes: Sequence[str], labels: Sequence[str]
) -> bool:
    numbers = [value for value in values if is_number(value)]
    if len(values) < MIN_UNNAMED_SUBJECT_COUNT or not all(map(str.isdecimal, numbers)):
        return False
    # A score or a drug may determine the label, so the label is evidence only for codes with digits.
    are_codes = all(re.search(r"\d", value) for value in values) and all(len(n) > 3 for n in numbers)
    p_values = [_compute_p_value(pairs, cells) for cells in (sexes, labels if are_codes else [])]
    return math.prod(p_values) < SIGNIFICANCE


def _pair_repeated_rows(cells: Sequence[str]) -> list[tuple[int, int]]:
    first_rows: dict[str, int] = {}
    pairs = [
        (first_rows.setdefault(cell, row), row) for row, cell in enumerate(cells) if not is_missing(cell)
    ]
    return [(first, row) for first, row in pairs if first != row]


def _compute_agreement(pairs: Sequence[tuple[int, int]], cells: Sequence[str]) -> float:
    """Return the fraction of `pairs` whose `cells` do not contradict each other."""
    conflicts = [
        (i, j)
        for i, j in pairs
        if cells and cells[i] != cells[j] and not (is_missing(cells[i]) or is_missing(cells[j]))
    ]
    return 1 - len(conflicts) / len(pairs)


def _compute_p_value(pairs: Sequence[tuple[int, int]], cells: Sequence[str]) -> float:
    """Return about the probability that random pairs agree in `cells` as often, or 1 if too few agree."""
    if not cells or _compute_agreement(pairs, cells) < MIN_AGREEMENT:
        return 1
    match_probability = sum((count / len(cells)) ** 2 for count in Counter(cells).values())
    return float(binom.sf(sum(cells[i] == cells[j] for i, j in pairs) - 1, len(pairs), match_probability))
