"""The method `paper`: a TSK embedding of each view, followed by a multi-kernel SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from connembed.diagnosis.estimators.embedding_search import EmbeddingChoice, EmbeddingSearch, ViewEmbedding
from connembed.diagnosis.estimators.features import ColumnSelector, Features
from connembed.diagnosis.estimators.kernel_search import MultiKernelFit, search_kernels
from connembed.diagnosis.estimators.nested import (
    InnerCVProblem,
    NestedClassifier,
    NestedEstimator,
    NestedRegressor,
    SearchResult,
    validate_parameter_grid,
)
from connembed.diagnosis.estimators.weights import ModelWeights
from connembed.embedding.tsk.transformer import TSKEmbedding

_PARAMETER_DOCS = """
    Parameters
    ----------
    n_components : int or sequence of int, default=(200, 100, 50, 20, 10)
        Size of each view's embedding, S.
    n_rules : int or sequence of int, default=(3, 2, 5)
        Number of fuzzy rules, K.
    width : float or sequence of float, default=(1.0, 0.3)
        Width of the rules, h, for each premise variable.
    smoothing : float or sequence of float, default=(0.0, 0.1, 1.0)
        Weight of the neighbour graph, lambda.
    C : float or sequence of float, default=(1.0, 0.3, 3.0, 10.0)
        The SVM's cost of an error.
    theta : float or sequence of float, default=(0.5, 0.75, 0.25, 1.0, 0.0)
        Weight of the first view's kernel.
    reduction : {"tsk", "pca", "none"}, default="tsk"
        The embedding. The others serve as ablations.
    components : int or "all", default=5
        The premise variables: this many principal components, or all features as in the paper.
    premise : int, str or sequence of them, default=None
        Columns of `X`, such as age, that replace `components` as the premise variables.
    n_neighbors : int, default=10
        Number of neighbours of each row in the graph.
    fuzzifier : float, default=1.5
        The exponent of fuzzy c-means, above 1.
    blocks : sequence of int, default=None
        The number of features in each view of `X`. By default `X` is a single view.
    max_iter : int, default=200_000
        Maximum number of iterations of the SVM's solver.
    cv : int, default=5
        Number of inner folds.
    random_state : int, RandomState instance or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict
        The hyperparameters of the SVM that the inner folds selected.

    Notes
    -----
    The inner folds choose in stages: K, then h, then lambda with S, for each view; then C; then theta.
    Each inner fold refits the rules, the graph and the embedding.

    References
    ----------
    Zhang Y. et al. (2019). CAAI Transactions on Intelligent Systems 14(5), equations 5 to 21.
"""


@dataclass(frozen=True)
class _TwoStagePredictor:
    """For each outcome column, the selected embedding of each view and the SVM fitted on them."""

    searches: list[EmbeddingSearch]
    choices: list[list[EmbeddingChoice]]
    svm_fits: list[MultiKernelFit]

    def compute_outputs(self, features: Features) -> np.ndarray:
        columns = []
        for choices, svm_fit in zip(self.choices, self.svm_fits, strict=True):
            views = zip(self.searches, choices, features.blocks, strict=True)
            columns.append(
                svm_fit.compute_outputs(
                    [search.transform(choice, block, features.premises) for search, choice, block in views]
                )
            )
        return np.stack(columns, axis=1)

    def to_weights(self) -> ModelWeights:
        views = zip(self.searches, self.choices[0], self.svm_fits[0].coefficients, strict=True)
        return ModelWeights(
            [search.to_rule_weights(choice, weights) for search, choice, weights in views],
            self.svm_fits[0].intercept,
        )


class _BaseTSKEstimator(NestedEstimator):
    def __init__(
        self,
        n_components: int | Sequence[int] = (200, 100, 50, 20, 10),
        *,
        n_rules: int | Sequence[int] = (3, 2, 5),
        width: float | Sequence[float] = (1.0, 0.3),
        smoothing: float | Sequence[float] = (0.0, 0.1, 1.0),
        C: float | Sequence[float] = (1.0, 0.3, 3.0, 10.0),
        theta: float | Sequence[float] = (0.5, 0.75, 0.25, 1.0, 0.0),
        reduction: str = "tsk",
        components: int | str = 5,
        premise: ColumnSelector = None,
        n_neighbors: int = 10,
        fuzzifier: float = 1.5,
        blocks: Sequence[int] | None = None,
        max_iter: int = 200_000,
        cv: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.n_rules = n_rules
        self.width = width
        self.smoothing = smoothing
        self.C = C
        self.theta = theta
        self.reduction = reduction
        self.components = components
        self.premise = premise
        self.n_neighbors = n_neighbors
        self.fuzzifier = fuzzifier
        self.blocks = blocks
        self.max_iter = max_iter
        self.cv = cv
        self.random_state = random_state

    def build_embedding_searches(self, features: Features, problem: InnerCVProblem) -> list[EmbeddingSearch]:
        """Return the first-stage search for each view. The workflow runs this stage as a separate rule."""
        if self.reduction not in ("tsk", "pca", "none"):
            raise ValueError(f"reduction must be 'tsk', 'pca' or 'none', got {self.reduction!r}.")
        candidates = {
            "n_rules": validate_parameter_grid(self.n_rules, "n_rules", integer=True),
            "width": validate_parameter_grid(self.width, "width"),
            "smoothing": validate_parameter_grid(self.smoothing, "smoothing", include_minimum=True),
        }
        template = None
        if self.reduction == "tsk":
            template = TSKEmbedding(
                premise=self.components, n_neighbors=self.n_neighbors, fuzzifier=self.fuzzifier
            )
        component_counts = (
            []
            if self.reduction == "none"
            else validate_parameter_grid(self.n_components, "n_components", integer=True)
        )
        return [
            EmbeddingSearch(
                block, features.premises, problem.validation_folds, template, candidates, component_counts
            )
            for block in features.blocks
        ]

    def fit_svm(self, views: Sequence[ViewEmbedding], problem: InnerCVProblem) -> MultiKernelFit:
        """Run the second stage on the embeddings of `views`."""
        theta_values = validate_parameter_grid(self.theta, "theta", include_minimum=True)
        if max(theta_values) > 1:
            raise ValueError(f"theta must lie between 0 and 1, got {self.theta}.")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        return search_kernels(
            views, problem, validate_parameter_grid(self.C, "C"), theta_values, self.max_iter
        )

    def _search_hyperparameters(self, features: Features, problem: InnerCVProblem) -> SearchResult:
        searches, choices, svm_fits = self.build_embedding_searches(features, problem), [], []
        for column in map(problem.select_column, range(problem.y.shape[1])):
            choices.append([search.select_hyperparameters(column) for search in searches])
            views = [
                search.embed_training_rows(choice)
                for search, choice in zip(searches, choices[-1], strict=True)
            ]
            svm_fits.append(self.fit_svm(views, column))
        self.n_iter_ = svm_fits[0].iteration_count
        return SearchResult(
            _TwoStagePredictor(searches, choices, svm_fits),
            svm_fits[0].validation_outputs,
            svm_fits[0].hyperparameters,
        )


class TSKClassifier(NestedClassifier, _BaseTSKEstimator):
    __doc__ = f"""A TSK fuzzy embedding of each view, and a multi-kernel SVM on those embeddings.

    This is the workflow's method `paper`. It tunes `TSKEmbedding` and `MultiKernelSVC`.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> X = rng.normal(size=(60, 40)) + y[:, None]
    >>> TSKClassifier(5, blocks=[20, 20]).fit(X[:50], y[:50]).score(X[50:], y[50:])
    1.0
    """


class TSKRegressor(NestedRegressor, _BaseTSKEstimator):
    __doc__ = f"""A TSK fuzzy embedding of each view, and multi-kernel support vector regression on them.

    This is the workflow's method `paper`, for a continuous outcome.
    {_PARAMETER_DOCS}
    Examples
    --------
    >>> rng, y = np.random.default_rng(0), np.linspace(0, 3, 60)
    >>> X = rng.normal(size=(60, 40)) + y[:, None]
    >>> TSKRegressor(5).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.8
    True
    """
