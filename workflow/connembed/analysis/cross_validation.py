"""Running a method over folds. It is fitted on the training rows, and sees the test rows only afterwards."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from sklearn.base import clone

from connembed.analysis.data import AnalysisData
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.scores import ScoreRecorder, TableRow
from connembed.diagnosis.connectome import ConnectomeModel
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.folds import Fold, subsample_groups
from connembed.evaluation.permutations import SamplingUnits, compute_permutation_p, compute_permuted_scores
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions

LEARNING_CURVE_FRACTIONS = (0.125, 0.25, 0.5, 0.75, 1.0)  # of each training fold
MIN_TRAINING_GROUP_COUNT = 6  # for a point of the learning curve


def fit_fold(model: ConnectomeModel, data: AnalysisData, train: np.ndarray) -> ConnectomeModel:
    """Return a clone of `model` that is fitted on the rows `train`."""
    return clone(model).fit(data.sample[train], data.y[train], data.groups[train])


def _predict_fold(
    model: ConnectomeModel, data: AnalysisData, fold: Fold
) -> tuple[np.ndarray, Calibration, TableRow]:
    """Return the test outputs, calibration and selected settings. The fit, with its kernels, is released."""
    fitted = fit_fold(model, data, fold.train)
    return fitted.compute_outputs(data.sample[fold.test]), fitted.calibration_, fitted.estimator_.best_params_


def cross_validate(job: MethodJob, data: AnalysisData, splits: Sequence[str]) -> ScoreRecorder:
    """Score every fold of `splits`."""
    model, recorder = build_model(job, data.cohort), ScoreRecorder(job.outcome)
    for split in splits:
        for fold in data.iterate_folds(split):
            ids, y = data.ids[fold.test], data.y[fold.test]
            recorder.add_fold(split, fold.name, ids, y, *_predict_fold(model, data, fold))
    return recorder


def summarise_folds(job: MethodJob, data: AnalysisData, folds: Iterable[Fold]) -> TableRow:
    """Return each metric over `folds`, with its confidence interval."""
    model, outcome, fold_arrays = build_model(job, data.cohort), job.outcome, []
    for fold in folds:
        outputs, calibration, _ = _predict_fold(model, data, fold)
        fold_arrays.append(
            (
                fold.test,
                np.full(len(fold.test), fold.name),
                outcome.compute_scores(calibration, outputs),
                outcome.compute_probabilities(calibration, outputs),
            )
        )
    rows, fold_names, scores, probabilities = map(np.concatenate, zip(*fold_arrays, strict=True))
    return OutOfFoldPredictions(
        outcome,
        rows,
        data.participant_indices[rows],
        np.zeros(len(rows), int),
        fold_names,
        data.y[rows],
        scores,
        probabilities,
        groups=data.groups[rows],
        refitted=job.method_config.is_refitted,
    ).summarise_metrics()


def compute_learning_curve(job: MethodJob, data: AnalysisData, split: str) -> Iterator[TableRow]:
    """Yield the metrics of the same test folds for each training fraction that is large enough to fit."""
    folds = list(data.iterate_folds(split))
    for fraction in LEARNING_CURVE_FRACTIONS:
        subsampled_folds = []
        for seed, (name, train, test) in enumerate(folds, job.seed):
            strata = job.outcome.assign_strata(data.y[train])
            subset = train[subsample_groups(strata, data.groups[train], fraction, seed)]
            subsampled_folds.append(Fold(name, subset, test))
        if all(
            job.outcome.can_learn(data.y[train]) and len(set(data.groups[train])) >= MIN_TRAINING_GROUP_COUNT
            for _, train, _ in subsampled_folds
        ):
            mean_size = np.mean([len(set(data.participant_indices[fold.train])) for fold in subsampled_folds])
            yield {"n_train": round(float(mean_size))} | summarise_folds(job, data, subsampled_folds)


def score_permutations(
    job: MethodJob, data: AnalysisData, folds: Iterable[Fold], permutation_count: int
) -> np.ndarray:
    """Return the primary metric for the true outcome, followed by that of each permutation.

    Every choice that used the outcome is repeated for each permutation.
    """
    model = build_model(job, data.cohort)

    def compute_outputs(fold: Fold, permuted_y: np.ndarray) -> np.ndarray:
        return model.estimator.compute_permuted_outputs(
            model.fit_features(data.sample[fold.train], data.y[fold.train]),
            permuted_y[fold.train],
            model.compute_features(data.sample[fold.test]),
            data.groups[fold.train],
            data.sites[fold.train],
        )

    units = SamplingUnits(data.groups, data.participant_indices, data.sites)
    return compute_permuted_scores(
        job.outcome, data.y, units, list(folds), compute_outputs, permutation_count, job.seed
    )


def run_permutation_test(job: MethodJob, data: AnalysisData, split: str, permutation_count: int) -> TableRow:
    """Return the method's row of `permutations.tsv`."""
    scores = score_permutations(job, data, data.iterate_folds(split), permutation_count)
    null_scores = scores[1:][np.isfinite(scores[1:])]
    return {
        "permutations": len(null_scores),
        job.outcome.primary_metric: scores[0],
        "null_mean": null_scores.mean(),
        "null_95": np.quantile(null_scores, 0.95),
        "p": compute_permutation_p(scores[0], null_scores),
    }
