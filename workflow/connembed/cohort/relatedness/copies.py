"""Find one scan, or one row of features, under two ids."""

from collections.abc import Mapping, Sequence

import numpy as np

from connembed.cohort.records import Note, Participant
from connembed.connectivity.matrices import apply_fisher_transform, vectorize_upper_triangle
lazy from connembed.evaluation.components import label_components
lazy from connembed.evaluation.repeats.duplicates import find_duplicate_rows

_SIGNATURE_LENGTH = 1024  # values of the initial volumes, and of the connections
_INITIAL_VOLUME_COUNT = 32
_MAX_DISTANCE_RATIO = 0.5  # relative to the distance to the fifth nearest scan
_BLOCK_ROW_COUNT = 1024  # rows of the distance matrix in memory
# The maximum distance of an exact copy, relative to the distance between unrelated scans.
_EXACT_VOLUME_RATIO, _EXACT_CONNECTION_RATIO = 0.05, 0.3


def compute_scan_signature(series: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Return (2, 1024) evenly spaced values of the initial volumes of `series` and of the matrix `low`."""
    volumes = np.pad(
        series[:_INITIAL_VOLUME_COUNT], [(0, max(_INITIAL_VOLUME_COUNT - len(series), 0)), (0, 0)]
    )
    return np.array(
        [_subsample_values(volumes.ravel()), _subsample_values(vectorize_upper_triangle(low))], np.float32
    )


def _subsample_values(values: np.ndarray) -> np.ndarray:
    indices = np.linspace(0, len(values) - 1, min(len(values), _SIGNATURE_LENGTH)).astype(int)
    return np.pad(np.nan_to_num(values[indices]), (0, _SIGNATURE_LENGTH - len(indices)))


def find_copy_pairs(signatures: np.ndarray) -> list[tuple[int, int]]:
    """Return the pairs whose initial volumes, or whose connections, are equal or nearly equal.

    Connections also detect a trimmed copy, but with few regions unrelated scans can be equally close.
    """
    if len(signatures) < 2:
        return []
    volumes, connections = signatures[:, 0], signatures[:, 1]
    connection_ratio = _MAX_DISTANCE_RATIO if connections[:, -1].any() else 0  # zero padding: few regions
    return sorted(
        _find_close_pairs(volumes, _MAX_DISTANCE_RATIO) | _find_close_pairs(connections, connection_ratio)
    )


def select_exact_copies(signatures: np.ndarray, pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the `pairs` that differ by no more than rounding or trimming.

    Two scans with the same artefact are far from all others, so their neighbours are no reference.
    """
    first, second = np.array(pairs, int).reshape(-1, 2).T
    exact_mask = np.zeros(len(pairs), bool)
    for points, ratio in (
        (signatures[:, 0], _EXACT_VOLUME_RATIO),
        (apply_fisher_transform(signatures[:, 1]), _EXACT_CONNECTION_RATIO),
    ):
        unrelated_distance = np.median(np.linalg.norm(np.diff(points, axis=0), axis=1))
        exact_mask |= np.linalg.norm(points[first] - points[second], axis=1) < ratio * unrelated_distance
    return [pair for pair, is_exact in zip(pairs, exact_mask, strict=True) if is_exact]


def list_duplicate_row_notes(
    participants: Sequence[Participant], tables: Mapping[str, Mapping[str, np.ndarray]]
) -> list[Note]:
    """Return a note for each participant whose row in one of the feature `tables` repeats an earlier row."""
    notes = []
    for name, table in tables.items():
        row_by_id = {scan_id: row for row, scan_id in enumerate(table["ids"])}
        values = table["values"][[row_by_id[participant.id] for participant in participants]]
        original_ids: dict[int, str] = {}
        groups = label_components(len(participants), find_duplicate_rows(values))
        for participant, group in zip(participants, groups, strict=True):
            if (original_id := original_ids.setdefault(group, participant.id)) != participant.id:
                note = f"the same or nearly the same row of {name} as {original_id}; both stay in one fold"
                notes.append(Note(participant.id, note, copy_of=original_id))
    return notes


def _find_close_pairs(points: np.ndarray, ratio: float) -> set[tuple[int, int]]:
    """Return the pairs that coincide, or are within `ratio` of each point's fifth-neighbour distance."""
    points = np.ascontiguousarray(points)
    squared_norms = np.einsum("ij,ij->i", points, points)
    rank = min(5, len(points) - 1)
    pairs = set()
    for start in range(0, len(points), _BLOCK_ROW_COUNT):
        block_norms = squared_norms[start : start + _BLOCK_ROW_COUNT, None]
        distances = block_norms + squared_norms - 2 * (points[start : start + _BLOCK_ROW_COUNT] @ points.T)
        neighbour_distances = np.partition(distances, rank, axis=1)[:, rank, None]
        thresholds = np.maximum(
            ratio**2 * neighbour_distances, 100 * np.finfo(points.dtype).eps * block_norms
        )
        pairs |= {
            (i + start, j) for i, j in np.argwhere((distances <= thresholds) & (block_norms > 0)).tolist()
        }
    return {(i, j) for i, j in pairs if i < j and (j, i) in pairs}
