"""Split a text file into cells, and parse cells as numbers. Every text input is read through this module."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from connembed.core import limits
from connembed.errors import InputError
from connembed.parsing.compression import read_file_bytes

DELIMITERS = "\t;,|"
WHITESPACE_DELIMITER = " "  # stands for any run of whitespace
MISSING_VALUE_CODE = -9999

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MISSING_VALUE_PATTERN = re.compile(
    rf"|[-?.\N{{EN DASH}}\N{{EM DASH}}]|{MISSING_VALUE_CODE}([.,]0*)?|n/a|n\.a\.|na|<na>|nan|null"
    r"|#[¡¿]?[^\W\d][\w/.]*[!?]|#(n/[abdv]|nv|getting_data)|err:\d{3}"  # spreadsheet errors, in any language
    r"|(?-i:\.[a-zA-Z])",  # the extended missing values of Stata and SAS
    re.IGNORECASE,
)
_SPACED_DECIMAL_COMMAS_PATTERN = re.compile(r"\d,\d+(?:[eE][-+]?\d+)? +-?\d+,\d")
_THOUSANDS_SPACE_PATTERN = re.compile(r"(?<=\d)[^\S\t](?=\d{3}(?!\d))")
_DELIMITER_SAMPLE_LINE_COUNT = 50


class SourceRow(NamedTuple):
    """The cells of one row, and the number of the line on which the row starts."""

    line_number: int
    cells: list[str]


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file, which may be gzipped. Raise InputError."""
    return decode_lines(read_file_bytes(path, limits.MAX_SERIES_BYTES))


def decode_lines(data: bytes) -> list[str]:
    """Return the lines of `data` in UTF-8, UTF-16 or Windows-1252. Raise InputError if it is binary."""
    # The detector can prefer Windows-1252 for valid UTF-8 with few non-ASCII characters, so UTF-8 goes first.
    text = data.decode(errors="replace")
    if "\ufffd" in text or "\0" in text:
        decoded = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise InputError("it is not text; save it as 'CSV UTF-8'", code="invalid-encoding")
    text = text.removeprefix("\ufeff")
    return re.split(r"\r\n?|\n", text) if "\r" in text else text.split("\n")


def detect_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that splits the most `lines` into the same number of cells."""
    sample = [line for line in lines[:_DELIMITER_SAMPLE_LINE_COUNT] if line.strip()]
    line_counts = {delimiter: _count_equal_width_lines(sample, delimiter) for delimiter in DELIMITERS}
    best_delimiter = max(DELIMITERS, key=line_counts.__getitem__)
    if best_delimiter == "," and 2 * sum(
        bool(_SPACED_DECIMAL_COMMAS_PATTERN.search(line)) for line in sample
    ) > len(sample):
        return WHITESPACE_DELIMITER
    if 2 * line_counts[best_delimiter] > len(sample):
        return best_delimiter
    # Titles and names contain spaces too, so whitespace must exceed the best delimiter by a margin.
    whitespace_line_count = _count_equal_width_lines(sample, WHITESPACE_DELIMITER)
    return (
        WHITESPACE_DELIMITER
        if 2 * whitespace_line_count > len(sample) + line_counts[best_delimiter]
        else best_delimiter
    )


def _count_equal_width_lines(lines: Sequence[str], delimiter: str) -> int:
    rows = (split_line(line, delimiter) for line in lines if delimiter in line)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, without quotes or padding."""
    try:
        cells = next(
            csv.reader([_collapse_whitespace(line, delimiter)], delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error:  # a cell exceeds csv.field_size_limit
        cells = [line]
    return [cell.strip() for cell in cells]


def split_lines(lines: Sequence[str], delimiter: str) -> Iterator[SourceRow]:
    """Yield each row. A quoted cell may span lines; raise InputError if it contains whole rows."""
    # A quote that is still open at the end of the file extends into the appended empty line.
    terminated_lines = (f"{_collapse_whitespace(line, delimiter)}\n" for line in [*lines, ""])
    reader = csv.reader(terminated_lines, delimiter=delimiter, skipinitialspace=True)
    line_number, max_width, is_padded = 1, 2, False
    while line_number <= len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            raise _create_unclosed_quote_error(line_number) from error
        quoted_delimiter_counts = [
            _count_delimiters(cell, delimiter, is_padded) for cell in cells if "\n" in cell
        ]
        if reader.line_num > len(lines) or max(quoted_delimiter_counts, default=0) >= max_width - 1:
            raise _create_unclosed_quote_error(line_number)
        yield SourceRow(line_number, [cell.strip() for cell in cells])
        if (width := sum(map(bool, cells))) >= max_width:
            max_width = width
            is_padded = lines[line_number - 1].count(f"{delimiter} ") >= max_width - 1
        line_number = reader.line_num + 1


def _collapse_whitespace(line: str, delimiter: str) -> str:
    return " ".join(line.split()) if delimiter == WHITESPACE_DELIMITER else line


def _count_delimiters(cell: str, delimiter: str, is_padded: bool) -> int:
    """A delimiter before a space counts as punctuation, unless the table's delimiters are padded too."""
    return cell.count(delimiter) - (0 if is_padded else cell.count(f"{delimiter} "))


def _create_unclosed_quote_error(line_number: int) -> InputError:
    return InputError(
        f'on line {line_number}, a quotation mark (") opens a cell and is not closed. Remove or close it',
        code="unclosed-quote",
    )


def is_missing(cell: str) -> bool:
    """Whether `cell` is empty, or a token or code for a missing value. `Na` is sodium, and not missing."""
    cell = cell.strip()
    return cell != "Na" and bool(_MISSING_VALUE_PATTERN.fullmatch(cell))


def parse_number(cell: str) -> float:
    """Parse a finite number with a decimal point or comma, or NaN if it is missing. Raise ValueError."""
    try:
        value = float(cell)
    except ValueError:
        value = _parse_localised_number(cell)
    if math.isinf(value) or "_" in cell:  # float("1_2") is 12
        raise ValueError(f"{cell!r} is not a finite number")
    return math.nan if value == MISSING_VALUE_CODE else value


def _parse_localised_number(cell: str) -> float:
    if _MISSING_VALUE_PATTERN.fullmatch(cell.strip()):
        return math.nan
    return float(_THOUSANDS_SPACE_PATTERN.sub("", cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")))


def is_number(cell: str) -> bool:
    """Whether `parse_number` accepts `cell`."""
    try:
        parse_number(cell)
    except ValueError:
        return False
    return True


def create_number_parser(cells: Iterable[str], context_cells: Iterable[str] = ()) -> Callable[[str], float]:
    """Return a variant of `parse_number` that accepts the thousands separators of `cells`.

    `1,065` is either 1065 or 1.065. The decimal mark is inferred from `cells`, or else from `context_cells`.
    Raise InputError if it remains ambiguous.
    """
    text = "\n".join(cells)
    if not re.search(r"\d[.,]\d{3}(?!\d)", text):
        return parse_number
    decimal_marks = _find_decimal_marks(text) or _find_decimal_marks(
        "\n".join(filter(is_number, context_cells))
    )
    if decimal_marks == [","]:
        return lambda cell: parse_number(cell if is_missing(cell) else cell.replace(".", ""))
    if decimal_marks == ["."] or (not decimal_marks and re.search(r"\d,\d{3},\d{3}", text)):
        return lambda cell: parse_number(cell.replace(",", ""))
    # If every number has a comma, the two interpretations differ only by a constant factor.
    ambiguous_match = re.search(_build_grouped_number_pattern(","), text, re.MULTILINE)
    if ambiguous_match and re.search(r"^[^,\n]*\d[^,\n]*$", text, re.MULTILINE):
        raise InputError(
            f"in {ambiguous_match[0]!r} the comma may mark thousands or decimals. "
            "Save the numbers without thousands separators, and with one decimal mark",
            code="ambiguous-decimal-mark",
        )
    return parse_number


def _build_grouped_number_pattern(separator: str) -> str:
    """Return the pattern of a line such as 1,065 or 12,345,678."""
    return rf"^[-+\N{{MINUS SIGN}}]?[1-9]\d{{0,2}}([{separator}]\d{{3}})+$"


def _find_decimal_marks(text: str) -> list[str]:
    """Return the marks that, in some line of `text`, cannot be a thousands separator."""
    patterns = {
        mark: rf"^(?!{_build_grouped_number_pattern(mark)}).*[{mark}]\d+([eE][-+]?\d+)?$" for mark in ".,"
    }
    return [mark for mark, pattern in patterns.items() if re.search(pattern, text, re.MULTILINE)]
