"""Scores with one entry for each scan: those of one repeat of the folds, or of a saved model on a cohort."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.terms import build_ratio_terms, encode_keys
from connembed.evaluation.uncertainty.jackknife import Estimate, Jackknife
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions, flatten_estimates

MIN_BIN_COUNT, MAX_BIN_COUNT = 3, 10  # of a calibration curve
_TARGET_BIN_SIZE = 20


class CalibrationBin(NamedTuple):
    n: int
    probability: float
    frequency: float
    frequency_low: float
    frequency_high: float


@dataclass(frozen=True)
class PooledScores:
    outcome: Outcome
    rows: np.ndarray  # each scan's row index in `people.tsv`
    participant_indices: np.ndarray  # shared by the scans of one participant
    y: np.ndarray
    scores: np.ndarray  # (n, n_outputs)
    probabilities: np.ndarray  # (n, n_outputs); NaN where withheld
    groups: np.ndarray | None = None  # shared by relatives and linked scans; by default `participant_indices`
    aligned_scores: np.ndarray | None = None  # comparable between folds; by default `scores`
    training_row_count: int = 0  # rows that trained each other's models; 0 if the model was never refitted

    @classmethod
    def from_first_repeat(cls, predictions: OutOfFoldPredictions) -> Self:
        repeat = predictions.select_entries(predictions.repeats == predictions.repeats.min())
        return cls(
            repeat.outcome,
            repeat.rows,
            repeat.participant_indices,
            repeat.y,
            repeat.scores,
            repeat.probabilities,
            groups=repeat.groups,
            aligned_scores=repeat.outcome.align_scores(repeat.y, repeat.scores, repeat.fold_indices),
            training_row_count=len(repeat.y) if repeat.refitted else 0,
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: np.ndarray) -> Self:
        return replace(
            self,
            **{name: array[index] for name, array in vars(self).items() if isinstance(array, np.ndarray)},
        )

    def estimate_metrics(self, baseline: float) -> dict[str, float]:
        """Return `n` and each metric with its interval. R squared is relative to predicting `baseline`."""
        outcome = self.outcome
        if not len(self):
            undefined = Estimate(np.nan, np.nan, np.nan)
            return {"n": 0} | flatten_estimates(dict.fromkeys(outcome.metric_names, undefined))
        jackknife = self._build_jackknife()
        terms = outcome.build_pooled_terms(self.y, self.scores, self.probabilities, baseline)
        scores = self.scores if self.aligned_scores is None else self.aligned_scores
        terms[outcome.primary_metric] = outcome.build_primary_terms(
            self.y, scores, np.zeros(len(self), int), np.ones(1), jackknife.groups
        )
        estimates = {name: jackknife.estimate_metric(name, terms[name]) for name in outcome.metric_names}
        return {"n": len(self)} | flatten_estimates(estimates)

    def _build_jackknife(self) -> Jackknife:
        """Overlapping training sets at most double the variance, and inflate a subset's variance less."""
        inflation = 1 + (len(self) / self.training_row_count if self.training_row_count else 0)
        groups = encode_keys(self.participant_indices if self.groups is None else self.groups)
        return Jackknife(groups, encode_keys(self.participant_indices), inflation=inflation)

    def count_confusion(self) -> pd.DataFrame:
        """Return the confusion matrix, with observed classes in rows and predicted classes in columns."""
        classes = self.outcome.classes
        counts = np.zeros((len(classes), len(classes)), int)
        if classes:
            np.add.at(counts, (self.y.astype(int), self.outcome.compute_predictions(self.scores)), 1)
        return pd.DataFrame(counts, pd.Index(classes, name="observed"), pd.Index(classes, name="predicted"))

    def compute_calibration(self) -> pd.DataFrame:
        """Return the observed frequency in equal-sized bins of probability, pooled over the outputs."""
        is_finite = np.isfinite(self.probabilities)
        probabilities, targets = self.probabilities[is_finite], self.outcome.encode_targets(self.y)[is_finite]
        scan_indices, bins = np.nonzero(is_finite)[0], []
        if len(probabilities) >= MIN_BIN_COUNT:
            bin_count = np.clip(len(probabilities) // _TARGET_BIN_SIZE, MIN_BIN_COUNT, MAX_BIN_COUNT)
            for indices in np.array_split(np.argsort(probabilities, kind="stable"), bin_count):
                terms = build_ratio_terms(targets[indices], np.ones(len(indices)))
                frequency = self[scan_indices[indices]]._build_jackknife().estimate_metric("acc", terms)
                bins.append(CalibrationBin(len(indices), probabilities[indices].mean(), *frequency))
        return pd.DataFrame(bins, columns=CalibrationBin._fields)
