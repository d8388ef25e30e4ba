"""Connectome-based predictive modelling (Shen et al. 2017)."""

from dataclasses import dataclass

from connembed.analysis.methods.method_config import INPUT_KEYS, MethodConfig
from connembed.evaluation.outcomes import Outcome
lazy from connembed.diagnosis.estimators.cpm import CPMClassifier, CPMRegressor


@dataclass(frozen=True)
class CpmConfig(MethodConfig):
    family = "cpm"
    recipe_keys = (*INPUT_KEYS, "threshold")
    can_be_saved = averages_windows = is_linear = True

    threshold: float = 0.01

    def build_estimator(self, outcome: Outcome, seed: int) -> CPMClassifier | CPMRegressor:
        return outcome.select_by_type(CPMClassifier, CPMRegressor)(self.threshold, random_state=seed)

    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        return (
            f"connectome-based predictive modelling (Shen et al. 2017) on {self.describe_inputs()}, "
            f"selected at p < {self.threshold:g}"
        )


METHODS = {"cpm": CpmConfig(views=("low",))}
