"""The primary metric among participants matched for site and motion, or within any other strata.

Scores from different folds come from different models, so participants are compared within a fold and the
sums are pooled.
"""

from typing import NamedTuple

import numpy as np

from connembed.evaluation.folds import assign_quantile_strata, get_group_indices
from connembed.evaluation.terms import (
    align_fold_scores,
    build_correlation_terms,
    build_pair_terms,
    encode_keys,
)
from connembed.evaluation.uncertainty.jackknife import Estimate
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions

CALIPER = 0.2  # standard deviations of log motion
MIN_COMPARISON_COUNT = 10  # pairs, or rows, in one repeat
MAX_CELL_SIZE = 1000  # rows of one site and fold that are compared with each other


class MatchedEstimate(NamedTuple):
    estimate: Estimate
    size: float  # pairs, or rows, in one repeat


def compute_matched_metric(
    predictions: OutOfFoldPredictions, sites: np.ndarray, motion: np.ndarray
) -> MatchedEstimate | None:
    """Return the matched AUC, or r within site. `sites` (text) and `motion` have a value for each entry."""
    if predictions.outcome.classes:
        return _compute_matched_auc(predictions, sites, motion)
    return compute_r_within_strata(predictions, sites) if len(set(sites)) > 1 else None


def compute_r_within_strata(predictions: OutOfFoldPredictions, strata: np.ndarray) -> MatchedEstimate | None:
    """Return r within `strata` (one label for each score), or None if too few rows share a stratum."""
    cells = encode_keys(predictions.fold_indices, strata)
    scores = align_fold_scores(predictions.y, predictions.scores[:, 0], predictions.fold_indices)
    terms = build_correlation_terms(predictions.y, scores, cells, predictions.group_indices)
    row_count = terms.weights.sum() / len(set(predictions.repeats))
    if row_count < MIN_COMPARISON_COUNT:
        return None
    return MatchedEstimate(predictions.build_jackknife(strata).estimate_metric("r", terms), row_count)


def _compute_matched_auc(
    predictions: OutOfFoldPredictions, sites: np.ndarray, motion: np.ndarray
) -> MatchedEstimate | None:
    """Return the AUC over pairs from one site whose log motion differs by less than `CALIPER`."""
    has_motion = np.isfinite(motion).mean() > 0.5
    if not (has_motion or len(set(sites)) > 1):
        return None
    log_motion = np.zeros(len(motion))
    if has_motion:
        log_motion = np.log(np.maximum(motion, 1e-3))
        log_motion /= np.nanstd(log_motion) + 1e-12
    targets = predictions.outcome.encode_targets(predictions.y)
    wins, pair_counts = np.zeros((2, len(motion)))
    for entries in get_group_indices(encode_keys(predictions.fold_indices, sites).tolist()):
        for cell in np.array_split(entries, len(entries) // MAX_CELL_SIZE + 1):
            for target, score in zip(targets.T, predictions.scores.T, strict=True):
                positives, negatives = cell[target[cell] == 1], cell[target[cell] == 0]
                is_pair = np.abs(log_motion[positives, None] - log_motion[negatives]) < CALIPER
                win_matrix = is_pair * (1 + np.sign(score[positives, None] - score[negatives])) / 2
                for rows, axis in ((positives, 1), (negatives, 0)):
                    wins[rows] += win_matrix.sum(axis)
                    pair_counts[rows] += is_pair.sum(axis)
    pair_count = pair_counts.sum() / 2 / len(set(predictions.repeats))
    if pair_count < MIN_COMPARISON_COUNT:
        return None
    jackknife = predictions.build_jackknife(
        encode_keys(sites, assign_quantile_strata(np.nan_to_num(log_motion)))
    )
    return MatchedEstimate(jackknife.estimate_metric("auc", build_pair_terms(wins, pair_counts)), pair_count)
