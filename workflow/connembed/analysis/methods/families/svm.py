"""The paper's method: an unsupervised embedding of each view, followed by a multi-kernel SVM."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from connembed.analysis.methods.method_config import BlockKey, FuzzyMethodConfig, Hyperparameter, MethodConfig
from connembed.connectivity.views import TABLE_VIEW
from connembed.core import limits
from connembed.evaluation.outcomes import Outcome
lazy from connembed.diagnosis.estimators.tsk_svm import TSKClassifier, TSKRegressor

_SVM_KEYS = ("C", "theta", "iterations")
_EMBEDDING_KEYS = ("reduction", "components", "smoothing", "neighbours", "dimensions")


@dataclass(frozen=True)
class SvmConfig(FuzzyMethodConfig):
    family = "svm"
    recipe_keys = (*FuzzyMethodConfig.recipe_keys, *_EMBEDDING_KEYS, *_SVM_KEYS)
    has_two_stages = True
    max_participant_count = limits.MAX_EMBEDDING_ROWS
    default_atlas_count = 1
    premise_keywords = ("components", "all")

    reduction: str = "tsk"
    components: int = 5
    smoothing: tuple[float, ...] = (0.0, 0.1, 1.0)
    neighbours: int = 10
    dimensions: tuple[int, ...] = (200, 100, 50, 20, 10)
    C: tuple[float, ...] = (1.0, 0.3, 3.0, 10.0)
    theta: tuple[float, ...] = (0.5, 0.75, 0.25, 1.0, 0.0)
    iterations: int = 200_000

    @property
    def is_linear(self) -> bool:
        return not self.features

    def build_estimator(self, outcome: Outcome, seed: int) -> TSKClassifier | TSKRegressor:
        return outcome.select_by_type(TSKClassifier, TSKRegressor)(
            self.dimensions,
            n_rules=self.rules,
            width=self.width,
            smoothing=self.smoothing,
            C=self.C,
            theta=self.theta,
            reduction=self.reduction,
            components="all" if self.premise == ("all",) else self.components,
            n_neighbors=self.neighbours,
            fuzzifier=self.fuzzifier,
            max_iter=self.iterations,
            random_state=seed,
        )

    def get_embedding_configs(self) -> dict[BlockKey, Self]:
        """The SVM's settings are reset, so that changing them reruns no embedding."""
        defaults = {key: getattr(SvmConfig, key) for key in _SVM_KEYS}
        without_blocks = replace(self, views=(), atlases=(), features=(), **defaults)
        return {
            (source, view): replace(without_blocks, features=(source,))
            if view == TABLE_VIEW
            else replace(without_blocks, atlases=(source,), views=(view,))
            for source, view in self.blocks
        }

    def get_svm_config(self) -> Self:
        """Return the config of the second stage, which has none of the embeddings' settings."""
        return type(self)(code_hash=self.code_hash, **{key: getattr(self, key) for key in _SVM_KEYS})

    def count_extra_stack_copies(self) -> int:
        return 6 if self.premise == ("all",) and not self.is_adjusted else 0

    def count_kernel_copies(self, participant_count: int) -> float:
        return 18

    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        machine = outcome.select_by_type("a support vector machine", "support vector regression")
        premise = "; rules on all features" if self.premise == ("all",) else ""
        embedding = (
            f"an unsupervised Takagi-Sugeno-Kang (TSK) fuzzy embedding (Zhang et al. 2019{premise}) of "
            if self.is_fuzzy
            else "a linear (one-rule) embedding of "
        )
        reduction = {"none": "", "pca": "the principal components of ", "tsk": embedding}[self.reduction]
        kernels = ", with one kernel for each" if len(self.blocks) > 1 else ""
        return f"{machine} on {reduction}{self.describe_inputs()}{kernels}"

    def list_hyperparameters(self) -> Iterator[Hyperparameter]:
        if self.reduction == "tsk":
            yield from super().list_hyperparameters()
            yield Hyperparameter("smoothing", "the weight of the neighbour graph", sorted(self.smoothing))
        if self.reduction != "none":
            yield Hyperparameter("dimensions", "the number of dimensions", sorted(self.dimensions))
        yield Hyperparameter("C", "the cost C", sorted(self.C))
        if len(self.blocks) > 1:
            yield Hyperparameter("theta", "the weight of the first kernel", sorted(self.theta))


_PAPER = SvmConfig(
    views=("low", "high"), premise=("components",), rules=(3, 2, 5), width=(1.0, 0.3), fuzzifier=1.5
)
_CHANGES_BY_SUFFIX: dict[str, dict[str, Any]] = {
    "": {},
    "-linear": {"rules": (1,)},
    "-pca": {"reduction": "pca"},
    "-unreduced": {"reduction": "none"},
}
METHODS = {
    **{
        f"paper{view_suffix}{suffix}": replace(_PAPER, views=views, **changes)
        for view_suffix, views in (("", ("low", "high")), ("-low", ("low",)), ("-high", ("high",)))
        for suffix, changes in _CHANGES_BY_SUFFIX.items()
    },
    # On all features, fuzzy c-means gives uniform memberships unless the fuzzifier is close to 1.
    "paper-literal": replace(_PAPER, premise=("all",), fuzzifier=1.05),
}

# Each curve of `paper` varies one setting, and fixes the others at `_CURVE_BASELINE`.
CURVES: dict[str, list[float]] = {
    "rules": [1, 2, 3, 5, 8],
    "dimensions": [5, 10, 20, 50, 100, 200],
    "smoothing": [0, 0.03, 0.1, 0.3, 1, 10],
    "theta": [0, 0.25, 0.5, 0.75, 1],
}
_CURVE_BASELINE: frozendict[str, Any] = frozendict(
    rules=(3,), width=(1.0,), dimensions=(100,), smoothing=(0.1,), theta=(0.5,), C=(1.0,)
)


def build_curve_configs(paper_config: MethodConfig, setting: str) -> list[MethodConfig]:
    """Return `paper_config` at each value of `CURVES[setting]`."""
    changes: list[dict[str, Any]] = [{**_CURVE_BASELINE, setting: (value,)} for value in CURVES[setting]]
    return [replace(paper_config, **change) for change in changes]
