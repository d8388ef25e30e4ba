"""Activation patterns (Haufe et al. 2014): the covariance of each connection with the out-of-fold score.

Unlike a weight, which can be large only to cancel noise, a pattern shows how a connection differs in
participants with higher scores.
"""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr


def centre_and_impute(values: np.ndarray) -> np.ndarray:
    """Return `values` minus the column means, with zero for a missing value."""
    missing_mask = np.isnan(values)
    centred = np.where(missing_mask, 0, values)
    centred -= centred.sum(axis=0, dtype=float) / np.maximum(len(values) - missing_mask.sum(axis=0), 1)
    centred[missing_mask] = 0
    return centred


def compute_activation_pattern(
    centred: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each column's slope on the standardised `scores`, with optional row `weights`."""
    fractions = (
        np.full(len(scores), 1 / len(scores)) if weights is None else weights / (weights.sum() + 1e-300)
    )
    deviations = scores - fractions @ scores
    slopes = fractions * deviations / max(np.sqrt(fractions @ deviations**2), 1e-12)
    return (slopes.astype(centred.dtype) @ centred).astype(float)


def estimate_stability(
    centred: np.ndarray, target: np.ndarray, direction: np.ndarray, participant_count: int
) -> np.ndarray:
    """Return each column's probability of being significant in a new sample of `participant_count`.

    Significant means correlated with `target`, with the sign of `direction`, at a Bonferroni-corrected
    p < 0.05. Agreement between folds would overstate this, since their training sets overlap.
    """
    standard_deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    r = np.clip(
        compute_activation_pattern(centred, target) / (standard_deviation + 1e-12) * np.sign(direction),
        -0.999999,
        0.999999,
    )
    z = -ndtri(stdtr(participant_count - 2, -r * np.sqrt((participant_count - 2) / (1 - r**2))))
    return ndtr(z + ndtri(0.025 / centred.shape[1]))
