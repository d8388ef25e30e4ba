"""The classical linear baselines: PCA and LDA."""

import numpy as np
from scipy import linalg
from sklearn import decomposition

from connembed.embedding.graphs import (
    fix_signs,
)
from connembed.embedding.semisupervised.base import Embedding, Seed
from connembed.embedding.semisupervised.labels import compute_class_means


def shrink_scatter(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    return (1 - shrinkage) * scatter + shrinkage * np.trace(scatter) / len(scatter) * np.eye(len(scatter))


class PCA(Embedding):
    """Principal component analysis [1]_, by scikit-learn, after the shared preprocessing. It uses no labels.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. None gives them all.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] Jolliffe (2002). Principal Component Analysis. Springer.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import PCA
    >>> X, y = load_iris(return_X_y=True)
    >>> PCA(n_components=2).fit_transform(X).shape
    (150, 2)
    """

    uses_labels = False

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # identical rows have an undefined explained variance ratio
            self.projection_ = decomposition.PCA(svd_solver="full").fit(self.points_).components_.T
        return self._map_points(self.points_)


class LDA(Embedding):
    """Shrunk linear discriminant analysis [1]_ of the labelled rows, as scikit-learn defines it.

    Parameters
    ----------
    n_components : int or None, default=None
        Number of output dimensions. The method gives one fewer than there are classes.
    shrinkage : float, default=0.7
        How far the covariance within classes is shrunk towards a sphere: from 0 to 1.
    random_state : int, RandomState or None, default=0
        Seeds the randomised SVD that reduces more than 200 features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes in y.
    embedding_ : ndarray of shape (n_samples, n_components)
        The embedding of the fitted rows.

    References
    ----------
    .. [1] Friedman (1989). Regularized discriminant analysis. Journal of the American Statistical
       Association 84(405).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from connembed.embedding import LDA
    >>> X, y = load_iris(return_X_y=True)
    >>> y[1::2] = -1  # unlabelled
    >>> LDA(n_components=2).fit_transform(X, y).shape
    (150, 2)
    """

    def __init__(
        self, n_components: int | None = None, *, shrinkage: float = 0.7, random_state: Seed = 0
    ) -> None:
        super().__init__(n_components, random_state=random_state)
        self.shrinkage = shrinkage

    def _fit_embedding(self, labels: np.ndarray) -> np.ndarray:
        points, classes = self.points_[labels >= 0], labels[labels >= 0]
        offsets, centred = (
            points - compute_class_means(points, classes)[classes],
            points - points.mean(axis=0),
        )
        within_scatter, identity = offsets.T @ offsets, np.eye(points.shape[1])
        between_scatter = centred.T @ centred - within_scatter
        if np.trace(within_scatter) > 1e-12 * np.trace(between_scatter):
            between_scatter, within_scatter = (
                shrink_scatter(scatter, self.shrinkage) for scatter in (between_scatter, within_scatter)
            )
            within_scatter += 1e-12 * np.trace(within_scatter) * identity
        else:  # zero within-class scatter: only the class means are informative
            within_scatter = identity
        directions = linalg.eigh(between_scatter, within_scatter)[1][:, ::-1]
        self.projection_ = fix_signs(directions[:, : len(self.classes_) - 1])
        return self._map_points(self.points_)
