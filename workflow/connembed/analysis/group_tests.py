"""`edges.tsv`: the association of each of a cohort's connections with its outcome."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, fields

import numpy as np
import pandas as pd

from connembed.analysis.explanation.anatomy_tables import build_connection_table, load_region_table
from connembed.cohort.records import get_covariate_columns
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.cohort.store import StoredCohort
from connembed.evaluation.group_tests.connections import ConnectionTests, UntestableError, compare_connections
from connembed.evaluation.outcomes import Outcome
from connembed.storage.formats import write_frame
from connembed.storage.paths import AnalysisPaths


def write_edge_table(
    paths: AnalysisPaths, outcome: Outcome, covariates: Sequence[str], resample_count: int, seed: int
) -> None:
    write_frame(
        paths.edges, build_edge_table(StoredCohort.read(paths), outcome, covariates, resample_count, seed)
    )


def build_edge_table(
    cohort: StoredCohort, outcome: Outcome, covariates: Sequence[str], resample_count: int, seed: int
) -> pd.DataFrame:
    """Return a row for each connection, the most significant first. Each atlas is its own family of tests.

    If the covariates leave no effect to estimate, every statistic is NaN.
    """
    rows = [row for row, participant in enumerate(cohort.participants) if participant.label is not None]
    participants = [cohort.participants[row] for row in rows]
    participant_indices, groups = read_grouping(cohort.paths)
    columns = get_covariate_columns(participants)
    targets = outcome.encode_targets(np.array([participant.label for participant in participants]))
    targets = targets[:, 1:] if outcome.n_outputs > 1 else targets  # all classes would sum to the intercept
    tables = []
    for atlas in cohort.regions:
        try:
            tests = compare_connections(
                cohort.load_features(atlas, "low")[rows],
                targets,
                confounds=pd.DataFrame({name: columns[name] for name in covariates}),
                groups=groups[rows],
                sites=columns["site"],
                participants=participant_indices[rows],
                n_permutations=resample_count,
                random_state=seed,
            )
            statistics = asdict(tests)
        except UntestableError as error:
            logging.info("%s", error)
            statistics = {field.name: np.nan for field in fields(ConnectionTests)} | {"component": 0}
        table = build_connection_table(load_region_table(cohort.paths.dataset, atlas)).assign(**statistics)
        table.insert(0, "atlas", atlas)
        tables.append(table.sort_values("p", kind="stable"))
    return pd.concat(tables)
