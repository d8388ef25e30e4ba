"""A cohort's scan quality, its mean matrices, and the relation of motion to outcome and connectivity.

These statistics cover all participants, test rows included, so no method may read them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv
lazy from scipy import stats

from connembed.cohort.records import Participant
from connembed.cohort.store import StoredCohort
from connembed.connectivity.matrices import apply_fisher_transform, get_edge_indices, vectorize_upper_triangle
from connembed.evaluation.outcomes import Outcome
from connembed.storage.formats import read_json, write_arrays, write_tsv
from connembed.storage.paths import AnalysisPaths

SCAN_COLUMNS = (
    *("id", "stem", "excluded", "route", "volumes", "censored", "dof", "mean_fd"),
    *("misregistration", "overlap", "contrast", "in_view", "coverage", "notes", "picture"),
)
_MIN_QC_FC_SAMPLE_SIZE = 5  # the participants that a correlation with motion needs
_BATCH_VALUE_COUNT = 1 << 21  # the connection values of one view that are in memory at once


class GroupMotion(NamedTuple):
    """Mean displacement in mm. `p` is from a Kruskal-Wallis test for classes, or Spearman's for a number."""

    group: str
    n: int
    median: float
    mean: float
    sd: float
    p: float


class MotionConnectivity(NamedTuple):
    """The magnitude of the QC-FC correlations, and its expectation by chance for `n` participants."""

    atlas: str
    n: int
    median_abs_r: float
    chance_abs_r: float
    share_significant: float


def write_overview(
    paths: AnalysisPaths, outcome: Outcome | None, quality_record_paths: Mapping[str, Sequence[str]]
) -> None:
    """Write the files under `quality/`. `quality_record_paths` is keyed by participant id."""
    cohort = StoredCohort.read(paths)
    participants = cohort.participants
    scan_rows = (
        _build_scan_row(participant_id, read_json(path))
        for participant_id, record_paths in quality_record_paths.items()
        for path in record_paths
    )
    write_tsv(paths.scan_quality, scan_rows, SCAN_COLUMNS)
    motion_rows = map(GroupMotion._asdict, summarise_motion_by_class(participants, outcome))
    write_tsv(paths.motion, motion_rows, GroupMotion._fields)

    overviews = {atlas: compute_atlas_overview(cohort, atlas, outcome) for atlas in cohort.regions}
    qc_fc_rows = (
        summarise_motion_connectivity(atlas, arrays["motion"], participants)._asdict()
        for atlas, arrays in overviews.items()
        if arrays["motion"].size
    )
    write_tsv(paths.motion_connectivity, qc_fc_rows, MotionConnectivity._fields)
    write_arrays(
        paths.means,
        {f"{atlas}/{name}": array for atlas, arrays in overviews.items() for name, array in arrays.items()},
    )


def group_participants_by_class(
    participants: Sequence[Participant], outcome: Outcome | None
) -> dict[str, list[Participant]]:
    """Return each non-empty class, and then the unlabelled. Without classes, there is one group."""
    classes = outcome.classes if outcome else ()
    groups = {
        name: [participant for participant in participants if participant.label == label]
        for label, name in enumerate(classes)
    }
    groups["no label" if classes else "everyone"] = [
        participant for participant in participants if participant.label not in range(len(classes))
    ]
    return {name: members for name, members in groups.items() if members}


def summarise_motion_by_class(
    participants: Sequence[Participant], outcome: Outcome | None
) -> Iterator[GroupMotion]:
    with_motion = [participant for participant in participants if participant.motion is not None]
    p = _test_motion_against_outcome(with_motion, outcome) if outcome else np.nan
    for group, members in group_participants_by_class(with_motion, outcome).items():
        motion = np.array([participant.motion for participant in members], float)
        sd = motion.std(ddof=1) if len(motion) > 1 else np.nan
        yield GroupMotion(group, len(motion), float(np.median(motion)), motion.mean(), sd, p)


def compute_atlas_overview(
    cohort: StoredCohort, atlas: str, outcome: Outcome | None
) -> dict[str, np.ndarray]:
    """Return arrays of Fisher z for each VIEW of `low` and `high`, and one array on motion.

    - `VIEW`, (1 + classes, P, P): the mean of all participants, and then of each class.
    - `VIEW-slopes`, (outputs, P, P): each connection's slope on each of the outcome's targets. For a class,
      that is its mean minus the mean of the other classes.
    - `motion`: the `low` connections' correlations with mean displacement over participants (QC-FC).
    """
    row_count, region_count = len(cohort.participants), len(cohort.regions[atlas].regions)
    labels, motion = _get_labels_and_motion(cohort.participants)
    class_count = len(outcome.classes) if outcome else 0
    masks = [np.ones(row_count), *(labels == label for label in range(class_count))]
    targets = outcome.encode_targets(labels) if outcome else np.empty((row_count, 0))
    variables = np.column_stack([*masks, np.where(np.isfinite(labels)[:, None], targets, np.nan), motion])

    edge_count = region_count * (region_count - 1) // 2
    sums = {view: _RunningSums(variables.shape[1], edge_count) for view in ("low", "high")}
    for rows in np.array_split(np.arange(row_count), row_count * edge_count // _BATCH_VALUE_COUNT + 1):
        low, high = np.empty((2, len(rows), edge_count))
        for index, row in enumerate(rows.tolist()):
            recording = cohort.load_recording(atlas, row)
            low[index], high[index] = map(vectorize_upper_triangle, (recording.low, recording.high))
        sums["low"].add_batch(variables[rows], apply_fisher_transform(low))
        sums["high"].add_batch(variables[rows], apply_fisher_transform(high))

    arrays = {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for view, view_sums in sums.items():
            arrays[view] = _build_matrices(view_sums.weighted_means[: len(masks)], region_count)
            arrays[f"{view}-slopes"] = _build_matrices(view_sums.slopes[len(masks) : -1], region_count)
        qc_fc = sums["low"].correlations[-1]
    is_defined = (sums["low"].n[-1] >= _MIN_QC_FC_SAMPLE_SIZE) & (np.abs(qc_fc) < 1)
    return arrays | {"motion": qc_fc[is_defined & (len(set(motion[np.isfinite(motion)])) > 1)]}


def summarise_motion_connectivity(
    atlas: str, correlations: np.ndarray, participants: Sequence[Participant]
) -> MotionConnectivity:
    n = sum(participant.motion is not None for participant in participants)
    null_median, null_95 = np.sqrt(betaincinv(0.5, n / 2 - 1, [0.5, 0.95]))  # of |r| under independence
    magnitudes = np.abs(correlations)
    return MotionConnectivity(
        atlas, n, float(np.median(magnitudes)), null_median, (magnitudes > null_95).mean()
    )


class _RunningSums:
    """Sums of shape (variables, edges), over the rows where both the variable x and the edge z are finite."""

    def __init__(self, variable_count: int, edge_count: int) -> None:
        self.n, self.x, self.z, self.xx, self.xz, self.zz = np.zeros((6, variable_count, edge_count))

    def add_batch(self, variables: np.ndarray, edges: np.ndarray) -> None:
        has_x, has_z = np.isfinite(variables.T).astype(float), np.isfinite(edges).astype(float)
        x, z = np.nan_to_num(variables.T), np.where(has_z, edges, 0)
        self.n += has_x @ has_z
        self.x += x @ has_z
        self.z += has_x @ z
        self.xx += x**2 @ has_z
        self.xz += x @ z
        self.zz += has_x @ z**2

    @property
    def weighted_means(self) -> np.ndarray:
        """For a variable that is the indicator of a group, that group's mean."""
        return self.xz / self.x

    @property
    def slopes(self) -> np.ndarray:
        return (self.n * self.xz - self.x * self.z) / (self.n * self.xx - self.x**2)

    @property
    def correlations(self) -> np.ndarray:
        return self.slopes * np.sqrt((self.n * self.xx - self.x**2) / (self.n * self.zz - self.z**2))


def _build_matrices(edges: np.ndarray, region_count: int) -> np.ndarray:
    """Return a symmetric matrix for each row of `edges`, with NaN on the diagonal and for infinite values."""
    matrices = np.full((len(edges), region_count, region_count), np.nan)
    rows, columns = get_edge_indices(region_count)
    matrices[:, rows, columns] = matrices[:, columns, rows] = np.where(np.isfinite(edges), edges, np.nan)
    return matrices


def _get_labels_and_motion(participants: Sequence[Participant]) -> np.ndarray:
    """Return an array of shape (2, participants), with NaN for a missing value."""
    return np.array([(row.label, row.motion) for row in participants], float).reshape(-1, 2).T


def _test_motion_against_outcome(participants: Sequence[Participant], outcome: Outcome) -> float:
    """Return the p-value among the labelled `participants`, or NaN if the label or the motion is constant."""
    labels, motion = _get_labels_and_motion([row for row in participants if row.label is not None])
    if len(set(labels)) < 2 or len(set(motion)) < 2:
        return np.nan
    if outcome.classes:
        return stats.kruskal(*(motion[labels == label] for label in set(labels))).pvalue
    return stats.spearmanr(motion, labels).pvalue


def _build_scan_row(participant_id: str, record: dict[str, Any]) -> dict[str, Any]:
    """Return the row of a run's quality `record`. Its `coverage` is the minimum over the atlases."""
    coverage = min((record["coverage"] or {}).values(), default=None)
    return record | {"id": participant_id, "coverage": coverage, "notes": " ".join(record["notes"]) or None}
