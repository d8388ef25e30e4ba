"""The kernel of fuzzy ridge regression, and a model fitted with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from connembed.core.blocks import TrainingBlock, compute_kernel_variance
from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.ridge import RidgeFit, solve_ridge_exactly, solve_ridge_iteratively
from connembed.diagnosis.estimators.weights import ModelWeights, RuleWeights
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder
from connembed.embedding.tsk.premises import Rules

GLOBAL_RULE_WEIGHT = 0.5  # the weight of the rule that applies to every row
MAX_EXACT_ROW_COUNT = 2500  # with more training rows, conjugate gradients are faster


class LinearKernel:
    """The weighted sum of the blocks' inner products, each first scaled to a variance of one."""

    def __init__(self, blocks: Sequence[TrainingBlock], block_weights: np.ndarray) -> None:
        self.blocks = blocks
        self.is_exact = len(blocks[0].block) <= MAX_EXACT_ROW_COUNT
        self.is_stored = self.is_exact or all(training.block.product_source for training in blocks)
        variances = [
            compute_kernel_variance(block.gram) if self.is_stored else block.total_variance
            for block in blocks
        ]
        self.scales = block_weights / block_weights.sum() / variances

    @cached_property
    def matrix(self) -> np.ndarray:
        dtype = float if self.is_exact else np.float32
        matrix = np.multiply(self.blocks[0].gram, self.scales[0], dtype=dtype)
        for block, scale in zip(self.blocks[1:], self.scales[1:], strict=True):
            matrix += np.multiply(block.gram, scale, dtype=dtype)
        return matrix

    def multiply_vectors(self, values: np.ndarray) -> np.ndarray:
        return np.tensordot(self.scales, [block.multiply_gram(values) for block in self.blocks], 1)

    def compute_rows(self, features: Features) -> np.ndarray:
        """Return the kernel between the rows of `features` and the training rows."""
        block_pairs = zip(self.blocks, features.blocks, strict=True)
        return np.tensordot(
            self.scales, [training.compute_products(block) for training, block in block_pairs], 1
        )


class FuzzyKernel:
    """The kernel (GLOBAL_RULE_WEIGHT + local_weight * M M') * X X', where M holds the firing strengths."""

    def __init__(
        self, linear_kernel: LinearKernel, encoder: CovariateEncoder, rules: Rules, premises: np.ndarray
    ) -> None:
        self.linear_kernel, self.encoder, self.rules = linear_kernel, encoder, rules
        self.firing_strengths = rules.compute_firing_strengths(premises)
        local_weight = (
            (1 - GLOBAL_RULE_WEIGHT) * len(self.firing_strengths) / (self.firing_strengths**2).sum()
        )
        # The firing strengths sum to 1, so the global rule can be added to each local rule.
        self.loadings = GLOBAL_RULE_WEIGHT + local_weight * self.firing_strengths

    def fit(
        self, alphas: Sequence[float], targets: np.ndarray, validation_folds: Sequence[np.ndarray]
    ) -> list[RidgeFit]:
        if not self.linear_kernel.is_stored:
            return solve_ridge_iteratively(self._multiply_vectors, alphas, targets, validation_folds)
        kernel = self._compute_matrix()
        if self.linear_kernel.is_exact:
            return [solve_ridge_exactly(kernel, alpha, targets, validation_folds) for alpha in alphas]
        return solve_ridge_iteratively(
            lambda values: kernel @ values.astype(kernel.dtype), alphas, targets, validation_folds
        )

    def compute_rows(self, features: Features) -> np.ndarray:
        firing_strengths = self.rules.compute_firing_strengths(
            self.encoder.transform(features.premises, len(features))
        )
        return (firing_strengths @ self.loadings.T) * self.linear_kernel.compute_rows(features)

    def to_rule_weights(self, dual_weights: np.ndarray) -> list[RuleWeights]:
        """Convert (n, n_outputs) `dual_weights` to weights on the features of each block."""
        rule_columns = dual_weights[:, :, None] * self.loadings[:, None]
        shape = rule_columns.shape[1:]
        return [
            RuleWeights(
                block.mean,
                self.rules,
                scale
                * block.compute_primal_weights(rule_columns.reshape(len(dual_weights), -1)).T.reshape(
                    *shape, -1
                ),
                np.zeros(shape),
                self.encoder,
            )
            for block, scale in zip(self.linear_kernel.blocks, self.linear_kernel.scales, strict=True)
        ]

    def _compute_matrix(self) -> np.ndarray:
        linear_matrix = self.linear_kernel.matrix
        if self.firing_strengths.shape[1] == 1:
            return linear_matrix
        kernel = self.firing_strengths.astype(linear_matrix.dtype) @ self.loadings.T.astype(
            linear_matrix.dtype
        )
        kernel *= linear_matrix
        return kernel

    def _multiply_vectors(self, values: np.ndarray) -> np.ndarray:
        rule_columns = values[:, :, None] * self.loadings[:, None]
        products = self.linear_kernel.multiply_vectors(rule_columns.reshape(len(values), -1)).reshape(
            rule_columns.shape
        )
        return np.einsum("nck,nk->nc", products, self.firing_strengths)


@dataclass(frozen=True)
class KernelPredictor:
    """The selected kernel and the dual weights for each outcome column."""

    kernels: list[FuzzyKernel]
    dual_weights: np.ndarray  # (n, m, outputs)
    intercept: np.ndarray  # (m, outputs)
    transfer_weights: np.ndarray | None  # (m, outputs)

    def compute_outputs(self, features: Features) -> np.ndarray:
        if len(self.kernels) == 1 and not self.kernels[0].linear_kernel.is_stored:
            return self.to_weights().compute_outputs(features)
        outputs = np.tile(self.intercept, (len(features), 1, 1))
        for kernel in dict.fromkeys(self.kernels):
            column_mask = [selected_kernel is kernel for selected_kernel in self.kernels]
            outputs[:, column_mask] += np.tensordot(
                kernel.compute_rows(features), self.dual_weights[:, column_mask], 1
            )
        if self.transfer_weights is not None and features.source_outputs is not None:
            outputs += self.transfer_weights * features.source_outputs[:, None]
        return outputs

    def to_weights(self) -> ModelWeights:
        transfer_weights = None if self.transfer_weights is None else self.transfer_weights[0]
        return ModelWeights(
            self.kernels[0].to_rule_weights(self.dual_weights[:, 0]), self.intercept[0], transfer_weights
        )
