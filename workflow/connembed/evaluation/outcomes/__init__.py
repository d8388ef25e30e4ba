"""The types of outcome. Only this package knows how they differ."""

from connembed.evaluation.outcomes.base import MIN_CLASS_SIZE, Outcome
from connembed.evaluation.outcomes.categorical import BinaryOutcome, MulticlassOutcome, create_class_outcome
from connembed.evaluation.outcomes.continuous import MIN_CONTINUOUS_SAMPLE_SIZE, ContinuousOutcome

__all__ = [
    "MIN_CLASS_SIZE",
    "MIN_CONTINUOUS_SAMPLE_SIZE",
    "OUTCOME_TYPES",
    "BinaryOutcome",
    "ContinuousOutcome",
    "MulticlassOutcome",
    "Outcome",
    "create_class_outcome",
]

OUTCOME_TYPES: frozendict[str, type[Outcome]] = frozendict(
    {
        outcome_type.kind: outcome_type
        for outcome_type in (BinaryOutcome, MulticlassOutcome, ContinuousOutcome)
    }
)
