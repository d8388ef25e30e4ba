"""A fitted model as weights alone, which can be stored, applied to new scans and used as a lender."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from connembed.diagnosis.estimators.scoring import ParticipantScorer
from connembed.diagnosis.estimators.weights import RuleWeights
from connembed.diagnosis.persistence.card import ModelCard
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder
from connembed.diagnosis.preprocessing.feature_map import FeatureMap
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.errors import InputError
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.outcomes import Outcome, create_class_outcome
from connembed.evaluation.outcomes.matching import compute_output_mixing
from connembed.evaluation.shift import TrainingSummary
from connembed.parsing.categories import normalise_category

_BATCH_SIZE = 256  # rows whose features are in memory at once


class ModelTerm(NamedTuple):
    features: FeatureMap
    weights: RuleWeights

    @property
    def encoders(self) -> list[CovariateEncoder]:
        return [*self.features.encoders, *([self.weights.encoder] if self.weights.encoder else [])]


class SavedModel(ParticipantScorer):
    """A fitted model that holds weights and no participant's data. `load_model` returns one.

    It takes the same `X` as `ConnectomeModel`, with each atlas's regions in the order of
    `card.atlases[name].regions`. A covariate that `X` lacks takes the training mean, with a warning.

    New scans are equalised as the training scans were. If some are shorter than the model's window or lack
    further regions, their site's scans in `X` are equalised to those, so score a cohort in one call.

    Attributes
    ----------
    card : ModelCard
        What the model predicts, and what it needs.
    classes_ : ndarray
        The numbers from 0 that `predict` gives. `card.outcome.names` holds their names. Of two classes,
        1 is the positive one.
    """

    def __init__(
        self,
        card: ModelCard,
        terms: list[ModelTerm],
        intercept: np.ndarray,
        calibration: Calibration,
        references: Mapping[str, TrainingSummary],
    ) -> None:
        self.card = card
        self.terms = terms
        self.intercept = intercept
        self.calibration = calibration
        self.references = references
        self.outcome_, self.calibration_ = card.outcome, calibration
        self.classes_ = np.arange(len(card.outcome.classes))

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Do nothing, so that cross-validation tools leave the model as it was saved."""
        return self

    def compute_outputs(self, X: Any) -> np.ndarray:
        sample = ModelInput.from_data(X, [*self.card.atlases])
        missing_columns = [name for name in self.card.columns if name not in sample.all_columns]
        if missing_columns and sample is not X:  # the workflow passes a ModelInput, and reports this itself
            warnings.warn(
                f"X has no {', '.join(missing_columns)}, so the training mean is used.", stacklevel=2
            )
        unordered = {term.features.source for term in self.terms if term.features.order is None}
        sample.check_region_counts(
            {name: len(atlas.regions) for name, atlas in self.card.atlases.items() if name in unordered}
        )
        if any(term.features.basis for term in self.terms):
            sample = sample.add_acquisition_columns()
        sample = sample.equalise_atlases(self.card.equalisations)
        outputs = np.tile(self.intercept, (len(sample), 1))
        for rows in np.split(np.arange(len(sample)), range(_BATCH_SIZE, len(sample), _BATCH_SIZE)):
            batch = sample[rows]
            premises = batch.get_covariates()
            for features, weights in self.terms:
                outputs[rows] += weights.compute_outputs(features.transform(batch), premises)
        return outputs

    def mix_outputs(self, mixing: np.ndarray) -> SavedModel:
        """Return the model whose outputs are `mixing`, of shape (n_new, n_outputs), times these."""
        terms = [ModelTerm(features, weights.mix_outputs(mixing)) for features, weights in self.terms]
        return self._replace_terms(terms, mixing @ self.intercept)

    def restrict_sources(self, orders: Mapping[str, np.ndarray]) -> SavedModel:
        """Return the model with only the sources in `orders`, which locates their regions in the input."""
        terms = []
        for features, weights in self.terms:
            if features.source is None:
                terms.append(ModelTerm(features, weights))
            elif (order := orders.get(features.source)) is not None:
                if features.order is not None:
                    order = np.where(features.order < 0, -1, order[features.order])
                terms.append(ModelTerm(replace(features, order=order), weights))
        return self._replace_terms(terms, self.intercept)

    def match_outcome(self, outcome: Outcome) -> SavedModel:
        """Return the model with its outputs in the order of the classes of `outcome`, matched by name."""
        return self.mix_outputs(compute_output_mixing(self.card.outcome, outcome))

    def adapt_to_input(self, sample: ModelInput, y: ArrayLike) -> SavedModel:
        """Return the terms that `sample` has the sources for, with outputs in the class order of `y`."""
        sources = {term.features.source for term in self.terms} & {*sample.atlases, *sample.tables}
        if not sources:
            raise InputError(
                f"The lender needs {', '.join(self.card.atlases)}, but X has none of those.",
                code="unknown-source",
            )
        lender = self._replace_terms(
            [term for term in self.terms if term.features.source in (None, *sources)], self.intercept
        )
        names, source_outcome = np.unique(y), self.card.outcome
        if not source_outcome.classes:
            return lender
        if len(names) != len(source_outcome.classes):
            raise InputError(
                f"The lender has {len(source_outcome.classes)} classes, but y has {len(names)} values.",
                code="outcome-mismatch",
            )
        if names.dtype.kind in "biuf" or {*map(normalise_category, names)} != {
            *map(normalise_category, source_outcome.names)
        }:
            return lender
        is_reversed = len(names) == 2 and normalise_category(names[1]) != normalise_category(
            source_outcome.names[1]
        )
        return (
            lender.mix_outputs(-np.eye(1))
            if is_reversed
            else lender.match_outcome(create_class_outcome(names))
        )

    def _replace_terms(self, terms: list[ModelTerm], intercept: np.ndarray) -> SavedModel:
        return SavedModel(self.card, terms, intercept, self.calibration, self.references)

    def _is_classifier(self) -> bool:
        return bool(self.card.outcome.classes)

    def __sklearn_clone__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"SavedModel({self.card.method}: {', '.join(self.card.outcome.names)})"
