"""Drafting a config from a data directory."""

import os
import shlex
from itertools import chain, count
from pathlib import Path

from connembed.config.fields import make_path_absolute
from connembed.errors import StudyError
from connembed.scaffold.config_text import format_config, slugify_name
from connembed.scaffold.files.images import draft_images, explain_missing_images
from connembed.scaffold.files.names import list_data_files
from connembed.scaffold.files.series import draft_file_patterns, select_participant_files
from connembed.scaffold.files.stacks import draft_stack, note_stack_order
from connembed.scaffold.options import DEFAULT_CONFIG_PATH, ConfigDraft, InitOptions
from connembed.scaffold.skipped_files import SkippedFiles
from connembed.scaffold.tables.search import JoinedIds, format_example_ids
from connembed.scaffold.tables.settings import draft_table_settings
from connembed.storage.paths import TOP_LEVEL_ENTRIES, OutputPaths
from connembed.storage.stored_parts import read_stored_parts


def write_draft(path: Path, options: InitOptions) -> str:
    """Write the config for the directory `path`, and return the notes and questions for the user.

    Raise StudyError, and write nothing, if the data leaves a question that an option must answer.
    """
    if options.output.exists():
        raise StudyError(
            f"{options.output} exists.",
            code="output-exists",
            hint="Remove it, or name another file with --output.",
        )
    if not path.is_dir():
        raise StudyError(f"{path} is not a directory.", code="missing-directory")
    directory, outdir = _make_absolute(path), _choose_outdir(options.output)
    options = options._replace(
        participants=options.participants and _make_absolute(options.participants),
        atlas=options.atlas and _make_absolute(options.atlas),
    )
    draft = _draft_cohort(directory, options)
    options.output.write_text(
        format_config(slugify_name(directory.name), draft.settings, outdir), encoding="utf-8"
    )
    commands = ("connembed check", "connembed" if "folds" in draft.settings else "connembed connectivity")
    return "\n".join(
        [
            f"Wrote {options.output}. Its results will go to {outdir}.",
            *draft.skipped.format_summary(),
            *draft.notes,
            *(f"To complete {options.output}: {question}" for question in dict.fromkeys(draft.questions)),
            "Then run:",
            *(
                f"  {command} --cores all --configfile {shlex.quote(str(options.output))}"
                for command in commands
            ),
        ]
    )


def _make_absolute(path: Path) -> Path:
    return Path(make_path_absolute(str(path)))


def _draft_cohort(directory: Path, options: InitOptions) -> ConfigDraft:
    draft = ConfigDraft(SkippedFiles(directory))
    ids, join = draft_images(directory, options, draft) or _draft_series_or_matrices(
        directory, options, draft
    )
    if join:
        draft_table_settings(join, len(ids), options, draft)
    else:
        draft.notes.append(
            f"No table nearby has a column of ids {format_example_ids(ids)}. "
            "Name one with --participants, and its column with --id."
        )
    draft.skipped.mark_used(
        path for entry in draft.settings.get("atlases", {}).values() for path in entry.values()
    )
    note_stack_order(draft)
    return draft


def _draft_series_or_matrices(directory: Path, options: InitOptions, draft: ConfigDraft) -> JoinedIds:
    """A stack is sought only if the directory has no files of several participants."""
    paths = list_data_files(directory, options.only, draft.skipped)
    try:
        selection, join = select_participant_files(directory, paths, options, draft)
    except StudyError as error:  # no id of --participants is in a path
        if error.code == "missing-id-column" and (stack_ids := draft_stack(directory, paths, options, draft)):
            return stack_ids
        raise
    has_participant_files = (join and 2 * len(join.row_by_id) > len(join.table.rows)) or (
        selection and any(len(group.paths_by_id) > 1 for group in selection.groups_by_atlas.values())
    )
    if not has_participant_files and (stack_ids := draft_stack(directory, paths, options, draft)):
        return stack_ids
    if selection:
        return draft_file_patterns(directory, selection, join, options, draft)
    raise StudyError(
        f"{directory} holds no BOLD images, and no series or matrices with an id in their paths.",
        code="no-data-files",
        hint="\n".join([explain_missing_images(directory), *draft.skipped.format_summary()]),
    )


def _choose_outdir(config_path: Path) -> str:
    """Return `results` for study.yaml, or else a name based on `config_path`, that no study uses."""
    name = "results"
    if config_path != DEFAULT_CONFIG_PATH:
        name += f"-{slugify_name(os.path.relpath(config_path.with_suffix('')))}"
    return next(filter(_is_unused_outdir, chain([name], (f"{name}-{number}" for number in count(2)))))


def _is_unused_outdir(outdir: str) -> bool:
    if Path(OutputPaths(outdir).config).exists():  # the demo's results may be replaced
        return not read_stored_parts(outdir)
    return not any(Path(outdir, entry).exists() for entry in TOP_LEVEL_ENTRIES)
