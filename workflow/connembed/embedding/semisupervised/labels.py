"""Operations on class labels, which are coded 0 to C - 1, and -1 for an unlabelled point."""

import numpy as np
from scipy import sparse

from connembed.embedding.graphs import BATCH_SIZE


def encode_one_hot(labels: np.ndarray, class_count: int, dtype: type = float) -> np.ndarray:
    """Return (n, class_count) indicators, with a row of zeros for the label -1."""
    return np.eye(class_count + 1, class_count, dtype=dtype)[labels]


def compute_softmax(scores: np.ndarray) -> np.ndarray:
    """Return the softmax of each row. Clipping prevents subnormal numbers, which slow later products."""
    probabilities = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def compute_class_sums(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (C, m) sum of the points of each class. `labels` must not contain -1."""
    return sparse.csc_array((np.ones(len(labels), points.dtype), labels, np.arange(len(labels) + 1))) @ points


def compute_class_means(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return compute_class_sums(points, labels) / np.bincount(labels)[:, None]


def assign_nearest_labels(
    points: np.ndarray, labels: np.ndarray, neighbour_indices: np.ndarray | None = None
) -> np.ndarray:
    """Return `labels` with each -1 replaced by the label of the nearest labelled point.

    With (n, k) `neighbour_indices`, nearest first, only points without a labelled neighbour are searched.
    """
    labelled_indices, assigned_labels = np.flatnonzero(labels >= 0), labels.copy()
    if neighbour_indices is not None:
        neighbour_labels = labels[neighbour_indices]
        assigned_labels = np.where(
            labels >= 0,
            labels,
            neighbour_labels[np.arange(len(labels)), (neighbour_labels >= 0).argmax(axis=1)],
        )
    unlabelled_indices = np.flatnonzero(assigned_labels < 0)
    if len(unlabelled_indices):
        # With the extra column, a product is x.e - |e|^2 / 2, which is largest for the nearest example e.
        examples = points[labelled_indices]
        examples = np.column_stack([examples, np.einsum("ij,ij->i", examples, examples) / -2])
        for start in range(0, len(unlabelled_indices), BATCH_SIZE):
            batch_indices = unlabelled_indices[start : start + BATCH_SIZE]
            queries = np.column_stack([points[batch_indices], np.ones(len(batch_indices), examples.dtype)])
            assigned_labels[batch_indices] = labels[labelled_indices[(queries @ examples.T).argmax(axis=1)]]
    return assigned_labels
