"""The base class of the model families, and what a job needs to run one method on one cohort."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core import limits
from connembed.core.formatting import format_list
from connembed.errors import StudyError
from connembed.evaluation.outcomes import Outcome
from connembed.storage.paths import AnalysisPaths

type BlockKey = tuple[str, str]  # an atlas or a table, and a view

ADJUSTMENT_KEYS = ("harmonise", "preserve", "regress")
INPUT_KEYS = ("views", "atlases", "features", *ADJUSTMENT_KEYS)

# Starting a job costs seconds, so cheap splits are batched.
SPLIT_BATCH_SIZE = 3
MIN_COSTLY_FIT_ROWS = 300  # below this, even a fit without the Gram cache is cheap
MIN_COSTLY_GRAM_ROWS = 3000  # from here, a second Gram matrix costs more than a parallel job saves

# `model.json` stores a recipe key as it is, and these fields under these keys, which must never change.
_STORED_KEYS = frozendict(covariates="covariates", acquisition="acquisition", borrows="borrows")


class Hyperparameter(NamedTuple):
    column: str  # of `settings.tsv`
    title: str  # in the report
    candidates: Sequence[Any]


@dataclass(frozen=True)
class MethodConfig(ABC):
    """The settings of one method. Each model family is a subclass, in a module of `families/`.

    A subclass adds its hyperparameters as fields and overrides the class variables and methods in which it
    differs. A field that a recipe may set has the name of its key, and a tuple of numbers is searched in the
    inner folds. Planning imports every family, so a family imports its estimator lazily.
    """

    family: ClassVar[str]  # `kind` in `model.json`, and the directory under `scores/`
    recipe_keys: ClassVar[tuple[str, ...]] = INPUT_KEYS
    can_be_saved: ClassVar[bool] = False  # requires an estimator that reduces to linear weights
    can_share_gram_matrix: ClassVar[bool] = False
    averages_windows: ClassVar[bool] = False  # unsafe for a model that can read the features' variance
    is_refitted: ClassVar[bool] = True  # otherwise the folds' scores are independent
    has_two_stages: ClassVar[bool] = False  # the rules `embed` and `svm` instead of `cross_validate`
    models_confounds: ClassVar[bool] = False  # as `confounds-only` and `combined` require
    max_participant_count: ClassVar[int] = limits.MAX_PARTICIPANT_COUNT
    default_atlas_count: ClassVar[int | None] = None  # None for all of the cohort's atlases
    premise_keywords: ClassVar[tuple[str, ...]] = ()  # the values of `premise` that are not columns

    views: tuple[str, ...] = ()
    atlases: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    acquisition: bool = False  # whether `ACQUISITION_COVARIATES` join `covariates`
    harmonise: bool = False
    preserve: tuple[str, ...] = ()
    regress: tuple[str, ...] = ()
    borrows: bool = False
    premise: tuple[str, ...] = ()  # the inputs of the fuzzy rules; empty without rules
    includes_tables: bool = False  # whether `features` defaults to all of the cohort's tables
    code_hash: str = ""  # of the family's module and its imports, so that an edit reruns its jobs alone

    @abstractmethod
    def build_estimator(self, outcome: Outcome, seed: int) -> Any:
        """Return the unfitted `NestedEstimator` that receives the features."""

    @abstractmethod
    def describe_model(self, outcome: Outcome, source_model: str | None) -> str:
        """Return the report's words after "The method is". `source_model` describes the lender."""

    def list_hyperparameters(self) -> Iterator[Hyperparameter]:
        """Yield the hyperparameters that the report states."""
        yield from ()

    @property
    def blocks(self) -> list[BlockKey]:
        connectivity = [(atlas, view) for atlas in self.atlases for view in self.views]
        return connectivity + [(table, TABLE_VIEW) for table in self.features]

    @property
    def stored_blocks(self) -> list[BlockKey]:
        """The blocks whose view fits nothing across participants, and so is computed once for all folds."""
        return [(source, view) for source, view in self.blocks if view == TABLE_VIEW or not VIEWS[view].fit]

    @property
    def premise_columns(self) -> list[str]:
        return [name for name in self.premise if name not in self.premise_keywords]

    @property
    def is_adjusted(self) -> bool:
        return self.harmonise or bool(self.regress)

    @property
    def is_linear(self) -> bool:
        """Whether the model is linear in any sparse or discrete features, as an adjustment requires."""
        return False

    @property
    def shares_gram_matrix(self) -> bool:
        """Whether every fold's kernel is an update of one Gram matrix."""
        return self.can_share_gram_matrix and not self.is_adjusted and self.stored_blocks == self.blocks

    def finalise_for_outcome(self, outcome: Outcome) -> Self:
        """Return the config once the recipe is applied. Raise StudyError if it does not suit `outcome`."""
        return self

    def check_adjustment(self, name: str) -> None:
        """Raise StudyError if `ConnectomeModel` would reject `regress` or `harmonise` for method `name`."""
        if self.is_adjusted and not self.is_linear:
            raise StudyError(
                f"{name} is not linear, so `regress` and `harmonise` cannot be used with it: they write the "
                "confounds into sparse or discrete features, where it can read them.",
                code="non-linear-adjustment",
                hint="Use a linear estimator, or give its recipe `regress: []`, `harmonise: false` and "
                "`preserve: []`.",
            )

    def get_embedding_configs(self) -> dict[BlockKey, Self]:
        """Return the config of each block's first stage. It is empty unless `has_two_stages`."""
        return {}

    def count_splits_per_job(self, participant_count: int) -> int | None:
        """Return how many splits one job runs, or None for all of them."""
        if participant_count < MIN_COSTLY_FIT_ROWS:
            return None if self.shares_gram_matrix else SPLIT_BATCH_SIZE
        if participant_count < MIN_COSTLY_GRAM_ROWS:
            return SPLIT_BATCH_SIZE if self.shares_gram_matrix else 1
        return None if self._caches_gram_matrix(participant_count) and not self.has_two_stages else 1

    def count_extra_stack_copies(self) -> int:
        """Return how many copies of each block a fit makes, beyond those of the preprocessing."""
        return 3

    def count_kernel_copies(self, participant_count: int) -> float:
        """Return how many square matrices over all participants a fit holds at once."""
        return 0

    def estimate_megabytes(self, participant_count: int, stack_megabytes: Mapping[str, float]) -> float:
        """Return the memory of a fit's arrays. `stack_megabytes` has the size of one view of each atlas."""
        copy_count = 1 if self._caches_gram_matrix(participant_count) else 2
        copy_count += self.count_extra_stack_copies() + (6 if self.is_adjusted else 0)
        feature_megabytes = sum(
            (copy_count + (6 if VIEWS[view].fit else 0)) * stack_megabytes[atlas]  # 6: two full matrices each
            for atlas in self.atlases
            for view in self.views
        )
        return feature_megabytes + 8e-6 * participant_count**2 * self.count_kernel_copies(participant_count)

    def describe_inputs(self) -> str:
        """Return the features and their adjustment, in the report's words."""
        views = [VIEWS[view].description for view in self.views]
        parts = [f"{format_list(views)} in {format_list(self.atlases)}"] if views else []
        parts += [f"the standardised features of the table {table}" for table in self.features]
        text = format_list([*parts, *self.covariates])
        if self.harmonise:
            preserved = f", preserving the effect of {format_list(self.preserve)}" if self.preserve else ""
            text += f", harmonised across sites by ComBat (Johnson et al. 2007){preserved}"
        if self.regress:
            text += f", with {format_list(self.regress)} regressed out"
        if self.features and self.is_adjusted:
            text += " (leaving out any feature that is nearly constant in most people)"
        return text

    def to_json(self) -> dict[str, Any]:
        """Return `model.json`'s `recipe`: the family, and each setting that differs from its default."""
        keys, defaults = {key: key for key in self.recipe_keys} | _STORED_KEYS, vars(type(self)())
        return {"kind": self.family} | {
            keys[name]: value
            for name, value in vars(self).items()
            if name in keys and value != defaults[name]
        }

    def _caches_gram_matrix(self, participant_count: int) -> bool:
        return self.shares_gram_matrix and participant_count <= limits.MAX_GRAM_CACHE_ROWS


@dataclass(frozen=True)
class FuzzyMethodConfig(MethodConfig):
    """The settings that the families with fuzzy rules share."""

    recipe_keys: ClassVar[tuple[str, ...]] = (*INPUT_KEYS, "premise", "rules", "width", "fuzzifier")
    can_be_saved = can_share_gram_matrix = True

    rules: tuple[int, ...] = (1,)
    width: tuple[float, ...] = (8.0,)
    fuzzifier: float = 2.0

    @property
    def is_fuzzy(self) -> bool:
        return max(self.rules) > 1

    def finalise_for_outcome(self, outcome: Outcome) -> Self:
        return self if self.premise else replace(self, rules=(1,))

    def list_hyperparameters(self) -> Iterator[Hyperparameter]:
        if self.is_fuzzy:
            yield Hyperparameter("rules", "the number of rules", sorted(self.rules))
            if len(self.width) > 1:
                yield Hyperparameter("width", "the rules' width", sorted(self.width))


class MethodJob(NamedTuple):
    paths: AnalysisPaths
    outcome: Outcome
    method_config: MethodConfig
    seed: int
    source_model_directory: str | None = None  # of the lender, if `method_config.borrows`
