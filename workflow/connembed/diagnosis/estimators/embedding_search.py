"""The first stage of the method `paper`: the embedding of one view, tuned in the inner folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone

from connembed.core.blocks import Block
from connembed.diagnosis.estimators.nested import Hyperparameters, InnerCVProblem
from connembed.diagnosis.estimators.weights import SINGLE_RULE, RuleWeights
from connembed.diagnosis.preprocessing.covariates import Columns, CovariateEncoder
from connembed.embedding.tsk.premises import Premises, summarise_firing_strengths
from connembed.embedding.tsk.solver import compute_principal_axes
from connembed.embedding.tsk.transformer import TSKEmbedding

_MIN_FLOAT32_ROW_COUNT = 300  # from this size, the inner fits use float32, which halves their time


class TSKParameters(NamedTuple):
    """The parameters of TSKEmbedding that are searched, in this order."""

    n_rules: int
    width: float
    smoothing: float


class EmbeddingChoice(NamedTuple):
    parameters: TSKParameters
    component_count: int


@dataclass(frozen=True)
class ViewEmbedding:
    """The embedding of the training rows. `inner[i]` embeds them with the fit that excludes inner fold i."""

    train: np.ndarray
    inner: list[np.ndarray]


class PrincipalComponents:
    """PCA with the interface of `TSKEmbedding`: a single rule without premise variables."""

    rules_, axes_ = SINGLE_RULE, None

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def fit(self, block: Block, premises: object = None) -> Self:
        self.training_, self.firing_ = block.training, np.ones((len(block), 1))
        self.dual_coef_ = compute_principal_axes(block.training.gram, self.n_components)
        return self

    def transform(self, block: Block, premises: object = None) -> np.ndarray:
        return self.training_.compute_products(block) @ self.dual_coef_


class EmbeddingSearch:
    """Embeds one block of training rows with `template` or, if that is None, with PCA.

    `component_counts` holds the candidate dimensions; if it is empty, the block is not reduced. The outcome
    only selects among unsupervised fits. These are cached, so a permuted outcome adds little cost.
    """

    def __init__(
        self,
        block: Block,
        premises: Columns,
        validation_folds: Sequence[np.ndarray],
        template: TSKEmbedding | None,
        candidates: Mapping[str, Sequence],
        component_counts: Sequence[int],
    ) -> None:
        self.block, self.template, self.candidates = block, template, candidates
        self.component_counts = component_counts or [len(block)]
        self.validation_folds = validation_folds if component_counts else []
        self.dtype: type = np.float32 if len(block) >= _MIN_FLOAT32_ROW_COUNT else np.float64
        self.encoder = CovariateEncoder.fit(premises, len(block)) if premises and template else None
        self.premises = self._build_premises(block, premises)
        self.centred_block = block.training.to_centred_block()
        self.inner_rows = [np.delete(np.arange(len(block)), fold_rows) for fold_rows in self.validation_folds]
        self.inner_blocks = [self.centred_block[rows] for rows in self.inner_rows]
        self._inner_cache: dict[TSKParameters, list[np.ndarray]] = {}
        self._final_cache: dict[TSKParameters, TSKEmbedding | PrincipalComponents] = {}

    def select_hyperparameters(self, problem: InnerCVProblem) -> EmbeddingChoice:
        """Search `n_rules`, then `width`, then `smoothing`.

        Each candidate is fitted once with the largest component count, and then truncated.
        """
        best_parameters = TSKParameters(
            *(self.candidates[parameter_name][0] for parameter_name in TSKParameters._fields)
        )
        if not self.validation_folds:
            return EmbeddingChoice(best_parameters, self.component_counts[0])
        scores = {best_parameters: self._compute_cv_scores(best_parameters, problem)}
        for parameter_name in TSKParameters._fields if self.template else ():
            if parameter_name == "width" and best_parameters.n_rules == 1:
                continue
            for parameters in [
                best_parameters._replace(**{parameter_name: value})
                for value in self.candidates[parameter_name]
            ]:
                if parameters not in scores:
                    scores[parameters] = self._compute_cv_scores(parameters, problem)
            best_parameters = max(scores, key=lambda parameters: scores[parameters].max())
        return EmbeddingChoice(best_parameters, self.component_counts[int(scores[best_parameters].argmax())])

    def embed_training_rows(self, choice: EmbeddingChoice) -> ViewEmbedding:
        train = self._fit_final_embedder(choice.parameters).transform(self.block, self.premises)
        inner = [
            rows[:, : choice.component_count] for rows in self._compute_inner_embeddings(choice.parameters)
        ]
        return ViewEmbedding(train[:, : choice.component_count].astype(np.float32), inner)

    def transform(self, choice: EmbeddingChoice, block: Block, premises: Columns) -> np.ndarray:
        """Return the embedding of `block` as float32, the type in which it is stored."""
        embedding = self._fit_final_embedder(choice.parameters).transform(
            block, self._build_premises(block, premises)
        )
        return embedding[:, : choice.component_count].astype(np.float32)

    def describe_choice(self, choice: EmbeddingChoice) -> Hyperparameters:
        embedder = self._fit_final_embedder(choice.parameters)
        hyperparameters: Hyperparameters = {
            "dimensions": min(choice.component_count, embedder.dual_coef_.shape[1])
        }
        if self.template:
            hyperparameters |= dict(zip(("rules", "width", "smoothing"), choice.parameters, strict=True))
            hyperparameters |= summarise_firing_strengths(embedder.firing_)
        return hyperparameters

    def to_rule_weights(self, choice: EmbeddingChoice, coefficients: np.ndarray) -> RuleWeights:
        """Convert (n_components, n_outputs) `coefficients` to the rule consequents of equation (16)."""
        embedder, training_block = self._fit_final_embedder(choice.parameters), self.block.training
        dual_weights = (embedder.dual_coef_[:, : len(coefficients)] @ coefficients)[
            :, :, None
        ] * embedder.firing_[:, None]
        weights = training_block.compute_primal_weights(
            dual_weights.reshape(len(dual_weights), -1)
        ).T.reshape(*dual_weights.shape[1:], -1)
        has_single_rule = embedder.firing_.shape[1] == 1
        axes = (
            None
            if embedder.axes_ is None or has_single_rule
            else training_block.compute_primal_weights(embedder.axes_)
        )
        return RuleWeights(
            training_block.mean, embedder.rules_, weights, dual_weights.sum(axis=0), self.encoder, axes
        )

    def _build_premises(self, block: Block, columns: Columns) -> Premises | None:
        """Return the premise values that all fits share, or None if each fit computes its own."""
        if self.encoder:
            return Premises(self.encoder.transform(columns, len(block)))
        if self.template and self.template.premise == "all":
            return Premises(block.subtract_mean(self.block.training.mean, dtype=self.dtype))
        return None

    def _create_embedder(
        self, parameters: TSKParameters, dtype: type = np.float64
    ) -> TSKEmbedding | PrincipalComponents:
        if self.template is None:
            return PrincipalComponents(max(self.component_counts))
        return clone(self.template).set_params(
            n_components=max(self.component_counts), dtype=dtype, **parameters._asdict()
        )

    def _fit_final_embedder(self, parameters: TSKParameters) -> TSKEmbedding | PrincipalComponents:
        if parameters not in self._final_cache:
            self._final_cache[parameters] = self._create_embedder(parameters).fit(
                self.block, premises=self.premises
            )
        return self._final_cache[parameters]

    def _compute_inner_embeddings(self, parameters: TSKParameters) -> list[np.ndarray]:
        if parameters not in self._inner_cache:
            self._inner_cache[parameters] = [
                self._create_embedder(parameters, self.dtype)
                .fit(block, premises=None if self.premises is None else self.premises[rows])
                .transform(self.centred_block, self.premises)
                .astype(np.float32)
                for rows, block in zip(self.inner_rows, self.inner_blocks, strict=True)
            ]
        return self._inner_cache[parameters]

    def _compute_cv_scores(self, parameters: TSKParameters, problem: InnerCVProblem) -> np.ndarray:
        """Return the inner score of ridge regression at each component count, in closed form."""
        targets = problem.targets[:, 0]
        outputs = np.empty((len(targets), len(self.component_counts), targets.shape[1]))
        for rows, fold_rows, embedding in zip(
            self.inner_rows, self.validation_folds, self._compute_inner_embeddings(parameters), strict=True
        ):
            training_rows = embedding[rows].astype(float)
            sums_of_squares = (training_rows**2).sum(axis=0)[:, None]
            moments = training_rows.T @ (targets[rows] - targets[rows].mean(axis=0))
            centred = embedding[fold_rows] - training_rows.mean(axis=0)
            for column, component_count in enumerate(self.component_counts):
                penalty = 0.5 * sums_of_squares[:component_count].sum() / len(rows)
                outputs[fold_rows, column] = (
                    centred[:, :component_count] @ (moments / (sums_of_squares + penalty))[:component_count]
                )
        return problem.score_outputs(outputs)
