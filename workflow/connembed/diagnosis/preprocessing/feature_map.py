"""The fitted transformation from a `ModelInput` to one block of features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core.blocks import Block
from connembed.diagnosis.preprocessing.combat import SiteEffects
from connembed.diagnosis.preprocessing.confound_leakage import find_sparse_columns
from connembed.diagnosis.preprocessing.confounds import LinearEffects
from connembed.diagnosis.preprocessing.covariate_basis import CovariateBasis
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder
from connembed.diagnosis.preprocessing.model_input import ModelInput


@dataclass(frozen=True)
class FeatureMap:
    """One view of one atlas, or a table; without a `source`, the covariates, by `basis` or else `encoder`.

    With a `mean`, the features are centred, divided by `scale`, harmonised and adjusted for confounds, as far
    as those fields are set. `order` holds the index in the input of each of the model's regions.
    """

    source: str | None = None
    view: str | None = None
    order: np.ndarray | None = None
    fitted_state: np.ndarray | None = None
    encoder: CovariateEncoder | None = None
    mean: np.ndarray | None = None
    scale: np.ndarray | None = None
    site_effects: SiteEffects | None = None
    confound_effects: LinearEffects | None = None
    basis: CovariateBasis | None = None

    @classmethod
    def fit(
        cls,
        sample: ModelInput,
        source: str,
        view: str,
        harmonise: bool,
        preserve: Sequence[str],
        regress: Sequence[str],
    ) -> tuple[Self, Block]:
        """Return the map and the training features. An adjusted table's sparse columns become zero."""
        is_stateful = view != TABLE_VIEW and VIEWS[view].fit
        fitted_state = VIEWS[view].fit_state(sample.load_recordings(source)) if is_stateful else None
        fitted, block = (
            cls(source, view, fitted_state=fitted_state),
            sample.compute_block(source, view, fitted_state),
        )
        if not (harmonise or regress or view == TABLE_VIEW):
            return fitted, block
        fitted = replace(fitted, mean=block.training.mean)
        if view == TABLE_VIEW:  # the columns have arbitrary units
            standard_deviation = block.subtract_mean(block.training.mean).std(axis=0)
            retained_mask = standard_deviation > 1e-9 * np.abs(block.training.mean)
            if harmonise or regress:
                retained_mask &= ~find_sparse_columns(block.to_array())
            fitted = replace(fitted, scale=np.where(retained_mask, standard_deviation, np.inf))
        if harmonise:
            site = sample.get_covariates(["site"])["site"]
            effects = SiteEffects.fit(
                fitted._adjust_features(block, sample), site, sample.get_covariates(preserve)
            )
            fitted = replace(fitted, site_effects=effects)
        if regress:
            slopes = LinearEffects.fit(fitted._adjust_features(block, sample), sample.get_covariates(regress))
            fitted = replace(fitted, confound_effects=slopes)
        return fitted, Block(fitted._adjust_features(block, sample))

    @property
    def encoders(self) -> list[CovariateEncoder]:
        """The encoders of every covariate that the map reads."""
        effects = (self.confound_effects, self.site_effects and self.site_effects.preserved)
        return [encoder for encoder in (self.encoder, *(part.encoder for part in effects if part)) if encoder]

    def transform(self, sample: ModelInput) -> Block:
        """Return the features of `sample`. No row depends on another."""
        if covariate_map := self.basis or self.encoder:
            return Block(covariate_map.transform(sample.get_covariates(), len(sample)))
        assert self.source and self.view
        if self.order is not None:
            sample = sample.reorder_regions(self.source, self.order)
        block = sample.compute_block(self.source, self.view, self.fitted_state)
        return block if self.mean is None else Block(self._adjust_features(block, sample))

    def _adjust_features(self, block: Block, sample: ModelInput) -> np.ndarray:
        values, columns = block.to_array(), sample.get_covariates()
        values -= self.mean
        if self.scale is not None:
            values /= self.scale
        if self.site_effects:
            values = self.site_effects.remove_from(
                values, columns.get("site", np.full(len(sample), None)), columns
            )
        if self.confound_effects:
            values -= self.confound_effects.compute_effects(columns, len(sample))
        values[np.isnan(values)] = 0
        return values
