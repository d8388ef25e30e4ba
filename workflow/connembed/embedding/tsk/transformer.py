"""The unsupervised TSK fuzzy embedding as a scikit-learn transformer."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from connembed.core.blocks import Block, TrainingBlock
from connembed.embedding.tsk.premises import Premises, compute_memberships, fit_rules
from connembed.embedding.tsk.solver import (
    build_neighbour_laplacian,
    compute_fuzzy_kernel,
    compute_principal_axes,
    solve_embedding,
)


class TSKEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Unsupervised feature learning with a Takagi-Sugeno-Kang (TSK) fuzzy system.

    Fuzzy c-means divides the rows softly among a few rules. Each rule has its own linear map, and the maps
    are chosen so that neighbouring rows stay close.
    A missing value (NaN) is imputed with the training mean.

    Parameters
    ----------
    n_components : int, default=2
        Number of outputs, S. Fewer are returned if the rank of the data is lower.
    n_rules : int, default=3
        Number of fuzzy rules, K. One rule is the linear case.
    premise : int, "all" or sequence of int, default=5
        The premise variables: this many principal components, all features as in the paper, or the
        columns with these indices.
    width : float, default=1.0
        Width of the rules, h of equation (5), for each premise variable.
    smoothing : float, default=0.1
        Weight of the neighbour graph, lambda, on a scale where 1 is strong.
    n_neighbors : int, default=10
        Number of neighbours of each row in that graph.
    fuzzifier : float, default=1.5
        The exponent of fuzzy c-means, above 1.
    center : bool, default=True
        If false, the rows stay uncentred and the first direction is dropped, as in the paper.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The precision of the eigendecomposition. Single precision takes about half the time.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows, with orthonormal columns.
    firing_ : ndarray of shape (n_samples, n_rules)
        The firing strength of each rule for each training row.
    rules_ : Rules
        The centre and variance of each rule in each premise variable.

    References
    ----------
    Zhang Y. et al. (2019). CAAI Transactions on Intelligent Systems 14(5), equations 5 to 18.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 100))
    >>> TSKEmbedding(n_components=4).fit(X[:30]).transform(X[30:]).shape
    (10, 4)
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_rules: int = 3,
        premise: int | str | Sequence[int] = 5,
        width: float = 1.0,
        smoothing: float = 0.1,
        n_neighbors: int = 10,
        fuzzifier: float = 1.5,
        center: bool = True,
        dtype: type = np.float64,
    ) -> None:
        self.n_components = n_components
        self.n_rules = n_rules
        self.premise = premise
        self.width = width
        self.smoothing = smoothing
        self.n_neighbors = n_neighbors
        self.fuzzifier = fuzzifier
        self.center = center
        self.dtype = dtype

    def fit(self, X: ArrayLike | Block, y: object = None, premises: Any = None) -> Self:
        """Fit the embedding to `X` of shape (n_samples, n_features). `y` is ignored.

        `premises`, of shape (n_samples, n_variables), replaces the variables that `premise` selects with
        external ones. `transform` then requires them too.
        """
        self._check_parameters()
        block = self._validate_block(X, reset=True)
        self.training_ = training_block = block.training if self.center else _build_uncentred_block(block)
        self.axes_ = None
        if premises is None and isinstance(self.premise, Integral):
            component_count = int(self.premise)
            self.axes_ = self._get_or_compute(
                ("axes", component_count),
                lambda: compute_principal_axes(training_block.gram, component_count),
            )
        self._has_external_premises = premises is not None
        premises = self._build_premises(block, training_block.gram, premises)
        self.rules_ = fit_rules(premises, self._compute_memberships(premises), self.width, self.fuzzifier)
        self.firing_ = self.rules_.compute_firing_strengths(premises)
        smoothing = None
        if self.smoothing:
            cache_key = ("laplacian", self.n_neighbors)
            smoothing = self.smoothing * self._get_or_compute(
                cache_key, lambda: build_neighbour_laplacian(training_block.gram, cache_key[1])
            )
        dropped_count = 0 if self.center else 1
        kernel = self._compute_kernel(training_block.gram, self.firing_)
        embedding, dual_weights = solve_embedding(kernel, smoothing, self.n_components + dropped_count)
        self.embedding_, self.dual_coef_ = embedding[:, dropped_count:], dual_weights[:, dropped_count:]
        self._n_features_out = self.embedding_.shape[1]
        return self

    def fit_transform(self, X: ArrayLike, y: object = None, premises: np.ndarray | None = None) -> np.ndarray:
        """Fit, and return `embedding_`."""
        return self.fit(X, premises=premises).embedding_.copy()

    def transform(self, X: ArrayLike | Block, premises: Any = None) -> np.ndarray:
        """Return the (n_samples, n_components) embedding of `X`."""
        check_is_fitted(self)
        if self._has_external_premises != (premises is not None):
            raise ValueError("premises must be passed to both fit and transform, or to neither.")
        block = self._validate_block(X, reset=False)
        products = self.training_.compute_products(block)
        firing_strengths = self.rules_.compute_firing_strengths(
            self._build_premises(block, products, premises)
        )
        return self._compute_kernel(products, firing_strengths) @ self.dual_coef_

    def _check_parameters(self) -> None:
        for name in ("n_components", "n_rules", "n_neighbors"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.width, "width", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.fuzzifier, "fuzzifier", Real, min_val=1, include_boundaries="neither")
        check_scalar(self.smoothing, "smoothing", Real, min_val=0)
        if isinstance(self.premise, Integral):
            check_scalar(self.premise, "premise", Integral, min_val=1)
        elif isinstance(self.premise, str) and self.premise != "all":
            raise ValueError(f"premise must be a number, a list of columns or 'all', got {self.premise!r}.")
        if self.dtype not in (np.float32, np.float64):
            raise ValueError(f"dtype must be numpy.float32 or numpy.float64, got {self.dtype!r}.")

    def _validate_block(self, X: ArrayLike | Block, reset: bool) -> Block:
        if isinstance(X, Block):
            return X
        check_options = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan", "copy": reset}
        return Block(
            validate_data(self, X, reset=reset, ensure_min_samples=2 if reset else 1, **check_options)
        )

    def _get_or_compute(self, cache_key: tuple, compute: Callable[[], Any]) -> Any:
        """Return the result of `compute`, cached for all estimators that are fitted on the same block."""
        if cache_key not in self.training_.cache:
            self.training_.cache[cache_key] = compute()
        return self.training_.cache[cache_key]

    def _build_premises(self, block: Block, products: np.ndarray, external_premises: Any) -> Premises:
        if external_premises is not None:
            return Premises.from_values(external_premises)
        if self.axes_ is not None:
            return Premises(products @ self.axes_)
        values = block.subtract_mean(self.training_.mean)
        return Premises(values if isinstance(self.premise, str) else values[:, np.asarray(self.premise)])

    def _compute_memberships(self, premises: Premises) -> np.ndarray:
        gram = self.training_.gram
        if isinstance(self.premise, str) and premises.values.shape[1] > len(gram):
            # The principal components give the same distances with fewer variables.
            points = self._get_or_compute(
                ("components",), lambda: gram @ compute_principal_axes(gram, len(gram))
            )
        else:
            points = premises.values[premises.rows].astype(float)
        cache_key = (
            "memberships",
            self.n_rules,
            self.fuzzifier,
            hash(points[:, :10].tobytes()),
            points.shape,
        )
        return self._get_or_compute(
            cache_key, lambda: compute_memberships(points, self.n_rules, self.fuzzifier)
        )

    def _compute_kernel(self, products: np.ndarray, firing_strengths: np.ndarray) -> np.ndarray:
        return compute_fuzzy_kernel(
            *(
                operand.astype(self.dtype, copy=False)
                for operand in (products, firing_strengths, self.firing_)
            )
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _build_uncentred_block(block: Block) -> TrainingBlock:
    training_block = TrainingBlock(Block(block.to_array()))
    training_block.mean = np.zeros(block.shape[1])
    return training_block
