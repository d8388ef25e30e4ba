"""Match, sort and group participant ids."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache

from connembed.errors import StudyError

DATE_PATTERN = r"(?:19|20)\d\d-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])"

_BIDS_SUBJECT_PATTERN = re.compile(r"(?i)(?P<subject>.*?(?<![a-z0-9])sub-(?P<label>[a-z0-9]+))(?P<suffix>.*)")
_NAMED_VISIT_PATTERN = "pre|post|baseline|follow-?up|retest"
_UNAMBIGUOUS_VISIT_PATTERN = re.compile(
    r"(?i)_(?:ses|run|task|acq|dir|rec|echo|ce|space|desc|atlas|seg)-[a-z0-9]+"
    rf"|[_. -](?:{_NAMED_VISIT_PATTERN})(?![a-z0-9])"
)
# These denote a visit only after a participant number: `P3_scan2` does, but `study_scan2` may be an id.
_VISIT_PATTERN = re.compile(
    r"(?i)(?:[_. -]|(?<=\d))(?:(?:ses(?:sion)?|visit|run|wave|tp|timepoint)(?:[_-][a-z0-9]+|\d+)"
    rf"|{_NAMED_VISIT_PATTERN}|bl|fu|test)(?![a-z0-9])"
    r"|[_. -](?:[vtm]|fu|scan|rest|month|year)\d{1,2}(?![a-z0-9])"
    rf"|[_. -](?:AP|PA|LR|RL|{DATE_PATTERN})$"
)


def _strip_formatting(text: str) -> str:
    """Remove what spreadsheets and BIDS change in an id: case, `sub-`, leading zeros and `.0`."""
    return re.sub(r"^0*(\d+)(\.0+)?\Z", r"\1", text.strip().casefold().removeprefix("sub-"))


def _strip_punctuation(text: str) -> str:
    """NDAR_INV01 equals NDARINV01, and Sub_01 equals 1. Punctuation between digits stays: 1.1 is not 11."""
    unprefixed = _strip_formatting(re.sub(r"(?i)^sub_?(?=\d+$)", "", text))
    return re.sub(r"(?<!\d)[\W_]+|[\W_]+(?!\d)", "", unprefixed) or text


def normalise_id(text: str) -> str:
    """Return a key that is equal for all ids that `match_ids` can pair."""
    return re.sub(r"[\W_]+", "", _strip_punctuation(text)).lstrip("0") or "0"


def _convert_to_bids_id(text: str) -> str:
    """A BIDS label has no punctuation, so MR_01_02 becomes sub-mr0102. A decimal number is unchanged."""
    is_decimal = re.fullmatch(r"\d+[.,]\d+", text)
    return text if is_decimal else "sub-" + re.sub(r"[\W_]+", "", _strip_formatting(text))


@cache  # every file of a cohort sorts the same regions
def get_natural_sort_key(text: str) -> tuple[list[int | str], str]:
    """Return a key that sorts 2 before 10, and is stable when a spreadsheet drops leading zeros."""
    parts = re.split(r"([0-9]+)", _strip_formatting(text))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def match_ids(requested_ids: Iterable[str], available_ids: Iterable[str]) -> dict[str, str]:
    """Map each requested id to the available id that equals it, or else differs only in formatting.

    Raise StudyError if a match is ambiguous.
    """
    requested, available = set(requested_ids), set(available_ids)
    matches: dict[str, str] = {}
    keys: list[Callable[[str], str]] = [
        str,
        lambda text: text.removeprefix("sub-"),
        _strip_formatting,
        _strip_punctuation,
    ]
    for requested_key, available_key in [*zip(keys, keys, strict=True), (_convert_to_bids_id, str.casefold)]:
        unmatched = _group_ids(available - set(matches.values()), available_key)
        for key, sources in _group_ids(requested - matches.keys(), requested_key).items():
            if len(sources) == len(unmatched[key]) == 1:
                matches[sources[0]] = unmatched[key][0]
            elif unmatched[key]:
                raise StudyError(
                    f"The ids {sources} match {unmatched[key]} in more than one way.",
                    code="ambiguous-id",
                    hint="Spell these ids as the files do.",
                )
    return matches


def _group_ids(ids: Iterable[str], get_key: Callable[[str], str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for text in sorted(ids):
        groups[get_key(text)].append(text)
    return groups


def strip_visit_entities(scan_id: str) -> str:
    """Return `scan_id` without its visit, run or task. Equal results denote one participant."""
    scan_id = _UNAMBIGUOUS_VISIT_PATTERN.sub("", scan_id) or scan_id
    if bids_match := _BIDS_SUBJECT_PATTERN.fullmatch(scan_id):
        suffix = _VISIT_PATTERN.sub("", bids_match["suffix"])
        # In sub-NYU_50952 and sub-002_S_0413, the participant number follows the label.
        number_pattern = r"\d{3}" if re.search(r"\d", bids_match["label"]) else r"\d"
        return bids_match["subject"] + (suffix if re.search(number_pattern, suffix) else "")
    return _VISIT_PATTERN.sub(
        lambda visit: "" if re.search(r"\d", scan_id[: visit.start()]) else visit[0], scan_id
    )
