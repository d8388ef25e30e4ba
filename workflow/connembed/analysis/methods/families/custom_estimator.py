"""A recipe's `estimator`: any scikit-learn class, named by its import path. It has no built-in method."""

import importlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

lazy from sklearn.base import is_classifier

from connembed.analysis.methods.method_config import INPUT_KEYS, Hyperparameter, MethodConfig
from connembed.analysis.methods.source_hash import compute_source_hash
from connembed.errors import StudyError
from connembed.evaluation.outcomes import Outcome
from connembed.storage.locations import get_start_directory
lazy from connembed.diagnosis.estimators.tuned import TunedClassifier, TunedRegressor
lazy from connembed.diagnosis.preprocessing.confound_leakage import is_linear_estimator


@dataclass(frozen=True)
class CustomEstimatorConfig(MethodConfig):
    family = "estimator"
    recipe_keys = (*INPUT_KEYS, "covariates", "estimator", "parameters")

    views: tuple[str, ...] = ("low",)
    estimator: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def is_linear(self) -> bool:
        return is_linear_estimator(self._instantiate_estimator(), self._grid)

    @property
    def _grid(self) -> dict[str, list]:
        return {name: value for name, value in self.parameters.items() if isinstance(value, list)}

    def build_estimator(self, outcome: Outcome, seed: int) -> TunedClassifier | TunedRegressor:
        tuner_class = outcome.select_by_type(TunedClassifier, TunedRegressor)
        return tuner_class(self._instantiate_estimator(), self._grid, random_state=seed)

    def finalise_for_outcome(self, outcome: Outcome) -> Self:
        """Check the estimator and each value of its `parameters`, and add its source to `code_hash`."""
        estimator = self._instantiate_estimator()
        if is_classifier(estimator) != bool(outcome.classes):
            requirement = outcome.select_by_type("classes need a classifier", "a number needs a regressor")
            raise StudyError(
                f"The estimator {self.estimator} does not suit this outcome: {requirement}.",
                code="estimator-outcome-mismatch",
            )
        try:
            for point in [{}, *({name: value} for name, values in self._grid.items() for value in values)]:
                if hasattr(estimator.set_params(**point), "_parameter_constraints"):
                    estimator._validate_params()
        except ValueError as error:
            raise StudyError(
                f"The estimator {self.estimator}: {error}", code="invalid-estimator-parameter"
            ) from error
        source_hash = compute_source_hash([self.estimator, type(estimator).__module__])
        return replace(self, code_hash=self.code_hash + source_hash)

    def count_splits_per_job(self, participant_count: int) -> int:
        return 1  # its cost is unknown

    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        return f"the estimator {self.estimator} on {self.describe_inputs()}"

    def list_hyperparameters(self) -> Iterator[Hyperparameter]:
        for name, value in self.parameters.items():
            yield Hyperparameter(name, name, self._grid.get(name, [value]))

    def _instantiate_estimator(self) -> Any:
        """Return the user's estimator, with the first value of each list in `parameters`."""
        first_values = self.parameters | {name: values[0] for name, values in self._grid.items()}
        try:
            return _import_estimator(self.estimator)(**first_values)
        except TypeError as error:
            raise StudyError(
                f"The estimator {self.estimator} does not take these `parameters`: {error}.",
                code="invalid-estimator-parameter",
            ) from error


def _import_estimator(import_path: str) -> Any:
    """Return the class at `import_path`. Modules in the start directory can be imported too."""
    module_name, _, class_name = import_path.rpartition(".")
    if get_start_directory() not in sys.path:
        sys.path.append(get_start_directory())
    try:
        estimator_class = getattr(importlib.import_module(module_name), class_name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise StudyError(
            f"The estimator {import_path} cannot be imported ({error}).",
            code="estimator-not-importable",
            hint="Give its module and class, as in sklearn.ensemble.RandomForestClassifier, and install its "
            "package beside connembed.",
        ) from error
    method_names = ("fit", "predict", "get_params")
    if not (
        inspect.isclass(estimator_class) and all(hasattr(estimator_class, name) for name in method_names)
    ):
        raise StudyError(
            f"{import_path} is not a scikit-learn estimator: it needs `fit`, `predict` and `get_params`.",
            code="not-an-estimator",
        )
    return estimator_class
