"""Kernel ridge regression with fuzzy rules on covariates: the method `extended`, and the ridge baselines."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from connembed.diagnosis.estimators.features import ColumnSelector, Features
from connembed.diagnosis.estimators.fuzzy_kernel import FuzzyKernel, KernelPredictor, LinearKernel
from connembed.diagnosis.estimators.nested import (
    Hyperparameters,
    InnerCVProblem,
    NestedClassifier,
    NestedEstimator,
    NestedRegressor,
    SearchResult,
    validate_parameter_grid,
)
from connembed.diagnosis.estimators.partially_linear import fit_partially_linear
from connembed.diagnosis.estimators.ridge import RidgeFit
from connembed.diagnosis.estimators.transfer import apply_transfer
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder
from connembed.embedding.tsk.premises import compute_memberships, fit_rules, summarise_firing_strengths

_PARAMETER_DOCS = """
    Parameters
    ----------
    n_rules : int or sequence of int, default=(5, 1)
        Number of fuzzy rules. Without a `premise` there is one rule, whatever this says.
    alpha : float or sequence of float, default=(0.35, 2.0, 0.05)
        The ridge penalty, for a kernel that is scaled to a variance of one.
    premise : int, str or sequence of them, default=None
        The premise variables, such as age, as columns of `X` by index or by name. They are not used
        as features.
    width : float or sequence of float, default=8.0
        Width of the rules for each premise variable, as a multiple of their members' variance.
    fuzzifier : float, default=2.0
        The exponent of fuzzy c-means, above 1.
    blocks : sequence of int, default=None
        The number of features in each block of `X`, such as each atlas. Each block gets its own kernel.
    block_weights : sequence of float, default=None
        The weight of each block's kernel. By default it is the square root of the block's size, which for
        connectivity is in proportion to the number of regions.
    cv : int, default=5
        Number of inner folds.
    random_state : int, RandomState instance or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict
        The hyperparameters that the inner folds selected.
    validation_outputs_ : ndarray of shape (n_samples, n_outputs)
        Each training row's raw output from the inner fold that left it out.

    Notes
    -----
    Where a parameter holds several values, the inner folds choose among them. The first is selected unless
    another scores about one standard error higher. Up to 2,500 rows the inner folds are solved in closed
    form. Beyond that, conjugate gradients are used, and no kernel matrix is stored.

    References
    ----------
    Takagi T. and Sugeno M. (1985). Fuzzy identification of systems and its applications to modeling and
    control. IEEE Transactions on Systems, Man, and Cybernetics 15, 116-132.
"""


class _RidgeCandidate(NamedTuple):
    kernel: FuzzyKernel
    fit: RidgeFit
    transfer_weights: np.ndarray | None
    hyperparameters: Hyperparameters


class _BaseFuzzyRidge(NestedEstimator):
    def __init__(
        self,
        n_rules: int | Sequence[int] = (5, 1),
        *,
        alpha: float | Sequence[float] = (0.35, 2.0, 0.05),
        premise: ColumnSelector = None,
        width: float | Sequence[float] = 8.0,
        fuzzifier: float = 2.0,
        blocks: Sequence[int] | None = None,
        block_weights: ArrayLike | None = None,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.n_rules = n_rules
        self.alpha = alpha
        self.premise = premise
        self.width = width
        self.fuzzifier = fuzzifier
        self.blocks = blocks
        self.block_weights = block_weights
        self.cv = cv
        self.random_state = random_state

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        if features.covariate_groups:
            return fit_partially_linear(features, problem, self._fit_kernel_ridge)
        predictor, validation_outputs, hyperparameters = self._fit_kernel_ridge(features, problem)
        return SearchResult(predictor, validation_outputs[:, 0], hyperparameters)

    def _fit_kernel_ridge(
        self, features: Features, problem: InnerCVProblem
    ) -> tuple[KernelPredictor, np.ndarray, Hyperparameters]:
        candidates = list(self._iter_candidates(features, problem))
        scores = np.array(
            [problem.score_outputs(candidate.fit.validation_outputs) for candidate in candidates]
        )
        scores[0] += problem.outcome.compute_selection_margin(scores[0], len(features))
        selected = [candidates[index] for index in scores.argmax(axis=0)]
        predictor = KernelPredictor(
            [candidate.kernel for candidate in selected],
            np.stack(
                [candidate.fit.dual_weights[:, column] for column, candidate in enumerate(selected)], axis=1
            ),
            np.array([candidate.fit.intercept[column] for column, candidate in enumerate(selected)]),
            None
            if features.source_outputs is None
            else np.array([candidate.transfer_weights[column] for column, candidate in enumerate(selected)]),
        )
        validation_outputs = np.stack(
            [candidate.fit.validation_outputs[:, column] for column, candidate in enumerate(selected)], axis=1
        )
        return predictor, validation_outputs, selected[0].hyperparameters

    def _iter_candidates(self, features: Features, problem: InnerCVProblem) -> Iterator[_RidgeCandidate]:
        alphas, targets, source_outputs = (
            validate_parameter_grid(self.alpha, "alpha"),
            problem.targets,
            features.source_outputs,
        )
        target_columns = (
            targets if source_outputs is None else np.concatenate([targets, source_outputs[:, None]], axis=1)
        )
        for kernel, kernel_parameters in self._iter_kernels(features):
            fits = kernel.fit(
                alphas, target_columns.reshape(len(target_columns), -1), problem.validation_folds
            )
            for alpha, flat_fit in zip(alphas, fits, strict=True):
                fit = RidgeFit(
                    *(array.reshape(*array.shape[:-1], *target_columns.shape[1:]) for array in flat_fit)
                )
                hyperparameters = {
                    "rules": kernel.firing_strengths.shape[1],
                    "penalty": alpha,
                    **summarise_firing_strengths(kernel.firing_strengths),
                    **kernel_parameters,
                }
                transfer_weights = None
                if source_outputs is not None:
                    fit, transfer_weights = apply_transfer(
                        fit, targets, source_outputs, features.source_correlation, problem.validation_folds
                    )
                    standardised_weights = (
                        transfer_weights[0] * source_outputs.std(axis=0) / targets[:, 0].std(axis=0)
                    )
                    hyperparameters["borrowed"] = standardised_weights.mean()
                yield _RidgeCandidate(kernel, fit, transfer_weights, hyperparameters)

    def _iter_kernels(self, features: Features) -> Iterator[tuple[FuzzyKernel, Hyperparameters]]:
        rule_counts, widths = (
            validate_parameter_grid(self.n_rules, "n_rules", integer=True),
            validate_parameter_grid(self.width, "width"),
        )
        (fuzzifier,) = validate_parameter_grid([self.fuzzifier], "fuzzifier", minimum=1)
        encoder = CovariateEncoder.fit(features.premises, len(features))
        premises = encoder.transform(features.premises, len(features))
        rule_sets = []
        for rule_count in rule_counts if premises.size else [1]:
            memberships = compute_memberships(premises, rule_count, fuzzifier)
            rule_sets += [
                fit_rules(premises, memberships, width, fuzzifier)
                for width in widths[: None if rule_count > 1 else 1]
            ]
        weight_candidates = self._get_block_weight_candidates(features)
        for block_weights in weight_candidates:
            linear_kernel = LinearKernel([block.training for block in features.blocks], block_weights)
            kernel_parameters: Hyperparameters = {}
            if len(weight_candidates) > 1:
                kernel_parameters["block_weights"] = " ".join(
                    f"{fraction:.2g}" for fraction in block_weights / block_weights.sum()
                )
            for rules in rule_sets:
                yield FuzzyKernel(linear_kernel, encoder, rules, premises), kernel_parameters

    def _get_block_weight_candidates(self, features: Features) -> np.ndarray:
        if self.block_weights is not None:
            weights = np.array([validate_parameter_grid(self.block_weights, "block_weights")], float)
            if weights.size != len(features.blocks):
                raise ValueError(
                    f"block_weights has {weights.size} values for {len(features.blocks)} block(s)."
                )
            return weights
        if features.block_weight_candidates is not None:
            return features.block_weight_candidates
        return np.sqrt([[block.shape[1] for block in features.blocks]])


class FuzzyRidgeClassifier(NestedClassifier, _BaseFuzzyRidge):
    __doc__ = f"""Kernel ridge classification whose weights vary smoothly with age or other covariates.

    It does no dimensionality reduction. Several classes are each fitted against the rest, and the
    probabilities are Platt's, from the inner folds. This is the workflow's method `extended`.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, age = np.arange(100) % 2, rng.uniform(8, 40, 100)
    >>> X = np.column_stack([rng.normal(size=(100, 50)) + y[:, None], age])
    >>> FuzzyRidgeClassifier(premise=-1).fit(X[:80], y[:80]).score(X[80:], y[80:])
    1.0
    """


class FuzzyRidgeRegressor(NestedRegressor, _BaseFuzzyRidge):
    __doc__ = f"""Kernel ridge regression whose weights vary smoothly with age or other covariates.

    The inner folds select the hyperparameters by correlation with `y`, and rescale the predictions to undo
    the penalty's shrinkage. This is the workflow's method `extended`, for a continuous outcome.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y = rng.uniform(8, 40, 100)
    >>> X = rng.normal(size=(100, 50)) + y[:, None] / 10
    >>> FuzzyRidgeRegressor().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.9
    True
    """
