"""The few-label protocol: hide most labels, embed all rows, and score the hidden ones by 1-NN."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import connembed.embedding
from connembed.benchmark.description import format_label_budget
from connembed.benchmark.methods import METHODS
from connembed.benchmark.neighbours import assign_nearest_labels_by_dimension
from connembed.embedding.graphs import find_nearest_neighbours
from connembed.embedding.semisupervised.base import compute_leading_directions
from connembed.embedding.semisupervised.labels import assign_nearest_labels
from connembed.storage.formats import read_arrays, write_tsv

CACHED_NEIGHBOUR_COUNT = 40  # per row of an embedding that all splits share


class SplitScore(NamedTuple):
    """The 1-NN accuracy of one method on one split and dimension. The fields are stored column names."""

    labelled: float
    method: str
    split: int
    dim: int
    accuracy: float
    labels_per_class: float  # the mean number of visible labels


class RoundScore(NamedTuple):
    """The accuracy of Sr-SSDR's inferred classes after one round. The fields are stored column names."""

    labelled: float
    method: str
    split: int
    round: int
    accuracy: float
    changed: float  # the fraction of inferred classes that differ from the previous round; NaN in the first


class EmbeddingResult(NamedTuple):
    embeddings: dict[int, np.ndarray]  # by dimension; constant beyond the method's last dimension
    label_history: Sequence[np.ndarray] = ()  # Sr-SSDR's inferred classes after each round
    is_nested: bool = False  # whether each embedding is the leading columns of the widest
    neighbours: Mapping[int, np.ndarray] = frozendict()  # by dimension, if the fit serves many splits


def fit_trials(
    method_name: str,
    values: np.ndarray,
    trials: Sequence[np.ndarray],
    dims: Sequence[int],
    directions: np.ndarray | None = None,
) -> Iterator[EmbeddingResult]:
    """Yield the result for each of `trials`, in which hidden labels are -1. Unsupervised steps run once."""
    method = METHODS[method_name]
    if not method.estimator:
        yield from _reuse_for_trials(EmbeddingResult({values.shape[1]: values}), trials)
        return
    estimator = getattr(connembed.embedding, method.estimator)(**method.parameters)
    if "n_clusters" in estimator.get_params():
        estimator.set_params(n_clusters=trials[0].max() + 1)
    estimator.prepare(values, directions)

    def fit_trial(visible_labels: np.ndarray) -> EmbeddingResult:
        if method.dimension == "refit":
            return EmbeddingResult(
                {dim: estimator.set_params(n_components=dim).learn(visible_labels).embedding_ for dim in dims}
            )
        embedding = estimator.learn(visible_labels).embedding_
        if method.dimension == "whole":
            return EmbeddingResult({embedding.shape[1]: embedding})
        return EmbeddingResult(
            {dim: embedding[:, :dim] for dim in dims},
            getattr(estimator, "label_history_", ()),
            is_nested=True,
        )

    yield from (
        map(fit_trial, trials) if estimator.uses_labels else _reuse_for_trials(fit_trial(trials[0]), trials)
    )


def _reuse_for_trials(result: EmbeddingResult, trials: Sequence[np.ndarray]) -> list[EmbeddingResult]:
    """Repeat `result` for all `trials`. If they have many visible labels, cache the nearest neighbours."""
    if sum((visible_labels >= 0).mean() for visible_labels in trials) > 10:
        result = result._replace(
            neighbours={
                dim: find_nearest_neighbours(points, CACHED_NEIGHBOUR_COUNT)[0]
                for dim, points in result.embeddings.items()
            }
        )
    return [result] * len(trials)


def classify_rows(result: EmbeddingResult, visible_labels: np.ndarray) -> dict[int, np.ndarray]:
    """Return each row's label at each dimension: its own if visible, else that of the nearest visible row."""
    if result.is_nested and not result.neighbours:
        return assign_nearest_labels_by_dimension(
            result.embeddings[max(result.embeddings)], visible_labels, sorted(result.embeddings)
        )
    return {
        dim: assign_nearest_labels(points, visible_labels, result.neighbours.get(dim))
        for dim, points in result.embeddings.items()
    }


def score_method(
    method: str,
    values: np.ndarray,
    labels: np.ndarray,
    splits: Mapping[float, np.ndarray],
    dims: Sequence[int],
    directions: np.ndarray | None = None,
) -> tuple[list[SplitScore], list[RoundScore]]:
    """Return a score for each budget, split and dimension and, for Sr-SSDR, for each round of a fit.

    The method receives only the visible labels. Rows without a true label are embedded but not scored.
    `directions` is as in `Embedding.prepare`.
    """
    if np.bincount(labels[labels >= 0]).max() < 2:
        logging.warning("%s is not scored: no class has a second label to hide", method)
        return [], []
    trial_keys = [(budget, split) for budget, masks in splits.items() for split in range(len(masks))]
    trials = [np.where(splits[budget][split], labels, -1) for budget, split in trial_keys]
    results = tqdm(
        fit_trials(method, values, trials, dims, directions), method, len(trial_keys), disable=None
    )
    scores, rounds = [], []
    for (budget, split), visible_labels, result in zip(trial_keys, trials, results, strict=True):
        is_hidden, labels_per_class = (
            visible_labels != labels,
            (visible_labels >= 0).sum() / (labels.max() + 1),
        )
        for dim, predictions in classify_rows(result, visible_labels).items():
            scores.append(
                SplitScore(
                    budget, method, split, dim, (predictions == labels)[is_hidden].mean(), labels_per_class
                )
            )
        for round_index, hard_labels in enumerate(result.label_history):
            accuracy = (hard_labels == labels)[is_hidden].mean()
            changed = (
                (hard_labels != result.label_history[round_index - 1])[visible_labels < 0].mean()
                if round_index
                else np.nan
            )
            rounds.append(RoundScore(budget, method, split, round_index + 1, accuracy, changed))
        logging.info("%s: %s, split %d", method, format_label_budget(budget), split)
    return scores, rounds


def write_scores(
    features_path: str,
    splits_path: str,
    scores_path: str,
    rounds_path: str,
    budgets_by_method: Mapping[str, Sequence[float]],
    dims: Sequence[int],
) -> None:
    """Score each method of `budgets_by_method` on the stored splits, and write both kinds of record."""
    arrays = read_arrays(features_path)
    stored_splits = {float(budget): masks for budget, masks in read_arrays(splits_path).items()}
    directions = compute_leading_directions(arrays["values"], seed=0)
    records = [
        score_method(
            method,
            arrays["values"],
            arrays["labels"],
            {budget: stored_splits[budget] for budget in budgets},
            dims,
            directions,
        )
        for method, budgets in budgets_by_method.items()
    ]
    write_tsv(scores_path, (score._asdict() for scores, _ in records for score in scores), SplitScore._fields)
    write_tsv(rounds_path, (score._asdict() for _, rounds in records for score in rounds), RoundScore._fields)


def write_embedding(features_path: str, embedding_path: str, labels_path: str, method: str, dim: int) -> None:
    """Fit `method` with all labels, and write each row's embedding and its given or inferred label."""
    arrays = read_arrays(features_path)
    values, labels = arrays["values"], arrays["labels"]
    (embedding,) = next(fit_trials(method, values, [labels], [dim])).embeddings.values()
    write_tsv(
        embedding_path,
        (
            {"id": row_id} | {f"dim{index}": value for index, value in enumerate(row, 1)}
            for row_id, row in zip(arrays["ids"], embedding.tolist(), strict=True)
        ),
    )
    rows = zip(
        arrays["ids"], arrays["classes"][assign_nearest_labels(embedding, labels)], labels, strict=True
    )
    write_tsv(
        labels_path,
        (
            {"id": row_id, "label": label, "source": method if code < 0 else "given"}
            for row_id, label, code in rows
        ),
    )
