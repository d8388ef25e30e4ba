"""Recognising the values of a label column that may not be classes."""

import re
from collections import Counter
from difflib import SequenceMatcher

from connembed.parsing.categories import normalise_name

_UNDIAGNOSED_STATUS = re.compile(
    r"pending|dis-?enrolled|withdr[ae]wn?|excluded?|unknown|unk"
    r"|not (yet )?(known|assessed|available|recorded)"
    r"|missing|tb[cd]|refused|declined|undiagnosed|unclear|uncertain|undetermined|drop(ped)?[- ]?out"
    r"|lost( to follow[- ]?up)?|screen(ing)? fail(ure|ed)?"
)
_MISSING_VALUE_CODE = re.compile(r"(7+|8+|9+|9+[78])(\.0)?")
MIN_SPELLING_SIMILARITY = 0.8
MAX_MISSPELLED_RATIO = 1 / 3  # of the size of the correctly spelt class


def is_undiagnosed_status(name: str) -> bool:
    return bool(_UNDIAGNOSED_STATUS.fullmatch(normalise_name(name)))


def explain_unknown_code(name: str, sizes: Counter[str]) -> str | None:
    """Return why `name`, one of the values that `sizes` counts, may not be a class; None if it is one."""
    is_outlying_code = _MISSING_VALUE_CODE.fullmatch(name) and float(name) > len(sizes)
    is_negative_code = re.fullmatch(r"-\d+", name) and (len(sizes) > 2 or name != "-1")
    is_symbol = name.endswith("?") or re.fullmatch(r"#.*|[^\w+-]+", name)
    if is_undiagnosed_status(name) or is_outlying_code or is_negative_code or is_symbol:
        return "may mean that the value is unknown"
    for other, size in sizes.items():
        similarity = SequenceMatcher(None, normalise_name(name), normalise_name(other)).ratio()
        is_word = not any(map(str.isdecimal, name))
        if is_word and sizes[name] <= MAX_MISSPELLED_RATIO * size and similarity >= MIN_SPELLING_SIMILARITY:
            return f"may be a misspelling of {other!r}"
    return None
