"""Equations (5) to (18) as the paper writes them, with X_g built in full."""

import numpy as np
from scipy.linalg import eig


def compute_rule_variances(rows, memberships, centres, h):
    return np.array([h * u @ (rows - c) ** 2 / u.sum() for u, c in zip(memberships.T, centres, strict=True)])


def compute_firing_strengths(rows, centres, variances):
    pairs = zip(centres, variances, strict=True)
    products = np.column_stack([np.exp(-((rows - c) ** 2) / (2 * v)).prod(axis=1) for c, v in pairs])
    return products / products.sum(axis=1, keepdims=True)


def expand_features(rows, strengths):
    extended = np.column_stack([np.ones(len(rows)), rows])
    return np.hstack([np.diag(mu) @ extended for mu in strengths.T])


def build_laplacian(rows, k):
    squared_norms = (rows**2).sum(axis=1)
    weights = np.zeros((len(rows), len(rows)))
    for i, distances in enumerate(squared_norms[:, None] + squared_norms - 2 * rows @ rows.T):
        weights[i, np.argsort(distances)[1 : k + 1]] = 1 / k
    weights = (weights + weights.T) / 2
    return np.diag(weights.sum(axis=1)) - weights


def solve_consequents(x_g, graph, smoothing, count):
    """B of equation (16), from the `count` smallest finite eigenvalues of (15)."""
    g = x_g @ x_g.T
    weight = smoothing / (g.diagonal().mean() - g.mean())
    gammas, u = eig(np.eye(len(g)) + weight * graph @ g, g)
    u = u[:, np.argsort(np.abs(gammas))[:count]].real
    return x_g.T @ (u / np.linalg.norm(g @ u, axis=0))
