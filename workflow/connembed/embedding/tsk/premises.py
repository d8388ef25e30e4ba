"""The premises of a TSK system: fuzzy c-means, then one Gaussian per rule and variable (equation 5)."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

_EPSILON = 1e-30  # keeps sums positive; a much smaller value would produce slow subnormal numbers


class Premises:
    """The (n, n_variables) premise values and their squares. Indexing does not copy them."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.squares, self.rows = values, values**2, np.arange(len(values))

    @classmethod
    def from_values(cls, premises: Premises | ArrayLike) -> Premises:
        return premises if isinstance(premises, Premises) else cls(np.asarray(premises, float))

    def __getitem__(self, rows: np.ndarray) -> Premises:
        selection = copy(self)
        selection.rows = self.rows[rows]
        return selection

    def compute_moments(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (k, n_variables) means of the values and of their squares, for (n, k) `weights`."""
        normalised_weights = np.zeros((weights.shape[1], len(self.values)), self.values.dtype)
        normalised_weights[:, self.rows] = (weights / weights.sum(axis=0)).T
        return (normalised_weights @ self.values).astype(float), (normalised_weights @ self.squares).astype(
            float
        )

    def compute_distances(self, centres: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """Return the (n, k) sums over variables of precision * (value - centre)^2."""
        quadratic, linear = (
            coefficients.T.astype(self.values.dtype) for coefficients in (precisions, centres * precisions)
        )
        row_terms = self.squares @ quadratic - 2 * (self.values @ linear)
        return row_terms[self.rows] + (centres**2 * precisions).sum(axis=1)


@dataclass(frozen=True)
class Rules:
    """Gaussian fuzzy rules. `centres` and `variances` have shape (n_rules, n_variables)."""

    centres: np.ndarray
    variances: np.ndarray

    def compute_firing_strengths(self, premises: Premises | np.ndarray) -> np.ndarray:
        """Return (n, n_rules) strengths whose rows sum to 1. Logarithms prevent underflow."""
        log_strengths = -0.5 * Premises.from_values(premises).compute_distances(
            self.centres, 1 / self.variances
        )
        strengths = np.exp(log_strengths - log_strengths.max(axis=1, keepdims=True))
        strengths[strengths < 1e-15] = 0
        return strengths / strengths.sum(axis=1, keepdims=True)


def compute_memberships(points: np.ndarray, rule_count: int, fuzzifier: float) -> np.ndarray:
    """Return (n, rule_count) fuzzy c-means memberships, initialised at quantiles of the first variable."""
    if rule_count == 1 or not points.size:
        return np.ones((len(points), 1))
    points = points - points.mean(axis=0)
    squared_norms = np.einsum("ij,ij->i", points, points)
    quantile_indices = np.linspace(0, len(points) - 1, 2 * rule_count + 1)[1::2, None].astype(int)
    initial_centres = np.sort(points[:, 0])[quantile_indices.ravel()]
    variance = points[:, 0].var() + _EPSILON
    memberships = Rules(
        initial_centres[:, None], np.full((rule_count, 1), variance / rule_count)
    ).compute_firing_strengths(points[:, :1])
    memberships = np.ascontiguousarray(memberships.T)  # reductions are faster along long rows
    for _ in range(200):
        weights = memberships**fuzzifier + _EPSILON
        centres = weights @ points / weights.sum(axis=1, keepdims=True)
        distances = squared_norms - 2 * centres @ points.T + (centres**2).sum(axis=1, keepdims=True)
        distances = np.maximum(distances, 1e-12 * variance)
        inverse_distances = (distances.min(axis=0) / distances) ** (1 / (fuzzifier - 1))
        previous_memberships, memberships = memberships, inverse_distances / inverse_distances.sum(axis=0)
        if np.abs(memberships - previous_memberships).max() < 1e-5:
            break
    return memberships.T


def fit_rules(
    premises: Premises | np.ndarray, memberships: np.ndarray, width: float, fuzzifier: float
) -> Rules:
    """Fit the rules of equation (5) to `memberships`, with h = `width` times the number of variables."""
    rule_count = memberships.shape[1]
    weights = np.column_stack([memberships**fuzzifier, memberships, np.ones(len(memberships))]) + _EPSILON
    means, mean_squares = Premises.from_values(premises).compute_moments(weights)
    centres = means[:rule_count]
    scatter = mean_squares[rule_count:-1] - 2 * centres * means[rule_count:-1] + centres**2
    total_variances = mean_squares[-1] - means[-1] ** 2
    # An infinite variance excludes a variable that is constant in training.
    variances = np.where(
        total_variances > 1e-12 * mean_squares[-1], np.maximum(scatter, 1e-3 * total_variances), np.inf
    )
    return Rules(centres, width * centres.shape[1] * variances)


def summarise_firing_strengths(firing_strengths: np.ndarray) -> dict[str, float]:
    """Measure how well the rules partition the rows. K collapsed rules give 1 / K and an SD of 0."""
    return {
        "top_firing": float(firing_strengths.max(axis=1).mean()),
        "firing_sd": float(firing_strengths.std(axis=0).mean()),
    }
