"""Group tests: a linear model for each connection, with corrections for the number of connections."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from connembed.errors import InputError
from connembed.evaluation.components import label_components
from connembed.evaluation.group_tests.linear_model import LinearModel
from connembed.evaluation.group_tests.sandwich import Clusters

_MAX_CODE_COUNT = 8  # so few distinct integers may be the codes of classes
_MIN_PAIRED_FRACTION = 1 / 3  # of the participants, in whom the tested variable must change


class UntestableError(InputError):
    """The effect of the tested variable, or its variance, is not estimable in this design."""


@dataclass(frozen=True)
class ConnectionTests:
    """The result of `compare_connections`. Each array has one entry for each connection.

    A connection that is constant, or that too few participants have, is NaN in each array but `component`.

    Attributes
    ----------
    effect : ndarray
        The change in the connection for one unit of the tested variable, such as the difference between
        two classes. For several variables it is the range of their effects, zero included.
    statistic : ndarray
        The cluster-robust t for one tested variable, and F for several.
    p, p_fwe, q : ndarray
        The two-sided p-value; that value corrected for the family-wise error by the bootstrap's smallest
        p-values; and Benjamini and Hochberg's false discovery rate.
    component : ndarray
        The connection's component in the network-based statistic, from 1 for the largest. It is 0 for a
        connection whose p-value is not under the threshold.
    p_nbs : ndarray
        The corrected p-value of that component as a whole; NaN outside any component.
    """

    effect: np.ndarray
    statistic: np.ndarray
    p: np.ndarray
    p_fwe: np.ndarray
    q: np.ndarray
    component: np.ndarray
    p_nbs: np.ndarray


def compare_connections(
    X: ArrayLike,
    tested: ArrayLike,
    *,
    confounds: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    sites: ArrayLike | None = None,
    participants: ArrayLike | None = None,
    n_permutations: int = 1000,
    threshold: float = 0.001,
    random_state: int = 0,
) -> ConnectionTests:
    """Test every connection against an outcome, with FWE, FDR and the network-based statistic.

    The tests allow for unequal variances, and for any dependence among the rows of one group.

    Parameters
    ----------
    X : array-like of shape (n_scans, n_connections)
        The entries above the diagonal, row by row, as `Connectivity(kind="low")` gives them. Each connection
        is fitted on the rows in which it is not NaN.
    tested : array-like of shape (n_scans,) or (n_scans, n_variables)
        A number, or classes. Give two classes as 0 and 1 or as text, and several as text. Effects are
        measured from the class that sorts first.
    confounds : array-like of shape (n_scans, n_confounds), default=None
        Covariates of the linear model, in which text stands for categories. A missing value is a separate
        category.
    groups : array-like of shape (n_scans,), default=None
        Rows that share a value, such as those of one family, are not independent. By default, `participants`.
    sites : array-like of shape (n_scans,), default=None
        Each site has a separate intercept.
    participants : array-like of shape (n_scans,), default=None
        The participant of each row. If `tested` changes within at least a third of the participants, each
        has a separate intercept, which makes the test a paired one.
    n_permutations : int, default=1000
        Number of resamples of the wild bootstrap, each of which flips the signs of whole groups' residuals.
    threshold : float, default=0.001
        The two-sided p-value under which a connection joins a component. A component's size is its number
        of connections.
    random_state : int, default=0
        Seed of the resamples.

    Returns
    -------
    ConnectionTests

    References
    ----------
    Guillaume B. et al. (2014). Fast and accurate modelling of longitudinal and repeated measures
    neuroimaging data. NeuroImage 94, 287-302.

    Zalesky A. et al. (2010). Network-based statistic. NeuroImage 53, 1197-1207.

    Examples
    --------
    >>> X, patient = np.random.default_rng(0).normal(size=(60, 45)), np.arange(60) % 2
    >>> X[:, 7] += 2 * patient
    >>> np.flatnonzero(compare_connections(X, patient).p_fwe < 0.01)
    array([7])
    """
    responses = np.asarray(X)
    responses = responses if responses.dtype.kind == "f" else responses.astype(float)
    edge_count = responses.shape[1]
    endpoints = np.array(np.triu_indices(int(np.sqrt(2 * edge_count)) + 1, 1))
    if endpoints.shape[1] != edge_count:
        raise InputError(
            f"X has {edge_count} columns, which are not the connections between any number of regions.",
            code="invalid-shape",
        )
    design = _encode_tested(tested)
    scale = np.ptp(design) or 1.0
    model = _build_model(design / scale, confounds, groups, sites, participants)
    signs = np.random.default_rng(random_state).choice(
        np.array([-1, 1], np.float32), (n_permutations, model.clusters.count)
    )

    effect, statistic, p, p_fwe, q, p_nbs = np.full((6, edge_count), np.nan)
    null_minima, null_hits = np.ones(n_permutations), [np.empty(0, int)]
    for batch in model.test_responses(responses, signs):
        effect[batch.indices], statistic[batch.indices] = batch.effect / scale, batch.statistic
        p[batch.indices] = batch.p
        null_minima = np.fmin(
            null_minima, batch.null_test.compute_p_values(batch.null_statistics.max(axis=1))
        )
        hits = np.flatnonzero(batch.null_statistics > batch.null_test.compute_critical_value(threshold))
        resamples, columns = np.divmod(hits, len(batch.indices))
        null_hits.append(resamples * edge_count + batch.indices[columns])

    is_tested, is_selected = np.isfinite(p), p < threshold
    p_fwe[is_tested] = np.maximum(_compute_tail_fractions(-null_minima, -p[is_tested]), p[is_tested])
    q[is_tested] = stats.false_discovery_control(p[is_tested])
    labels = _label_edge_components(endpoints[:, is_selected])
    sizes, component = np.bincount(labels), np.zeros(edge_count, int)
    component[is_selected] = 1 + np.argsort(np.argsort(-sizes, kind="stable"))[labels]
    resamples, edges = np.divmod(np.concatenate(null_hits), edge_count)
    # Each resample has a separate copy of the regions, so that one search labels the components of all.
    null_labels = _label_edge_components(endpoints[:, edges] + resamples * (endpoints.max() + 1))
    null_sizes = np.zeros(n_permutations, int)
    np.maximum.at(null_sizes, resamples, np.bincount(null_labels)[null_labels])
    p_nbs[is_selected] = _compute_tail_fractions(null_sizes, sizes[labels])
    return ConnectionTests(effect, statistic, p, p_fwe, q, component, p_nbs)


def _build_model(
    tested: np.ndarray,
    confounds: ArrayLike | None,
    groups: ArrayLike | None,
    sites: ArrayLike | None,
    participants: ArrayLike | None,
) -> LinearModel:
    row_count = len(tested)
    participant_codes = np.arange(row_count) if participants is None else _encode_labels(participants)
    group_codes = participant_codes if groups is None else _encode_labels(groups)
    changes = np.abs(Clusters(participant_codes).subtract_means(tested, np.ones(row_count, bool))).max(axis=1)
    paired_count = len(set(participant_codes[changes > 1e-6]))
    is_paired = paired_count >= _MIN_PAIRED_FRACTION * len(set(participant_codes))
    site_codes = np.zeros(row_count, int) if sites is None else _encode_labels(sites)
    covariates = pd.DataFrame(confounds)
    if is_paired:
        covariates = covariates.assign(_site=site_codes.astype(str))
    encoded = np.zeros((row_count, 0)) if covariates.empty else _encode_confounds(covariates)
    intercepts = Clusters(participant_codes if is_paired else site_codes)
    model = LinearModel(tested, encoded, intercepts, Clusters(group_codes))
    if not (tested.shape[1] and model.is_estimable):
        raise UntestableError(
            "The confounds and sites explain the tested variable in full, or too few independent "
            "participants are left in a class, so it cannot be tested.",
            code="untestable-variable",
        )
    return model


def _encode_labels(labels: ArrayLike) -> np.ndarray:
    return pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]


def _encode_tested(tested: ArrayLike) -> np.ndarray:
    table = pd.DataFrame(tested).infer_objects()
    if table.isna().any(axis=None):
        raise InputError(
            "The tested variable has missing values.", code="missing-values", hint="Leave those rows out."
        )
    if any(
        column.dtype.kind in "iu" and 2 < column.nunique() <= _MAX_CODE_COUNT for _, column in table.items()
    ):
        raise InputError(
            "The tested variable holds a few integers, which may be classes or amounts.",
            code="ambiguous-codes",
            hint="Give classes as text, with `astype(str)`, or amounts with `astype(float)`.",
        )
    return pd.get_dummies(table, drop_first=True).to_numpy(float)


def _encode_confounds(confounds: pd.DataFrame) -> np.ndarray:
    """Return standardised numbers and indicators, with a further indicator for each incomplete number."""
    design = pd.get_dummies(confounds.infer_objects(), dummy_na=True).astype(float)
    missing_mask = design.isna()
    standardised = (design - design.mean()) / design.std().where(design.nunique() > 1)
    return np.hstack([standardised.fillna(0), missing_mask.loc[:, missing_mask.any()]]).astype(float)


def _label_edge_components(endpoints: np.ndarray) -> np.ndarray:
    """Label each edge in `endpoints`, which has shape (2, n_edges), with its connected component."""
    return label_components(endpoints.max(initial=0) + 1, endpoints.T)[endpoints[0]]


def _compute_tail_fractions(null_values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the fraction of `null_values` that reach each observed value, which counts as one of them."""
    reaching_count = len(null_values) - np.searchsorted(np.sort(null_values), observed - 1e-6 * abs(observed))
    return (1 + reaching_count) / (1 + len(null_values))
