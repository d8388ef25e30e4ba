"""The interface through which all other code treats binary, multiclass and continuous outcomes alike.

`y` holds class indices from 0, or the continuous values. A model has `n_outputs` outputs for each row: one
for each class of a multiclass outcome, and otherwise one.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from connembed.errors import ValidationIssue
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.terms import (
    MetricTerms,
)

MIN_CLASS_SIZE = 6


@dataclass(frozen=True)
class Outcome(ABC):
    """`names` holds the class names in the order of their indices, or the continuous variable's name."""

    names: tuple[str, ...]
    # Pairs of a saved model's name and the one in `names`, which the config declares to mean the same.
    name_pairs: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    kind: ClassVar[str]  # its stored name in a saved model
    table: ClassVar[str]  # the table that holds its results
    figures: ClassVar[tuple[str, ...]]  # the figures of its out-of-fold scores
    metric_names: ClassVar[tuple[str, ...]]
    primary_metric: ClassVar[str]  # the metric that `compute_cv_score` returns
    secondary_metric: ClassVar[str]  # the other metric on which methods are compared
    matched_metric: ClassVar[str]  # the primary metric among rows matched for site and motion
    chance: ClassVar[float]

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, which are empty for a continuous outcome."""
        return ()

    @property
    @abstractmethod
    def output_labels(self) -> tuple[str, ...]:
        """For each output, what a high value indicates."""

    def select_by_type[T](self, for_classes: T, for_number: T) -> T:
        """Return the argument that suits this outcome, such as a classifier or a regressor."""
        return for_classes if self.classes else for_number

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return the regression targets: `y` with a further axis of length `n_outputs`."""
        return np.asarray(y, float)[..., None]

    @abstractmethod
    def assign_strata(self, y: np.ndarray) -> np.ndarray:
        """Return each row's stratum, an index from 0 in which the folds are balanced."""

    @abstractmethod
    def compute_cv_score(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Return the model selection score, for (n, ...) `y` and (n, ..., n_outputs) `outputs`."""

    @abstractmethod
    def compute_selection_margin(self, score: np.ndarray, row_count: int) -> np.ndarray:
        """Return about one standard error of a difference between two `compute_cv_score` values."""

    @abstractmethod
    def fit_calibration(self, y: np.ndarray, outputs: np.ndarray) -> Calibration: ...

    @abstractmethod
    def compute_scores(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        """Return the (n, n_outputs) scores of the prediction tables."""

    @abstractmethod
    def compute_predictions(self, scores: np.ndarray) -> np.ndarray:
        """Return the predicted `y`."""

    @abstractmethod
    def compute_probabilities(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        """Return the (n, n_outputs) probabilities of `output_labels`, or NaN for a continuous outcome."""

    @abstractmethod
    def build_primary_terms(
        self,
        y: np.ndarray,
        scores: np.ndarray,
        folds: np.ndarray,
        fold_weights: np.ndarray,
        groups: np.ndarray,
    ) -> MetricTerms:
        """Return the primary metric, which compares rows only within `folds`, an index from 0 for each."""

    @abstractmethod
    def build_pooled_terms(
        self, y: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, training_mean: float | np.ndarray
    ) -> dict[str, MetricTerms]:
        """Return the other metrics, which pool the rows of all folds."""

    @abstractmethod
    def score_folds(self, y: np.ndarray, outputs: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return the primary metric over `folds`, for (n, m) outcomes and (n, m, n_outputs) outputs."""

    def align_scores(self, y: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return `scores` on a scale that is comparable between `folds`."""
        return scores

    def compute_metrics(
        self, y: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, training_mean: float | np.ndarray
    ) -> dict[str, float]:
        """Return each of `metric_names` for one model's `scores`, or NaN where it is undefined."""
        pooled = self.build_pooled_terms(y, scores, probabilities, training_mean)
        primary_value = float(self.compute_cv_score(y, scores))
        return {name: pooled[name].value if name in pooled else primary_value for name in self.metric_names}

    @abstractmethod
    def find_size_error(self, y: np.ndarray, fold_count: int) -> ValidationIssue | None:
        """Return why `y` is too small for nested cross-validation in `fold_count` folds, or None."""

    @abstractmethod
    def can_learn(self, y: np.ndarray) -> bool:
        """Return whether `y` suffices as the training set of one fold."""

    @property
    def description(self) -> str:
        """What is predicted, such as "autism (positive) against control" or the name of a number."""
        return self.names[0]

    @property
    def score_columns(self) -> list[str]:
        """The columns of a table of predictions that hold the scores."""
        return ["score"]

    @property
    def probability_columns(self) -> list[str]:
        return ["probability"]

    def format_labels(self, y: np.ndarray) -> Sequence[object]:
        """Return `y` as it appears in a prediction table."""
        return y.tolist()

    def build_prediction_columns(
        self, scores: np.ndarray, probabilities: np.ndarray
    ) -> dict[str, Sequence[object]]:
        columns = zip(
            [*self.score_columns, *self.probability_columns], [*scores.T, *probabilities.T], strict=True
        )
        return {name: values.tolist() for name, values in columns}

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
