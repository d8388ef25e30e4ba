"""Drafting the settings that come from the participants table."""

from connembed.cohort.participants.joining import list_table_files
from connembed.errors import ValidationIssue
from connembed.results.wording import format_list
from connembed.scaffold.config_text import make_paths_relative
from connembed.scaffold.options import ConfigDraft, InitOptions
from connembed.scaffold.tables.columns import find_label_column, find_role_columns
from connembed.scaffold.tables.id_column import TableJoin
from connembed.scaffold.tables.outcome import draft_outcome
from connembed.scaffold.tables.subject import find_subject_column, select_participant_rows

MAX_LISTED_COLUMN_COUNT = 30


def draft_table_settings(join: TableJoin, id_count: int, options: InitOptions, draft: ConfigDraft) -> None:
    """`id_count` is the number of participants who have a file."""
    table, paths = join.table.select_rows(sorted(join.row_by_id.values())), list(map(str, join.named_paths))
    note = (
        f"{make_paths_relative(paths[0])} names {len(table.rows)} of the {id_count} people who have a file."
    )
    if further_paths := [make_paths_relative(str(path)) for path in join.source.paths[1:]]:
        more = f" and {len(further_paths) - 3:,} more tables" if further_paths[3:] else ""
        note += f" That includes its join with {', '.join(further_paths[:3])}{more}."
    draft.add_setting("participants", paths if paths[1:] else paths[0], note)
    draft.skipped.mark_used(list_table_files(draft.settings["participants"]))
    if join.sheets:
        draft.add_setting(
            "sheet", list(join.sheets), f"Of its sheets, {format_list(join.sheets)} will be read (`sheet`)."
        )
    label = options.label or find_label_column(table)
    columns = {"id": join.id_column} | ({"label": label} if label else {}) | find_role_columns(table)
    draft.settings["columns"] = columns
    if subject := find_subject_column(table, columns):
        columns["subject"] = subject
        draft.notes.append(
            f"Check that rows with the same {subject} are one participant (`columns.subject`)."
        )
    if conflicts := [name for name in columns.values() if name in join.conflicting_columns]:
        message = f"One participant's rows disagree in {format_list(conflicts)}."
        hint = (
            "Choose the rows with `keep`, as in `keep: {visit: [baseline]}`, or remove that from `columns`."
        )
        draft.questions.append(ValidationIssue("", "conflicting-rows", message, hint))
    if label:
        table = select_participant_rows(table, subject, label) if subject else table
        draft_outcome(table, label, join.source.get_levels(label), options, draft)
    else:
        note = (
            "No column is named like a diagnosis, so nothing is learnt for now (`methods: []`). "
            f"Name the outcome with --label, from: {', '.join(table.header[:MAX_LISTED_COLUMN_COUNT])}."
        )
        draft.add_setting("methods", [], note)
