"""Link the rows that must share a fold: relatives, visits, copies and repeat scans."""

from collections.abc import Sequence

import numpy as np

from connembed.cohort.ids import strip_visit_entities
from connembed.cohort.records import Note, Participant
from connembed.cohort.relatedness.link_files import Grouping, Link, write_links
from connembed.cohort.store import StoredCohort, read_notes
from connembed.evaluation.components import label_components
from connembed.evaluation.folds import get_group_indices
from connembed.evaluation.outcomes import MIN_CLASS_SIZE, Outcome
from connembed.evaluation.repeats.clusters import ScanLabels
from connembed.evaluation.repeats.search import find_repeats
from connembed.evaluation.repeats.similarity import RepeatPair
from connembed.storage.paths import AnalysisPaths

MAX_FINGERPRINT_VALUE_COUNT = 1 << 28  # in memory; a larger cohort uses fewer connections

type Pair = tuple[int, int]  # of row indices


def pair_equal_keys(keys: Sequence[str | None]) -> list[Pair]:
    """Return pairs that connect the rows with the same key. An empty key matches no other."""
    return [(rows[0], row) for rows in get_group_indices(keys) if keys[rows[0]] for row in rows[1:]]


def extract_fingerprints(log_view: np.ndarray) -> np.ndarray:
    """Return a copy of each scan's `log` view, or in a huge cohort of evenly spaced columns of it."""
    return np.array(log_view[:, :: log_view.size // MAX_FINGERPRINT_VALUE_COUNT + 1], np.float32)


def find_recorded_pairs(participants: Sequence[Participant], notes: Sequence[Note] = ()) -> dict[Pair, str]:
    """Return the reason for each pair that ids, the `subject` column or a copy show to be one participant."""
    row_by_id = {participant.id: row for row, participant in enumerate(participants)}
    pairs_by_reason = {
        "ids": pair_equal_keys([strip_visit_entities(participant.id) for participant in participants]),
        "subject": pair_equal_keys([participant.subject for participant in participants]),
        "copy": [
            (row_by_id[note.copy_of], row_by_id[note.id]) for note in notes if note.copy_of in row_by_id
        ],
    }
    reasons: dict[Pair, str] = {}
    for reason, pairs in pairs_by_reason.items():
        reasons |= {pair: reason for pair in pairs if pair not in reasons}
    return reasons


def link_participants(
    participants: Sequence[Participant], notes: Sequence[Note], vectors: np.ndarray | None, outcome: Outcome
) -> tuple[list[Link], Grouping]:
    """Return the links and the grouping of `participants`. `vectors` holds their fingerprints, if any."""
    if not participants:
        return [], Grouping(np.empty(0, int), np.empty(0, int))
    ids = [participant.id for participant in participants]
    y = np.array([participant.label for participant in participants], float)
    recorded_pairs = find_recorded_pairs(participants, notes)
    fixed_pairs = [*recorded_pairs, *pair_equal_keys([participant.family for participant in participants])]
    repeats = []
    if vectors is not None:
        recorded_indices = label_components(len(ids), recorded_pairs)
        sites = np.array([participant.site or "" for participant in participants])
        repeats = find_repeats(vectors, sites, ScanLabels(y, bool(outcome.classes)))
        repeats = [
            repeat for repeat in repeats if recorded_indices[repeat.first] != recorded_indices[repeat.second]
        ]
        _drop_class_merging_links(repeats, fixed_pairs, y, outcome)

    links = [Link(ids[i], ids[j], reason, None, True) for (i, j), reason in recorded_pairs.items()]
    links += [Link(ids[i], ids[j], "connectivity", round(z, 1), certain) for i, j, z, certain in repeats]
    certain_pairs = [*recorded_pairs, *(repeat[:2] for repeat in repeats if repeat.certain)]
    all_pairs = [*fixed_pairs, *(repeat[:2] for repeat in repeats)]
    return links, Grouping(label_components(len(ids), certain_pairs), label_components(len(ids), all_pairs))


def _drop_class_merging_links(
    repeats: list[RepeatPair], fixed_pairs: Sequence[Pair], y: np.ndarray, outcome: Outcome
) -> None:
    """Remove uncertain `repeats`, the weakest first, until each class spans enough groups to be split."""
    labelled_mask = np.isfinite(y)
    strata = outcome.assign_strata(y[labelled_mask])
    while repeats and not repeats[-1].certain:
        groups = label_components(len(y), [*fixed_pairs, *(repeat[:2] for repeat in repeats)])[labelled_mask]
        if all(
            len(set(groups[strata == s])) >= min(MIN_CLASS_SIZE, (strata == s).sum()) for s in set(strata)
        ):
            break
        repeats.pop()


def link_cohort(paths: AnalysisPaths, outcome: Outcome) -> None:
    """Write `links.tsv` and `groups.tsv`. Repeat scans are sought in the first atlas."""
    cohort = StoredCohort.read(paths)
    atlas = next(iter(cohort.regions), None)
    vectors = extract_fingerprints(cohort.load_features(atlas, "log")) if atlas else None
    links, grouping = link_participants(cohort.participants, read_notes(paths), vectors, outcome)
    write_links(paths, cohort.participants, links, grouping)
