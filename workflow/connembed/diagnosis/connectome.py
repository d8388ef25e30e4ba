"""A whole method as one estimator: from participants' region series and covariates to their scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.core.blocks import Block
from connembed.diagnosis.estimators.cpm import CPMClassifier, CPMRegressor
from connembed.diagnosis.estimators.features import Features
from connembed.diagnosis.estimators.fuzzy_ridge import FuzzyRidgeClassifier, FuzzyRidgeRegressor
from connembed.diagnosis.estimators.nested import NestedEstimator
from connembed.diagnosis.estimators.scoring import ParticipantScorer
from connembed.diagnosis.estimators.transfer import SourceModelEstimator
from connembed.diagnosis.estimators.tsk_svm import TSKClassifier, TSKRegressor
from connembed.diagnosis.estimators.tuned import TunedClassifier, TunedRegressor
from connembed.diagnosis.persistence.saved_model import ModelTerm, SavedModel
from connembed.diagnosis.preprocessing.confound_leakage import is_linear_estimator
from connembed.diagnosis.preprocessing.covariate_basis import CovariateBasis
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder
from connembed.diagnosis.preprocessing.feature_map import FeatureMap
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.errors import InputError

TABLE_KERNEL_FRACTIONS = (0.05, 0.3, 0.002)  # relative to connectivity; the inner folds select one
# These cannot read the features' variance, so a scan's windows may be averaged.
_LINEAR_ESTIMATORS = (
    FuzzyRidgeClassifier,
    FuzzyRidgeRegressor,
    CPMClassifier,
    CPMRegressor,
    SourceModelEstimator,
)


class ConnectomeModel(ParticipantScorer):
    """Connectivity, harmonisation, confound regression and a final estimator, fitted together.

    Every method of the workflow is one of these. `X` is a list with one array of shape
    (n_volumes, n_regions) for each participant. For more than that, it is a DataFrame or a dict, in which an
    atlas's entry holds such arrays, a table's entry holds one vector a row, and a covariate such as
    "age" or "site" holds one value a row.

    Scan length and missing regions are equalised within each "site", or among all scans if `X` has no site.

    Parameters
    ----------
    estimator : estimator instance
        One of the classifiers or regressors `FuzzyRidge...`, `TSK...`, `CPM...` and `Tuned...`.
    views : sequence of str, default=("log",)
        The kinds of `Connectivity`. Each view of each atlas is one block of features.
    atlases, tables : sequence of str, default=None
        Those to use. By default, all that `X` has.
    covariates : sequence of str, default=()
        Covariates that serve as predictors, as in `confounds-only` and `combined`. `FuzzyRidge...` fits their
        non-linear effects and interactions, and adds the part of the other features that they do not explain.
    premise : sequence of str, default=()
        The covariates that the fuzzy rules read.
    harmonise : bool, default=False
        Remove the effects of the covariate "site" by ComBat.
    preserve : sequence of str, default=()
        The covariates whose effects ComBat preserves.
    regress : sequence of str, default=()
        The covariates to regress out of the features. This and `harmonise` are refused with a non-linear
        `Tuned...` estimator, and with `TSK...` on tables, which could read the confounds from the adjustment.
        For the same reason, both drop a table's sparse columns.
    lender : SavedModel, default=None
        A model to borrow from, as `load_model` gives it. Only the atlases that `X` also has are used. If `y`
        holds the lender's class names, they are matched by name, and otherwise by their order.
    min_category_size : int, default=1
        A category of `covariates` with fewer training rows gets no weight. `save_model` raises it to 5,
        because such a weight would reveal those participants' outcomes.

    Attributes
    ----------
    estimator_ : estimator instance
        The fitted final estimator. Its `best_params_` holds what the inner folds chose.

    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(40) % 2
    >>> series = [rng.normal(size=(100, 8)) + label * rng.normal(size=(100, 1)) for label in y]
    >>> X = {"toy": series, "age": rng.uniform(8, 40, 40)}
    >>> extended = ConnectomeModel(FuzzyRidgeClassifier(), premise=["age"]).fit(X, y)
    >>> extended.predict(X)[:4]
    array([0, 1, 0, 1])
    """

    def __init__(
        self,
        estimator: NestedEstimator,
        *,
        views: Sequence[str] = ("log",),
        atlases: Sequence[str] | None = None,
        tables: Sequence[str] | None = None,
        covariates: Sequence[str] = (),
        premise: Sequence[str] = (),
        harmonise: bool = False,
        preserve: Sequence[str] = (),
        regress: Sequence[str] = (),
        lender: SavedModel | None = None,
        min_category_size: int = 1,
    ) -> None:
        self.estimator = estimator
        self.views = views
        self.atlases = atlases
        self.tables = tables
        self.covariates = covariates
        self.premise = premise
        self.harmonise = harmonise
        self.preserve = preserve
        self.regress = regress
        self.lender = lender
        self.min_category_size = min_category_size

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit all steps. Rows that share a value of `groups` stay in one inner fold."""
        sample = self.prepare_input(X)
        features = self.fit_features(sample, y)
        self.estimator_ = clone(self.estimator).fit(
            features, y, groups, sample.get_covariates(["site"]).get("site")
        )
        self.outcome_, self.calibration_ = self.estimator_.outcome_, self.estimator_.calibration_
        if is_classifier(self.estimator_):
            self.classes_ = self.estimator_.classes_
        return self

    def compute_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        sample = self.prepare_input(X)
        self._check_parameters(sample)
        return self.estimator_.compute_outputs(self.compute_features(sample))

    def prepare_input(self, X: Any) -> ModelInput:
        """Return `X` in the form that `fit_features` and `compute_features` take."""
        return ModelInput.from_data(
            X, self.atlases or (list(self.lender.card.atlases) if self.lender else None)
        )

    def equalise_sample(self, sample: ModelInput) -> ModelInput:
        """Return the training `sample` with each atlas that the model or its lender reads equalised."""
        atlases = [*self._get_atlases(sample), *(self.lender.card.atlases if self.lender else ())]
        is_linear = isinstance(self.estimator, _LINEAR_ESTIMATORS)
        return sample.equalise_atlases(dict.fromkeys(atlases, Equalisation(average_windows=is_linear)))

    def fit_features(self, sample: ModelInput, y: ArrayLike) -> Features:
        """Fit every step before the final estimator, and return its input."""
        self._check_parameters(sample)
        sample, atlases = self.equalise_sample(sample), self._get_atlases(sample)
        self.equalisations_ = {
            name: atlas.equalisation for name, atlas in sample.atlases.items() if atlas.equalisation
        }
        tables = list(sample.tables if self.tables is None else self.tables)
        sources = [(atlas, view) for atlas in atlases for view in self.views] + [
            (table, TABLE_VIEW) for table in tables
        ]
        if self.harmonise or self.regress:
            self._check_adjustment(tables)
        fitted = [
            FeatureMap.fit(sample, *pair, self.harmonise, self.preserve, self.regress) for pair in sources
        ]
        if self.covariates:
            covariates = self._fit_covariate_map(sample)
            fitted.append((covariates, covariates.transform(sample)))
        if not fitted:
            raise InputError("X has no atlas or table, and `covariates` is empty.", code="no-features")
        self.maps_ = [feature_map for feature_map, _ in fitted]
        self.regions_ = {atlas: sample.atlases[atlas].region_count for atlas in atlases}
        self.lender_ = self.lender.adapt_to_input(sample, y) if self.lender else None
        return self._assemble_features(sample, [block for _, block in fitted])

    def compute_features(self, sample: ModelInput) -> Features:
        """Return the final estimator's input for the new rows in `sample`."""
        sample.check_region_counts(self.regions_)
        sample = sample.equalise_atlases(self.equalisations_)
        return self._assemble_features(sample, [feature_map.transform(sample) for feature_map in self.maps_])

    def build_terms(self) -> tuple[list[ModelTerm], np.ndarray]:
        """Return the fitted model as additive terms, including the lender's, and an intercept."""
        weights = self.estimator_.predictor_.to_weights()
        if weights is None:
            raise InputError(
                "Only the built-in estimators can be saved, since nothing is pickled.",
                code="unsavable-estimator",
            )
        terms, intercept = list(map(ModelTerm, self.maps_, weights.terms, strict=True)), weights.intercept
        if self.lender_ and weights.transfer_weights is not None:
            source_model = self.lender_.mix_outputs(np.diag(weights.transfer_weights))
            terms, intercept = terms + source_model.terms, intercept + source_model.intercept
        return terms, intercept

    def _fit_covariate_map(self, sample: ModelInput) -> FeatureMap:
        columns, basis = sample.get_covariates(self.covariates), None
        if isinstance(self.estimator, FuzzyRidgeClassifier | FuzzyRidgeRegressor):
            basis = CovariateBasis.fit(columns, self.min_category_size)
            columns = sample.get_covariates(
                [column.name for column in basis.columns if column.name not in ACQUISITION_COVARIATES]
            )
        return FeatureMap(encoder=CovariateEncoder.fit(columns, len(sample)), basis=basis)

    def _get_atlases(self, sample: ModelInput) -> list[str]:
        return list(sample.atlases if self.atlases is None else self.atlases) if self.views else []

    def _assemble_features(self, sample: ModelInput, blocks: list[Block]) -> Features:
        basis = self.maps_[-1].basis
        features = Features(
            blocks,
            sample.get_covariates(self.premise),
            self._compute_block_weightings(blocks[:-1] if basis else blocks),
            covariate_groups=basis.groups if basis else None,
        )
        if not self.lender_:
            return features
        source_outputs = sample.compute_cached(self.lender, self.lender_.compute_outputs)
        return replace(features, source_outputs=source_outputs, source_correlation=self.lender_.card.skill)

    def _compute_block_weightings(self, blocks: list[Block]) -> np.ndarray:
        """Return candidate kernel weights, in which an atlas's is proportional to its region count."""
        region_counts = np.array(
            [self.regions_.get(feature_map.source or "", 0) for feature_map in self.maps_[: len(blocks)]],
            float,
        )
        table_weights = np.where(region_counts, 0, np.sqrt([max(block.shape[1], 1) for block in blocks]))
        if not (region_counts.any() and table_weights.any()):
            return (region_counts + table_weights)[None]
        return np.array(
            [
                (1 - fraction) * region_counts / region_counts.sum()
                + fraction * table_weights / table_weights.sum()
                for fraction in TABLE_KERNEL_FRACTIONS
            ]
        )

    def _check_adjustment(self, tables: Sequence[str]) -> None:
        """Raise InputError if the estimator could read the confounds from the adjusted features."""
        estimator = self.estimator
        is_safe = not (tables and isinstance(estimator, TSKClassifier | TSKRegressor))
        if isinstance(estimator, TunedClassifier | TunedRegressor):
            is_safe = is_linear_estimator(estimator.estimator, estimator.param_grid)
            estimator = estimator.estimator
        if not is_safe:
            raise InputError(
                f"`regress` and `harmonise` leak the confounds into sparse or discrete features, where the "
                f"non-linear {type(estimator).__name__} can read them.",
                code="confound-leakage",
                hint="Use a linear estimator, or no adjustment.",
            )

    def _check_parameters(self, sample: ModelInput) -> None:
        if not isinstance(self.estimator, NestedEstimator):
            raise TypeError(f"Wrap {type(self.estimator).__name__} in TunedClassifier or TunedRegressor.")
        if self.lender and not isinstance(
            self.estimator, FuzzyRidgeClassifier | FuzzyRidgeRegressor | SourceModelEstimator
        ):
            raise InputError(
                f"{type(self.estimator).__name__} cannot borrow from a `lender`.",
                code="lender-unsupported",
                hint="Use FuzzyRidgeClassifier or FuzzyRidgeRegressor.",
            )
        columns = [*self.covariates, *self.premise, *self.preserve, *self.regress]
        for kind, requested, available in (
            ("view", self.views, VIEWS),
            ("atlas", self.atlases or (), sample.atlases),
            ("covariate", [*columns, "site"] if self.harmonise else columns, sample.all_columns),
        ):
            if unknown := [name for name in requested if name not in available]:
                raise InputError(
                    f"There is no {kind} {unknown[0]!r}.",
                    code=f"unknown-{kind}",
                    hint=f"Give a list from: {', '.join(available)}.",
                )

    def _is_classifier(self) -> bool:
        return is_classifier(self.estimator)
