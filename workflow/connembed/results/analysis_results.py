"""The out-of-fold predictions of one analysis, and the statistics that its tables and checks share."""

from collections.abc import Collection
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from connembed.analysis.stored_predictions import read_predictions
from connembed.cohort.records import Participant, get_acquisition_columns, get_covariate_columns
from connembed.cohort.store import read_participants
from connembed.evaluation.metrics import compute_correlation
from connembed.evaluation.uncertainty.matched import (
    MatchedEstimate,
    compute_matched_metric,
    compute_r_within_strata,
)
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.results.context import CohortReportContext
from connembed.results.wording import get_positive_class

MIN_MOTION_SAMPLE_SIZE = 5  # the scans that a correlation with motion needs


class AnalysisResults:
    """`predictions` is keyed by scheme and method.

    `primary` is the entry of the primary method under its first scheme, `primary_scheme`, and `metric` is the
    outcome's primary metric. Each array of `covariates` has one value for each of `participants`.
    """

    def __init__(
        self,
        context: CohortReportContext,
        participants: list[Participant],
        predictions: dict[tuple[str, str], OutOfFoldPredictions],
    ) -> None:
        assert context.outcome and context.design
        self.context, self.outcome, self.design = context, context.outcome, context.design
        self.participants, self.predictions = participants, predictions
        self.covariates = get_covariate_columns(participants) | get_acquisition_columns(participants)
        self.metric = self.outcome.primary_metric
        self.primary_scheme = next(
            scheme for scheme, method in predictions if method == self.design.primary_method
        )
        self.primary = predictions[self.primary_scheme, self.design.primary_method]

    @classmethod
    def from_context(cls, context: CohortReportContext) -> Self:
        """Read the participants and the predictions under `context.paths`."""
        assert context.outcome and context.design
        participants = read_participants(context.paths)
        predictions = read_predictions(
            context.paths, participants, context.outcome, context.design.method_configs
        )
        return cls(context, participants, predictions)

    @cached_property
    def matched_estimates(self) -> dict[tuple[str, str], MatchedEstimate | None]:
        """The primary metric among participants who are matched for site and motion."""
        sites, motion = np.array([site or "" for site in self.covariates["site"]]), self.covariates["motion"]
        return {
            key: compute_matched_metric(predictions, sites[predictions.rows], motion[predictions.rows])
            for key, predictions in self.predictions.items()
        }

    @cached_property
    def diagnoses(self) -> list[str]:
        """The diagnoses of the scored participants, if the outcome is a number and the diagnoses differ."""
        names = {self.participants[row].diagnosis or "" for row in self.primary.rows}
        return sorted(names - {""}) if len(names) > 1 and not self.outcome.classes else []

    def is_varying(self, covariate: str) -> bool:
        """Return whether `covariate` differs among the scored participants, if only by being missing."""
        return pd.Series(self.covariates[covariate][self.primary.rows]).nunique(dropna=False) > 1

    def compute_r_within_diagnoses(
        self, predictions: OutOfFoldPredictions, diagnoses: Collection[str], within_site: bool = False
    ) -> MatchedEstimate | None:
        """Return r among participants who share one of `diagnoses`, and with `within_site` a site too."""
        keys = [
            (participant.diagnosis, participant.site if within_site else None)
            for participant in self.participants
        ]
        strata = pd.factorize(pd.Series(keys))[0]
        # A stratum of one participant does not contribute to r.
        is_excluded = np.array([diagnosis not in diagnoses for diagnosis, _ in keys])
        strata[is_excluded] = -1 - np.flatnonzero(is_excluded)
        return compute_r_within_strata(predictions, strata[predictions.rows]) if diagnoses else None

    def compute_motion_correlations(self, predictions: OutOfFoldPredictions) -> dict[str, float]:
        """Return `r`, the partial correlation of each scan's mean score with its motion, given the outcome.

        With several outputs, `r` is the largest in magnitude. If there is a positive class, `r_positive` and
        `r_negative` are the correlations within each class. The result is empty if `r` is undefined.
        """
        entries = [self.covariates["motion"][predictions.rows], predictions.y, predictions.scores]
        scan_means = pd.DataFrame(np.column_stack(entries)).groupby(predictions.rows).mean().dropna().values
        motion, y, scores = scan_means[:, 0], scan_means[:, 1], scan_means[:, 2:]
        if len(y) < MIN_MOTION_SAMPLE_SIZE:
            return {}
        design_matrix = np.column_stack([np.ones(len(y)), self.outcome.encode_targets(y)])
        values = np.column_stack([motion, scores])
        residuals = values - design_matrix @ np.linalg.lstsq(design_matrix, values)[0]
        if residuals[:, 0].std() < 1e-9:  # motion is constant, or equals the outcome
            return {}
        r = float(max(compute_correlation(residuals[:, :1], residuals[:, 1:]), key=abs))
        return {"r": r} | {
            name: float(compute_correlation(motion[mask], scores[mask, 0]))
            for name, mask in {"r_positive": y == 1, "r_negative": y == 0}.items()
            if get_positive_class(self.outcome) and mask.any()
        }


def is_below_chance(predictions: OutOfFoldPredictions) -> bool:
    return predictions.estimate_metric(predictions.outcome.primary_metric).value < predictions.outcome.chance
