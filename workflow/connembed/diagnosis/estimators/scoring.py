"""The workflow's scores and predictions, for both a newly fitted model and a saved one."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from connembed.diagnosis.estimators.nested import add_negative_class_column, squeeze_single_column
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.outcomes import Outcome


def _is_classification_model(model: ParticipantScorer) -> bool:
    return model._is_classifier()


class ParticipantScorer(BaseEstimator):
    """A subclass provides `compute_outputs`, `outcome_`, `calibration_` and, for classes, `classes_`."""

    outcome_: Outcome
    calibration_: Calibration
    classes_: np.ndarray

    def compute_outputs(self, X: Any) -> np.ndarray:
        """Return the uncalibrated outputs, of shape (n_participants, n_outputs)."""
        raise NotImplementedError

    @available_if(_is_classification_model)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the workflow's `score`: positive for the positive class, or one column for each of several.

        Zero is the midpoint of the class means, and the unit is one standard deviation, both among the inner
        validation outputs.
        """
        return squeeze_single_column(self._compute_scores(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the class that the score indicates, regardless of class sizes, or the predicted value."""
        scores = self._compute_scores(X)
        predicted = self.outcome_.compute_predictions(scores)
        return self.classes_[predicted] if self._is_classifier() else predicted

    @available_if(_is_classification_model)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (n_participants, n_classes) probabilities, at the class proportions of the training set."""
        outputs = self.compute_outputs(X)
        return add_negative_class_column(self.outcome_.compute_probabilities(self.calibration_, outputs))

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy or, for a continuous outcome, R squared."""
        return (accuracy_score if self._is_classifier() else r2_score)(y, self.predict(X))

    def _compute_scores(self, X: Any) -> np.ndarray:
        outputs = self.compute_outputs(X)
        return self.outcome_.compute_scores(self.calibration_, outputs)

    def _is_classifier(self) -> bool:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._is_classifier():
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
