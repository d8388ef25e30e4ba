"""A fitted TSK model as explicit weights. It holds no training row, so it can be saved and shared."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from connembed.core.blocks import Block
from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.preprocessing.covariates import Columns, CovariateEncoder
from connembed.embedding.tsk.premises import Rules

SINGLE_RULE = Rules(np.empty((1, 0)), np.empty((1, 0)))


@dataclass(frozen=True)
class RuleWeights:
    """One block's term of the outputs: the sum over rules of firing * (offset + weights . features).

    The features are first centred on `mean`. The premise variables are the covariates of `encoder` if it is
    set, else the features projected on `axes` if that is set, else the features themselves.
    """

    mean: np.ndarray  # (features,)
    rules: Rules
    weights: np.ndarray  # (outputs, rules, features)
    offsets: np.ndarray  # (outputs, rules)
    encoder: CovariateEncoder | None = None
    axes: np.ndarray | None = None  # (features, components)

    def compute_firing_strengths(self, block: Block, premises: Columns) -> np.ndarray:
        """Return the (n, n_rules) firing strengths."""
        if len(self.rules.centres) == 1:
            return np.ones((len(block), 1))
        if self.encoder:
            return self.rules.compute_firing_strengths(self.encoder.transform(premises, len(block)))
        if self.axes is not None:
            return self.rules.compute_firing_strengths(block.project_centred(self.mean, self.axes))
        return self.rules.compute_firing_strengths(block.subtract_mean(self.mean))

    def compute_outputs(self, block: Block, premises: Columns) -> np.ndarray:
        """Return this term's (n, n_outputs) contribution to the outputs."""
        projections = block.project_centred(self.mean, self.weights.reshape(-1, len(self.mean)).T)
        consequents = projections.reshape(len(block), *self.offsets.shape) + self.offsets
        return np.einsum("nok,nk->no", consequents, self.compute_firing_strengths(block, premises))

    def mix_outputs(self, mixing_matrix: np.ndarray) -> Self:
        """Return a copy whose outputs are `mixing_matrix` times the current outputs."""
        return replace(
            self, weights=np.tensordot(mixing_matrix, self.weights, 1), offsets=mixing_matrix @ self.offsets
        )


@dataclass(frozen=True)
class ModelWeights:
    """One of `terms` for each block. `transfer_weights` multiplies the outputs of a source model."""

    terms: list[RuleWeights]
    intercept: np.ndarray  # (outputs,)
    transfer_weights: np.ndarray | None = None

    def compute_outputs(self, features: Features) -> np.ndarray:
        """Return the (n, 1, n_outputs) outputs, in the shape that `FittedPredictor` specifies."""
        outputs = np.tile(self.intercept, (len(features), 1))
        for term, block in zip(self.terms, features.blocks, strict=False):
            outputs += term.compute_outputs(block, features.premises)
        if self.transfer_weights is not None:
            outputs += self.transfer_weights * features.source_outputs
        return outputs[:, None]

    def to_weights(self) -> Self:
        return self
