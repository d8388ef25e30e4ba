"""Selecting among the file groups of a directory: every atlas of one task and one denoising strategy."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from connembed.connectivity.matrices import MIN_REGION_COUNT
from connembed.errors import ScanError
from connembed.parsing.matrix_content import FileContent, identify_file, identify_files
from connembed.parsing.matrix_files import MATRIX_FILE_SUFFIXES
from connembed.scaffold.config_text import slugify_name
from connembed.scaffold.files.atlas_names import ATLAS_ENTITY, parse_atlas_name
from connembed.scaffold.files.groups import FileGroup, count_shared_words, split_words
from connembed.scaffold.files.names import get_data_suffix, strip_data_suffix
from connembed.scaffold.skipped_files import SkippedFiles

RESTING_TASK = re.compile(r"(?i)(?<![a-z])(?:rest(?!-meta)|rs-?fmri)")
_NON_PEARSON_MEASURE = re.compile(r"(?i)covar|partial|precision|tangent")
_BIDS_ENTITY = re.compile(r"(?<![A-Za-z0-9])[a-z]+-[A-Za-z0-9]+")
SAMPLE_FILE_COUNT = 5  # of a group, to rank it; all files of the selected group decide the setting


class GroupSelection(NamedTuple):
    config_key: str  # `timeseries` or `matrices`
    groups_by_atlas: dict[str, FileGroup]


class _ReadableGroup(NamedTuple):
    group: FileGroup
    content: FileContent  # of a file with the most frequent form

    @property
    def pattern(self) -> str:
        return self.group.pattern

    @property
    def ids(self) -> set[str]:
        return set(self.group.paths_by_id)

    @property
    def is_resting(self) -> bool:
        return bool(RESTING_TASK.search(self.pattern))

    @property
    def scan_key(self) -> tuple[bool, list[str], list[str]]:
        """The task, strategy and measure, as far as the pattern states them."""
        entities = _BIDS_ENTITY.findall(ATLAS_ENTITY.sub("", self.pattern))
        return self.is_resting, entities, _NON_PEARSON_MEASURE.findall(self.pattern)

    @property
    def rank(self) -> tuple[bool, bool, int, int, str, int]:
        """The sort key; the lowest is preferred."""
        return (
            not self.is_resting,
            bool(_NON_PEARSON_MEASURE.search(self.pattern)),
            -len(self.ids),
            -len(self.group.paths),
            strip_data_suffix(self.pattern),
            [*MATRIX_FILE_SUFFIXES, ""].index(get_data_suffix(self.pattern)),
        )


def select_groups(
    directory: Path, groups: Sequence[FileGroup], skipped: SkippedFiles
) -> GroupSelection | None:
    """Prefer series to matrices, and a resting task to others. Return None if no group holds either."""
    readable, reasons_by_code = [], dict[str, str]()
    for group in groups:
        try:
            readable.append(_read_group(directory, group))
        except ScanError as error:
            skipped.add_paths(group.paths, reasons_by_code.setdefault(error.code, str(error).rstrip(".")))
    if not readable:
        return None
    max_id_count = max(len(group.ids) for group in readable)
    eligible = [group for group in readable if 2 * len(group.ids) > max_id_count or group.is_resting]
    eligible = [group for group in eligible if group.content.form == "series"] or eligible
    eligible = [group for group in eligible if group.content.form != "asymmetric"] or eligible
    primary, *candidates = sorted(eligible, key=lambda group: group.rank)
    selected = [primary]
    for candidate in sorted(
        candidates, key=lambda group: -count_shared_words(group.pattern, primary.pattern)
    ):
        is_same_scan = (
            2 * len(candidate.ids & primary.ids) > len(primary.ids) and candidate.scan_key == primary.scan_key
        )
        if is_same_scan and all(_differ_in_atlas(candidate, previous) for previous in selected):
            selected.append(candidate)
    for result in readable:
        is_matrix = (primary.content.form, result.content.setting) == ("series", "matrices")
        reason = (
            "matrices, where series are used"
            if is_matrix
            else "another task, strategy, format or set of participants"
        )
        skipped.add_paths(result.group.paths, f"{reason}; to choose these, use --only TEXT")
    contents = identify_files([str(directory / path) for path in primary.group.paths])
    names = _name_atlases([group.pattern for group in selected])
    return GroupSelection(
        mode(content.setting for content in contents.values()),
        {name: result.group for name, result in zip(names, selected, strict=True)},
    )


def _read_group(directory: Path, group: FileGroup) -> _ReadableGroup:
    """Identify files until SAMPLE_FILE_COUNT are usable. Raise ScanError if none is."""
    paths = [str(directory / path) for path in sorted(group.paths)]
    contents = (content for path in paths for content in identify_files([path]).values())
    sample = list(islice(filter(_is_usable, contents), SAMPLE_FILE_COUNT))
    if not sample:
        raise ScanError(
            f"an array of shape {identify_file(paths[0]).shape} is neither series nor a matrix",
            code="wrong-shape",
        )
    form = mode(content.form for content in sample)
    return _ReadableGroup(group, next(content for content in sample if content.form == form))


def _is_usable(content: FileContent) -> bool:
    return content.form == "edges" or (content.form != "stack" and min(content.shape) >= MIN_REGION_COUNT)


def _differ_in_atlas(first: _ReadableGroup, second: _ReadableGroup) -> bool:
    """Return whether the patterns name different atlases, or equally long scans differ in region count."""
    names = {parse_atlas_name(first.pattern), parse_atlas_name(second.pattern)} - {None}
    shared_dimensions = set(first.content.shape) & set(second.content.shape)
    is_comparable = first.content.form != "series" or bool(shared_dimensions)
    return len(names) == 2 or (is_comparable and first.content.region_count != second.content.region_count)


def _name_atlases(patterns: Sequence[str]) -> list[str]:
    """Return the atlas name in each pattern, or if these collide, the words that distinguish the pattern."""
    parsed_names = [parse_atlas_name(pattern) or "atlas" for pattern in patterns]
    if len(set(parsed_names)) == len(parsed_names):
        return list(map(slugify_name, parsed_names))
    shared_words, names = set.intersection(*(set(split_words(pattern)) for pattern in patterns)), []
    for pattern, name in zip(patterns, parsed_names, strict=True):
        words = [word for word in dict.fromkeys(split_words(pattern)) if word not in shared_words]
        prefix = [] if name == "atlas" or any(name in word for word in words) else [name]
        names.append(slugify_name("-".join([*prefix, *words]) or name))
    return names
