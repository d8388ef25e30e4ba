"""1-NN classification at every dimension of an embedding, at the cost of a single search."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import sgemm

from connembed.embedding.graphs import BATCH_SIZE


def assign_nearest_labels_by_dimension(
    points: np.ndarray, labels: np.ndarray, dims: Sequence[int]
) -> dict[int, np.ndarray]:
    """Return the 1-NN labels in the first `dim` columns for each of the ascending `dims`, in float32."""
    labelled_indices, unlabelled_indices = np.flatnonzero(labels >= 0), np.flatnonzero(labels < 0)
    points, predictions = points.astype(np.float32), {dim: labels.copy() for dim in dims}
    # x.e - |e|^2 / 2 is largest for the nearest example e. It is accumulated over the column slices.
    column_slices = [np.s_[start:stop] for start, stop in zip([0, *dims], dims, strict=False)]
    examples = [points[labelled_indices, column_slice] for column_slice in column_slices]
    examples = [
        np.column_stack([example_block, np.einsum("ij,ij->i", example_block, example_block) / -2])
        for example_block in examples
    ]
    for start in range(0, len(unlabelled_indices), 2 * BATCH_SIZE):
        batch_indices = unlabelled_indices[start : start + 2 * BATCH_SIZE]
        similarities, ones = (
            np.zeros((len(labelled_indices), len(batch_indices)), np.float32, order="F"),
            np.ones(len(batch_indices), np.float32),
        )
        for dim, column_slice, example_block in zip(dims, column_slices, examples, strict=True):
            queries = np.column_stack([points[batch_indices, column_slice], ones])
            similarities = sgemm(
                1, example_block.T, queries.T, 1, similarities, trans_a=True, overwrite_c=True
            )
            predictions[dim][batch_indices] = labels[labelled_indices[similarities.T.argmax(axis=1)]]
    return predictions
