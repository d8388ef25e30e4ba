"""The plan of an analysis that fits models: which methods run on which splits, and what each writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from connembed.analysis.methods.families.svm import CURVES
from connembed.analysis.methods.method_config import MethodConfig, MethodJob
from connembed.analysis.methods.resolution import CohortCapabilities, resolve_method
from connembed.analysis.splits import draw_split, find_fold_issues, find_size_issues
from connembed.cohort.ids import strip_visit_entities
from connembed.cohort.records import ROLES, Participant, get_covariate_columns, get_non_missing_mask
from connembed.core import limits
from connembed.core.label_copies import is_label_copy
from connembed.errors import StudyError, ValidationIssue
from connembed.evaluation.outcomes import MIN_CLASS_SIZE, BinaryOutcome, Outcome
from connembed.parsing.categories import normalise_name
from connembed.planning.sample_plan import SamplePlan
from connembed.storage.paths import FIRST_KFOLD_SPLIT, SITE_SPLIT, AnalysisPaths

MIN_COLLINEAR_R2 = 0.9  # from here, a covariate counts as a copy of the outcome


class SourceModel(NamedTuple):
    """The model that `borrow` names. `cohort` is None if another study saved it."""

    directory: str
    cohort: str | None
    is_searchable: bool  # whether participants who are in both cohorts can be found


@dataclass
class AnalysisPlan:
    """A split is named `kfold-R` for repeat R, or `site-0`."""

    sample: SamplePlan
    outcome: Outcome
    seed: int
    source_model: SourceModel | None
    methods: list[str] = field(default_factory=list)  # without the ablations
    primary_method: str = ""
    method_configs: dict[str, MethodConfig] = field(default_factory=dict)
    splits: dict[str, list[str]] = field(default_factory=dict)  # by method
    permuted_methods: list[str] = field(default_factory=list)
    curve_settings: list[str] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)  # without those that determine the outcome
    collinear_covariates: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def paths(self) -> AnalysisPaths:
        return self.sample.paths

    @property
    def saves_model(self) -> bool:
        return self.method_configs[self.primary_method].can_be_saved

    @property
    def explained_methods(self) -> list[str]:
        return [
            name
            for name in dict.fromkeys([self.primary_method, "paper"])
            if name in self.splits and self.method_configs[name].blocks
        ]

    def get_method_job(self, config: MethodConfig) -> MethodJob:
        """Return what a job needs to run a method, or a stage or variant of one."""
        directory = self.source_model.directory if self.source_model and config.borrows else None
        return MethodJob(self.paths, self.outcome, config, self.seed, directory)

    def list_jobs(self, method: str) -> dict[str, list[str]]:
        """Return the splits that each job of `method` runs. A job has the name of its first split."""
        splits = self.splits[method]
        size = self.method_configs[method].count_splits_per_job(
            len(self.sample.labelled_participants)
        ) or len(splits)
        return {splits[start]: splits[start : start + size] for start in range(0, len(splits), size)}

    def list_score_files(self, part: str) -> list[tuple[str, str]]:
        """Return each (method, path) of `scores`, or of `settings` including those of the embeddings."""
        files = []
        for method in self.splits:
            for job, splits in self.list_jobs(method).items():
                for split in splits if part == "settings" else ():
                    files += [(method, path) for path in self.list_embedding_paths(method, split, "tsv")]
                files.append(
                    (
                        method,
                        self.paths.get_scores_path(self.method_configs[method].family, method, job, part),
                    )
                )
        return files

    def list_embedding_paths(self, method: str, split: str, suffix: str = "npz") -> list[str]:
        """Methods with the same embedding of a view share one file, under the first of their names."""
        return [
            self.paths.get_embeddings_path(self._embedding_owners[repr(config)], *block, split, suffix)
            for block, config in self.method_configs[method].get_embedding_configs().items()
        ]

    @cached_property
    def _embedding_owners(self) -> dict[str, str]:
        return {
            repr(config): method
            for method in reversed(self.splits)
            for config in self.method_configs[method].get_embedding_configs().values()
        }

    def find_split_issues(self, participants: Sequence[Participant]) -> list[ValidationIssue]:
        """Return why the splits cannot be drawn for `participants`, as far as their table shows it."""
        rows = [row for row in participants if row.label is not None]
        keys = [
            f"family {row.family}" if row.family else row.subject or strip_visit_entities(row.id)
            for row in rows
        ]
        groups = np.unique(keys, return_inverse=True)[1]
        splits = {split for splits in self.splits.values() for split in splits}
        fold_count = self.sample.config.folds if FIRST_KFOLD_SPLIT in splits else 0
        if (issues := find_size_issues(rows, groups, self.outcome, fold_count)) or SITE_SPLIT not in splits:
            return issues
        return find_fold_issues(
            rows, groups, self.outcome, draw_split(rows, groups, self.outcome, SITE_SPLIT, 0, 0)
        )


def plan_analysis(
    sample: SamplePlan, seed: int, source_model: SourceModel | None, issues: list[ValidationIssue]
) -> AnalysisPlan:
    """Errors are added to `issues`. With invalid labels, a placeholder outcome lets the rest be checked."""
    plan, config = (
        AnalysisPlan(sample, sample.outcome or BinaryOutcome(("", "")), seed, source_model),
        sample.config,
    )
    capabilities = _find_capabilities(plan, issues)
    _select_methods(plan, capabilities)
    site_count = len({participant.site for participant in sample.labelled_participants} - {None})
    schemes = config.schemes or (["kfold", "site"] if site_count >= 3 else ["kfold"])
    if "site" in schemes and site_count < 2:
        message = f"The scheme `site` needs two sites, but {site_count} is found."
        issues.append(ValidationIssue("", "too-few-sites", message, "Set `columns: {site: ...}`."))
    kfold_splits = [f"kfold-{repeat}" for repeat in range(config.repeats if "kfold" in schemes else 0)]
    plan.splits = dict.fromkeys(
        plan.methods, [*kfold_splits, SITE_SPLIT] if "site" in schemes else kfold_splits
    )
    plan.splits |= {
        name: [FIRST_KFOLD_SPLIT]
        for name in _pair_confound_methods(config.ablations)
        if name not in plan.splits
    }
    may_overlap = bool(source_model and not source_model.is_searchable and not config.shares_nobody)
    plan.primary_method = config.model or _get_default_primary_method(plan, may_overlap)
    if config.permutations:
        # A shuffle of the outcome does not test whether the brain adds to the confounds.
        defaults = [name for name in plan.methods if name != "combined" or name == plan.primary_method]
        plan.permuted_methods = defaults if config.permuted is None else list(config.permuted)
    plan.curve_settings = list(CURVES) if config.curves else []
    _resolve_methods(plan, capabilities, issues)
    if site_count < 2:
        _remove_site_steps(plan)
    issues += _find_method_issues(plan)
    if may_overlap:
        _check_unknown_overlap(plan, issues)
    if plan.primary_method in plan.method_configs and not plan.saves_model:
        plan.notes.append(
            f"{plan.primary_method} gives scores but no saved model, since nothing is ever pickled. "
            "`predict` and `borrow` cannot use it."
        )
    plan.covariates = [column for column in capabilities.usable if column != "site" or site_count > 1]
    return plan


def _resolve_methods(
    plan: AnalysisPlan, capabilities: CohortCapabilities, issues: list[ValidationIssue]
) -> None:
    """Set `plan.method_configs`. The primary method comes first, because others derive from it."""
    config, resolved = plan.sample.config, plan.method_configs
    names = dict.fromkeys([*plan.splits, *plan.permuted_methods, *(["paper"] if plan.curve_settings else [])])
    for name in sorted(names, key=lambda name: name != plan.primary_method):
        try:
            resolved[name] = resolve_method(name, config, capabilities, resolved.get(plan.primary_method))
        except StudyError as error:
            issues += error.issues
    plan.notes += [
        f"`{name}` has no brain data and estimates its own penalties, so its recipe's `{key}` has no effect."
        for name, method_config in resolved.items()
        for key in ("penalty", "premise", "rules", "width", "fuzzifier")
        if not method_config.blocks and key in config.get_recipe_changes(name)
    ]


def _remove_site_steps(plan: AnalysisPlan) -> None:
    """Remove the steps that do nothing at a single site, so that the report does not claim them."""
    if any(config.harmonise for config in plan.method_configs.values()):
        plan.notes.append("There is only one site, so nothing is harmonised.")
    for name, config in plan.method_configs.items():
        covariates = tuple(column for column in config.covariates if column != "site") or config.covariates
        plan.method_configs[name] = replace(config, harmonise=False, preserve=(), covariates=covariates)


def _find_method_issues(plan: AnalysisPlan) -> Iterator[ValidationIssue]:
    config = plan.sample.config
    if plan.primary_method not in plan.methods:
        message = f"`model` is {plan.primary_method!r}, which would be saved untested."
        yield ValidationIssue("", "untested-model", message, "List it under `methods` too.")
    for name in sorted(config.recipes.keys() - {*plan.method_configs, *plan.splits}):
        hint = "List it under `methods`, or remove it."
        yield ValidationIssue("", "unused-recipe", f"The recipe {name!r} is not used.", hint)
    for name, method_config in plan.method_configs.items():
        if len(plan.sample.labelled_participants) > method_config.max_participant_count:
            message = f"{name} is limited to {method_config.max_participant_count:,} people."
            yield ValidationIssue("", "too-many-participants", message, "Leave it out of `methods`.")
    if config.group_tests and not plan.sample.dataset.layouts:
        message = "`group_tests` tests connections, but this cohort has tables of features alone."
        yield ValidationIssue("", "no-connectivity", message, "Remove the setting.")


def _find_capabilities(plan: AnalysisPlan, issues: list[ValidationIssue]) -> CohortCapabilities:
    """Return what methods may use. A covariate that determines the outcome is barred."""
    config, dataset, participants = plan.sample.config, plan.sample.dataset, plan.sample.labelled_participants
    columns, label = get_covariate_columns(participants), config.columns.label
    y = np.array([participant.label for participant in participants], float)
    names = [
        name
        for name, column in columns.items()
        if get_non_missing_mask(column).any() or (name == "motion" and dataset.scans)
    ]
    barred = []
    for name in names:
        is_label = normalise_name(config.columns.names_by_role.get(name, name)) == normalise_name(label)
        if not (
            is_label
            or is_label_copy(
                columns[name],
                y,
                is_categorical=bool(plan.outcome.classes),
                min_r2=MIN_COLLINEAR_R2,
                min_row_count=MIN_CLASS_SIZE,
            )
        ):
            continue
        barred.append(name)
        if name in config.confounds:
            message = f"The confound {name} is the outcome {label}, or nearly so."
            issues.append(ValidationIssue("", "confound-is-outcome", message, "Remove it from `confounds`."))
        elif is_label or name not in ROLES:
            plan.notes.append(f"{name} is the outcome, so it is not used as a covariate.")
        else:
            plan.collinear_covariates += (name,)
            plan.cautions.append(
                f"The column {name} nearly gives the outcome away, so nothing here can tell whether the "
                f"model reads the outcome or just {name}. If it is the outcome in another form, remove it "
                "from `columns`."
            )
    return CohortCapabilities(
        plan.outcome,
        tuple(dataset.layouts),
        tuple(dataset.tables),
        tuple(names),
        tuple(barred),
        dataset.input_source.has_series,
        plan.collinear_covariates,
    )


def _select_methods(plan: AnalysisPlan, capabilities: CohortCapabilities) -> None:
    methods = list(plan.sample.config.methods or ())
    if plan.sample.config.methods is None:
        methods = ["paper", "extended", "pearson-ridge"] if capabilities.atlases else ["extended"]
        if len(plan.sample.participants) > limits.MAX_EMBEDDING_ROWS and "paper" in methods:
            methods.remove("paper")
            plan.notes.append(
                f"`paper` is left out, since it is limited to {limits.MAX_EMBEDDING_ROWS:,} people."
            )
        if capabilities.confounds or capabilities.atlases:
            methods.append("confounds-only")
    transfer_methods = ["borrowed", "lender", "extended"] if plan.source_model else []
    plan.methods = _pair_confound_methods([*transfer_methods, *methods])


def _pair_confound_methods(methods: Sequence[str]) -> list[str]:
    """Return `methods` without repeats, and with both or neither of the two that `confounds` compares."""
    pair = ["confounds-only", "combined"]
    return list(dict.fromkeys([*methods, *(pair if set(pair) & set(methods) else [])]))


def _get_default_primary_method(plan: AnalysisPlan, may_overlap: bool) -> str:
    """The config decides the primary method, and never the scores."""
    if plan.source_model and not may_overlap:
        return "borrowed"
    return "extended" if "extended" in plan.methods else plan.methods[0]


def _check_unknown_overlap(plan: AnalysisPlan, issues: list[ValidationIssue]) -> None:
    """The source model may have been trained on this sample, so the primary method must not use it."""
    primary, hint = plan.primary_method, "If no person or relative is in both, set `shares_nobody: true`."
    if primary in plan.method_configs and plan.method_configs[primary].borrows:
        message = (
            f"`model` is {primary!r}, but the lender's scans are not available in an atlas of this cohort, "
            "so shared participants cannot be found."
        )
        issues.append(ValidationIssue("", "overlap-unknown", message, hint))
    else:
        plan.cautions.append(
            "The lender's scans, or its own lender's, are not at hand in an atlas of this cohort, so nothing "
            "shows that it was not trained on some of these people. That would inflate `borrowed` and "
            f"`lender`, so {primary} heads this report. {hint}"
        )
