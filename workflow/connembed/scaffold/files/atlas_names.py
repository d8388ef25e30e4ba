"""Parsing the name of an atlas from a path."""

import re

_NAMES = (
    "aal|schaefer|gordon|glasser|power|dosenbach|yeo|craddock|brainnetome|basc|msdl|difumo|harvard|desikan"
    "|destrieux|aparc|seitzman"
)
_ABBREVIATIONS = "ho|ez|tt|dk|bna?|shen|tian|mmp|ica"  # prefixes of other words, so only digits may follow
ATLAS_ENTITY = re.compile(r"(?<![A-Za-z])(?:seg-|atlas-|rois_)(?!sub\b)([A-Za-z0-9]+)")
_ATLAS_WORD = re.compile(
    rf"(?i)(?<![a-z0-9])((?:{_NAMES})[a-z0-9]*|(?:{_ABBREVIATIONS})\d*|cc[24]00)(?![a-z0-9])"
)


def parse_atlas_name(path: str) -> str | None:
    """Return the value of the last atlas entity in `path`, or else its last well-known atlas name."""
    names = ATLAS_ENTITY.findall(path) or _ATLAS_WORD.findall(path)
    return names[-1] if names else None
