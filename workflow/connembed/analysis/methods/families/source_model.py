"""The method `lender`: a saved model's outputs, for which only the calibration is fitted."""

from dataclasses import dataclass

from connembed.analysis.methods.method_config import MethodConfig
from connembed.evaluation.outcomes import Outcome
lazy from connembed.diagnosis.estimators.transfer import SourceModelClassifier, SourceModelRegressor


@dataclass(frozen=True)
class SourceModelConfig(MethodConfig):
    family = "lender"
    recipe_keys = ("atlases", "features")
    can_share_gram_matrix = averages_windows = True
    is_refitted = False

    def build_estimator(self, outcome: Outcome, seed: int) -> SourceModelClassifier | SourceModelRegressor:
        return outcome.select_by_type(SourceModelClassifier, SourceModelRegressor)(random_state=seed)

    def count_extra_stack_copies(self) -> int:
        return 0

    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        return f"{source_model}, which is recalibrated on this cohort but not retrained"


METHODS = {"lender": SourceModelConfig(views=("log",), borrows=True, includes_tables=True)}
