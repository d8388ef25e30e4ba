"""Read the levels and units of a table's columns, from its BIDS sidecar or its SPSS labels."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from connembed.parsing.categories import normalise_category, normalise_name
from connembed.parsing.table_formats import read_spss_labels
from connembed.parsing.tables import convert_read_errors
from connembed.parsing.text import is_missing, is_number, parse_number, read_lines

_NO_ANSWER = (
    r"((system|user) )?missing( data| values?)?|unknown|n ?a|(refused|declined)( to answer)?|refusal|skipped"
    r"|no (answer|response|data|information)|(do not|don ?t) know|prefers? not to (say|answer)"
    r"|not (answered|applicable|asked|assessed|available|collected|done|known|measured|recorded|reported"
    r"|specified|stated|tested)"
)
_NO_ANSWER_PATTERN = re.compile(rf"(\d+ )?({_NO_ANSWER})( (or )?({_NO_ANSWER}))*")
_TIME_POINT_PATTERN = re.compile(
    r"\b(\d+|two|three|four|six|twelve) ?(year|month|mo|week|wk|day)s?\b|(year|month|week|day) ?\d+"
)
# A singular is a unit only after `age`, `in` or a bracket, which excludes "age on the day of the scan".
_TIME_UNIT_PATTERN = re.compile(
    r"(?:(?:age(?:in)?|\bin|[(\[]) ?|\b(?=\w+s\b))(year|yr|month|mth|mo|week|wk|day)s?\b"
)
_CONVENTIONAL_CODE_PATTERN = re.compile(r"-?(7{2,}|8{2,}|9+[6-9])")
_SCALE_ENDPOINTS = (0, 10, 100)
_MIN_OUTLIER_DISTANCE = 5  # a nearer code may be the labelled endpoint of a rating scale
_MIN_MEASUREMENT_COUNT = 3


class ColumnMetadata(NamedTuple):
    levels: Mapping[str, str] = frozendict()  # the meaning of each code; "" for a missing value
    units: str = ""


def find_sidecars(table_path: Path) -> list[Path]:
    """Return the JSON sidecars of a TSV file, the inherited one first."""
    stem, separator, _ = table_path.name.rpartition(".tsv")
    candidates = [table_path.with_name(f"{stem}.json")] if separator else []
    if stem.startswith("sub-") and stem.endswith("_sessions"):
        candidates.insert(0, table_path.parent.parent / "sessions.json")
    return [path for path in candidates if path.exists()]


def read_column_metadata(table_path: Path) -> dict[str, ColumnMetadata]:
    """Return the metadata by normalised column name. Raise StudyError."""
    with convert_read_errors(table_path):
        entries = read_spss_labels(table_path)
    for path in find_sidecars(table_path):
        with convert_read_errors(path):
            entries |= _get_mapping(json.loads("\n".join(read_lines(path)).strip() or "{}"))
    return {normalise_name(name): _parse_entry(_get_mapping(entry)) for name, entry in entries.items()}


def _parse_entry(entry: Mapping[str, object]) -> ColumnMetadata:
    """The value of a level is its meaning, or an object with a `Description`.

    A meaning that several codes share, such as a placeholder, is replaced by the code. One that denotes a
    missing value counts as a placeholder only if all codes share it.
    """
    levels = {
        code: str((level.get("Description") if isinstance(level, dict) else level) or code)
        for code, level in _get_mapping(entry.get("Levels")).items()
    }
    counts = Counter(map(normalise_name, levels.values()))
    for code, text in levels.items():
        count = counts[normalise_name(text)]
        is_no_answer = _NO_ANSWER_PATTERN.fullmatch(" ".join(re.findall(r"\w+", normalise_name(text))))
        levels[code] = "" if is_no_answer and not 1 < count == len(levels) else text if count == 1 else code
    return ColumnMetadata(levels, str(entry.get("Units") or find_time_unit(str(entry.get("Description")))))


def find_time_unit(text: str) -> str:
    """Return the unit of time in a column's name or description, or "". `age at 6 months` has none."""
    words = normalise_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", " ", text))
    match = _TIME_UNIT_PATTERN.search(_TIME_POINT_PATTERN.sub("", words))
    return match[1] if match else ""


def mark_outlying_codes(metadata: ColumnMetadata, cells: Sequence[str]) -> ColumnMetadata:
    """Mark as missing each labelled code that lies outside the unlabelled numbers of `cells`.

    A label with a digit, such as `89 or older`, states a measurement.
    """
    codes = set(map(normalise_category, metadata.levels))
    unlabelled_cells = (cell for cell in set(cells) if normalise_category(cell) not in codes)
    values = {parse_number(cell) for cell in unlabelled_cells if is_number(cell) and not is_missing(cell)}
    if len(values) < _MIN_MEASUREMENT_COUNT:
        return metadata
    low, high = min(values), max(values)

    def is_outlying(code: str, label: str) -> bool:
        if not is_number(code) or (label != code and re.search(r"\d", label)):
            return False
        value = parse_number(code)
        is_conventional = _CONVENTIONAL_CODE_PATTERN.fullmatch(code) or value < 0 <= low
        min_distance = 0 if is_conventional else max(high - low, _MIN_OUTLIER_DISTANCE)
        return value not in _SCALE_ENDPOINTS and max(low - value, value - high) > min_distance

    levels = {code: "" if is_outlying(code, label) else label for code, label in metadata.levels.items()}
    return metadata._replace(levels=levels)


def _get_mapping(value: object) -> dict:
    """Published sidecars often hold text or a list where BIDS specifies an object."""
    return value if isinstance(value, dict) else {}
