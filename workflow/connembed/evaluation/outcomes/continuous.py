"""Continuous outcomes."""

from dataclasses import dataclass

import numpy as np

from connembed.errors import ValidationIssue
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.folds import assign_quantile_strata
from connembed.evaluation.metrics import compute_correlation
from connembed.evaluation.outcomes.base import MIN_CLASS_SIZE, Outcome
from connembed.evaluation.terms import (
    MetricTerms,
    align_fold_scores,
    build_correlation_terms,
    build_ratio_terms,
    centre_within,
)

MIN_CONTINUOUS_SAMPLE_SIZE = 12


@dataclass(frozen=True)
class ContinuousOutcome(Outcome):
    """A score is the predicted value itself."""

    kind = "number"
    table = "regression"
    figures = ("predicted",)
    metric_names = ("r", "r2", "mae")
    primary_metric, secondary_metric, matched_metric, chance = "r", "mae", "r_within_site", 0.0

    @property
    def output_labels(self) -> tuple[str, ...]:
        return (f"higher {self.names[0]}",)

    def assign_strata(self, y: np.ndarray) -> np.ndarray:
        return assign_quantile_strata(y)

    def compute_cv_score(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return compute_correlation(y, outputs[..., 0])

    def compute_selection_margin(self, score: np.ndarray, row_count: int) -> np.ndarray:
        return 0.3 * (1 - score**2) / np.sqrt(row_count)

    def fit_calibration(self, y: np.ndarray, outputs: np.ndarray) -> Calibration:
        return Calibration.fit_continuous(outputs, self.encode_targets(y))

    def compute_scores(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        return calibration.compute_estimates(outputs)

    def compute_predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores[:, 0]

    def compute_probabilities(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        return np.full(outputs.shape, np.nan)

    def build_primary_terms(
        self,
        y: np.ndarray,
        scores: np.ndarray,
        folds: np.ndarray,
        fold_weights: np.ndarray,
        groups: np.ndarray,
    ) -> MetricTerms:
        """The sums of all folds are pooled, since a mean of r over small folds is biased for skewed `y`."""
        return build_correlation_terms(y, align_fold_scores(y, scores[:, 0], folds), folds, groups)

    def build_pooled_terms(
        self, y: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, training_mean: float | np.ndarray
    ) -> dict[str, MetricTerms]:
        """R squared is measured against always predicting `training_mean`."""
        errors = y - scores[:, 0]
        mae = build_ratio_terms(np.abs(errors), np.ones(len(y)))
        unexplained = build_ratio_terms(errors**2, (y - training_mean) ** 2)
        r2 = MetricTerms(unexplained.terms, lambda sums: 1 - unexplained.evaluate(sums), mae.weights)
        return {"r2": r2, "mae": mae}

    def score_folds(self, y: np.ndarray, outputs: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return compute_correlation(centre_within(folds, y), align_fold_scores(y, outputs[..., 0], folds))

    def align_scores(self, y: np.ndarray, scores: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return align_fold_scores(y[:, None], scores, folds)

    def find_size_error(self, y: np.ndarray, fold_count: int) -> ValidationIssue | None:
        name, (values, counts) = self.names[0], np.unique(y, return_counts=True)
        if len(y) < MIN_CONTINUOUS_SAMPLE_SIZE:
            return ValidationIssue(
                "",
                "too-few-participants",
                f"{len(y)} people have a value of {name}, but nested folds need "
                f"{MIN_CONTINUOUS_SAMPLE_SIZE}.",
            )
        if len(y) - counts.max() < MIN_CLASS_SIZE:
            return ValidationIssue(
                "",
                "constant-outcome",
                f"{name} is constant, or nearly so: it is {values[counts.argmax()]:g} for {counts.max()} of "
                f"{len(y)} people. There is nothing to predict.",
                "Check `columns` and `keep`.",
            )
        if len(y) < 3 * fold_count:
            return ValidationIssue(
                "",
                "too-many-folds",
                f"A correlation needs 3 people in each fold, and there are {len(y)}.",
                f"Set `folds: {len(y) // 3}`.",
            )
        return None

    def can_learn(self, y: np.ndarray) -> bool:
        return len(y) >= 6 and bool(np.ptp(y))
