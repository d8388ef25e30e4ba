"""Outcomes and out-of-fold predictions for tests of the metrics."""

from dataclasses import replace

import numpy as np

from connembed.evaluation.outcomes import BinaryOutcome, ContinuousOutcome, MulticlassOutcome
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions

BINARY = BinaryOutcome(("a", "b"))
MULTICLASS = MulticlassOutcome(("a", "b", "c"))
CONTINUOUS = ContinuousOutcome(("age",))


def build_predictions(outcome, y, scores, fold_count=5, **fields):
    rows, scores = np.arange(len(y)), np.reshape(scores, (len(y), -1))
    folds = (rows * fold_count // len(y)).astype(str)
    return replace(
        OutOfFoldPredictions(outcome, rows, rows, 0 * rows, folds, y, scores, 0.5 + 0 * scores), **fields
    )
