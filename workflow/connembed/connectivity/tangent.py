"""Tangent-space connectivity (Varoquaux et al. 2010), at the log-Euclidean mean of the training scans."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.linalg import eigh  # NumPy's computes in double precision

from connembed.connectivity.matrices import (
    apply_to_present_regions,
    find_present_regions,
    map_eigenvalues,
    vectorize_upper_triangle,
)
from connembed.connectivity.recording import RIDGE, Recording

_MIN_EIGENVALUE = 1e-3  # a thresholded matrix can have eigenvalues below zero


def fit_whitening_matrix(recordings: Sequence[Recording]) -> np.ndarray:
    """Return M^(-1/2), where M is the log-Euclidean mean of R + ridge I over `recordings`."""
    total = np.zeros(recordings[0].log.shape)
    counts = np.full(total.shape, len(recordings))
    for recording in recordings:
        if len(find_present_regions(recording.log)) == len(total):
            total += recording.log
        else:
            total += np.nan_to_num(recording.log)
            counts -= np.isnan(recording.log)
    return map_eigenvalues(total / np.maximum(counts, 1), lambda values: np.exp(-values / 2))


def compute_tangent_vector(recording: Recording, whitening: np.ndarray) -> np.ndarray:
    """Return the edges of logm(W (R + ridge I) W), in single precision as each fold recomputes them."""
    present = find_present_regions(recording.low)
    if len(present) < len(whitening):
        mean = np.linalg.inv(whitening @ whitening)
        whitening = map_eigenvalues(mean[np.ix_(present, present)], lambda values: values**-0.5)
    whitening = whitening.astype(np.float32)

    def project_block(block: np.ndarray) -> np.ndarray:
        regularised = block.astype(np.float32)
        regularised[np.diag_indices(len(block))] += RIDGE
        whitened = whitening @ regularised @ whitening
        values, vectors = eigh(whitened.T, driver="evd", overwrite_a=True, check_finite=False)
        values = values.clip(_MIN_EIGENVALUE)
        # Adding a multiple of I changes no edge, and turns the product into a square, at half the cost.
        root = vectors * np.sqrt(np.log(values / values[0]))
        return root @ root.T

    return vectorize_upper_triangle(apply_to_present_regions(recording.low, project_block))
