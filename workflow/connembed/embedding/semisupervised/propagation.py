"""Label propagation on a graph, and the linear solvers that it needs. Labels are 0 to C - 1, or -1."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from connembed.embedding.semisupervised.labels import encode_one_hot

MAX_DIRECT_SOLVER_SIZE = 3000  # unknowns; beyond it, a factorisation grows faster than the graph
FALLBACK_WEIGHT = 1e-9  # negligible unless a connected component has no label
DIAGONAL_SHIFT = 1e-4  # of a `LaplacianSolver`, relative to the mean degree
FOLD_COUNT = 5


def propagate_labels(
    weights: sparse.csr_array,
    labels: np.ndarray,
    fallback_scores: np.ndarray,
    fallback_weight: float = FALLBACK_WEIGHT,
) -> np.ndarray:
    """Return the (n, C) harmonic class scores Y_u = -L_uu^-1 L_ul Y_l.

    Each point is also attracted to its row of `fallback_scores`, with `fallback_weight`. That determines the
    scores in a connected component without labels, and is negligible elsewhere.
    """
    scores, unlabelled_indices = encode_one_hot(labels, fallback_scores.shape[1]), np.flatnonzero(labels < 0)
    if len(unlabelled_indices):
        unlabelled_weights, initial_solution = (
            weights[unlabelled_indices],
            fallback_scores[unlabelled_indices],
        )
        system = (
            sparse.diags_array(unlabelled_weights.sum(axis=1) + fallback_weight, format="csr")
            - unlabelled_weights[:, unlabelled_indices]
        )
        scores[unlabelled_indices] = solve_symmetric(
            system, unlabelled_weights @ scores + fallback_weight * initial_solution, initial_solution
        )
    return scores


def solve_symmetric(
    system: sparse.csr_array, right_hand_side: np.ndarray, initial_solution: np.ndarray | None = None
) -> np.ndarray:
    """Solve a sparse positive definite `system` for an (n, C) `right_hand_side`."""
    if len(right_hand_side) <= MAX_DIRECT_SOLVER_SIZE:
        return splu(system.T, permc_spec="MMD_AT_PLUS_A", options={"SymmetricMode": True}).solve(
            right_hand_side
        )
    # Conjugate gradients, for all classes at once, on the system scaled to a unit diagonal.
    scale = sparse.diags_array(system.diagonal() ** -0.5)
    scaled_system = (scale @ system @ scale).tocsr()
    operator = LinearOperator(
        (right_hand_side.size,) * 2,
        lambda x: (scaled_system @ x.reshape(right_hand_side.shape)).ravel(),
        dtype=float,
    )
    scaled_initial = (
        None if initial_solution is None else (initial_solution / scale.diagonal()[:, None]).ravel()
    )
    solution, _ = cg(operator, (scale @ right_hand_side).ravel(), scaled_initial, rtol=1e-4, maxiter=500)
    return scale @ solution.reshape(right_hand_side.shape)


def run_inverse_iteration(
    laplacian: sparse.csr_array, basis: np.ndarray, shift: float, step_count: int
) -> np.ndarray:
    """Return an orthonormal basis that is closer than `basis` to the lowest eigenvectors of `laplacian`."""
    system = laplacian + shift * sparse.eye_array(len(basis), format="csr")
    for _ in range(step_count):
        basis = np.linalg.qr(solve_symmetric(system, basis))[0]
    return basis


def solve_leave_one_out(gram: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the dual weights that interpolate (n, C) `targets`, and the leave-one-out predictions.

    Any ridge penalty must already be on the diagonal of `gram`.
    """
    cholesky_factor = linalg.cholesky(gram.T, lower=True, check_finite=False)
    inverse_factor, _ = linalg.get_lapack_funcs("trtri", [cholesky_factor])(
        cholesky_factor, lower=True, overwrite_c=True
    )
    multiply_triangular = linalg.get_blas_funcs("trmm", [cholesky_factor])
    weights = multiply_triangular(
        1,
        inverse_factor,
        multiply_triangular(1, inverse_factor, targets, lower=True),
        lower=True,
        trans_a=True,
    )
    return weights, targets - weights / np.einsum("ij,ij->j", inverse_factor, inverse_factor)[:, None]


class LaplacianSolver:
    """Solves systems with the matrix L + shift I of one graph, for many sets of labels.

    The shift makes the matrix invertible, and keeps the scores near zero in a component without labels.
    For a small graph the inverse is stored. Harmonic scores are then a kernel interpolation with it,
    which gives the leave-one-out scores in closed form. For a large graph each system is solved iteratively.
    """

    def __init__(
        self, weights: sparse.csr_array, relative_shift: float = DIAGONAL_SHIFT, dtype: type = np.float32
    ) -> None:
        self.weights, self.shift = weights, relative_shift * weights.sum(axis=1).mean()
        self.system = sparse.diags_array(weights.sum(axis=1) + self.shift, format="csr") - weights
        self.inverse: np.ndarray | None = None
        if weights.shape[0] <= MAX_DIRECT_SOLVER_SIZE:
            inverse = _invert_positive_definite(self.system.toarray())
            inverse[inverse < 1e-12] = 0  # prevents slow subnormal products
            self.inverse = inverse.astype(dtype, copy=False)

    def compute_potentials(self, sources: np.ndarray, sink_fractions: np.ndarray | float) -> np.ndarray:
        """Return the (n, C) solution for `sources`, each row balanced by a sink of equal total.

        `sink_fractions` divides the sink among the classes, and must be constant in a connected component.
        """
        if self.inverse is None:
            return solve_symmetric(self.system, sources - sink_fractions * sources.sum(axis=1, keepdims=True))
        rows, columns = np.nonzero(sources > 0)
        source_potentials = (
            sparse.csr_array((sources[rows, columns], (columns, rows)), sources.T.shape) @ self.inverse
        ).T
        return source_potentials - sink_fractions * source_potentials.sum(axis=1, keepdims=True)

    def compute_validation_scores(self, labels: np.ndarray) -> np.ndarray:
        """Return the harmonic scores of the labelled points, each computed without its own label."""
        if self.inverse is None:
            return self._cross_validate_scores(labels)[labels >= 0]
        return _interpolate_labels(self.inverse[labels >= 0], labels)[1]

    def compute_harmonic_scores(self, labels: np.ndarray) -> np.ndarray:
        """Return (n, C) harmonic scores. Labelled points get those of `compute_validation_scores`."""
        if self.inverse is None:
            scores = propagate_labels(
                self.weights, labels, np.zeros((len(labels), labels.max() + 1)), self.shift
            )
            scores[labels >= 0] = self.compute_validation_scores(labels)
            return scores
        kernel_rows = self.inverse[labels >= 0]
        weights, validation_scores = _interpolate_labels(kernel_rows, labels)
        scores = kernel_rows.T @ weights
        scores[labels >= 0] = validation_scores
        return scores

    def _cross_validate_scores(self, labels: np.ndarray) -> np.ndarray:
        zero_scores = np.zeros((len(labels), labels.max() + 1))
        scores = zero_scores.copy()
        labelled_indices = np.flatnonzero(labels >= 0)
        # The order of first appearance does not depend on the class names.
        _, first_indices = np.unique(labels[labelled_indices], return_index=True)
        sort_keys = first_indices.take(labels[labelled_indices])
        sorted_indices = labelled_indices.take(sort_keys.argsort(kind="stable"))
        for fold in range(FOLD_COUNT):
            validation_indices, training_labels = sorted_indices[fold::FOLD_COUNT], labels.copy()
            training_labels[validation_indices] = -1
            scores[validation_indices] = propagate_labels(
                self.weights, training_labels, zero_scores, self.shift
            )[validation_indices]
        return scores


def _interpolate_labels(kernel_rows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Apply `solve_leave_one_out` to the labelled points, whose rows of the kernel are `kernel_rows`."""
    labelled_indices = np.flatnonzero(labels >= 0)
    return solve_leave_one_out(
        kernel_rows.take(labelled_indices, axis=1),
        encode_one_hot(labels[labelled_indices], labels.max() + 1, np.float32),
    )


def _invert_positive_definite(matrix: np.ndarray) -> np.ndarray:
    """Return the inverse of a positive definite `matrix`, which is overwritten."""
    upper_triangle, _ = linalg.lapack.dpotri(linalg.cholesky(matrix.T, overwrite_a=True), overwrite_c=True)
    return upper_triangle.T + np.triu(upper_triangle, 1)
