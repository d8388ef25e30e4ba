"""Binary and multiclass outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from connembed.errors import ValidationIssue
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.metrics import compute_auc, compute_finite_mean
from connembed.evaluation.outcomes.base import MIN_CLASS_SIZE, Outcome
from connembed.evaluation.terms import MetricTerms, build_auc_terms, build_ratio_terms


@dataclass(frozen=True)
class CategoricalOutcome(Outcome):
    """The base class of outcomes whose `y` holds class indices."""

    table = "diagnosis"
    metric_names = ("acc", "auc", "sen", "spe", "bac", "ppv", "npv", "brier")
    primary_metric, secondary_metric, matched_metric, chance = "auc", "acc", "auc_matched", 0.5

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def assign_strata(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y, int)

    def compute_cv_score(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return compute_finite_mean(compute_auc(self.encode_targets(y), outputs), axis=-1)

    def compute_selection_margin(self, score: np.ndarray, row_count: int) -> np.ndarray:
        return np.full_like(score, 0.3 / np.sqrt(row_count))

    def fit_calibration(self, y: np.ndarray, outputs: np.ndarray) -> Calibration:
        return Calibration.fit_classes(outputs, self.encode_targets(y))

    def compute_scores(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        return calibration.compute_scores(outputs)

    def compute_probabilities(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -calibration.compute_estimates(outputs)))

    def build_primary_terms(
        self,
        y: np.ndarray,
        scores: np.ndarray,
        folds: np.ndarray,
        fold_weights: np.ndarray,
        groups: np.ndarray,
    ) -> MetricTerms:
        return build_auc_terms(self.encode_targets(y), scores, folds, fold_weights)

    def build_pooled_terms(
        self, y: np.ndarray, scores: np.ndarray, probabilities: np.ndarray, training_mean: float | np.ndarray
    ) -> dict[str, MetricTerms]:
        """For several classes, each rate is the mean over classes of that class against the rest."""
        predicted = self.compute_predictions(scores)
        actual, predicted_mask = self.encode_targets(y) == 1, self.encode_targets(predicted) == 1
        in_class = y[:, None] == np.arange(len(self.names))
        squared_errors = ((probabilities - actual) ** 2).mean(axis=1)  # NaN where a probability is withheld
        return {
            "acc": build_ratio_terms(predicted == y, np.ones(len(y))),
            "sen": build_ratio_terms(actual & predicted_mask, actual),
            "spe": build_ratio_terms(~actual & ~predicted_mask, ~actual),
            "bac": build_ratio_terms(in_class & (predicted == y)[:, None], in_class, min_column_count=2),
            "ppv": build_ratio_terms(actual & predicted_mask, predicted_mask),
            "npv": build_ratio_terms(~actual & ~predicted_mask, ~predicted_mask),
            "brier": build_ratio_terms(np.nan_to_num(squared_errors), np.isfinite(squared_errors)),
        }

    def score_folds(self, y: np.ndarray, outputs: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return compute_finite_mean(
            np.array([self.compute_cv_score(y[folds == i], outputs[folds == i]) for i in set(folds)])
        )

    def find_size_error(self, y: np.ndarray, fold_count: int) -> ValidationIssue | None:
        sizes = np.bincount(self.assign_strata(y), minlength=len(self.names))
        name, size = self.names[sizes.argmin()], sizes.min()
        if len(self.names) < 2 or not size:
            present = [repr(name) for name, size in zip(self.names, sizes, strict=True) if size]
            return ValidationIssue(
                "",
                "missing-class",
                f"{'Two' if len(self.names) <= 2 else len(self.names)} classes are needed, but those with "
                f"usable scans hold {', '.join(present) or 'none'}.",
                "Check `columns` and `keep`.",
            )
        if size < MIN_CLASS_SIZE:
            return ValidationIssue(
                "",
                "class-too-small",
                f"The class {name!r} has {size} people, but nested folds need {MIN_CLASS_SIZE}.",
                "Add people." if len(self.names) == 2 else "Leave it out with `keep`, or add people.",
            )
        if size < fold_count:
            return ValidationIssue(
                "",
                "too-many-folds",
                f"The class {name!r} has {size} people, fewer than the {fold_count} folds.",
                f"Set `folds: {size}`.",
            )
        return None

    def can_learn(self, y: np.ndarray) -> bool:
        return bool(np.bincount(self.assign_strata(y), minlength=len(self.names)).min() >= 3)


@dataclass(frozen=True)
class BinaryOutcome(CategoricalOutcome):
    """`names` holds the negative class and then the positive one, which a score above zero predicts."""

    kind = "two classes"
    figures = ("roc", "calibration")

    @property
    def output_labels(self) -> tuple[str, ...]:
        return self.names[1:]

    @property
    def description(self) -> str:
        return f"{self.names[1]} (positive) against {self.names[0]}"

    def compute_predictions(self, scores: np.ndarray) -> np.ndarray:
        return (scores[:, 0] > 0).astype(int)

    def format_labels(self, y: np.ndarray) -> Sequence[object]:
        return y.astype(int).tolist()


@dataclass(frozen=True)
class MulticlassOutcome(CategoricalOutcome):
    """Each class is scored against the rest, and the highest score is the prediction."""

    kind = "classes"
    figures = ("confusion", "roc", "calibration")

    @property
    def n_outputs(self) -> int:
        return len(self.names)

    @property
    def output_labels(self) -> tuple[str, ...]:
        return self.names

    @property
    def description(self) -> str:
        return f"the classes {', '.join(self.names)}"

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        return (np.asarray(y)[..., None] == np.arange(len(self.names))).astype(float)

    def compute_predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1)

    def compute_probabilities(self, calibration: Calibration, outputs: np.ndarray) -> np.ndarray:
        one_vs_rest = super().compute_probabilities(calibration, outputs) + 1e-300
        return one_vs_rest / one_vs_rest.sum(axis=1, keepdims=True)

    @property
    def score_columns(self) -> list[str]:
        return [f"score_{name}" for name in self.names]

    @property
    def probability_columns(self) -> list[str]:
        return [f"probability_{name}" for name in self.names]

    def format_labels(self, y: np.ndarray) -> Sequence[object]:
        return [self.names[int(label)] for label in y]

    def build_prediction_columns(
        self, scores: np.ndarray, probabilities: np.ndarray
    ) -> dict[str, Sequence[object]]:
        """`score` and `probability` are those of the predicted class."""
        rows, predicted = np.arange(len(scores)), self.compute_predictions(scores)
        summary = {
            "predicted": self.format_labels(predicted),
            "score": scores[rows, predicted].tolist(),
            "probability": probabilities[rows, predicted].tolist(),
        }
        return summary | super().build_prediction_columns(scores, probabilities)


def create_class_outcome(names: Sequence[object] | np.ndarray) -> Outcome:
    """Return a binary outcome, or a multiclass one for more than two `names`."""
    return (MulticlassOutcome if len(names) > 2 else BinaryOutcome)(tuple(map(str, names)))
