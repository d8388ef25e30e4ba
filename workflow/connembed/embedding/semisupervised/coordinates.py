"""The unsupervised coordinate systems in which the extended Sr-SSDR measures distances."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.preprocessing import normalize

from connembed.embedding.semisupervised.base import compute_total_variance

MAX_COUNT_DENSITY = 0.12  # non-negative data with a lower fraction of non-zeros are treated as term counts
HALF_WEIGHT_FREQUENCY = 2  # a term in this many rows gets half its weight, since rare terms are noisy
WHITENED_COMPONENT_COUNT = 30  # about this many leading components are partially whitened


def compute_idf_weights(rows: np.ndarray) -> np.ndarray | None:
    """Return each feature's inverse document frequency weight, or None if `rows` are not term counts."""
    document_frequencies = np.count_nonzero(rows, axis=0)
    if rows.min() < 0 or document_frequencies.sum() >= MAX_COUNT_DENSITY * rows.size:
        return None
    return (
        np.sqrt(np.log1p(len(rows) / (1 + document_frequencies)))
        * document_frequencies
        / (document_frequencies + HALF_WEIGHT_FREQUENCY)
    )


def apply_tfidf(rows: np.ndarray, idf_weights: np.ndarray) -> np.ndarray:
    """Return tf-idf rows of unit norm. The square root limits the influence of one repeated term."""
    weighted_rows = np.sqrt(np.maximum(rows, 0))
    weighted_rows *= idf_weights
    return normalize(weighted_rows, copy=False)


def compute_plain_and_whitened_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two (m, m) maps onto the principal components: plain, and partially whitened.

    In face images the leading components mostly encode lighting; in other data they may encode the classes.
    """
    eigenvalues, axes = np.linalg.eigh(centred.T @ centred)
    singular_values, axes = np.sqrt(np.maximum(eigenvalues[::-1], 1e-12)), axes[:, ::-1]
    return axes, axes / np.sqrt(singular_values + singular_values[: WHITENED_COMPONENT_COUNT + 1][-1])


class NormalisedProjection(NamedTuple):
    """A projection onto `axes` with partially normalised rows, scaled to a total variance of 1.

    In high dimensions, rows near the mean are neighbours of most other rows, which normalisation prevents.
    In low dimensions the norm is informative. Rows are therefore divided by their norm to the `power`, which
    rises from 0 at two effective dimensions towards 1.
    """

    axes: np.ndarray
    power: float
    scale: float

    @classmethod
    def fit(cls, centred: np.ndarray, axes: np.ndarray) -> Self:
        variances = (centred @ axes).var(axis=0) + 1e-24
        effective_dimension = variances.sum() ** 2 / (variances @ variances)
        power = max(0.0, 1 - 2 / effective_dimension)
        return cls(axes, power, compute_total_variance(cls(axes, power, 1)(centred)) ** -0.5)

    def __call__(self, centred: np.ndarray) -> np.ndarray:
        components = centred @ self.axes
        norms = np.maximum(np.linalg.norm(components, axis=1, keepdims=True), 1e-12)
        return self.scale * components / norms**self.power
