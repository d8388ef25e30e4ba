"""Sr-SSDR's soft structure: each point as a sparse combination of its neighbours."""

from typing import NamedTuple

import numpy as np

BATCH_SIZE = 512  # points per batch
PENALTY_GROWTH = 1.1  # of ADMM's penalty in each iteration
MAX_ITERATION_COUNT = 150  # by then the penalty is over 1e6


class PenaltySchedule(NamedTuple):
    penalty: float  # mu in the first iteration
    split_weight: float  # the penalty on q = z, relative to mu
    tolerance_divisor: float  # the residuals must be this many times smaller than `tol`


COLD_START = PenaltySchedule(1.0, 1.0, 3.0)  # at a low mu, the residuals can fall below `tol` by chance
# Near a solution the multipliers are accurate, so mu starts high. A low split weight still lets z change.
WARM_START = PenaltySchedule(80.0, 0.1, 1.0)


class AdmmState(NamedTuple):
    """ADMM's variables, with one row for each point."""

    weights: np.ndarray  # (n, k), the weights w of the solved problem
    coefficients: np.ndarray  # (n, k), z
    split_coefficients: np.ndarray  # (n, k), q
    split_multiplier: np.ndarray  # (n, k), of q = z
    fit_multiplier: np.ndarray  # (n, m), of x = sum_j q_j x_j + e


class SelfExpression:
    """Solves min sum_j w_j |z_j| + lambda ||e||_1 subject to x = sum_j z_j x_j + e, for every point x.

    The sum runs over the neighbours of x, so the (n, n) problem separates into n small ones. Each stops when
    its constraints hold to within `tol`. Terms that do not depend on the weights w are computed once.

    `points` is (n, m), `neighbour_indices` is (n, k), and lambda = fidelity / max_i ||x_i||_1.
    """

    def __init__(
        self, points: np.ndarray, neighbour_indices: np.ndarray, fidelity: float, tol: float
    ) -> None:
        self.points, self.neighbour_indices, self.tol = points.astype(np.float32), neighbour_indices, tol
        self.error_weight = fidelity / max(float(np.abs(points).sum(axis=1).max()), 1e-12)
        bases = (
            points[neighbour_indices[start : start + BATCH_SIZE]]
            for start in range(0, len(points), BATCH_SIZE)
        )
        grams, identity = (
            np.concatenate([basis @ basis.mT for basis in bases]),
            np.eye(neighbour_indices.shape[1]),
        )
        self.inverses = {
            schedule: np.linalg.inv(grams + schedule.split_weight * identity).astype(np.float32)
            for schedule in (COLD_START, WARM_START)
        }

    def solve_coefficients(self, weights: np.ndarray, initial_state: AdmmState | None = None) -> AdmmState:
        """Return the solution for (n, k) `weights`. A similar `initial_state` saves iterations."""
        if initial_state is None:
            shapes = [weights.shape] * 4 + [self.points.shape]
            state = AdmmState(*(np.zeros(shape, np.float32) for shape in shapes))
            row_indices, schedule = np.arange(len(weights)), COLD_START
        else:
            state, schedule = AdmmState(*(variable.copy() for variable in initial_state)), WARM_START
            # A smaller change of weight moves no coefficient by `tol`, so ADMM would stop at once.
            has_changed = (
                np.abs(weights - initial_state.weights).max(axis=1)
                > self.tol * WARM_START.penalty * WARM_START.split_weight
            )
            row_indices = np.flatnonzero(has_changed)
        state.weights[row_indices] = weights[row_indices]
        for start in range(0, len(row_indices), BATCH_SIZE):
            self._run_admm(state, row_indices[start : start + BATCH_SIZE], schedule)
        return state

    def _run_admm(self, state: AdmmState, row_indices: np.ndarray, schedule: PenaltySchedule) -> None:
        """Update `row_indices` of `state` in place by ADMM. u and v are the scaled multipliers."""
        mu, split_weight, tol = schedule.penalty, schedule.split_weight, self.tol / schedule.tolerance_divisor
        x, basis, inverse = (
            self.points[row_indices],
            self.points[self.neighbour_indices[row_indices]],
            self.inverses[schedule][row_indices],
        )
        weights, q = state.weights[row_indices] / split_weight, state.split_coefficients[row_indices]
        u, v = (
            state.fit_multiplier[row_indices] / mu,
            state.split_multiplier[row_indices] / (mu * split_weight),
        )
        target = (q[:, None] @ basis)[:, 0] + u if schedule is WARM_START else x  # x - e + u
        is_active = np.ones(len(row_indices), bool)
        for iteration in range(1, MAX_ITERATION_COUNT + 1):
            z, threshold = q + v, weights / mu
            z -= np.minimum(np.maximum(z, -threshold), threshold)
            right_hand_side = (basis @ target[:, :, None])[:, :, 0] + split_weight * (z - v)
            q = np.einsum("nij,nj->ni", inverse, right_hand_side)
            fitted = (q[:, None] @ basis)[:, 0]
            # Soft thresholding splits x - fitted + u into the error e and the new multiplier.
            multiplier = x - fitted
            multiplier += u
            multiplier.clip(-self.error_weight / mu, self.error_weight / mu, out=multiplier)
            residual, split_residual = multiplier - u, q - z
            u, v, mu = multiplier / PENALTY_GROWTH, (v + split_residual) / PENALTY_GROWTH, mu * PENALTY_GROWTH
            target = fitted + residual
            target += u

            converged = np.flatnonzero(is_active & (np.abs(split_residual).max(axis=1) < tol))
            converged = converged[np.abs(residual[converged]).max(axis=1) < tol]
            if iteration == MAX_ITERATION_COUNT:
                converged = np.flatnonzero(is_active)
            is_active[converged], converged_rows = False, row_indices[converged]
            state.coefficients[converged_rows], state.split_coefficients[converged_rows] = (
                z[converged],
                q[converged],
            )
            state.split_multiplier[converged_rows] = v[converged] * (mu * split_weight)
            state.fit_multiplier[converged_rows] = u[converged] * mu
            if not is_active.any():
                return
            if 2 * is_active.sum() < len(is_active):  # removing converged rows copies the active ones
                row_indices, x, basis, inverse, weights, q, u, v, target, is_active = (
                    variable[is_active]
                    for variable in (row_indices, x, basis, inverse, weights, q, u, v, target, is_active)
                )
