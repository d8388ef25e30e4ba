"""The `svm` family in two stages: the first stores each fold's embeddings, and the second fits the SVM."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from connembed.analysis.data import AnalysisData
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.scores import ScoreRecorder, TableRow
from connembed.diagnosis.estimators.embedding_search import ViewEmbedding


def embed_folds(
    job: MethodJob, data: AnalysisData, split: str
) -> tuple[dict[str, np.ndarray], list[TableRow]]:
    """Return the arrays of the job's single block, named `<fold index>_<part>`, and each fold's settings."""
    model, setting_rows = build_model(job, data.cohort), []
    arrays: dict[str, np.ndarray] = {}
    estimator: Any = model.estimator
    ((source, view),) = job.method_config.blocks
    for fold_index, (fold, train, test) in enumerate(data.iterate_folds(split)):
        features = model.fit_features(data.sample[train], data.y[train])
        problem = estimator.build_problem(features, data.y[train], data.groups[train], data.sites[train])
        (search,) = estimator.build_embedding_searches(features, problem)
        choice, test_features = (
            search.select_hyperparameters(problem),
            model.compute_features(data.sample[test]),
        )
        embedding = search.embed_training_rows(choice)
        parts = {
            "train": embedding.train,
            "test": search.transform(choice, test_features.blocks[0], test_features.premises),
            "train_ids": data.ids[train],
            "test_ids": data.ids[test],
        } | {f"inner{index}": inner_embedding for index, inner_embedding in enumerate(embedding.inner)}
        arrays |= {f"{fold_index}_{name}": array for name, array in parts.items()}
        setting_rows.append(
            {"split": split, "fold": fold, "atlas": source, "view": view} | search.describe_choice(choice)
        )
    return arrays, setting_rows


def classify_folds(
    job: MethodJob, data: AnalysisData, embedding_paths: Mapping[str, Sequence[str]]
) -> ScoreRecorder:
    """Score every fold with an SVM. `embedding_paths` holds, for each split, the file of each block."""
    estimator, recorder = job.method_config.build_estimator(job.outcome, job.seed), ScoreRecorder(job.outcome)
    for split, paths in embedding_paths.items():
        for fold_index, (fold, train, test) in enumerate(data.iterate_folds(split)):
            train_views, test_views = zip(*(_read_fold(path, fold_index) for path in paths), strict=True)
            problem = estimator.build_problem(train, data.y[train], data.groups[train], data.sites[train])
            svm = estimator.fit_svm(train_views, problem)
            outputs = svm.compute_outputs(test_views)
            calibration = job.outcome.fit_calibration(data.y[train], svm.validation_outputs)
            recorder.add_fold(
                split, fold, data.ids[test], data.y[test], outputs, calibration, svm.hyperparameters
            )
    return recorder


def _read_fold(path: str, fold_index: int) -> tuple[ViewEmbedding, np.ndarray]:
    """Return one fold's embeddings of the training rows and of the test rows."""
    with np.load(path) as arrays:
        inner = [arrays[name] for name in arrays.files if name.startswith(f"{fold_index}_inner")]
        return ViewEmbedding(arrays[f"{fold_index}_train"], inner), arrays[f"{fold_index}_test"]
