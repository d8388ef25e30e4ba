"""Grouping series and matrix files so that one path pattern matches each group.

The paths of one group differ only in their participant, run and site.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from connembed.cohort.discovery.patterns import ID_PLACEHOLDER, RUN_PLACEHOLDER, WILDCARD
from connembed.cohort.discovery.runs import RUN_PATTERN, parse_kind_entities, strip_run_entities
from connembed.scaffold.files.atlas_names import parse_atlas_name
from connembed.scaffold.files.names import build_path_template


@dataclass
class FileGroup:
    """`templates` are the relative paths of `paths_by_id`, with {id} substituted for the id."""

    paths_by_id: dict[str, list[str]] = field(default_factory=dict)
    templates: set[str] = field(default_factory=set)

    @cached_property
    def pattern(self) -> str:
        components = zip(*(template.split("/") for template in self.templates), strict=True)
        return "/".join(_build_component_pattern(set(names)) for names in components)

    @property
    def paths(self) -> list[str]:
        return [path for paths in self.paths_by_id.values() for path in paths]


def group_files(id_by_path: Mapping[str, str]) -> list[FileGroup]:
    site_groups: dict[tuple[str, tuple[bool, ...]], FileGroup] = defaultdict(FileGroup)
    for path, identifier in id_by_path.items():
        template = build_path_template(path, identifier)
        id_mask = tuple(ID_PLACEHOLDER in component for component in template.split("/"))
        group = site_groups[strip_run_entities(template), id_mask]
        group.paths_by_id.setdefault(identifier, []).append(path)
        group.templates.add(template)
    merged_groups: dict[tuple, list[FileGroup]] = defaultdict(list)
    for (template, id_mask), group in sorted(site_groups.items()):
        # Groups that differ only before the id are sites of one group, unless they share participants.
        key = (
            template.rpartition(ID_PLACEHOLDER)[2],
            id_mask,
            parse_kind_entities(template),
            parse_atlas_name(template),
        )
        if sites := [
            site for site in merged_groups[key] if site.paths_by_id.keys().isdisjoint(group.paths_by_id)
        ]:
            closest = max(sites, key=lambda site: count_shared_words(min(site.templates), template))
            closest.paths_by_id |= group.paths_by_id
            closest.templates |= group.templates
        else:
            merged_groups[key].append(group)
    return [group for groups in merged_groups.values() for group in groups]


def split_words(path: str) -> list[str]:
    return re.split(r"[/_.]", path)


def count_shared_words(first_path: str, second_path: str) -> int:
    return len(set(split_words(first_path)) & set(split_words(second_path)))


def _build_component_pattern(names: set[str]) -> str:
    """Return the pattern that matches `names`, the variants of one path component."""
    if len(set(map(strip_run_entities, names))) == 1:
        return _build_run_pattern(names)
    if not all(ID_PLACEHOLDER in name for name in names):
        return _build_site_pattern(names)
    prefixes, suffixes = map(set, zip(*(name.split(ID_PLACEHOLDER, 1) for name in names), strict=True))
    tails = {ID_PLACEHOLDER + suffix for suffix in suffixes}
    if len(set(map(strip_run_entities, tails))) == 1:
        return _build_site_pattern(prefixes) + _build_run_pattern(tails)
    return _build_site_pattern(prefixes) + ID_PLACEHOLDER + _build_site_pattern(suffixes)


def _build_run_pattern(names: set[str]) -> str:
    """Return the pattern for `names`, which differ only in run entities, with {run} wherever they vary."""
    entity_maps, pattern = list(map(_locate_run_entities, names)), strip_run_entities(min(names))
    for offset in sorted(set().union(*entity_maps), reverse=True):
        variants = {entities.get(offset, "") for entities in entity_maps}
        separators = {variant[:1] for variant in variants}
        separator = min(separators) if separators in ({"_"}, {"-"}, {"."}) else ""
        infix = min(variants) if len(variants) == 1 else separator + RUN_PLACEHOLDER
        pattern = pattern[:offset] + infix + pattern[offset:]
    return pattern


def _locate_run_entities(name: str) -> dict[int, str]:
    """Return the run entities of `name`, by their offset in `strip_run_entities(name)`."""
    entities: dict[int, str] = defaultdict(str)
    for match in RUN_PATTERN.finditer(name):
        entities[match.start() - sum(map(len, entities.values()))] += match[0]
    return entities


def _build_site_pattern(names: set[str]) -> str:
    """Return the leading and trailing words that all `names` share, with `*` between them."""
    if len(names) == 1:
        return min(names)
    token_lists = [re.split(r"([_. -])", name) for name in names]
    suffix = _find_common_prefix([tokens[::-1] for tokens in token_lists])[::-1]
    prefix = _find_common_prefix([tokens[: len(tokens) - len(suffix)] for tokens in token_lists])
    return "".join([*prefix, WILDCARD, *suffix])


def _find_common_prefix(token_lists: list[list[str]]) -> list[str]:
    return [
        tokens[0]
        for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*token_lists, strict=False))
    ]
