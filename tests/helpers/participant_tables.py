"""Parse participants tables without any scan."""

from connembed.cohort.participants.joining import read_joined_table
from connembed.cohort.participants.outcome_column import assign_labels
from connembed.cohort.participants.table import parse_participants
from connembed.config.cohort import CohortConfig
from connembed.errors import StudyError


def write_text_table(path, *rows):
    """Write `rows`, each a string of space-separated cells with `_` for a blank, as TSV."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ("\t".join("" if cell == "_" else cell for cell in row.split()) for row in rows)
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def read_participants(participants, **settings):
    """Return the labelled participants by id. Raise StudyError with all issues."""
    config, issues = CohortConfig(participants=participants, **settings), []
    table = read_joined_table(config.participants, config.columns.id, sheet_names=config.sheet or ())
    rows, _ = parse_participants(table, config, issues)
    if issues:
        raise StudyError.from_issues(issues)
    if config.has_outcome:
        rows, _ = assign_labels(rows, config)
    return {row.id: row for row in rows}
