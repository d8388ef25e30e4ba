"""Poisson learning against its authors' package. Needs `pip install graphlearning`."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

from connembed.embedding import PoissonLearning
from connembed.embedding.semisupervised.labels import assign_nearest_labels
from helpers.feature_sets import hide_labels

graphlearning = pytest.importorskip("graphlearning")


@pytest.mark.parametrize("amount", [1, 5, 0.02])
def test_scores_and_classes_on_digits_are_those_of_graphlearning(amount):
    values, labels = load_digits(return_X_y=True)
    values += np.random.default_rng(0).normal(0, 1e-3, values.shape)  # or neighbours would tie
    shown = hide_labels(labels, amount)
    labelled_rows = np.flatnonzero(shown >= 0)
    neighbours = graphlearning.weightmatrix.knnsearch(values, 11, method="kdtree")
    reference = graphlearning.ssl.poisson(
        graphlearning.weightmatrix.knn(values, 10, knn_data=neighbours), tol=1e-9
    )
    classes = reference.fit_predict(labelled_rows, shown[labelled_rows])
    embedding = PoissonLearning().fit_transform(values, shown)
    np.testing.assert_allclose(embedding[shown < 0], reference.prob[shown < 0], atol=1e-4)
    np.testing.assert_array_equal(assign_nearest_labels(embedding, shown)[shown < 0], classes[shown < 0])
