"""Select the rows of a joined table by the settings `keep` and `filters.session`."""

from collections.abc import Callable, Collection, Sequence

from connembed.cohort.ids import normalise_id
from connembed.cohort.participants.joined_table import JoinedTable
from connembed.errors import ValidationIssue
from connembed.parsing.categories import normalise_category
from connembed.parsing.text import is_missing
lazy from connembed.config.cohort import CohortConfig

_SESSION_COLUMNS = ("session_id", "session")


def get_sessions(table: JoinedTable) -> list[str]:
    """Return a comparison key for the session of each row, or "" if it has none."""
    columns = [table.get_column(name) for name in _SESSION_COLUMNS if table.has_column(name)]
    return [
        next((_normalise_session(column[row]) for column in columns if not is_missing(column[row])), "")
        for row in range(len(table.rows))
    ]


def _normalise_session(label: str) -> str:
    return normalise_id(label.casefold().removeprefix("ses-"))


def select_rows(
    table: JoinedTable, cohort: CohortConfig, used_columns: Collection[str], issues: list[ValidationIssue]
) -> JoinedTable:
    """Return the rows that `keep` accepts, by code or by meaning, and the rows that complete them."""
    get_key: Callable[[str], str] = str.strip if cohort.exact_labels else normalise_category
    selection = _drop_filtered_sessions(table, cohort.filters.session or ())
    for name, values in cohort.keep.items():
        cells = table.get_column(name)
        keys_by_meaning = dict(zip(map(get_key, table.get_meanings(name)), map(get_key, cells), strict=True))
        available_keys = keys_by_meaning | {key: key for key in map(get_key, cells)}
        if missing_values := [value for value in values if get_key(value) not in available_keys]:
            available_values = ", ".join(sorted({*cells, *table.get_levels(name).values()})[:20])
            message = f"`keep` asks for {missing_values} in {name}, which holds {available_values}."
            issues.append(ValidationIssue(str(table.path), "unknown-keep-value", message))
        accepted_keys = {available_keys.get(get_key(value)) for value in values}
        accepted_mask = [get_key(cell) in accepted_keys for cell in selection.get_column(name)]
        selection = selection.select_rows(_complete_rows(selection, name, accepted_mask, used_columns))
    return selection


def _drop_filtered_sessions(table: JoinedTable, session_labels: Sequence[str]) -> JoinedTable:
    """Drop the rows of other sessions, for each participant who has a row in one of `session_labels`."""
    sessions, selected_sessions = get_sessions(table), set(map(_normalise_session, session_labels))
    dropped_rows = {
        row
        for rows in table.group_rows().values()
        if any(sessions[row] in selected_sessions for row in rows)
        for row in rows
        if sessions[row] and sessions[row] not in selected_sessions
    }
    return table.select_rows([row for row in range(len(table.rows)) if row not in dropped_rows])


def _complete_rows(
    table: JoinedTable, name: str, accepted_mask: Sequence[bool], used_columns: Collection[str]
) -> list[int]:
    """Return the accepted rows, and the rows of the same participant and session with no value under `name`.

    In a file that has the column `name`, a blank may mark a rejected visit, so such a row is retained only
    if it agrees with the accepted rows in `used_columns`.
    """
    cells, sessions = table.get_column(name), get_sessions(table)
    used_keys = [
        [None if is_missing(cell) else normalise_category(cell) for cell in table.get_column(column)]
        for column in used_columns
    ]
    retained_rows = {row for row, is_accepted in enumerate(accepted_mask) if is_accepted}
    for rows in table.group_rows().values():
        accepted_rows = [row for row in rows if accepted_mask[row]]
        for row in (row for row in rows if is_missing(cells[row])):
            is_same_session = any(len({sessions[row], sessions[i]} - {""}) < 2 for i in accepted_rows)
            is_rejected_visit = table.row_sources[row].table.has_column(name) and any(
                len({keys[row], keys[i]} - {None}) > 1 for keys in used_keys for i in accepted_rows
            )
            if is_same_session and not is_rejected_visit:
                retained_rows.add(row)
    return sorted(retained_rows)
