"""Resolving a method's name to its config for one cohort: built-in settings, cohort defaults, then recipe."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from connembed.analysis.methods.families.custom_estimator import CustomEstimatorConfig
from connembed.analysis.methods.method_config import ADJUSTMENT_KEYS, MethodConfig
from connembed.analysis.methods.registry import METHODS
from connembed.config.analysis import AnalysisConfig
from connembed.config.loader import suggest_name
from connembed.connectivity.views import VIEWS
from connembed.errors import StudyError
from connembed.evaluation.outcomes import Outcome
from connembed.storage.code_hash import compute_code_hash


class CohortCapabilities(NamedTuple):
    """The inputs that one cohort has for its methods."""

    outcome: Outcome
    atlases: tuple[str, ...]
    tables: tuple[str, ...]
    covariates: tuple[str, ...]
    barred: tuple[str, ...] = ()  # the covariates that are the outcome, or are collinear with it
    has_series: bool = True
    collinear: tuple[str, ...] = ()  # those of `barred` that are not the outcome's column

    @property
    def usable(self) -> tuple[str, ...]:
        """The covariates that do not determine the outcome."""
        return tuple(column for column in self.covariates if column not in self.barred)

    @property
    def confounds(self) -> tuple[str, ...]:
        """The covariates of `confounds-only`, where one that nearly determines the outcome matters most."""
        return tuple(column for column in self.covariates if column in (*self.usable, *self.collinear))


def resolve_method(
    name: str,
    settings: AnalysisConfig,
    capabilities: CohortCapabilities,
    primary_config: MethodConfig | None = None,
) -> MethodConfig:
    """Return the config of the method `name`. Raise StudyError if the cohort cannot run it.

    `combined` reads the same features as `primary_config`, the method that the report's checks concern.
    """
    changes = settings.get_recipe_changes(name)
    base_name = changes.pop("like", name)
    config = CustomEstimatorConfig() if "estimator" in changes else METHODS.get(base_name)
    if config is None:
        raise StudyError(
            f"There is no method {base_name!r}.",
            code="unknown-method",
            hint=f"{suggest_name(base_name, {*METHODS, *settings.recipes} - {base_name})} A new recipe names "
            "its base with `like`, or its `estimator`.",
        )
    if unused_keys := sorted(changes.keys() - config.recipe_keys):
        raise StudyError(
            f"The recipe {name!r} sets {unused_keys}, which {changes.get('estimator', base_name)!r} does "
            "not use.",
            code="unused-recipe-key",
            hint="Remove them.",
        )
    if config.borrows and settings.borrow is None:
        raise StudyError(
            f"{name} needs a lender.",
            code="missing-source-model",
            hint="Name a cohort or a saved model's directory with `borrow`.",
        )
    defaults = _get_input_defaults(config, base_name, changes, capabilities)
    if base_name == "combined":
        defaults |= _get_combined_defaults(settings, capabilities, primary_config)
    elif base_name != "confounds-only":
        defaults |= {key: getattr(settings, key) for key in ADJUSTMENT_KEYS if key in config.recipe_keys}
    code_hash = compute_code_hash(Path(inspect.getfile(type(config))))
    config = replace(config, **defaults | changes, code_hash=code_hash)
    if not (config.views and config.atlases):
        config = replace(config, views=(), atlases=())
    _check_inputs(name, config, capabilities)
    config = config.finalise_for_outcome(capabilities.outcome)
    config.check_adjustment(name)
    return config


def _get_input_defaults(
    config: MethodConfig, base_name: str, changes: Mapping[str, Any], capabilities: CohortCapabilities
) -> dict[str, Any]:
    valid_premises = (*capabilities.usable, *config.premise_keywords)
    defaults: dict[str, Any] = {
        "atlases": capabilities.atlases[: config.default_atlas_count],
        "premise": tuple(column for column in config.premise if column in valid_premises),
    }
    has_connectivity = capabilities.atlases and changes.get("views", config.views)
    if base_name == "confounds-only":
        if not (changes.get("views") or changes.get("features")):
            defaults |= {"covariates": capabilities.confounds, "acquisition": bool(capabilities.atlases)}
    elif METHODS.get(base_name, config).includes_tables or not has_connectivity:
        defaults["features"] = capabilities.tables
    return defaults


def _get_combined_defaults(
    settings: AnalysisConfig, capabilities: CohortCapabilities, primary_config: MethodConfig | None
) -> dict[str, Any]:
    """Return the covariates of `confounds-only`, and the brain data of `primary_config` if it has any."""
    covariates = settings.get_recipe_changes("confounds-only").get("covariates", capabilities.confounds)
    keys = ("views", "atlases", "features", "borrows") if primary_config and primary_config.blocks else ()
    return {"covariates": tuple(covariates), "acquisition": bool(capabilities.atlases)} | {
        key: getattr(primary_config, key) for key in keys
    }


def _check_inputs(name: str, config: MethodConfig, capabilities: CohortCapabilities) -> None:
    columns = [
        *config.premise_columns,
        *config.regress,
        *config.preserve,
        *(column for column in config.covariates if column not in capabilities.collinear),
        *(["site"] if config.harmonise else []),
    ]
    if barred_columns := [column for column in columns if column in capabilities.barred]:
        raise StudyError(
            f"{name} asks for the column {barred_columns[0]!r}, which is the outcome or nearly so. It would "
            "put each participant's outcome into their features.",
            code="outcome-as-covariate",
            hint="Remove it.",
        )
    for noun, requested_names, available_names, hint in (
        ("atlas", config.atlases, capabilities.atlases, ""),
        ("table", config.features, capabilities.tables, ""),
        ("view", config.views, VIEWS, ""),
        ("column", columns, capabilities.covariates, "Name it under `columns` or `confounds`."),
    ):
        if unknown_names := [requested for requested in requested_names if requested not in available_names]:
            raise StudyError(
                f"{name} asks for the {noun} {unknown_names[0]!r}, but this cohort has "
                f"{list(available_names)}.",
                code=f"unknown-{noun}",
                hint=hint,
            )
    if "dynamic" in config.views and not capabilities.has_series:
        raise StudyError(
            f"{name} asks for the view 'dynamic', which needs region series and not `matrices`.",
            code="view-needs-series",
        )
    if len(config.premise) > max(1, len(config.premise_columns)):
        raise StudyError(
            f"{name}: the premise is `components`, `all` or columns, not a mixture such as "
            f"{list(config.premise)}.",
            code="mixed-premise",
        )
    if config.preserve and not config.harmonise:
        raise StudyError(
            f"{name}: `preserve` is for ComBat.",
            code="preserve-without-harmonise",
            hint="Set `harmonise: true`, or remove it.",
        )
    if not (config.blocks or config.covariates or config.acquisition):
        raise StudyError(
            f"{name} has nothing to learn from.",
            code="no-method-inputs",
            hint="Give it views, `features`, or a column under `columns` or `confounds`.",
        )
