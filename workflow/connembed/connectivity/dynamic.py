"""Dynamic high-order connectivity (Chen et al. 2016): correlations between clusters of edge time courses."""

import warnings
from collections.abc import Sequence

import numpy as np
lazy from sklearn.cluster import KMeans

from connembed.connectivity.matrices import (
    apply_fisher_transform,
    low_order,
    standardise_series,
    vectorize_upper_triangle,
)
from connembed.connectivity.recording import Recording

WINDOW_LENGTH, WINDOW_STEP = 30, 5  # volumes
MIN_DYNAMIC_VOLUME_COUNT = WINDOW_LENGTH + 2 * WINDOW_STEP  # three windows
MAX_CLUSTER_COUNT = 100
PROJECTION_COUNT = 128


def compute_edge_time_courses(runs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the (n_windows, n_edges) correlations in sliding windows. No window spans two `runs`."""
    windows = [
        run[i : i + WINDOW_LENGTH]
        for run in runs
        for i in range(0, len(run) - WINDOW_LENGTH + 1, WINDOW_STEP)
    ]
    region_count = runs[0].shape[1]
    courses = np.empty((len(windows), region_count * (region_count - 1) // 2), np.float32)
    for course, window in zip(courses, windows, strict=True):
        standardised = standardise_series(window)
        course[:] = vectorize_upper_triangle(standardised.T @ (standardised / WINDOW_LENGTH))
    return courses


def cluster_edges(recordings: Sequence[Recording]) -> np.ndarray:
    """Return a cluster label for each edge, by k-means on its time courses concatenated over `recordings`.

    A random projection shortens the time courses and approximately preserves their distances.
    """
    rng, sketch = np.random.default_rng(0), np.zeros(1, np.float32)
    for recording in recordings:
        courses = compute_edge_time_courses(recording.runs)
        courses[np.isnan(courses)] = 0
        sketch = sketch + courses.T @ rng.standard_normal((len(courses), PROJECTION_COUNT), np.float32)
    with warnings.catch_warnings(action="ignore"):  # fewer distinct edges than clusters is harmless
        return KMeans(min(MAX_CLUSTER_COUNT, len(sketch) // 2), max_iter=30, random_state=0).fit_predict(
            sketch
        )


def correlate_clusters(recording: Recording, clusters: np.ndarray) -> np.ndarray:
    """Return the Fisher z between the mean time courses of `clusters`, or NaN if under 3 windows fit."""
    courses = compute_edge_time_courses(recording.runs)
    membership = np.eye(clusters.max() + 1, dtype=np.float32)[clusters]
    if len(courses) < 3:
        return vectorize_upper_triangle(np.full((membership.shape[1],) * 2, np.nan))
    courses[:, np.isnan(courses).any(axis=0)] = 0
    # Sums correlate as means do, and an empty cluster is constant, hence missing.
    return apply_fisher_transform(vectorize_upper_triangle(low_order(courses @ membership)))
