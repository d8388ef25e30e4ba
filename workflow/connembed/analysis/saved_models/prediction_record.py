"""`predictions/NAME.json`: which model gave the scores beside it, and the cautions that apply."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from connembed.evaluation.outcomes import OUTCOME_TYPES, Outcome

# The stored key of each field of `PredictionRecord`. A field may be renamed; a key may not.
STORED_KEYS = frozendict(
    model_directory="model",
    method="method",
    outcome_type="kind",
    outcome_names="names",
    training_count="trained_on",
    training_mean="training_mean",
    simulated="simulated",
    shifts="shifts",
    unreliable_count="doubtful",
    overlap_count="in_training",
    min_overlap_count="found_in_training",
)


@dataclass(frozen=True)
class PredictionRecord:
    model_directory: str
    method: str
    outcome_type: str
    outcome_names: list[str]
    training_count: int  # participants
    training_mean: float  # of a numeric outcome
    simulated: bool  # whether the training data is simulated
    shifts: list[str]  # the differences between the cohort and the training data
    unreliable_count: int  # participants whose scan is too short or is an outlier
    overlap_count: int | None  # participants in the training data; None unless all of it could be searched
    min_overlap_count: int = 0  # participants in the part of the training data that could be searched

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return cls(**{name: content[key] for name, key in STORED_KEYS.items() if key in content})

    def to_json(self) -> dict[str, Any]:
        return {STORED_KEYS[name]: value for name, value in vars(self).items()}

    @property
    def outcome(self) -> Outcome:
        return OUTCOME_TYPES[self.outcome_type](tuple(self.outcome_names))

    def list_cautions(self) -> Iterator[str]:
        """Yield the sentences that the report and the terminal show with the scores."""
        if self.shifts:
            withheld = (
                "The probabilities are withheld, and the saved threshold"
                if self.outcome.classes
                else "The predicted values' level"
            )
            yield (
                f"This cohort is unlike the training data: {'; '.join(self.shifts)}. {withheld} may be off, "
                "though the order of the scores may hold. Preprocess the scans as the training scans were, "
                "or give this cohort labels and `borrow` the model."
            )
        if self.unreliable_count:
            yield (
                "Some scans are too short, or too unlike the training scans, to be trusted "
                f"({self.unreliable_count} in all). Their notes say why."
            )
        if count := self.overlap_count or self.min_overlap_count:
            yield (
                f"The model was trained on some of these people or their relatives ({count} in "
                "all). They are marked, and no metric counts them."
            )
        if self.overlap_count is None:
            yield (
                "Some of the training data, the model's own or a lender's, is not at hand or has no atlas in "
                "common with this cohort. So connembed cannot check that none of these people were in it."
            )
