"""Drafting the settings for a stack, which is one file with every participant's matrix."""

from collections.abc import Sequence
from pathlib import Path

from connembed.cohort.discovery.patterns import ID_PLACEHOLDER
from connembed.cohort.discovery.stack_ids import find_stack_order
from connembed.config.cohort import CohortConfig
from connembed.parsing.matrix_content import identify_files
from connembed.scaffold.config_text import slugify_name
from connembed.scaffold.files.atlas_names import parse_atlas_name
from connembed.scaffold.files.names import BIDS_SUBJECT, PathIdParser
from connembed.scaffold.files.regions import AtlasFiles, draft_region_settings
from connembed.scaffold.files.selection import RESTING_TASK
from connembed.scaffold.options import ConfigDraft, InitOptions
from connembed.scaffold.tables.id_column import PathIdIndex, RowCountIndex
from connembed.scaffold.tables.search import JoinedIds, TableQuery, find_table

MAX_CANDIDATE_COUNT = 20  # files that are read


def draft_stack(
    directory: Path, paths: Sequence[str], options: InitOptions, draft: ConfigDraft
) -> JoinedIds | None:
    """Return None if none of `paths` is a stack.

    A 2-D array may as well be one participant's series, so a table must match its rows.
    """
    paths = [path for path in paths if not BIDS_SUBJECT.search(path)]
    ranked_paths = sorted(paths, key=lambda path: not RESTING_TASK.search(path))[:MAX_CANDIDATE_COUNT]
    contents = identify_files([str(directory / path) for path in ranked_paths], is_stack=True)
    stacks = {path: content for path, content in contents.items() if len(content.members) > 1}
    for path, content in stacks.items():
        ids = content.participant_ids
        candidates = {key: [key, *parts] for key, parts in PathIdParser(ids).list_candidate_ids().items()}
        index = PathIdIndex(candidates) if ids else RowCountIndex(len(content.members))
        join = find_table(directory, TableQuery(index, ids, Path(path).name), options, draft.skipped)
        if join or len(content.shape) == 3:
            atlas = slugify_name(parse_atlas_name(Path(path).name) or "atlas")
            draft.settings["matrices"] = {atlas: path}
            draft_region_settings(
                directory, {atlas: AtlasFiles([path], "matrices", is_stack=True)}, options, draft
            )
            draft.skipped.replace_reason(stacks, "another stack of matrices; to choose it, use --only TEXT")
            draft.skipped.mark_used([path])
            return ids or (join.row_by_id if join else ()), join
    return None


def note_stack_order(draft: ConfigDraft) -> None:
    """If the draft has a stack, add the note on the order of its participants, or else a question."""
    for path in draft.settings.get("matrices", {}).values():
        if ID_PLACEHOLDER not in path:
            with draft.collect_question():
                order = find_stack_order(path, CohortConfig(**draft.settings), None)
                draft.notes.append(order.format_note(path))
                if order.list_path:
                    draft.settings["stack_ids"] = order.list_path
                    draft.skipped.mark_used([order.list_path])
