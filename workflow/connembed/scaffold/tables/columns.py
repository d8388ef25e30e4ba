"""Inferring the roles of a participants table's columns from their names."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from connembed.cohort.records import NUMERIC_ROLES
from connembed.errors import StudyError
from connembed.parsing.categories import find_ambiguous_spellings, normalise_name, parse_categories
from connembed.parsing.feature_columns import is_id_column_name
from connembed.parsing.tables import SHEET_COLUMN, Table
from connembed.parsing.text import is_missing, is_number

type ClassColumn = Sequence[str | None]

DIAGNOSIS_COLUMN_NAMES = (
    "group", "diagnosis", "dx", "dx group", "diag", "diagnostic group", "research group", "subject type",
    "case control", "class", "condition", "status",
)  # fmt: skip
LABEL_COLUMN_NAMES = (*DIAGNOSIS_COLUMN_NAMES, "label", "outcome", "target")
_AGE_COLUMN_NAMES_WITH_UNITS = tuple(
    f"{prefix} {unit}"
    for unit in ("years", "yrs", "months", "month", "mths", "mos", "mo", "weeks", "wks", "days")
    for prefix in ("age", "age in", "age at scan", "age at scan in", "scan age")
)
COLUMN_NAMES_BY_ROLE = frozendict(
    site=("site", "site id", "site name", "centre", "center", "scanner"),
    age=("age", "age at scan", "age years", "age (years)", "current age", *_AGE_COLUMN_NAMES_WITH_UNITS),
    sex=("sex", "gender"),
    motion=("motion", "mean fd", "func mean fd", "fd mean", "fd"),
    family=("family", "family id"),
)
COMMON_COLUMN_NAMES = (
    "participant id",
    "subject",
    "id",
    *LABEL_COLUMN_NAMES,
    *chain(*COLUMN_NAMES_BY_ROLE.values()),
)

_CONTROL_CLASS = re.compile(
    r"\b(controls?|healthy|(neuro)?typical(ly)?|normal|non|none|no|false|neg(ative)?"
    r"|hcs?|td|tdc|tc|nt|nc|cn|ctl|ctrl|con)\b|^(0|-1)(\.0)?$|^-$"
)
_PARTICIPANT_WORD = re.compile(r"subj|^sub\b|partic|scandir|^(pt|rid|eid|ptid|ursi)$")
_NON_ID_WORD = re.compile(r"\b(index|idx|unnamed|row|site|family|type|age|sex|group|session|visit|run)\b")


def is_control_class(name: str) -> bool:
    return bool(_CONTROL_CLASS.search(normalise_name(name)))


def is_named_like_id(column: str) -> bool:
    name = normalise_name(column)
    return bool(
        column
        and (_PARTICIPANT_WORD.search(name) or is_id_column_name(column))
        and not _NON_ID_WORD.search(name)
    )


def strip_separators(name: str) -> str:
    """Return `name` in lower case, with only its letters and digits: `MeanFD` then equals `mean fd`."""
    return re.sub(r"[\W_]+", "", normalise_name(name))


def find_columns(table: Table, names: Iterable[str]) -> list[str]:
    """Return the table's spelling of each of `names` that it has, in the order of `names`."""
    header = {strip_separators(name): name for name in table.header}
    return list(dict.fromkeys(header[name] for name in map(strip_separators, names) if name in header))


def find_role_columns(table: Table) -> dict[str, str]:
    """Return the column of each role. A numeric role needs numbers: an age band such as 22-25 is no age."""
    columns_by_role: dict[str, str] = {}
    for role, names in COLUMN_NAMES_BY_ROLE.items():
        for column in find_columns(table, names):
            if role not in NUMERIC_ROLES or _is_mostly_numeric(table.get_column(column)):
                columns_by_role.setdefault(role, column)
    return columns_by_role


def find_label_column(table: Table) -> str | None:
    """Return the column that is named like a label; of several, the one that all others subdivide.

    Raise StudyError if there are several and none is subdivided by all others.
    """
    columns = {
        name: parse_classes(table.get_column(name)) for name in find_columns(table, LABEL_COLUMN_NAMES)
    }
    columns = {name: classes for name, classes in columns.items() if len(set(classes) - {None}) > 1}
    if not columns:
        sheets = set(table.get_column(SHEET_COLUMN)) if table.has_column(SHEET_COLUMN) else set()
        return SHEET_COLUMN if len(sheets) > 1 and any(map(is_control_class, sheets)) else None
    coarsest = [
        name for name in columns if all(_is_refinement(fine, columns[name]) for fine in columns.values())
    ]
    if not coarsest:
        raise StudyError(
            f"{table.path}: {' and '.join(columns)} could each be the outcome.",
            code="ambiguous-label-column",
            hint="Choose one with --label.",
        )
    return min(coarsest, key=lambda name: _rank_label_column(columns[name]))


def needs_exact_case(cells: Sequence[str]) -> bool:
    """Return whether letter case separates classes, as in AA, Aa and aa, but not in HC, hc and ASD."""
    return bool(find_ambiguous_spellings(cells)) and len(set(parse_categories(cells)) - {None}) != 2


def parse_classes(cells: Sequence[str]) -> ClassColumn:
    return parse_categories(cells, needs_exact_case(cells))


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    non_missing = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, non_missing)) > len(non_missing)


def _is_refinement(fine: ClassColumn, coarse: ClassColumn) -> bool:
    """Return whether each class of `fine` lies within one class of `coarse`."""
    pairs = {pair for pair in zip(fine, coarse, strict=True) if None not in pair}
    return len(pairs) == len(dict(pairs))


def _rank_label_column(classes: ClassColumn) -> tuple[int, bool]:
    """Prefer the column with the fewest missing values, and then one that names a control class."""
    return classes.count(None), not any(is_control_class(name) for name in set(classes) if name)
