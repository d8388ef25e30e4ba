"""One method's out-of-fold scores, and their metrics with intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from connembed.evaluation.folds import get_group_indices
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.terms import MetricTerms, centre_within, encode_keys
from connembed.evaluation.uncertainty.intervals import Interval
from connembed.evaluation.uncertainty.jackknife import Estimate, Jackknife

OVERLAP_INFLATION = 2.0  # the largest factor on a variance that overlapping training sets explain
# In a sample with no effect, each test fold opposes its training rows: a long tail below chance.
BELOW_CHANCE_INFLATION = 3.0


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Each array has one entry for each score, so that a scan appears once in every repeat."""

    outcome: Outcome
    rows: np.ndarray  # which scan
    participant_indices: np.ndarray  # shared by scans that are certain to be one participant's
    repeats: np.ndarray
    folds: np.ndarray
    y: np.ndarray
    scores: np.ndarray  # (n, n_outputs)
    probabilities: np.ndarray  # (n, n_outputs)
    weight_by_size: bool = False  # whether the folds are sites, weighted by their participant count
    groups: np.ndarray | None = (
        None  # shared by relatives and by linked scans; by default `participant_indices`
    )
    refitted: bool = True  # whether each fold's model was trained on the other folds

    @cached_property
    def fold_indices(self) -> np.ndarray:
        """An index from 0 for each entry's repeat and fold."""
        return encode_keys(self.repeats, self.folds)

    @cached_property
    def group_indices(self) -> np.ndarray:
        return encode_keys(self.participant_indices if self.groups is None else self.groups)

    @cached_property
    def fold_entries(self) -> dict[tuple[int, str], np.ndarray]:
        """The entries of each fold, by repeat and fold name."""
        keys = list(zip(self.repeats.tolist(), self.folds.tolist(), strict=True))
        return {keys[entries[0]]: np.array(entries) for entries in get_group_indices(keys)}

    @cached_property
    def fold_metrics(self) -> dict[tuple[int, str], dict[str, float]]:
        arrays = self.y, self.scores, self.probabilities, self._training_means
        return {
            key: self.outcome.compute_metrics(*(array[entries] for array in arrays))
            for key, entries in self.fold_entries.items()
        }

    @property
    def above_chance(self) -> bool:
        return self.estimate_metric(self.outcome.primary_metric).low > self.outcome.chance

    @property
    def p_value(self) -> float:
        """The one-sided p of the primary metric against chance: under 0.025 exactly if `above_chance`."""
        metric = self.outcome.primary_metric
        return self._jackknife.compute_p_value(metric, self._terms[metric], self.outcome.chance)

    def count_participants(self, entries: np.ndarray) -> int:
        return len(np.unique(self.participant_indices[entries]))

    def select_contributing_entries(self, metric: str) -> np.ndarray:
        """Return the entries of the first repeat that contribute to `metric`."""
        return np.flatnonzero((self.repeats == self.repeats.min()) & (self._terms[metric].weights > 0))

    def select_entries(self, mask: np.ndarray) -> Self:
        """Return the entries where `mask` is true."""
        arrays = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return replace(
            self, **{name: array[mask] for name, array in arrays.items() if isinstance(array, np.ndarray)}
        )

    def estimate_metric(self, metric: str) -> Estimate:
        """Return `metric` over all folds and repeats, with its 95% interval."""
        return self._jackknife.estimate_metric(metric, self._terms[metric])

    def summarise_metrics(self) -> dict[str, float]:
        """Return each metric, and then the bounds of each interval as `_low` and `_high`."""
        return flatten_estimates(
            {metric: self.estimate_metric(metric) for metric in self.outcome.metric_names}
        )

    def estimate_difference(self, other: OutOfFoldPredictions, metric: str) -> Interval:
        """Return this method's `metric` minus that of `other`, paired over the entries that both scored."""
        keys = [
            predictions.repeats * (max(self.rows.max(), other.rows.max()) + 1) + predictions.rows
            for predictions in (self, other)
        ]
        first, second = self, other
        if not np.array_equal(*keys):
            _, first_entries, second_entries = np.intersect1d(*keys, return_indices=True)
            first, second = self.select_entries(first_entries), other.select_entries(second_entries)
        # Two models can differ by their fitting noise alone, however stable each one's scores are.
        contrast = replace(
            first, scores=first.scores - second.scores, refitted=self.refitted or other.refitted
        )
        inflation = max(
            first._jackknife.inflation,
            second._jackknife.inflation,
            contrast._estimate_inflation(0 * first.rows),
        )
        # Averaging over repeats would cancel the influences on a model at chance, whose sign varies between
        # folds, but not its error. The variance is therefore that of a single repeat.
        jackknife = replace(
            first._jackknife,
            groups=encode_keys(first.repeats, first.group_indices),
            inflation=inflation * first._jackknife.repeat_count,
        )
        return jackknife.estimate_difference(metric, first._terms[metric], second._terms[metric])

    def build_jackknife(self, strata: np.ndarray) -> Jackknife:
        """Return the jackknife for a metric that compares entries within `strata`, a label for each."""
        below_chance = self._terms[self.outcome.primary_metric].value < self.outcome.chance
        return Jackknife(
            self.group_indices,
            encode_keys(self.repeats, self.participant_indices),
            len(np.unique(self.repeats)),
            BELOW_CHANCE_INFLATION if self.refitted and below_chance else self._estimate_inflation(strata),
            self.fold_indices if self.weight_by_size else None,
        )

    def _estimate_inflation(self, strata: np.ndarray) -> float:
        """Return the factor by which overlapping training sets raise a metric's variance.

        Participant i trains the model that scores j, and j the model that scores i. The variance that is due
        to fitting noise therefore counts twice (Bengio and Grandvalet 2004), and the factor is 1 plus that
        noise's fraction of the scores' variance. With k folds, a row's score varies between repeats by 1 / k
        of the fitting noise. A single repeat gives no estimate, so it gets the maximum. So does a number,
        for which the estimate is too low in small samples.
        """
        repeat_count = len(np.unique(self.repeats))
        if not self.refitted:
            return 1.0
        if repeat_count == 1 or not self.outcome.classes:
            return OVERLAP_INFLATION
        fold_count = (self.fold_indices.max() + 1) / repeat_count
        between_repeats = (centre_within(encode_keys(self.rows), self.scores) ** 2).sum()
        noise = fold_count * between_repeats * repeat_count / (repeat_count - 1)
        total = (centre_within(encode_keys(strata), self.scores) ** 2).sum()
        return min(1 + noise / total, OVERLAP_INFLATION) if total else 1.0

    @cached_property
    def _jackknife(self) -> Jackknife:
        return self.build_jackknife(self.folds if self.weight_by_size else np.zeros(len(self.y)))

    @cached_property
    def _training_means(self) -> np.ndarray:
        """For each entry, the mean outcome in the other folds of its repeat."""

        def sum_other_folds(values: np.ndarray) -> np.ndarray:
            by_repeat, by_fold = (np.bincount(i, values)[i] for i in (self.repeats, self.fold_indices))
            return by_repeat - by_fold

        return sum_other_folds(self.y) / np.maximum(sum_other_folds(np.ones(len(self.y))), 1)

    @cached_property
    def _terms(self) -> dict[str, MetricTerms]:
        folds = self.fold_indices
        first_entries = np.unique(encode_keys(folds, self.participant_indices), return_index=True)[1]
        sizes = np.bincount(folds[first_entries])
        primary_terms = self.outcome.build_primary_terms(
            self.y,
            self.scores,
            folds,
            sizes if self.weight_by_size else np.ones(len(sizes)),
            self.group_indices,
        )
        pooled = self.outcome.build_pooled_terms(
            self.y, self.scores, self.probabilities, self._training_means
        )
        return {self.outcome.primary_metric: primary_terms} | pooled


def flatten_estimates(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    values = {metric: estimate.value for metric, estimate in estimates.items()}
    for metric, estimate in estimates.items():
        values |= {f"{metric}_low": estimate.low, f"{metric}_high": estimate.high}
    return values
