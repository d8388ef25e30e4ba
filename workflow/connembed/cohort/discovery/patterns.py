"""Find each participant's files from a path pattern."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from connembed.cohort.discovery.runs import RUN_ENTITY_REGEX, RUN_NUMBER_REGEX
from connembed.errors import StudyError

ID_PLACEHOLDER, WILDCARD, RUN_PLACEHOLDER = "{id}", "*", "{run}"
_PLACEHOLDER_PATTERN = re.compile(r"(\{id\}|\{run\}|\*)")
_WILDCARD_REGEXES = {
    WILDCARD: "[^/]*",
    RUN_PLACEHOLDER: rf"(?:[_. -]?(?:{RUN_ENTITY_REGEX}|{RUN_NUMBER_REGEX}))*[_. -]?",
}


def find_files(pattern: str, ids: Iterable[str]) -> dict[str, dict[str, str]]:
    """Return `{id: {path: template}}` for the files that match `pattern`, dangling links included.

    A template is the path with `{id}` in place of the id. `ids` determine where an id ends before a `*`.
    """
    if ID_PLACEHOLDER not in pattern:
        raise StudyError(
            f"The pattern {pattern} has no {ID_PLACEHOLDER}.",
            code="missing-placeholder",
            hint=f"Put {ID_PLACEHOLDER} where the participant's id stands.",
        )
    ids = sorted(ids, key=len, reverse=True)
    tokens = list(filter(None, _PLACEHOLDER_PATTERN.split(pattern)))
    regexes = [_compile_pattern(tokens, "[^/]+?")]
    if ids and _WILDCARD_REGEXES.keys() & tokens:
        regexes.insert(0, _compile_pattern(tokens, "|".join(map(re.escape, ids))))

    glob_pattern = "*".join(map(glob.escape, _PLACEHOLDER_PATTERN.split(pattern)[::2]))
    templates_by_id: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(glob.glob(glob_pattern)):  # noqa: PTH207 (the pattern is absolute)
        if match := next(filter(None, (regex.fullmatch(path) for regex in regexes)), None):
            templates_by_id[match["id"]][path] = _build_template(match)
    for participant_id in ids:
        is_hidden_from_glob = "/" in participant_id or participant_id.startswith(".")
        if is_hidden_from_glob and os.path.lexists(path := pattern.replace(ID_PLACEHOLDER, participant_id)):
            templates_by_id[participant_id] = {path: pattern}
    return dict(templates_by_id)


def _compile_pattern(tokens: Sequence[str], id_regex: str) -> re.Pattern[str]:
    """Next to a wildcard, an id starts and ends at a word boundary, so that sub-1 does not match sub-10."""
    regex = ""
    for index, token in enumerate(tokens):
        if token != ID_PLACEHOLDER:
            regex += _WILDCARD_REGEXES.get(token) or re.escape(token)
            continue
        if index and tokens[index - 1] in _WILDCARD_REGEXES:
            regex += "(?<![A-Za-z0-9])"
        regex += "((?P=id))" if ID_PLACEHOLDER in tokens[:index] else f"(?P<id>{id_regex})"
        if index + 1 < len(tokens) and tokens[index + 1] in _WILDCARD_REGEXES:
            regex += "(?![A-Za-z0-9])(?<!sub)"
    return re.compile(regex)


def _build_template(match: re.Match[str]) -> str:
    """Return the matched path with `{id}` in place of every group."""
    template = match.string
    for group in range(match.re.groups, 0, -1):
        template = template[: match.start(group)] + ID_PLACEHOLDER + template[match.end(group) :]
    return template
