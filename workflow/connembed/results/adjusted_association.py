"""Whether a fixed model's scores go with the outcome after adjustment for the cohort's confounds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from connembed.cohort.records import Participant, get_acquisition_columns, get_covariate_columns
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.evaluation.group_tests.connections import UntestableError, compare_connections
from connembed.results.pooled import PooledScores

_ROWS_PER_DEGREE, _MAX_DEGREE = 40, 3  # of the polynomial in each numeric confound


def build_confound_table(participants: Sequence[Participant]) -> pd.DataFrame:
    """Return each covariate, acquisition measure and diagnosis that varies among `participants`."""
    columns = get_covariate_columns(participants) | get_acquisition_columns(participants)
    table = pd.DataFrame(columns).rename(columns=dict(ACQUISITION_COVARIATES))
    if "diagnosis" not in table:
        table["diagnosis"] = [participant.diagnosis for participant in participants]
    return table.loc[:, table.nunique(dropna=False) > 1]


def compute_adjusted_p(pooled: PooledScores, confounds: pd.DataFrame) -> float:
    """Return the two-sided p of the scores' association with the outcome, in a cluster-robust linear model.

    The result is 1 if the association is negative or cannot be estimated. Several outputs are corrected by
    Bonferroni's method.
    """
    numbers = confounds.select_dtypes("number")
    degrees = range(2, min(len(pooled) // _ROWS_PER_DEGREE, _MAX_DEGREE) + 1)
    design = pd.concat(
        [confounds, *((numbers - numbers.mean()) ** degree for degree in degrees)], axis=1, ignore_index=True
    )
    p_values = []
    for target, scores in zip(pooled.outcome.encode_targets(pooled.y).T, pooled.scores.T, strict=True):
        try:
            test = compare_connections(
                scores[:, None], target, confounds=design, groups=pooled.groups, n_permutations=1
            )
        except UntestableError:
            continue
        p_values += test.p[test.effect > 0].tolist()
    return float(np.clip(min(p_values, default=1) * pooled.outcome.n_outputs, 0, 1))
