"""Kernel ridge regression with optional fuzzy rules. Without brain data, it is the model of the confounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from connembed.analysis.methods.method_config import FuzzyMethodConfig, Hyperparameter
from connembed.connectivity.views import VIEWS
from connembed.core import limits
from connembed.core.acquisition_covariates import ACQUISITION_COVARIATES
from connembed.core.formatting import format_list
from connembed.evaluation.outcomes import Outcome
lazy from connembed.diagnosis.estimators.fuzzy_ridge import FuzzyRidgeClassifier, FuzzyRidgeRegressor


@dataclass(frozen=True)
class RidgeConfig(FuzzyMethodConfig):
    family = "ridge"
    recipe_keys = (*FuzzyMethodConfig.recipe_keys, "penalty", "covariates")
    averages_windows = models_confounds = is_linear = True

    penalty: tuple[float, ...] = (1.0, 0.3, 3.0, 0.03, 30.0)

    def build_estimator(self, outcome: Outcome, seed: int) -> FuzzyRidgeClassifier | FuzzyRidgeRegressor:
        return outcome.select_by_type(FuzzyRidgeClassifier, FuzzyRidgeRegressor)(
            self.rules, alpha=self.penalty, width=self.width, fuzzifier=self.fuzzifier, random_state=seed
        )

    def count_extra_stack_copies(self) -> int:
        return 0

    def count_kernel_copies(self, participant_count: int) -> float:
        return 1 + 2.7 * len(self.blocks) if participant_count <= limits.MAX_GRAM_CACHE_ROWS else 0

    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        if not self.blocks:
            return f"{self._describe_covariate_model()}. It shows what can be predicted without the brain"
        text = f"kernel ridge regression on {replace(self, covariates=()).describe_inputs()}"
        if self.is_fuzzy:
            text += f", with fuzzy rules that let its weights vary smoothly with {format_list(self.premise)}"
        text += f", starting from {source_model}" if self.borrows else ""
        if self.covariates or self.acquisition:
            return (
                f"{self._describe_covariate_model()}, combined with {text}. The confounds are first "
                "regressed out of the brain model's scores, as in a partially linear model (Robinson 1988)"
            )
        return text

    def list_hyperparameters(self) -> Iterator[Hyperparameter]:
        if self.blocks:  # the model of the confounds estimates its penalties
            yield from super().list_hyperparameters()
            yield Hyperparameter("penalty", "the ridge penalty", sorted(self.penalty))

    def _describe_covariate_model(self) -> str:
        parts = [format_list(self.covariates)] if self.covariates else []
        parts += (
            [f"{format_list(ACQUISITION_COVARIATES.values())} where they vary"] if self.acquisition else []
        )
        return (
            f"ridge regression on {', and on '.join(parts)}, with non-linear terms and pairwise interactions"
        )


_EXTENDED = RidgeConfig(
    views=("log",), premise=("age",), includes_tables=True, rules=(5, 1), penalty=(0.35, 2.0, 0.05)
)
METHODS = {
    "extended": _EXTENDED,
    "extended-no-age": replace(_EXTENDED, premise=()),
    "borrowed": replace(_EXTENDED, borrows=True),
    **{f"{'pearson' if view == 'low' else view}-ridge": RidgeConfig(views=(view,)) for view in VIEWS},
    "confounds-only": RidgeConfig(),
    "combined": _EXTENDED,
}
