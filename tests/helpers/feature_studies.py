"""Simulated studies that have a table of features and no scans."""

from connembed.storage.formats import write_tsv
from helpers.studies import build_participant_row


def write_feature_study(directory, values, first=0, column_order=None, **changes):
    """Write `values` as the table `measures`, with ids numbered from `first`. Return the cohort's config."""
    rows = [build_participant_row(first + index) for index in range(len(values))]
    columns = range(values.shape[1]) if column_order is None else column_order
    write_tsv(directory / "participants.tsv", rows)
    write_tsv(
        directory / "measures.tsv",
        (
            {"participant_id": row["participant_id"]} | {f"m{j}": row_values[j] for j in columns}
            for row, row_values in zip(rows, values, strict=True)
        ),
    )
    return {
        "participants": str(directory / "participants.tsv"),
        "positive": "ASD",
        "features": {"measures": str(directory / "measures.tsv")},
        "methods": ["extended"],
        "folds": 3,
        "repeats": 1,
    } | changes
