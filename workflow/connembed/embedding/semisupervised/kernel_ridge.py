"""Kernel ridge regression from a fixed set of points, for many sets of targets."""

import numpy as np

from connembed.embedding.graphs import BATCH_SIZE, compute_squared_distances
from connembed.embedding.semisupervised.propagation import solve_leave_one_out


def compute_gaussian_kernel(first_points: np.ndarray, second_points: np.ndarray, width: float) -> np.ndarray:
    """Return exp(-d^2 / width) + 1 for each pair of points. The constant acts as an intercept."""
    return np.exp(np.maximum(compute_squared_distances(first_points, second_points) / -width, -50)) + 1


class KernelBasis:
    """Orthogonal Nystrom features of a Gaussian kernel, which are exact if every point is a landmark."""

    def __init__(self, points: np.ndarray, landmarks: np.ndarray, width: float, ridge: float) -> None:
        self.points, self.landmarks, self.width, self.ridge = points, landmarks, width, ridge
        gram = compute_gaussian_kernel(landmarks, landmarks, width)
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        retained_mask = eigenvalues > 1e-4 * ridge  # the ridge shrinks the other directions to zero
        eigenvalues, self.landmark_weights = (
            eigenvalues[retained_mask],
            eigenvectors[:, retained_mask] / np.sqrt(eigenvalues[retained_mask]),
        )
        self.is_exact = len(landmarks) == len(points)
        if self.is_exact:
            features = self.landmark_weights * eigenvalues
        else:
            features = self._multiply_kernel(points, landmarks, self.landmark_weights)
            eigenvalues, rotation = np.linalg.eigh(features.T @ features)
            features, self.landmark_weights = features @ rotation, self.landmark_weights @ rotation
        self.eigenvalues = eigenvalues.astype(np.float32)[:, None]
        self.features = features.astype(np.float32)  # (n, rank)
        self.leverage = self.features**2 @ (1 / (self.eigenvalues + ridge))
        if self.is_exact:  # n is small, so (n, n) matrices are precomputed for all fits
            scaled_features = self.features / np.sqrt(self.eigenvalues.T + ridge)
            self.gram, self.smoother = gram.astype(np.float32), scaled_features @ scaled_features.T

    def _multiply_kernel(
        self, first_points: np.ndarray, second_points: np.ndarray, operand: np.ndarray
    ) -> np.ndarray:
        """Return K(first_points, second_points) @ operand, computed in batches of rows."""
        batches = np.split(first_points, range(4 * BATCH_SIZE, len(first_points), 4 * BATCH_SIZE))
        return np.concatenate(
            [compute_gaussian_kernel(batch, second_points, self.width) @ operand for batch in batches]
        )

    def fit_coefficients(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        """Return the (rank, C) ridge coefficients of the features for (n, C) `targets`."""
        return self.features.T @ targets.astype(np.float32) / (self.eigenvalues + ridge)

    def predict(self, points: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return self._multiply_kernel(points, self.landmarks, self.landmark_weights @ coefficients)

    def predict_from_examples(self, example_indices: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return (n, C) predictions fitted on `example_indices`; those rows get leave-one-out predictions."""
        ridge = self.ridge * np.eye(len(example_indices), dtype=np.float32)
        if self.is_exact:
            gram_rows = self.gram[example_indices]
            weights, validation_predictions = solve_leave_one_out(
                gram_rows.take(example_indices, axis=1) + ridge, targets
            )
            predictions = gram_rows.T @ weights
        else:
            example_points = self.points[example_indices]
            weights, validation_predictions = solve_leave_one_out(
                compute_gaussian_kernel(example_points, example_points, self.width) + ridge, targets
            )
            predictions = self._multiply_kernel(self.points, example_points, weights).astype(np.float32)
        predictions[example_indices] = validation_predictions
        return predictions

    def predict_leave_one_out(self, targets: np.ndarray) -> np.ndarray:
        """Return the (n, C) prediction of each point's `targets` from those of all other points."""
        predictions = (
            self.smoother @ targets
            if self.is_exact
            else self.features @ self.fit_coefficients(targets, self.ridge)
        )
        return (predictions - self.leverage * targets) / (1 - self.leverage)
