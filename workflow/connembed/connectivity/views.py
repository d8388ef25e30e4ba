"""The views: each turns a recording into a vector. To add one, add an entry to `VIEWS`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from connembed.connectivity.dynamic import cluster_edges, correlate_clusters
from connembed.connectivity.matrices import (
    apply_fisher_transform,
    compute_associated,
    vectorize_upper_triangle,
)
from connembed.connectivity.recording import Recording
from connembed.connectivity.tangent import compute_tangent_vector, fit_whitening_matrix

TABLE_VIEW = "table"  # stands for the view of a source that is a table of features, and no atlas


@dataclass(frozen=True)
class ConnectivityView:
    """`compute_vector` takes a recording and, if the view has a `fit`, the state that `fit` returned."""

    description: str
    compute_vector: Callable[..., np.ndarray]
    fit: Callable[[Sequence[Recording]], np.ndarray] | None = None

    def compute_vectors(
        self, recordings: Iterable[Recording], fitted_state: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (n_recordings, n_features) in single precision, with NaN for a missing feature."""
        arguments = [fitted_state] if self.fit else []
        means = [
            np.mean([self.compute_vector(window, *arguments) for window in recording.windows], axis=0)
            for recording in recordings
        ]
        return np.array(means, np.float32)

    def fit_state(self, recordings: Sequence[Recording]) -> np.ndarray | None:
        """Return the result of `fit`, if there is one. It sees only the first window of each scan."""
        return self.fit([recording.windows[0] for recording in recordings]) if self.fit else None


def _vectorize_with_diagonal(matrix: np.ndarray) -> np.ndarray:
    """Return the edges and the centred diagonal, which measures how well other regions explain each."""
    diagonal = matrix.diagonal()
    return np.concatenate([vectorize_upper_triangle(matrix), np.sqrt(2) * (diagonal - np.nanmean(diagonal))])


VIEWS = {
    "low": ConnectivityView(
        "Fisher-transformed Pearson correlations",
        lambda scan: apply_fisher_transform(vectorize_upper_triangle(scan.low)),
    ),
    "high": ConnectivityView(
        "topographic high-order correlations",
        lambda scan: apply_fisher_transform(vectorize_upper_triangle(scan.high)),
    ),
    "associated": ConnectivityView(
        "associated high-order correlations",
        lambda scan: apply_fisher_transform(
            vectorize_upper_triangle(compute_associated(scan.low, scan.high))
        ),
    ),
    "log": ConnectivityView(
        "the matrix logarithm of the regularised correlations",
        lambda scan: _vectorize_with_diagonal(scan.log),
    ),
    "tangent": ConnectivityView(
        "tangent-space connectivity at the training people's mean",
        compute_tangent_vector,
        fit_whitening_matrix,
    ),
    "dynamic": ConnectivityView(
        "correlations between clusters of sliding-window edges", correlate_clusters, cluster_edges
    ),
}
