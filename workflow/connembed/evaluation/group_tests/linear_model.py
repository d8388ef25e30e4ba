"""A linear model for each of many responses, fitted on the rows in which that response is present."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from connembed.evaluation.group_tests.sandwich import Clusters, SandwichTest

_MAX_BATCH_SIZE = 1 << 20  # values in one array of a batch of responses
_MAX_VARIANCE_RESPONSE_COUNT = 500
_MIN_CLUSTER_COUNT = 4


class BatchResult(NamedTuple):
    """The tests of the responses at `indices`. `null_test` gives the p-values of `null_statistics`."""

    indices: np.ndarray
    effect: np.ndarray
    statistic: np.ndarray
    p: np.ndarray
    null_test: SandwichTest
    null_statistics: np.ndarray  # (n_resamples, n_responses)


class _DesignFit(NamedTuple):
    nuisance_basis: np.ndarray
    slope_weights: np.ndarray  # (n_tested, n_rows)
    test: SandwichTest
    null_test: SandwichTest


@dataclass(frozen=True)
class LinearModel:
    """Each group in `intercepts` has a separate intercept. Errors are independent between `clusters`."""

    tested: np.ndarray
    confounds: np.ndarray
    intercepts: Clusters
    clusters: Clusters

    @property
    def is_estimable(self) -> bool:
        return self._fit_design(np.ones(len(self.tested), bool), np.ones(self.clusters.count)) is not None

    def test_responses(self, responses: np.ndarray, signs: np.ndarray) -> Iterator[BatchResult]:
        """Test each column of `responses` that varies and has enough rows that are not NaN.

        `signs`, with shape (n_resamples, n_clusters), draws the wild bootstrap of the null model's residuals.
        """
        variances = self._estimate_variances(responses)
        presence = np.isfinite(responses)
        patterns = np.packbits(presence, axis=0).T.copy()
        pattern_indices = np.unique(patterns.view(f"V{patterns.shape[1]}").ravel(), return_inverse=True)[1]
        batch_size = max(_MAX_BATCH_SIZE // (max(len(signs), len(responses)) * self.tested.shape[1]), 32)
        order = np.argsort(pattern_indices, kind="stable")
        for columns in np.split(order, np.bincount(pattern_indices).cumsum()[:-1]):
            row_mask = presence[:, columns[0]]
            if fit := self._fit_design(row_mask, variances):
                for indices in np.split(columns, range(batch_size, len(columns), batch_size)):
                    yield from self._test_batch(fit, responses[:, indices], indices, row_mask, signs)

    def _test_batch(
        self,
        fit: _DesignFit,
        responses: np.ndarray,
        indices: np.ndarray,
        row_mask: np.ndarray,
        signs: np.ndarray,
    ) -> Iterator[BatchResult]:
        residuals = self._centre_rows(responses, row_mask)
        residuals -= fit.nuisance_basis @ (fit.nuisance_basis.T @ residuals)
        norms = np.linalg.norm(residuals, axis=0)
        varies = norms > 1e-6 * np.abs(responses[row_mask]).max(axis=0)
        if not varies.any():
            return
        slopes, residuals = (fit.slope_weights @ residuals)[:, varies], residuals[:, varies] / norms[varies]
        f_statistics = fit.test.compute_statistics(residuals)
        if len(slopes) == 1:
            effect, statistic = slopes[0], np.sign(slopes[0]) * np.sqrt(f_statistics)
        else:
            effect, statistic = slopes.max(axis=0, initial=0) - slopes.min(axis=0, initial=0), f_statistics
        corrected = self.clusters.correct_leverage(fit.nuisance_basis, residuals)
        null_statistics = fit.null_test.bootstrap_statistics(corrected, signs)
        p = fit.test.compute_p_values(f_statistics)
        yield BatchResult(indices[varies], effect, statistic, p, fit.null_test, null_statistics)

    def _centre_rows(self, values: np.ndarray, row_mask: np.ndarray) -> np.ndarray:
        return self.intercepts.subtract_means(np.where(row_mask[:, None], values, np.float64(0)), row_mask)

    def _fit_design(self, row_mask: np.ndarray, variances: np.ndarray) -> _DesignFit | None:
        """Return None if the effect or its variance cannot be estimated from the rows in `row_mask`."""
        # An intercept whose rows lie in one cluster is absorbed. The others have leverage.
        groups = self.intercepts.indices
        pairs = np.unique(groups[row_mask] * self.clusters.count + self.clusters.indices[row_mask])
        shared_groups = np.flatnonzero(np.bincount(pairs // self.clusters.count) > 1)
        indicators = (groups[:, None] == shared_groups) & row_mask[:, None]
        confound_basis = _compute_basis(self._centre_rows(self.confounds, row_mask))
        nuisance_basis = np.hstack([indicators / np.sqrt(indicators.sum(axis=0)), confound_basis])
        tested = self._centre_rows(self.tested, row_mask)
        tested -= confound_basis @ (confound_basis.T @ tested)
        tested_basis = _compute_basis(tested)
        informative_count = np.count_nonzero(self.clusters.sum_rows(tested**2).sum(axis=1) > 1e-12)
        if tested_basis.shape[1] < tested.shape[1] or informative_count < _MIN_CLUSTER_COUNT:
            return None
        # Whitening gives each contrast the same variance, as the F distribution assumes.
        root = linalg.cholesky(tested_basis.T * variances[self.clusters.indices] @ tested_basis)
        contrasts = tested_basis @ linalg.inv(root)
        test = SandwichTest(np.hstack([nuisance_basis, tested_basis]), contrasts, self.clusters, variances)
        # The resamples refit the mean and the tested variables, so more confounds cost no more time.
        null_basis = np.column_stack([row_mask / np.sqrt(row_mask.sum()), tested_basis])
        null_test = SandwichTest(null_basis, contrasts, self.clusters, variances)
        return (
            _DesignFit(nuisance_basis, np.linalg.pinv(tested), test, null_test) if test.is_estimable else None
        )

    def _estimate_variances(self, responses: np.ndarray) -> np.ndarray:
        """Fit each cluster's variance, pooled over responses, to its tested values and its weight."""
        row_mask, variances = np.ones(len(responses), bool), np.ones(self.clusters.count)
        fit = self._fit_design(row_mask, variances)
        assert fit
        subset = np.ma.masked_invalid(responses[:, :: responses.shape[1] // _MAX_VARIANCE_RESPONSE_COUNT + 1])
        squares = fit.test.compute_squared_scores(
            self._centre_rows((subset - subset.mean(0)).filled(0), row_mask)
        )
        observed = (squares / np.maximum(squares.sum(axis=0), 1e-300)).sum(axis=1)
        expected = fit.test.score_variances.clip(1e-12)
        tested_means = self.clusters.sum_rows(self.tested) / np.bincount(self.clusters.indices)[:, None]
        predictors = np.column_stack([variances, expected / expected.mean(), tested_means])
        weights = np.sqrt(expected)
        fitted = predictors @ np.linalg.lstsq(predictors * weights[:, None], observed / weights, 1e-8)[0]
        return fitted.clip(0.1 * observed.sum() / expected.sum() + 1e-12)


def _compute_basis(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the span of `columns`, whose scale must be about 1."""
    vectors, singular_values, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, singular_values > 1e-7]
