"""Removing the linear effects of confounds from features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from connembed.diagnosis.estimators.features import ColumnSelector
from connembed.diagnosis.preprocessing.adjustment import ColumnAdjuster, SelectedColumns
from connembed.diagnosis.preprocessing.covariates import Columns, CovariateEncoder, convert_column


@dataclass(frozen=True)
class LinearEffects:
    """Each feature's least-squares slopes on some covariates."""

    encoder: CovariateEncoder
    slopes: np.ndarray  # (variables, features)

    @classmethod
    def fit(cls, centred: np.ndarray, columns: Columns) -> Self:
        encoder = CovariateEncoder.fit(columns, len(centred))
        return cls(encoder, np.linalg.pinv(encoder.transform(columns, len(centred)), rtol=1e-8) @ centred)

    def compute_effects(self, columns: Columns, row_count: int) -> np.ndarray:
        """Return the (row_count, n_features) effects of the covariates in `columns`."""
        return self.encoder.transform(columns, row_count) @ self.slopes


class ConfoundRegressor(ColumnAdjuster):
    """Remove the linear effects of confounds from the features, with slopes from the training rows alone.

    The confounds are columns of `X`, so that they follow their rows through any cross-validation. They are
    dropped from the output. A missing confound, or a category that training lacked, adjusts nothing.

    Parameters
    ----------
    confounds : int, str or sequence of them, default=-1
        The columns to regress out, by position or by name. A column of text is categorical.
    categorical : int, str or sequence of them, default=None
        Further confounds, whose numbers are codes of categories, such as sites.
    passthrough : int, str or sequence of them, default=None
        Columns that reach the output unchanged, such as the age that a later step's rules read. A
        confound may be among them.

    Attributes
    ----------
    effects_ : LinearEffects
        Its `slopes` have the shape (n_variables, n_features).

    Notes
    -----
    Numbers are winsorised at the fifth value from each end, and a category needs five training rows.
    Otherwise a slope could belong to one participant.

    Follow it by a linear estimator only. A sparse or discrete feature carries the confound once it is
    adjusted, and a tree or a kernel can read it there (Hamdan et al. 2023, GigaScience 12, giad071).

    References
    ----------
    Snoek L. et al. (2019). How to control for confounds in decoding analyses of neuroimaging data.
    NeuroImage 184, 741-760.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> motion = rng.uniform(size=200)
    >>> X = np.column_stack([rng.normal(size=(200, 3)) + 5 * motion[:, None], motion])
    >>> cleaned = ConfoundRegressor(confounds=-1).fit_transform(X)
    >>> cleaned.shape, bool(abs(np.corrcoef(cleaned[:, 0], motion)[0, 1]) < 0.01)
    ((200, 3), True)
    """

    _dropped_parameters, _retained_parameters = ("confounds", "categorical"), ("passthrough",)

    def __init__(
        self,
        confounds: ColumnSelector = -1,
        *,
        categorical: ColumnSelector = None,
        passthrough: ColumnSelector = None,
    ) -> None:
        self.confounds = confounds
        self.categorical = categorical
        self.passthrough = passthrough

    def _fit_effects(self, centred: np.ndarray, columns: SelectedColumns) -> None:
        self.effects_ = LinearEffects.fit(centred, _collect_confounds(columns))

    def _remove_effects(self, centred: np.ndarray, columns: SelectedColumns) -> np.ndarray:
        return centred - self.effects_.compute_effects(_collect_confounds(columns), len(centred))


def _collect_confounds(columns: SelectedColumns) -> Columns:
    coded = {
        index: convert_column(column, categorical=True) for index, column in columns["categorical"].items()
    }
    return columns["confounds"] | coded
