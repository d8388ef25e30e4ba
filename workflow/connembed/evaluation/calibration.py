"""From a model's raw outputs to scores and probabilities. Both are fitted on inner validation outputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

# Outputs below chance are uninformative, but a slope of zero would discard their ranking.
_MIN_SLOPE = 1e-3
_MIN_CURVATURE_F = 16  # the F statistic above which the curvature is retained: four standard errors


@dataclass(frozen=True)
class Calibration:
    """score = (output - threshold) / scale, and the estimate is `slope` * score + `offset`.

    The estimate is the log-odds for classes, and otherwise the predicted value. `curvature` times
    sqrt(1 + score^2) is added to it. Each array has one value for each of the model's outputs.
    """

    threshold: np.ndarray
    scale: np.ndarray
    slope: np.ndarray
    offset: np.ndarray
    curvature: np.ndarray

    @classmethod
    def fit_classes(cls, outputs: np.ndarray, indicators: np.ndarray) -> Self:
        """Fit thresholds midway between the class means, independent of the class sizes.

        The log-odds follow Platt (1999), whose softened targets keep them finite for separable classes.
        """
        positive_mean = np.average(outputs, axis=0, weights=indicators)
        negative_mean = np.average(outputs, axis=0, weights=1 - indicators)
        threshold, scale = (positive_mean + negative_mean) / 2, _compute_scale(outputs)
        scores = (outputs - threshold) / scale
        slope, offset = np.transpose(
            [fit_platt_scaling(*pair) for pair in zip(scores.T, indicators.T, strict=True)]
        )
        return cls(threshold, scale, slope, offset, np.zeros_like(slope))

    @classmethod
    def fit_continuous(cls, outputs: np.ndarray, values: np.ndarray) -> Self:
        """Fit a least-squares line, which reverses the shrinkage of a strong penalty.

        A significant curvature is retained as far as the function stays increasing. Age needs it, since the
        brain changes faster in children than in adults.
        """
        threshold, scale = outputs.mean(axis=0), _compute_scale(outputs)
        scores = ((outputs - threshold) / scale)[:, 0]
        design = np.column_stack([scores, np.ones(len(scores)), np.hypot(1, scores)])
        linear = np.append(np.linalg.lstsq(design[:, :2], values)[0], 0)
        curved = np.linalg.lstsq(design, values)[0][:, 0]
        errors = [((values[:, 0] - design @ coefficients) ** 2).sum() for coefficients in (linear, curved)]
        is_significant = (errors[0] - errors[1]) * (len(scores) - 3) > _MIN_CURVATURE_F * errors[1]
        slope, offset, curvature = curved if is_significant and curved[0] > 0 else linear
        slope = max(slope, _MIN_SLOPE * values.std())
        clipped_curvature = np.clip(curvature, -0.9 * slope, 0.9 * slope)
        offset += (curvature - clipped_curvature) * design[:, 2].mean()
        return cls(threshold, scale, *np.array([[slope], [offset], [clipped_curvature]]))

    def compute_scores(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs - self.threshold) / self.scale

    def compute_estimates(self, outputs: np.ndarray) -> np.ndarray:
        scores = self.compute_scores(outputs)
        return self.slope * scores + self.offset + self.curvature * np.hypot(1, scores)


def _compute_scale(outputs: np.ndarray) -> np.ndarray:
    scale = outputs.std(axis=0)
    return np.where(scale > 1e-9, scale, 1.0)


def fit_platt_scaling(
    scores: np.ndarray, indicator: np.ndarray, intercept: bool = True
) -> tuple[float, float]:
    """Return the slope and offset that map `scores` to the log-odds that `indicator` is 1."""
    positives, negatives = indicator.sum(), len(indicator) - indicator.sum()
    targets = np.where(indicator == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    model = LogisticRegression(alpha=1e-8, fit_intercept=intercept, solver="newton-cholesky", tol=1e-10)
    model.fit(np.tile(scores, 2)[:, None], np.repeat([1, 0], len(scores)), np.r_[targets, 1 - targets])
    if model.coef_.item() < _MIN_SLOPE:
        return _MIN_SLOPE, float(np.log(positives / negatives))
    return model.coef_.item(), float(np.squeeze(model.intercept_))
