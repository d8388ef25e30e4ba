"""Drafting the settings for a directory of region series or matrices."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from connembed.cohort.discovery.patterns import RUN_PLACEHOLDER, WILDCARD, find_files
from connembed.scaffold.files.groups import group_files
from connembed.scaffold.files.names import PathIdParser
from connembed.scaffold.files.regions import AtlasFiles, draft_region_settings
from connembed.scaffold.files.selection import GroupSelection, select_groups
from connembed.scaffold.options import ConfigDraft, InitOptions
from connembed.scaffold.tables.id_column import PathIdIndex, TableJoin
from connembed.scaffold.tables.search import JoinedIds, TableQuery, find_table


def select_participant_files(
    directory: Path, paths: list[str], options: InitOptions, draft: ConfigDraft
) -> tuple[GroupSelection | None, TableJoin | None]:
    """Locate the id in `paths` by a table's ids or else by a guess, and select among the resulting groups."""
    parser = PathIdParser(paths)
    guessed_ids = parser.guess_ids()
    example_filename = Path(next(iter(guessed_ids or paths), "")).name
    query = TableQuery(PathIdIndex(parser.list_candidate_ids()), set(guessed_ids.values()), example_filename)
    join = find_table(directory, query, options, draft.skipped) if paths else None
    id_by_path = join.id_by_path if join else guessed_ids
    reason = f"the path has no {f'id of {join.table.path.name}' if join else 'participant id'}"
    draft.skipped.add_paths((path for path in paths if path not in id_by_path), reason)
    return select_groups(directory, group_files(id_by_path), draft.skipped), join


def draft_file_patterns(
    directory: Path,
    selection: GroupSelection,
    join: TableJoin | None,
    options: InitOptions,
    draft: ConfigDraft,
) -> JoinedIds:
    groups, table_ids = selection.groups_by_atlas, join.table.get_column(join.id_column) if join else []
    patterns = {
        atlas: _simplify_pattern(str(directory / group.pattern), table_ids) for atlas, group in groups.items()
    }
    draft.settings[selection.config_key] = patterns
    files_by_atlas = {
        atlas: AtlasFiles([str(directory / path) for path in group.paths], selection.config_key)
        for atlas, group in groups.items()
    }
    draft_region_settings(directory, files_by_atlas, options, draft)
    draft.skipped.mark_used(path for group in groups.values() for path in group.paths)
    primary_atlas = next(iter(groups))
    matches, ids = find_files(patterns[primary_atlas], table_ids), groups[primary_atlas].paths_by_id
    if join:
        row_by_id = {key: row for key, row in join.row_by_id.items() if key in ids}
        data_ids = [key for key, paths in matches.items() if str(join.table.path) not in paths]
        return data_ids, replace(join, row_by_id=row_by_id)
    # Without a table, {id} matches any text, such as the `sub-01_confounds` of an adjacent file.
    used_paths = set(files_by_atlas[primary_atlas].paths)
    if false_ids := [key for key, paths in matches.items() if used_paths.isdisjoint(paths)]:
        note = (
            f"The pattern also matches skipped files, so ids such as {false_ids[0]} are left out (`exclude`)."
        )
        draft.add_setting("exclude", dict.fromkeys(false_ids, "not a participant"), note)
    return ids, None


def _simplify_pattern(pattern: str, ids: Collection[str]) -> str:
    """Return `pattern` with `*` for {run}, unless it would then match other files."""
    simplified = pattern.replace(RUN_PLACEHOLDER, WILDCARD)
    is_equivalent = simplified == pattern or find_files(simplified, ids) == find_files(pattern, ids)
    return simplified if is_equivalent else pattern
