"""A model's fuzzy rules as sentences: each rule's premise, and the connections that covary with the score."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from connembed.cohort.records import get_non_missing_mask
from connembed.diagnosis.persistence.saved_model import ModelTerm
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.evaluation.patterns import compute_activation_pattern

CLAUSE_CONNECTION_COUNT = 2


def describe_rules(
    term: ModelTerm,
    sample: ModelInput,
    values: np.ndarray,
    connections: pd.DataFrame,
    scores_by_label: Mapping[str, np.ndarray],
) -> Iterator[dict[str, Any]]:
    """Yield a row of `rules.tsv` for each rule of `term`. Its `share` is the mean firing strength.

    `values` is the centred (n_participants, n_connections) connectivity of `sample`, and `connections` has a
    row for each of its columns.
    """
    encoder = term.weights.encoder
    covariates = sample.get_covariates(encoder.names if encoder else [])
    firing_strengths = term.weights.compute_firing_strengths(term.features.transform(sample), covariates)
    for rule_number, weights in enumerate(firing_strengths.T, 1):
        if firing_strengths.shape[1] == 1:
            premise = "For everyone,"
        elif encoder:
            conditions = [_describe_covariate(name, column, weights) for name, column in covariates.items()]
            premise = f"If {' and '.join(conditions)}, then"
        else:
            typical_scan = _describe_pattern(compute_activation_pattern(values, weights), connections)
            premise = f"If, compared with most, a scan has {typical_scan}, then"
        consequent = "; ".join(
            f"a score that points to {label} goes with "
            + _describe_pattern(compute_activation_pattern(values, scores, weights), connections)
            for label, scores in scores_by_label.items()
        )
        yield {
            "view": term.features.view,
            "rule": rule_number,
            "share": weights.mean(),
            "sentence": f"{premise} {consequent}.",
        }


def _describe_pattern(pattern: np.ndarray, connections: pd.DataFrame) -> str:
    """Return a clause that names the connections with the largest absolute `pattern`."""
    return ", and ".join(
        f"{'stronger' if pattern[row] > 0 else 'weaker'} connectivity between "
        f"{connections.at[row, 'first_name']} and {connections.at[row, 'second_name']}"
        for row in np.argsort(-np.abs(pattern), kind="stable")[:CLAUSE_CONNECTION_COUNT]
    )


def _describe_covariate(name: str, column: np.ndarray, weights: np.ndarray) -> str:
    """Return a clause with the weighted mode of a categorical `column`, or the quantiles of a numeric one."""
    non_missing_mask = get_non_missing_mask(column)
    values, weights = column[non_missing_mask], weights[non_missing_mask]
    if column.dtype.kind != "f":
        return f"{name} is mostly {pd.Series(weights).groupby(values).sum().idxmax()}"
    low, median, high = np.quantile(values, (0.1, 0.5, 0.9), weights=weights, method="inverted_cdf")
    return f"{name} is about {median:.3g} (mostly {low:.3g} to {high:.3g})"
