"""Reading `predictions.tsv`, an analysis's out-of-fold scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from connembed.analysis.methods.method_config import MethodConfig
from connembed.cohort.records import Participant
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.storage.formats import read_frame
from connembed.storage.paths import AnalysisPaths


def read_predictions(
    paths: AnalysisPaths,
    participants: Sequence[Participant],
    outcome: Outcome,
    method_configs: Mapping[str, MethodConfig],
) -> dict[tuple[str, str], OutOfFoldPredictions]:
    """Return the predictions of each of `method_configs` by (scheme, method), with `kfold` first."""
    table = read_frame(paths.predictions, ("id", "method", "fold", "label", "predicted"))
    table["row"] = pd.Index([participant.id for participant in participants]).get_indexer(table["id"])
    y = np.array([participant.label for participant in participants], float)
    participant_indices, groups = read_grouping(paths)
    by_method = table.sort_values("scheme", kind="stable").groupby(["scheme", "method"], sort=False)
    return {
        (scheme, method): OutOfFoldPredictions(
            outcome,
            rows=scores["row"].to_numpy(),
            participant_indices=participant_indices[scores["row"]],
            repeats=scores["repeat"].to_numpy(),
            folds=scores["fold"].to_numpy(object),
            y=y[scores["row"]],
            scores=scores[outcome.score_columns].to_numpy(float),
            probabilities=scores[outcome.probability_columns].to_numpy(float),
            weight_by_size=scheme == "site",
            groups=groups[scores["row"]],
            refitted=method_configs[method].is_refitted,
        )
        for (scheme, method), scores in by_method
        if method in method_configs
    }
