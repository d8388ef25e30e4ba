"""External validation: a saved model's scores on a labelled cohort."""

from functools import cached_property

import numpy as np

from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.cohort.relatedness.links import find_recorded_pairs, pair_equal_keys
from connembed.cohort.store import read_notes, read_participants
from connembed.core.formatting import format_list
from connembed.evaluation.components import label_components
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.outcomes.matching import compute_output_mixing
from connembed.results.adjusted_association import build_confound_table, compute_adjusted_p
from connembed.results.pooled import PooledScores
from connembed.results.wording import METRIC_NAMES, METRIC_SYMBOLS, format_estimate, format_participant_count
from connembed.storage.formats import read_frame, read_json
from connembed.storage.paths import AnalysisPaths, OutputPaths


class ExternalValidation:
    """The predictions of the `predict` entry `name`, reordered and signed to match the cohort's `outcome`.

    `pooled` omits participants without a label, and those who were in the model's training data.
    """

    def __init__(
        self, name: str, output_paths: OutputPaths, analysis_paths: AnalysisPaths, outcome: Outcome
    ) -> None:
        self.cohort_name = analysis_paths.dataset.name
        self.record = PredictionRecord.from_json(read_json(output_paths.get_prediction_path(name, "json")))
        self.participants = read_participants(analysis_paths)

        ids = [participant.id for participant in self.participants]
        table = read_frame(output_paths.get_prediction_path(name), ("id", "in_training", "predicted"))
        table = table.set_index("id").loc[ids]
        mixing = compute_output_mixing(self.record.outcome, outcome)
        order, signs = np.abs(mixing).argmax(axis=1), mixing.sum(axis=1)
        probabilities = table[self.record.outcome.probability_columns].to_numpy(float)[:, order]
        repeat_pairs = find_recorded_pairs(self.participants, read_notes(analysis_paths))
        family_pairs = pair_equal_keys([participant.family for participant in self.participants])
        pooled = PooledScores(
            outcome,
            rows=np.arange(len(ids)),
            participant_indices=label_components(len(ids), repeat_pairs),
            groups=label_components(len(ids), [*repeat_pairs, *family_pairs]),
            y=np.array([participant.label for participant in self.participants], float),
            scores=signs * table[self.record.outcome.score_columns].to_numpy(float)[:, order],
            probabilities=np.where(signs > 0, probabilities, 1 - probabilities),
        )
        self.pooled = pooled[np.isfinite(pooled.y) & (table["in_training"] != "True").to_numpy(bool)]

    @cached_property
    def metrics(self) -> dict[str, float]:
        """`n` and each metric with its interval, and for two classes the calibration in the large."""
        metrics = self.pooled.estimate_metrics(self.record.training_mean)
        with_probability = self.pooled[np.isfinite(self.pooled.probabilities).all(axis=1)]
        # With several outputs, both means are 1 / n_outputs.
        if len(with_probability) and self.pooled.outcome.n_outputs == 1:
            metrics["mean_probability"] = with_probability.probabilities.mean()
            metrics["prevalence"] = with_probability.y.mean()
        return metrics

    def compute_confound_test(self) -> dict[str, float | str]:
        """Return `p_adjusted` and `adjusted_for`, or an empty dict if no confound varies."""
        confounds = build_confound_table([self.participants[row] for row in self.pooled.rows])
        if confounds.empty:
            return {}
        p_value = compute_adjusted_p(self.pooled, confounds)
        return {"p_adjusted": p_value, "adjusted_for": format_list(list(confounds))}

    def describe_result(self) -> str:
        """Return the sentence that states the primary metric, or why it is undefined."""
        if not len(self.pooled):
            return "Nobody with a known outcome is outside the training data, so the model cannot be tested."
        metric, participant_count = (
            self.pooled.outcome.primary_metric,
            len({*self.pooled.participant_indices}),
        )
        sample = f"{format_participant_count(participant_count)} of the cohort {self.cohort_name}"
        if not np.isfinite(self.metrics[metric]):
            return f"The {sample} cannot give the {METRIC_NAMES[metric]}, which needs more distinct outcomes."
        estimate = format_estimate(*(self.metrics[metric + suffix] for suffix in ("", "_low", "_high")))
        return f"Tested on {sample}, the saved model gives {METRIC_SYMBOLS[metric]} = {estimate}."
