"""The connections, regions, networks and features that covary with a method's out-of-fold scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from connembed.analysis.cross_validation import fit_fold
from connembed.analysis.data import AnalysisData
from connembed.analysis.explanation.anatomy_tables import build_connection_table, load_region_table
from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS
from connembed.analysis.explanation.fuzzy_rules import describe_rules
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.saved_models.matching import read_feature_names
from connembed.connectivity.views import TABLE_VIEW
from connembed.evaluation.folds import get_group_indices
from connembed.evaluation.outcomes import create_class_outcome
from connembed.evaluation.patterns import centre_and_impute, compute_activation_pattern, estimate_stability
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions

MAX_LISTED_FEATURE_COUNT = 200  # for each atlas or table, and each output


def explain_scores(job: MethodJob, predictions: OutOfFoldPredictions) -> dict[str, pd.DataFrame]:
    """Return each table of `EXPLANATION_COLUMNS`. At chance they are empty, as the patterns are noise."""
    outputs = [
        output for output in range(job.outcome.n_outputs) if _is_output_above_chance(predictions, output)
    ]
    parts = list(_compute_table_parts(job, predictions, outputs)) if outputs else []
    return {
        name: pd.concat([part for key, part in parts if key == name] or [pd.DataFrame()]).reindex(
            columns=columns
        )
        for name, columns in EXPLANATION_COLUMNS.items()
    }


def _is_output_above_chance(predictions: OutOfFoldPredictions, output: int) -> bool:
    """A multiclass model may separate one class from the rest and be at chance for another."""
    outcome = predictions.outcome
    if outcome.n_outputs == 1 or not predictions.above_chance:
        return predictions.above_chance
    return replace(
        predictions,
        outcome=create_class_outcome(["the rest", outcome.output_labels[output]]),
        y=outcome.encode_targets(predictions.y)[:, output],
        scores=predictions.scores[:, [output]],
        probabilities=predictions.probabilities[:, [output]],
    ).above_chance


def _compute_table_parts(
    job: MethodJob, predictions: OutOfFoldPredictions, outputs: list[int]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield (table name, rows) for each atlas and feature table, from the first repeat and the `low` view."""
    data, config = AnalysisData(job, share=False), job.method_config
    entries = np.flatnonzero(predictions.repeats == predictions.repeats.min())
    rows, participant_count = predictions.rows[entries], predictions.count_participants(entries)
    scores, targets = predictions.scores[entries], job.outcome.encode_targets(predictions.y[entries])
    for fold_entries in get_group_indices(predictions.folds[entries]):  # each fold has its own intercept
        scores[fold_entries] -= scores[fold_entries].mean(axis=0)
        targets[fold_entries] -= targets[fold_entries].mean(axis=0)
    scores_by_label = {job.outcome.output_labels[output]: scores[:, output] for output in outputs}

    def compute_patterns(values: np.ndarray, features: pd.DataFrame) -> pd.DataFrame:
        """Return a row for each output and column of `values`, which the rows of `features` describe."""
        tables = []
        for output, label in zip(outputs, scores_by_label, strict=True):
            pattern = compute_activation_pattern(values, scores[:, output])
            stability = estimate_stability(values, targets[:, output], pattern, participant_count)
            tables.append(features.assign(towards=label, pattern=pattern, stability=stability))
        return pd.concat(tables, ignore_index=True)

    terms = []
    if config.premise:  # the rules are those of the model that is fitted on all participants
        fitted = fit_fold(build_model(job, data.cohort), data, data.labelled)
        terms = fitted.build_terms()[0][: len(fitted.maps_)]
        del fitted
    for atlas in config.atlases:
        regions = load_region_table(job.paths.dataset, atlas)
        connections = build_connection_table(regions)
        values = centre_and_impute(data.cohort.load_features(atlas, "low")[rows])
        patterns = compute_patterns(values, connections)
        yield "connections", _select_strongest(patterns).assign(atlas=atlas)
        yield "regions", _summarise_by_region(patterns, regions).assign(atlas=atlas)
        yield "networks", _summarise_by_network(patterns).assign(atlas=atlas)
        for term in (term for term in terms if term.features.source == atlas):
            rules = describe_rules(term, data.sample[rows], values, connections, scores_by_label)
            yield "rules", pd.DataFrame(rules).assign(atlas=atlas)
    for table, names in read_feature_names(job.paths.dataset, config.features).items():
        values = centre_and_impute(data.sample[rows].compute_block(table, TABLE_VIEW).to_array())
        deviations = values.std(axis=0)  # so that a pattern is in standard deviations of its feature
        patterns = compute_patterns(
            values / np.where(deviations > 0, deviations, 1), pd.DataFrame({"name": names})
        )
        yield "features", _select_strongest(patterns).assign(table=table)


def _sort_by_magnitude(patterns: pd.DataFrame) -> pd.DataFrame:
    return patterns.sort_values("pattern", key=abs, ascending=False, kind="stable")


def _select_strongest(patterns: pd.DataFrame) -> pd.DataFrame:
    return _sort_by_magnitude(patterns).groupby("towards").head(MAX_LISTED_FEATURE_COUNT)


def _summarise_by_region(patterns: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    """Give each region the mean magnitude of its connections' patterns, and their maximum stability."""
    endpoints = patterns.assign(strength=patterns["pattern"].abs()).melt(
        ["strength", "stability"], ["first", "second"], value_name="region"
    )
    summary = endpoints.groupby("region").agg({"strength": "mean", "stability": "max"})
    return regions.join(summary, on="region").sort_values("strength", ascending=False, kind="stable")


def _summarise_by_network(patterns: pd.DataFrame) -> pd.DataFrame:
    """Return the count and mean pattern of the connections between each unordered pair of networks."""
    pair_columns = ["first_network", "second_network"]
    patterns = patterns.dropna(subset=pair_columns)
    patterns[pair_columns] = np.sort(patterns[pair_columns].to_numpy(str), axis=1)
    summary = patterns.groupby(["towards", *pair_columns])["pattern"].agg(connections="size", pattern="mean")
    return _sort_by_magnitude(summary.reset_index())
