"""The base class of ComBat and confound regression, which adjust features for other columns of X."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from connembed.core.blocks import Block
from connembed.diagnosis.estimators.features import ColumnSelector, find_column_indices, split_columns

type SelectedColumns = dict[str, dict[str, np.ndarray]]  # by parameter name, and then by column index


class ColumnAdjuster(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, ABC):
    """A subclass names the parameters whose columns it drops from the output, and those that it keeps."""

    _dropped_parameters: tuple[str, ...]
    _retained_parameters: tuple[str, ...]

    def fit(self, X: Any, y: object = None) -> Self:
        """Fit on the training rows. `y` is ignored, so the outcome cannot leak into the features."""
        values, columns = split_columns(self, X, True, **self._get_selectors())
        block = Block(values)
        self.mean_ = block.training.mean
        self._fit_effects(block.subtract_mean(self.mean_), columns)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the adjusted features and the retained columns, in the order of `X`. NaN stays NaN."""
        check_is_fitted(self, "mean_")
        values, columns = split_columns(self, X, False, **self._get_selectors())
        adjusted = self._remove_effects(values - self.mean_, columns) + self.mean_
        retained = {
            index: column for name in self._retained_parameters for index, column in columns[name].items()
        }
        if not retained:
            return adjusted
        output_indices = self._get_output_indices()
        output = np.empty((len(values), len(output_indices)), np.result_type(adjusted, *retained.values()))
        output[:, [str(index) not in retained for index in output_indices]] = adjusted
        for index, column in retained.items():
            output[:, output_indices.index(int(index))] = column
        return output

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return super().get_feature_names_out(input_features)[self._get_output_indices()]

    def _get_selectors(self) -> dict[str, ColumnSelector]:
        return {name: getattr(self, name) for name in (*self._dropped_parameters, *self._retained_parameters)}

    def _get_output_indices(self) -> list[int]:
        dropped, retained = (
            {index for name in names for index in find_column_indices(self, getattr(self, name), name)}
            for names in (self._dropped_parameters, self._retained_parameters)
        )
        return [index for index in range(self.n_features_in_) if index in retained or index not in dropped]

    @abstractmethod
    def _fit_effects(self, centred: np.ndarray, columns: SelectedColumns) -> None:
        """Set `effects_` from the `centred` training features."""

    @abstractmethod
    def _remove_effects(self, centred: np.ndarray, columns: SelectedColumns) -> np.ndarray:
        """Return the `centred` features without the fitted effects."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
