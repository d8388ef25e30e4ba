"""Convert the joined participants table to one Participant per id."""

from collections.abc import Iterable, Sequence
from typing import Any

from connembed.cohort.ids import get_natural_sort_key
from connembed.cohort.participants.columns import ColumnParser
from connembed.cohort.participants.diagnosis_column import find_diagnosis_column, list_diagnosis_names
from connembed.cohort.participants.joined_table import JoinedTable
from connembed.cohort.participants.outcome_column import parse_outcome_column
from connembed.cohort.participants.row_selection import get_sessions, select_rows
from connembed.cohort.records import Participant
from connembed.errors import StudyError, ValidationIssue
from connembed.parsing.categories import normalise_name, parse_categories
from connembed.parsing.text import is_missing
lazy from connembed.config.cohort import CohortConfig


def parse_participants(
    table: JoinedTable, cohort: CohortConfig, issues: list[ValidationIssue]
) -> tuple[list[Participant], list[str]]:
    """Return the participants that `keep` accepts, sorted by id, and the ids that it rejects.

    An error that does not prevent further validation is appended to `issues`; others raise StudyError.
    """
    names_by_role = cohort.columns.names_by_role
    del names_by_role["id"]
    if not cohort.has_outcome:
        del names_by_role["label"]
    used_columns = [*names_by_role.values(), *cohort.confounds]
    _check_columns(table, [*used_columns, *cohort.keep])
    listed_ids = table.group_rows().keys()
    table = select_rows(table, cohort, used_columns, issues)

    role_values = {
        "group" if role == "label" else role: _merge_values(
            table, name, _parse_role(ColumnParser(table, name, issues), role, cohort), issues
        )
        for role, name in names_by_role.items()
    }
    confound_values = {
        name: _merge_values(
            table, name, ColumnParser(table, name, issues).parse_confound(bool(cohort.exact_labels)), issues
        )
        for name in cohort.confounds
    }
    if cohort.columns.diagnosis is None and cohort.outcome == "number":
        # The config does not name this column, so a conflict in it is no error but a missing value.
        candidates, _ = table.merge_rows(list_diagnosis_names(table.header))
        if name := find_diagnosis_column(candidates, [table.id_column, *names_by_role.values()]):
            diagnoses = parse_categories(table.get_column(name))
            value_sets = ({diagnoses[row] for row in rows} - {None} for rows in table.group_rows().values())
            role_values["diagnosis"] = [values.pop() if len(values) == 1 else None for values in value_sets]
    if cohort.has_outcome:
        issues += _find_rows_without_id(table, cohort.columns.label)

    ids = list(table.group_rows())
    participants = [
        Participant(
            participant_id,
            confounds={name: values[index] for name, values in confound_values.items()},
            **{role: values[index] for role, values in role_values.items()},
        )
        for index, participant_id in enumerate(ids)
    ]
    return sorted(participants, key=lambda participant: get_natural_sort_key(participant.id)), sorted(
        listed_ids - set(ids)
    )


def _check_columns(table: JoinedTable, names: Iterable[str]) -> None:
    issues = []
    for name in dict.fromkeys(names):
        try:
            table.get_column(name)
        except StudyError as error:
            issues.append(
                ValidationIssue("", error.code, str(error), "Correct `columns`, `confounds` or `keep`.")
            )
    if issues:
        raise StudyError.from_issues(issues)


def _parse_role(parser: ColumnParser, role: str, cohort: CohortConfig) -> Sequence[Any]:
    match role:
        case "label":
            return parse_outcome_column(parser, cohort)
        case "site":
            return parser.parse_sites(cohort.exact_labels)
        case "age":
            return parser.parse_ages(strict=cohort.has_outcome)
        case "motion":
            return parser.parse_motion()
        case "family" | "subject":  # these are ids, so `01` is not `1`
            return [
                None if is_missing(cell) else normalise_name(cell)
                for cell in parser.table.get_column(parser.name)
            ]
        case _:
            return parse_categories(parser.table.get_column(parser.name))


def _merge_values(
    table: JoinedTable, name: str, values: Sequence[Any], issues: list[ValidationIssue]
) -> list[Any]:
    """Reduce the rows' `values` to one per participant. Two distinct values are an issue."""
    merged_values, conflicts = [], []
    for rows in table.group_rows().values():
        first_row, *other_rows = [row for row in rows if values[row] is not None] or rows
        merged_values.append(values[first_row])
        conflicts += [(first_row, row) for row in other_rows if values[row] != values[first_row]][:1]
    if conflicts:
        issues.append(_create_conflict_issue(table, name, conflicts[0], len(conflicts)))
    return merged_values


def _create_conflict_issue(
    table: JoinedTable, name: str, rows: tuple[int, int], participant_count: int
) -> ValidationIssue:
    cells, sessions = table.get_column(name), get_sessions(table)
    participant_id = table.get_column(table.id_column)[rows[0]]
    values = " and ".join(f"{cells[row]!r} ({table.format_location(row)})" for row in rows)
    message = f"{participant_id} has two values of {name}: {values}."
    if participant_count > 1:
        message += f" {participant_count} participants have such a conflict."
    if len({sessions[row] for row in rows} - {""}) > 1:
        code = "session-conflict"
        hint = (
            "It differs between sessions. For images, choose one with `filters: {session: NAME}`. For other "
            "files, name it in their path pattern and in `keep: {session_id: [NAME]}`."
        )
    else:
        code = "conflicting-values"
        hint = "Correct one, or choose a visit with `keep`."
    if len(table.sources) > 1:
        hint += " To read only some of the tables, list them, as in `participants: [participants.tsv]`."
    return ValidationIssue("", code, message, hint)


def _find_rows_without_id(table: JoinedTable, label_column: str) -> list[ValidationIssue]:
    cells = zip(table.get_column(table.id_column), table.get_column(label_column), strict=True)
    return [
        ValidationIssue(
            table.format_location(row),
            "missing-id",
            "the row has an outcome but no id.",
            "Fill it in or delete the row.",
        )
        for row, (participant_id, label) in enumerate(cells)
        if is_missing(participant_id) and not is_missing(label)
    ]
