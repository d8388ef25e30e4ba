"""Neighbour graphs, shared by both families of embeddings. Each row of `points` is a node."""

import numpy as np
from scipy import optimize, sparse

BATCH_SIZE = 512  # rows per batch, which keeps memory linear in the number of points


def compute_laplacian(weights: np.ndarray | sparse.csr_array) -> np.ndarray | sparse.csr_array:
    """Return L = D - W for symmetric (n, n) `weights`, dense or sparse."""
    return sparse.diags_array(weights.sum(axis=1), format="csr", dtype=float) - weights


def fix_signs(vectors: np.ndarray) -> np.ndarray:
    """Flip each column of `vectors` so that its entry of largest magnitude is positive."""
    largest_entries = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return np.where(largest_entries < 0, -vectors, vectors)


def compute_squared_distances(first_points: np.ndarray, second_points: np.ndarray) -> np.ndarray:
    """Return the (n, m) squared Euclidean distances between (n, d) and (m, d) points."""
    distances = first_points @ (-2 * second_points.T)
    distances += np.einsum("ij,ij->i", first_points, first_points)[:, None]
    distances += np.einsum("ij,ij->i", second_points, second_points)
    return np.maximum(distances, 0, out=distances)


def find_nearest_neighbours(points: np.ndarray, neighbour_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, k) indices and squared distances of each point's k neighbours, nearest first."""
    neighbour_count = min(neighbour_count, len(points) - 1)
    batches = []
    for start in range(0, len(points), BATCH_SIZE):
        distances = compute_squared_distances(points[start : start + BATCH_SIZE], points)
        np.fill_diagonal(distances[:, start:], np.inf)
        neighbour_indices = np.sort(
            distances.argpartition(neighbour_count - 1, axis=1)[:, :neighbour_count], axis=1
        )
        order = np.take_along_axis(distances, neighbour_indices, axis=1).argsort(axis=1, kind="stable")
        neighbour_indices = np.take_along_axis(neighbour_indices, order, axis=1)
        batches.append((neighbour_indices, np.take_along_axis(distances, neighbour_indices, axis=1)))
    index_batches, distance_batches = zip(*batches, strict=True)
    return np.concatenate(index_batches), np.concatenate(distance_batches)


def build_directed_graph(neighbour_indices: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    """Return the sparse (n, n) matrix with values[i, j] at row i, column neighbour_indices[i, j]."""
    n, neighbour_count = neighbour_indices.shape
    return sparse.csr_array(
        (values.ravel().astype(float), (np.arange(n).repeat(neighbour_count), neighbour_indices.ravel())),
        (n, n),
    )


def build_undirected_graph(neighbour_indices: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    """Return W = (|Z| + |Z|') / 2, where Z is the result of `build_directed_graph`."""
    half_weights = build_directed_graph(neighbour_indices, np.abs(values) / 2)
    return half_weights + half_weights.T


def compute_heat_weights(squared_distances: np.ndarray) -> np.ndarray:
    """Return exp(-4 d^2 / d_k^2) for (n, k) ascending `squared_distances`, whose last column is d_k^2."""
    return np.exp(-4 * squared_distances / np.maximum(squared_distances[:, -1:], 1e-12))


def build_heat_graph(points: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Return the nearest-neighbour graph of `points`, with heat-kernel weights."""
    neighbour_indices, squared_distances = find_nearest_neighbours(points, neighbour_count)
    return build_undirected_graph(neighbour_indices, compute_heat_weights(squared_distances))


def build_convex_graph(points: np.ndarray, neighbour_count: int) -> sparse.csr_array:
    """Return the graph that expresses each point as a convex combination of its neighbours.

    A convex combination needs neighbours on opposite sides, so the graph follows a curve in both directions.
    The symmetrised weights are squared, which suppresses the small weights that cross to another class.
    """
    neighbour_indices, squared_distances = find_nearest_neighbours(points, neighbour_count)
    right_hand_side = np.append(np.zeros(points.shape[1]), 3.0)  # the last equation: the weights sum to 1
    constraint_row = np.full((1, neighbour_indices.shape[1]), right_hand_side[-1])
    weights = [
        optimize.nnls(
            np.vstack([(points[indices] - point).T / radius, constraint_row]),
            right_hand_side,
            maxiter=100 * neighbour_count,
        )[0]
        for point, indices, radius in zip(
            points, neighbour_indices, np.sqrt(squared_distances[:, -1] + 1e-12), strict=True
        )
    ]
    return build_undirected_graph(neighbour_indices, np.array(weights)) ** 2


def compute_adaptive_weights(costs: np.ndarray, neighbour_count: int) -> np.ndarray:
    """Minimise sum_j c_ij s_ij + mu_i s_ij^2 over the simplex for each row of `costs`, and return s.

    mu_i is the largest value that leaves row i with `neighbour_count` non-zeros, which gives a closed form.
    """
    cutoff = np.sort(costs, axis=1)[:, min(neighbour_count, costs.shape[1] - 1), None]
    margins = np.maximum(cutoff - costs, 0)
    margins = np.where(margins.any(axis=1, keepdims=True), margins, costs <= cutoff)
    return margins / margins.sum(axis=1, keepdims=True)


def compute_neighbour_distances(points: np.ndarray, neighbour_indices: np.ndarray) -> np.ndarray:
    """Return the (n, k) squared distances from each point to its row of `neighbour_indices`."""
    differences = (points - points.take(column, axis=0) for column in neighbour_indices.T)
    return np.column_stack([np.einsum("ij,ij->i", difference, difference) for difference in differences])
