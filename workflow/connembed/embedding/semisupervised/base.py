"""The base class of the semi-supervised embeddings: preprocessing, label encoding and a two-stage fit."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted, validate_data

from connembed.embedding.graphs import fix_signs
from connembed.embedding.semisupervised.parameter_ranges import check_parameters

MAX_DIRECTION_COUNT = 200
type Seed = int | np.random.RandomState | None


def compute_leading_directions(rows: np.ndarray, seed: int) -> np.ndarray:
    """Return up to 200 right singular vectors, scaled to give the projected `rows` mean squared norm 1."""
    max_magnitude = max(rows.max(), -rows.min()) or 1
    if min(rows.shape) <= MAX_DIRECTION_COUNT:
        _, singular_values, singular_vectors = np.linalg.svd(rows / max_magnitude, full_matrices=False)
        relative_tolerance = 1e-9
    else:  # float32 is twice as fast, and only selects the directions: rows are projected in float64.
        float32_rows = np.divide(rows, max_magnitude, out=np.empty(rows.shape, np.float32))
        _, singular_values, singular_vectors = randomized_svd(
            float32_rows, MAX_DIRECTION_COUNT, n_iter=4, random_state=seed
        )
        relative_tolerance = 1e-6
    rank = max(1, int((singular_values > relative_tolerance * singular_values[0]).sum()))
    rms_norm = max_magnitude * float(np.linalg.norm(singular_values)) / np.sqrt(len(rows))
    return fix_signs(singular_vectors[:rank].T.astype(float)) / (rms_norm or 1)


def compute_total_variance(points: np.ndarray) -> float:
    """Return the sum of the column variances. Penalties are multiples of it, for scale invariance."""
    return max(float(points.var(axis=0).sum()), 1e-12)


def truncate_or_pad_columns(values: np.ndarray, column_count: int | None) -> np.ndarray:
    """Return the first `column_count` columns of `values`, padded with zeros if there are fewer."""
    if column_count is None:
        return values
    return np.pad(values[:, :column_count], [(0, 0), (0, max(0, column_count - values.shape[1]))])


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base class of the few-label embeddings.

    `fit(X, y)` is `prepare(X)`, which needs no labels, followed by `learn(y)`. One `prepare` serves any
    number of `learn` calls. A subclass implements `_fit_embedding`, and may override
    `_precompute_state` and `_map_points`.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives all that the method has. If the method has fewer, the
        further columns are zero.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features, and any random start.

    Attributes
    ----------
    directions_ : ndarray of shape (n_features, n_directions)
        The 200 or fewer leading singular directions of X, with which every method starts.
    points_ : ndarray of shape (n_samples, n_directions)
        The fitted rows in those directions, scaled by one factor to a mean squared norm of 1.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.
    classes_ : ndarray of shape (n_classes,)
        The classes in y, if the method uses labels.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import LDA
    >>> X, y = load_iris(return_X_y=True)
    >>> prepared = LDA().prepare(X)
    >>> [prepared.learn(labels).embedding_.shape for labels in (y, y == 0)]
    [(150, 2), (150, 1)]
    """

    uses_labels: ClassVar[bool] = True
    projection_: np.ndarray

    def __init__(self, n_components: int | None = None, *, random_state: Seed = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit the embedding to labelled and unlabelled rows together.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,), default=None
            Each row's class, or -1 if it is unlabelled. Methods that use no labels ignore it.

        Returns
        -------
        self
        """
        return self.prepare(X).learn(y)

    def prepare(self, X: ArrayLike, directions: np.ndarray | None = None) -> Self:
        """Run the unsupervised stage of the fit.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        directions : ndarray of shape (n_features, n_directions), default=None
            The `directions_` of another embedding of the same rows, to avoid repeating their SVD.

        Returns
        -------
        self
        """
        check_parameters(type(self).__name__, self.get_params())
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        random_state = self.random_state
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        self._seed = int(np.random.default_rng().integers(2**31) if random_state is None else random_state)
        rescaled_rows = self._fit_rescaling(rows)
        if directions is None or rescaled_rows is not rows:
            directions = compute_leading_directions(rescaled_rows, self._seed)
        self.directions_ = directions
        self.points_ = rescaled_rows @ self.directions_
        self.mean_ = self.points_.mean(axis=0)
        self._precompute_state(rescaled_rows)
        return self

    def learn(self, y: ArrayLike | None = None) -> Self:
        """Run the second stage of the fit, on the prepared rows.

        Parameters
        ----------
        y : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        self
        """
        check_is_fitted(self, "points_", msg="Call `prepare` on this %(name)s before `learn`.")
        check_parameters(type(self).__name__, self.get_params())
        labels = self._encode_labels(y) if self.uses_labels else np.full(len(self.points_), -1)
        self.embedding_ = truncate_or_pad_columns(self._fit_embedding(labels), self.n_components)
        self._n_features_out = self.embedding_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Embed rows, whether or not they were fitted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        check_is_fitted(self, "embedding_")
        rows = self._rescale_features(validate_data(self, X, dtype=np.float64, reset=False))
        return truncate_or_pad_columns(self._map_points(rows @ self.directions_), self._n_features_out)

    def _fit_rescaling(self, rows: np.ndarray) -> np.ndarray:
        """Fit the rescaling that precedes the SVD, and return the rescaled `rows`."""
        return rows

    def _rescale_features(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def _precompute_state(self, rows: np.ndarray) -> None:
        """Compute the subclass's unsupervised state. `rows` is the input before the SVD."""

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        """Fit the map to `labels`, coded 0 to C - 1 or -1, and return the embedding of `points_`."""
        raise NotImplementedError

    def _map_points(self, points: np.ndarray) -> np.ndarray:
        return (points - self.mean_) @ self.projection_

    def _encode_labels(self, y: ArrayLike | None) -> np.ndarray:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        raw_labels = column_or_1d(y, warn=True)
        check_consistent_length(raw_labels, self.points_)
        if (
            raw_labels.dtype.kind == "f"
            and not (np.isfinite(raw_labels) & (raw_labels == np.round(raw_labels))).all()
        ):
            raise ValueError("y must hold classes, with -1 for an unlabelled row; got fractions or NaN.")
        if raw_labels.dtype.kind == "O" and any(map(_is_missing_label, raw_labels)):
            raise ValueError("y must hold classes, with -1 for an unlabelled row; got None or NaN.")
        is_labelled = (
            raw_labels != -1
            if raw_labels.dtype.kind in "if"
            else ~np.isin(raw_labels.astype(str), ("-1", "-1.0"))
        )
        labels = np.full(len(raw_labels), -1)
        self.classes_, labels[is_labelled] = np.unique(raw_labels[is_labelled], return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must label two classes or more; got {len(self.classes_)} class(es).")
        return labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.uses_labels
        return tags


def _is_missing_label(label: object) -> bool:
    """Return whether `label` is None, NaN or pandas.NA."""
    return not isinstance(label, str) and str(label) in ("None", "nan", "<NA>")
