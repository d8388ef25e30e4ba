"""The input of the estimators: feature blocks and premise covariates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from connembed.core.blocks import Block
from connembed.diagnosis.preprocessing.covariate_basis import FeatureGroups
from connembed.diagnosis.preprocessing.covariates import Columns, convert_column

type ColumnSelector = int | str | Sequence[int | str] | None  # columns of X, by index or by name
_ARRAY_CHECKS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


@dataclass(frozen=True)
class Features:
    """An estimator's input, already split into blocks. The workflow passes it instead of an array.

    Each row of `block_weight_candidates` is a weighting of the blocks that the inner folds may select.
    `source_outputs` holds the (n, n_outputs) outputs of a source model for transfer learning, and
    `source_correlation` is their correlation with the outcome in the source cohort. With `covariate_groups`,
    the last block is a covariate basis, which `block_weight_candidates` excludes.
    """

    blocks: list[Block]
    premises: Columns = field(default_factory=dict)
    block_weight_candidates: np.ndarray | None = None
    source_outputs: np.ndarray | None = None
    source_correlation: float = 0.0
    covariate_groups: FeatureGroups | None = None

    def __len__(self) -> int:
        return len(self.blocks[0])

    def stack_centred(self, means: Iterable[np.ndarray]) -> np.ndarray:
        """Return the concatenated blocks minus their `means`, with zero for a missing value."""
        return np.hstack(
            [
                block.subtract_mean(mean, dtype=block.matrix.dtype)
                for block, mean in zip(self.blocks, means, strict=True)
            ]
        )


def find_column_indices(estimator: BaseEstimator, selector: ColumnSelector, parameter_name: str) -> list[int]:
    """Return the index of each column of `selector` in the X that `estimator` was fitted on."""
    requested_columns = [] if selector is None else np.atleast_1d(np.array(selector, object)).tolist()
    feature_names, feature_count = list(getattr(estimator, "feature_names_in_", [])), estimator.n_features_in_
    for column in requested_columns:
        if not (
            -feature_count <= column < feature_count
            if isinstance(column, Integral)
            else column in feature_names
        ):
            raise ValueError(
                f"{parameter_name} names the column {column!r}, which is not in X. "
                f"X has {feature_count} columns, and only a DataFrame has column names."
            )
    return [
        feature_names.index(column) if isinstance(column, str) else int(column) % feature_count
        for column in requested_columns
    ]


def split_columns(
    estimator: BaseEstimator, X: Any, reset: bool, **selectors: ColumnSelector
) -> tuple[np.ndarray, dict[str, dict[str, np.ndarray]]]:
    """Validate `X`, and separate the columns of `selectors` from the features.

    Returns the feature matrix and, for each selector, its columns keyed by their index as a string.
    """
    if all(selector is None or np.size(selector) == 0 for selector in selectors.values()):
        values = validate_data(estimator, X, reset=reset, **_ARRAY_CHECKS)
        return values, {name: {} for name in selectors}
    table = X if hasattr(X, "iloc") else check_array(X, dtype=None, ensure_all_finite=False)
    validate_data(estimator, table, reset=reset, skip_check_array=True)
    indexer = getattr(table, "iloc", table)
    selected_indices = {
        name: find_column_indices(estimator, selector, name) for name, selector in selectors.items()
    }
    feature_indices = np.setdiff1d(
        np.arange(table.shape[1]), [index for indices in selected_indices.values() for index in indices]
    )
    if not len(feature_indices):
        raise ValueError(
            f"X has {table.shape[1]} feature(s), all selected by {' or '.join(selectors)}. None remain."
        )
    is_contiguous = (
        feature_indices[-1] - feature_indices[0] == len(feature_indices) - 1
    )  # a slice avoids a copy
    values = check_array(
        indexer[:, slice(feature_indices[0], feature_indices[-1] + 1) if is_contiguous else feature_indices],
        **_ARRAY_CHECKS,
    )
    return values, {
        name: {str(index): convert_column(indexer[:, index]) for index in indices}
        for name, indices in selected_indices.items()
    }


def split_blocks(values: np.ndarray, block_sizes: Sequence[int] | None) -> list[Block]:
    if block_sizes is None:
        return [Block(values)]
    if min(block_sizes, default=0) < 1 or sum(block_sizes) != values.shape[1]:
        raise ValueError(
            f"blocks must be positive and add up to the {values.shape[1]} features, got {block_sizes}."
        )
    return [Block(block_values) for block_values in np.split(values, np.cumsum(block_sizes)[:-1], axis=1)]
