"""Recognise the files that are runs of one task, atlas and denoising strategy. Only those are pooled."""

import os
import re
from collections.abc import Collection, Mapping

from connembed.cohort.ids import DATE_PATTERN
from connembed.errors import StudyError

RUN_ENTITY_REGEX = (
    r"(?i:(?:ses|run|dir|acq)-[a-z0-9]+"
    r"|(?:sess?(?:ion)?|run|rest|scan|visit|wave|tp|timepoint|day|bold)[_-]?\d+"
    rf"|LR|RL|AP|PA|{DATE_PATTERN})"
)
RUN_NUMBER_REGEX = r"0?[1-9]"  # without a prefix, a number denotes a run only directly after the id
# A run or a session in a template (a path with {id} in place of the id), with the separator before it.
RUN_PATTERN = re.compile(
    rf"(?:(?:[_./ -]|^){RUN_ENTITY_REGEX}|(?<=\{{id\}})[_./ -]{RUN_NUMBER_REGEX})(?![A-Za-z0-9])"
)
_KIND_ENTITY_PATTERN = re.compile(r"(?<![A-Za-z0-9])(?:task|atlas|seg|reg|feature)-[A-Za-z0-9]+")


def strip_run_entities(template: str) -> str:
    """Return `template` without its run and session. The result is equal for runs of one kind."""
    return RUN_PATTERN.sub("", template)


def parse_kind_entities(path: str) -> tuple[str, ...]:
    """Return the BIDS entities in the file name that give the task, the atlas and the strategy."""
    return tuple(_KIND_ENTITY_PATTERN.findall(path.rpartition("/")[2]))


def check_single_kind(pattern: str, templates_by_id: Mapping[str, Mapping[str, str]]) -> None:
    """Raise StudyError if the result of `find_files` mixes tasks, atlases or strategies."""
    path_by_entities: dict[tuple[str, ...], str] = {}
    for templates in templates_by_id.values():
        path_by_kind = {strip_run_entities(template): path for path, template in templates.items()}
        _check_single_path(pattern, path_by_kind.values())
        path_by_entities |= {parse_kind_entities(kind): path for kind, path in path_by_kind.items()}
    _check_single_path(pattern, path_by_entities.values())


def _check_single_path(pattern: str, paths: Collection[str]) -> None:
    if len(paths) > 1:
        pair = list(paths)[:2]
        first, second = (os.path.relpath(path, os.path.commonpath(pair)) for path in pair)
        raise StudyError(
            f"The pattern {pattern} matches both {first} and {second}, which differ in more than their run "
            "or session.",
            code="mixed-file-kinds",
            hint="Make the pattern more specific. If they are runs of one kind, set `pool_matches: true`.",
        )
