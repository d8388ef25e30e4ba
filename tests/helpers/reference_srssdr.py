"""Sr-SSDR as docs/benchmarks.md writes it: dense, points in columns, nothing shared with the library."""

import numpy as np
from scipy.spatial.distance import cdist


def soft_threshold(values, bound):
    return np.sign(values) * np.maximum(np.abs(values) - bound, 0)


def solve_dense_admm(X, weights, lam, tol=1e-6, growth=1.1):
    """Z that minimises sum(weights * |Z|) + lam |E|_1 subject to X = X Z + E and diag Z = 0."""
    n = X.shape[1]
    inverse = np.linalg.inv(X.T @ X + np.eye(n))
    Q, Y2, E, Y1, mu = np.zeros((n, n)), np.zeros((n, n)), np.zeros_like(X), np.zeros_like(X), 1.0
    for _ in range(3000):
        Z = soft_threshold(Q + Y2 / mu, weights / mu)
        np.fill_diagonal(Z, 0)
        Q = inverse @ (X.T @ (X - E + Y1 / mu) + Z - Y2 / mu)
        residual = X - X @ Q
        E = soft_threshold(residual + Y1 / mu, lam / mu)
        Y1 += mu * (residual - E)
        Y2 += mu * (Q - Z)
        mu = min(growth * mu, 1e6)
        if max(np.abs(residual - E).max(), np.abs(Q - Z).max()) < tol:
            break
    return Z


def fit_dense_srssdr(rows, labels, parameters, growth=1.1):
    """The (n, C - 1) embedding and the hard labels. `parameters` are SrSSDR's parameters."""
    X = rows.T if rows.shape[1] <= 200 else np.linalg.svd(rows, full_matrices=False)[2][:200] @ rows.T
    X = X / np.sqrt((X**2).sum(axis=0).mean())
    Xc = X - X.mean(axis=1, keepdims=True)
    (m, n), C, is_labelled = X.shape, labels.max() + 1, labels >= 0
    lam, alpha = parameters["fidelity"] / np.abs(X).sum(axis=0).max(), parameters["alpha"]
    nearest_labels = labels[is_labelled][cdist(X.T[~is_labelled], X.T[is_labelled]).argmin(axis=1)]
    A, hard_labels = np.eye(m), labels
    for _ in range(parameters["max_iter"]):
        labels_differ = (hard_labels[:, None] != hard_labels) & np.outer(hard_labels >= 0, hard_labels >= 0)
        theta = alpha * cdist((A @ X).T, (A @ X).T, "sqeuclidean") / 2 + (1 - alpha) * labels_differ
        Z = solve_dense_admm(X, 1 + parameters["coupling"] * theta, lam, parameters["tol"], growth)
        W = (np.abs(Z) + np.abs(Z).T) / 2
        L = np.diag(W.sum(axis=1)) - W
        right_hand_side = (
            W[~is_labelled][:, is_labelled] @ np.eye(C)[labels[is_labelled]]
            + 1e-9 * np.eye(C)[nearest_labels]
        )
        previous, hard_labels = hard_labels, labels.copy()
        hard_labels[~is_labelled] = np.linalg.solve(
            L[~is_labelled][:, ~is_labelled] + 1e-9 * np.eye(len(right_hand_side)), right_hand_side
        ).argmax(axis=1)
        Y = np.eye(C)[hard_labels]
        T = np.linalg.svd((Y - Y.mean(axis=0)).T, full_matrices=False)[2][: C - 1] * np.sqrt(n / C)
        r = parameters["ridge"] * (Xc**2).sum() / n
        A = T @ Xc.T @ np.linalg.inv(Xc @ Xc.T + r * np.eye(m) + parameters["smoothness"] * Xc @ L @ Xc.T)
        A = np.linalg.eigh(A @ Xc @ T.T)[1][:, ::-1].T @ A
        if (hard_labels == previous).all():
            break
    return (A @ Xc).T, hard_labels
