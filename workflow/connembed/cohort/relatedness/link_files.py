"""Write, read and describe `links.tsv` and `groups.tsv`. Light jobs import this, so it avoids SciPy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from connembed.cohort.records import Participant
from connembed.storage.formats import is_blank, read_tsv, write_tsv
from connembed.storage.paths import AnalysisPaths

# Stored column names, in the order of the fields of `Link`, and of the id and the fields of `Grouping`.
_LINK_COLUMNS = ("id", "other", "reason", "z", "same_person")
_GROUP_COLUMNS = ("id", "person", "group")
_EXPLANATIONS = {
    ("ids", True): "their ids differ only in the visit or run",
    ("subject", True): "the participants table gives them one subject",
    ("copy", True): "they hold the same or nearly the same scan or row of features",
    ("connectivity", True): "their connectivity shows them to be one person",
    ("connectivity", False): "their connectivity is alike enough that they may be one person",
}


class Link(NamedTuple):
    id: str
    linked_id: str
    reason: str  # `ids`, `subject`, `copy` or `connectivity`
    z: float | None  # the similarity relative to unrelated scans, if the reason is `connectivity`
    is_same_participant: bool  # certain enough for the two rows to count as one participant


class Grouping(NamedTuple):
    """Two indices per row: that of its participant, and that of the group that stays in one fold."""

    participant_indices: np.ndarray
    groups: np.ndarray


def write_links(
    paths: AnalysisPaths, participants: Sequence[Participant], links: Sequence[Link], grouping: Grouping
) -> None:
    group_rows = zip((participant.id for participant in participants), *grouping, strict=True)
    for path, rows, columns in (
        (paths.links, links, _LINK_COLUMNS),
        (paths.groups, group_rows, _GROUP_COLUMNS),
    ):
        write_tsv(path, (dict(zip(columns, row, strict=True)) for row in rows), columns)


def read_links(paths: AnalysisPaths) -> list[Link]:
    return [
        Link(
            row["id"],
            row["other"],
            row["reason"],
            None if is_blank(row["z"]) else row["z"],
            row["same_person"] == "True",
        )
        for row in read_tsv(paths.links, ("id", "other"))
    ]


def read_grouping(paths: AnalysisPaths) -> Grouping:
    rows = read_tsv(paths.groups)
    return Grouping(*(np.array([row[column] for row in rows], int) for column in _GROUP_COLUMNS[1:]))


def describe_links(links: Sequence[Link], max_pair_count: int) -> Iterator[str]:
    """Yield one line per kind of link, which lists about `max_pair_count` pairs at most."""
    for kind, explanation in _EXPLANATIONS.items():
        pairs = [
            f"{link.id} and {link.linked_id}"
            for link in links
            if (link.reason, link.is_same_participant) == kind
        ]
        if len(pairs) > max_pair_count + 1:
            pairs[max_pair_count:] = [f"and {len(pairs) - max_pair_count} more pairs"]
        if pairs:
            yield f"linked and kept in one fold, since {explanation}: {'; '.join(pairs)}"
