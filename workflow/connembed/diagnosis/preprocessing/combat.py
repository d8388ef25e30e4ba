"""ComBat (Johnson et al. 2007): each site's shift and scale in each feature, shrunk by empirical Bayes."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from connembed.diagnosis.estimators.features import ColumnSelector
from connembed.diagnosis.preprocessing.adjustment import ColumnAdjuster, SelectedColumns
from connembed.diagnosis.preprocessing.confounds import LinearEffects
from connembed.diagnosis.preprocessing.covariates import (
    MIN_CATEGORY_SIZE,
    Columns,
    CovariateEncoder,
    normalise_levels,
)
from connembed.errors import InputError


@dataclass(frozen=True)
class SiteEffects:
    """Rows from a site with fewer than `MIN_CATEGORY_SIZE` training rows are not adjusted."""

    sites: list[str]
    shifts: np.ndarray  # (sites, features)
    scales: np.ndarray  # (sites, features)
    preserved: LinearEffects | None = None

    @classmethod
    def fit(cls, centred: np.ndarray, site: np.ndarray, covariates: Columns) -> Self:
        row_sites = normalise_levels(site)
        sites = [
            name for name, size in Counter(row_sites.tolist()).items() if name and size >= MIN_CATEGORY_SIZE
        ]
        site_masks = [row_sites == name for name in sites]
        shifts, scales = np.zeros((len(sites), centred.shape[1])), np.ones((len(sites), centred.shape[1]))
        if not sites:
            return cls(sites, shifts, scales)
        preserved = _fit_within_site_effects(centred, site_masks, covariates) if covariates else None
        if preserved:
            centred = centred - preserved.compute_effects(covariates, len(centred))
        variances = np.array([centred[rows].var(axis=0) for rows in site_masks])
        pooled = np.average(variances, axis=0, weights=[rows.sum() for rows in site_masks])
        varies = pooled > 1e-12 * pooled.max()
        pooled_sd = np.sqrt(pooled[varies])
        for i, rows in enumerate(site_masks if varies.any() else []):
            means = centred[rows].mean(axis=0)[varies] / pooled_sd
            shift, variance = _shrink_estimates(means, variances[i, varies] / pooled_sd**2, rows.sum())
            shifts[i, varies], scales[i, varies] = shift * pooled_sd, np.sqrt(variance)
        return cls(sites, shifts, scales, preserved)

    def remove_from(self, centred: np.ndarray, site: np.ndarray, covariates: Columns) -> np.ndarray:
        preserved_effects = self.preserved.compute_effects(covariates, len(centred)) if self.preserved else 0
        values, row_sites = centred - preserved_effects, normalise_levels(site, self.sites)
        for name, shift, scale in zip(self.sites, self.shifts, self.scales, strict=True):
            values[row_sites == name] = (values[row_sites == name] - shift) / scale
        values += preserved_effects
        return values


def _fit_within_site_effects(
    centred: np.ndarray, site_masks: list[np.ndarray], columns: Columns
) -> LinearEffects:
    encoder = CovariateEncoder.fit(columns, len(centred))
    design = encoder.transform(columns, len(centred))
    within = np.zeros_like(design)
    for rows in site_masks:
        within[rows] = design[rows] - design[rows].mean(axis=0)
    within[np.abs(within) < 1e-12] = 0  # a covariate that is constant in every site
    return LinearEffects(encoder, np.linalg.pinv(within, rtol=1e-8) @ centred)


def _shrink_estimates(
    means: np.ndarray, variances: np.ndarray, site_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior means under a normal prior on the shifts and an inverse-gamma on the variances."""
    variance = unbiased = variances * site_size / (site_size - 1) + 1e-12
    if len(means) < 2:  # one feature has no others to be shrunk towards
        return means, unbiased
    prior_mean, prior_variance = means.mean(), means.var(ddof=1)
    shape = 2 + unbiased.mean() ** 2 / (unbiased.var(ddof=1) + 1e-12)
    rate = unbiased.mean() * (shape - 1)
    for _ in range(20):
        shift = (site_size * prior_variance * means + variance * prior_mean) / (
            site_size * prior_variance + variance
        )
        variance = (rate + site_size * (variances + (means - shift) ** 2) / 2) / (site_size / 2 + shape - 1)
    return shift, variance


class ComBat(ColumnAdjuster):
    """Remove site effects from the features, as estimated on the training rows alone.

    The site is a column of `X`, so that it follows its rows through any cross-validation. It is dropped from
    the output. A row from a site with under five training rows, or with none, is left as it is. The
    outcome is never used: preserving it would put each test participant's label into their features.
    Like `ConfoundRegressor`, it should be followed by a linear estimator only.

    Parameters
    ----------
    site : int or str, default=-1
        The column that names each row's site, by position or by name. It may hold text or codes.
    covariates : int, str or sequence of them, default=None
        Columns, such as age, whose effects are preserved. They reach the output unchanged.
    passthrough : int, str or sequence of them, default=None
        Other columns that reach the output unchanged.

    Attributes
    ----------
    effects_ : SiteEffects
        Its `shifts` and `scales` have the shape (n_sites, n_features).

    References
    ----------
    Johnson W. E. et al. (2007). Adjusting batch effects in microarray expression data using empirical Bayes
    methods. Biostatistics 8, 118-127.

    Fortin J.-P. et al. (2018). Harmonization of cortical thickness measurements across scanners and sites.
    NeuroImage 167, 104-120.

    Examples
    --------
    >>> site = np.arange(200) % 2
    >>> X = np.column_stack([np.random.default_rng(0).normal(size=(200, 50)) + 3 * site[:, None], site])
    >>> harmonised = ComBat(site=-1).fit_transform(X)
    >>> bool(abs(harmonised[::2].mean() - harmonised[1::2].mean()) < 0.01)
    True
    """

    _dropped_parameters, _retained_parameters = ("site",), ("covariates", "passthrough")

    def __init__(
        self, site: int | str = -1, *, covariates: ColumnSelector = None, passthrough: ColumnSelector = None
    ) -> None:
        self.site = site
        self.covariates = covariates
        self.passthrough = passthrough

    def _fit_effects(self, centred: np.ndarray, columns: SelectedColumns) -> None:
        if len(columns["site"]) != 1:
            raise InputError(f"site must name one column, got {self.site!r}.", code="invalid-parameter")
        (site,) = columns["site"].values()
        self.effects_ = SiteEffects.fit(centred, site, columns["covariates"])

    def _remove_effects(self, centred: np.ndarray, columns: SelectedColumns) -> np.ndarray:
        (site,) = columns["site"].values()
        return self.effects_.remove_from(centred, site, columns["covariates"])
