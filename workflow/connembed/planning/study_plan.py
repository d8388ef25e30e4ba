"""The plan of a whole run. Each part is planned when a target first needs it, and before any job."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from connembed.analysis.saved_models.status import check_model_saved
from connembed.analysis.saved_models.training_data import can_find_shared_participants, find_training_data
from connembed.benchmark.plan import BenchmarkPlan, list_downloads, plan_benchmark
from connembed.cohort.ingestion.inclusion import check_excluded_fraction
from connembed.config.loader import suggest_name
from connembed.config.study import PredictionConfig, StudyConfig
from connembed.diagnosis.persistence.card import ModelCard, read_card
from connembed.errors import StudyError, ValidationIssue
from connembed.evaluation.outcomes import Outcome
from connembed.evaluation.outcomes.matching import compute_output_mixing
from connembed.planning.analysis_plan import AnalysisPlan, SourceModel, plan_analysis
from connembed.planning.dataset_plan import DatasetPlan, plan_dataset
from connembed.planning.input_sources import DataProvider, find_input_source
from connembed.planning.sample_plan import SamplePlan, plan_sample
from connembed.storage.paths import OutputPaths

_DATASET_TARGETS = {"timeseries", "connectivity"}
_FITTING_TARGETS = {"embeddings", "diagnosis"}


class PlanCache[Plan](dict[str, Plan]):
    """Plans by name, each built when it is first looked up."""

    def __init__(self, build_plan: Callable[[str], Plan]) -> None:
        self.build_plan = build_plan

    def __missing__(self, name: str) -> Plan:
        self[name] = self.build_plan(name)
        return self[name]


@dataclass
class TargetSelection:
    """The parts that some targets need. `analyses` has the keys of the analyses that fit models."""

    cohorts: list[str] = field(default_factory=list)
    analyses: list[str] = field(default_factory=list)
    benchmarks: list[str] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)


class _ReportedError(StudyError):
    """Stops the planning of a part because of an error that is already in `StudyPlan.issues`."""


class StudyPlan:
    """`datasets` is keyed by cohort. `samples` and `analyses` are keyed as `AnalysisPaths` describes.

    The errors of all parts that were planned are collected in `issues`.
    """

    def __init__(self, config: StudyConfig, paths: OutputPaths, provider: DataProvider) -> None:
        self.config, self.paths, self.provider = config, paths, provider
        self.issues: list[ValidationIssue] = []
        self.datasets = PlanCache(self._plan_dataset)
        self.samples = PlanCache(self._plan_sample)
        self.analyses = PlanCache(self._plan_analysis)
        self.benchmarks = PlanCache(self._plan_benchmark)

    @contextmanager
    def collect_issues(self, scope: str, reraise: bool = False) -> Iterator[list[ValidationIssue]]:
        """Add the issues that the block lists or raises to `self.issues`, under `scope`."""
        issues: list[ValidationIssue] = []
        try:
            yield issues
        except StudyError as error:
            issues += () if isinstance(error, _ReportedError) else error.issues
            if reraise:
                raise _ReportedError.from_issues(error.issues) from error
        finally:
            scoped = [replace(issue, scope=scope, message=str(replace(issue, hint=""))) for issue in issues]
            self.issues = list(dict.fromkeys([*self.issues, *scoped]))

    def has_issues(self, scope: str) -> bool:
        return any(issue.scope == scope for issue in self.issues)

    def select_targets(self, targets: Collection[str]) -> TargetSelection:
        """Plan what `targets` need."""
        requested, config, selection = set(targets), self.config, TargetSelection()
        if requested - _DATASET_TARGETS - _FITTING_TARGETS - {"benchmarks"}:
            selection.predictions = list(config.predict)
        scored = {config.predict[name].cohort for name in selection.predictions}
        trained = {self.get_training_cohort(config.predict[name].model) for name in selection.predictions}
        cohort_targets = requested - {"benchmarks", "predict"}
        fits_models = bool(cohort_targets - _DATASET_TARGETS)
        for name in [name for name in config.cohorts if cohort_targets or name in scored | trained]:
            with self.collect_issues(f"cohort {name}"):
                if self.samples[name].participants:
                    selection.cohorts.append(name)
                    self.list_source_cohorts(name)
                if (fits_models or name in trained) and self.has_analysis(name):
                    self.analyses[name]  # planned now, so that its errors are reported with the others
                    selection.analyses.append(name)
                elif fits_models:
                    self._check_outcome_set(name, requested)
        for name in (
            config.benchmarks if requested - _DATASET_TARGETS - _FITTING_TARGETS - {"predict"} else ()
        ):
            with self.collect_issues(f"benchmark {name}"):
                selection.benchmarks.append(self.benchmarks[name].name)
        for name in selection.predictions:
            with self.collect_issues(f"prediction {name}"):
                self._check_prediction(config.predict[name])
        if requested == {"predict"} and not selection.predictions:
            hint = "Add `predict: {NAME: {model: DIR, cohort: NAME}}`."
            self.issues.append(
                ValidationIssue("", "no-prediction", "The config has no `predict` entry.", hint)
            )
        return selection

    def has_analysis(self, key: str) -> bool:
        """Return whether models are fitted on a sample. One that is too small can still test a model."""
        if not (self.config.cohorts[key].trains_models and (sample := self.samples[key]).participants):
            return False
        if not (sample.outcome and self._is_scored(key)) or sample.config.methods or sample.config.borrow:
            return True
        labels = np.array([participant.label for participant in sample.labelled_participants])
        return not sample.outcome.find_size_error(labels, sample.config.folds)

    def list_analyses(self) -> list[AnalysisPlan]:
        return [self.analyses[key] for key in self.config.cohorts if self.has_analysis(key)]

    def get_training_cohort(self, model: str) -> str | None:
        """Return the cohort of this config that `model` names, or whose model directory it is, if any."""
        paths = OutputPaths(self.config.outdir)
        for name, cohort in self.config.cohorts.items():
            if model == name or Path(model).resolve() == Path(paths.get_analysis_paths(name).model).resolve():
                return name if cohort.trains_models else None
        return None

    def get_model_directory(self, model: str) -> str:
        cohort = self.get_training_cohort(model)
        return self.paths.get_analysis_paths(cohort).model if cohort else model

    def list_source_cohorts(self, name: str) -> list[str]:
        """Return the cohorts that went into the model that `name` borrows: by name, or else by directory."""
        chain = [name]
        while model := self.config.cohorts[chain[-1]].borrow:
            if not (source := self.get_training_cohort(model)):
                data = find_training_data(model, self._read_external_card(model))
                return [*chain[1:], *(cohort.paths.path for cohort in data.cohorts)]
            if source in chain:
                raise StudyError(
                    f"`borrow` leads back to {source}. A cohort cannot lend to itself, even through another.",
                    code="borrow-cycle",
                )
            chain.append(source)
        return chain[1:]

    def list_image_atlases(self) -> dict[str, list[str]]:
        """Return the atlases of each cohort of images, from the config alone."""
        return {
            name: atlases
            for name, cohort in self.config.cohorts.items()
            if (atlases := find_input_source(cohort).list_image_atlases(cohort)) is not None
        }

    def share_table(self, source: str, target: str) -> bool:
        """Return whether two cohorts share a participants table, and so their ids and families."""
        files = set(self.datasets[target].participants_files)
        return source in self.config.cohorts and not files.isdisjoint(
            self.datasets[source].participants_files
        )

    def list_cohorts_sharing_table(self, name: str, model: str) -> list[str]:
        """Return the directories of the cohorts behind `model` that share the table of the cohort `name`."""
        cohort = self.get_training_cohort(model)
        sources = [cohort, *self.list_source_cohorts(cohort)] if cohort else []
        return [
            self.paths.get_analysis_paths(source).path for source in sources if self.share_table(source, name)
        ]

    def _plan_dataset(self, name: str) -> DatasetPlan:
        with self.collect_issues(f"cohort {name}", reraise=True) as issues:
            return plan_dataset(self.paths.get_dataset_paths(name), self.config, self.provider, issues)

    def _plan_sample(self, key: str) -> SamplePlan:
        paths = self.paths.get_analysis_paths(key)
        with self.collect_issues(f"cohort {key}", reraise=True) as issues:
            dataset = self.datasets[paths.dataset.name]
            return plan_sample(dataset, paths, dataset.config, self._is_scored(key), issues)

    def _plan_analysis(self, key: str) -> AnalysisPlan:
        with self.collect_issues(f"cohort {key}", reraise=True) as issues:
            sample = self.samples[key]
            plan = plan_analysis(sample, self.config.seed, self._plan_source_model(sample), issues)
            issues += plan.find_split_issues(sample.participants) if sample.outcome else ()
            issues += check_excluded_fraction(
                len(sample.participants), sample.dataset.exclusions, sample.config.max_excluded
            )
            return plan

    def _plan_benchmark(self, name: str) -> BenchmarkPlan:
        benchmark, data_dir = self.config.benchmarks[name], self.config.data_dir
        with self.collect_issues(f"benchmark {name}", reraise=True):
            self.provider.fetch_files(list_downloads(benchmark, data_dir))
            return plan_benchmark(name, benchmark, data_dir)

    def _plan_source_model(self, sample: SamplePlan) -> SourceModel | None:
        if not (model := sample.config.borrow):
            return None
        dataset = sample.dataset
        self.list_source_cohorts(dataset.name)  # raises on a cycle, which would make the next call recurse
        outcome, sources = self._describe_model(model)
        if {*sources}.isdisjoint([*dataset.layouts, *dataset.tables]):
            raise StudyError(
                f"The lender uses {', '.join(sources) or 'no atlas'}, but this cohort has none of that name.",
                code="missing-source",
                hint="Give the same atlas, under that name.",
            )
        _check_outcomes_match(outcome, sample.outcome)
        return SourceModel(
            self.get_model_directory(model),
            self.get_training_cohort(model),
            self._is_searchable(model, dataset),
        )

    def _is_searchable(self, model: str, target: DatasetPlan) -> bool:
        """Return whether participants of `target` can be found in every cohort that went into `model`."""
        if not (source := self.get_training_cohort(model)):
            data = find_training_data(model, read_card(model))
            return data.complete and all(
                can_find_shared_participants(target.layouts, cohort.regions, False) for cohort in data.cohorts
            )
        same_table, next_model = self.share_table(source, target.name), self.config.cohorts[source].borrow
        return can_find_shared_participants(target.layouts, self.datasets[source].layouts, same_table) and (
            not next_model or self._is_searchable(next_model, target)
        )

    def _describe_model(self, model: str) -> tuple[Outcome, list[str]]:
        """Return what `model` predicts, and the atlases and tables that it reads."""
        if not (cohort := self.get_training_cohort(model)):
            card = self._read_external_card(model)
            return card.outcome, [*card.atlases, *card.tables]
        plan = self.analyses[cohort]
        if plan.primary_method not in plan.method_configs:
            raise _ReportedError
        if not plan.saves_model:
            raise StudyError(
                f"The cohort {cohort} saves no model, since {plan.primary_method} has no weights to store.",
                code="no-saved-model",
                hint="Set its `model` to a built-in method.",
            )
        return plan.outcome, [source for source, _ in plan.method_configs[plan.primary_method].blocks]

    def _read_external_card(self, model: str) -> ModelCard:
        """Return the card of a model that this run does not fit. One left by an earlier config is refused."""
        if model in self.config.cohorts:
            raise StudyError(
                f"The cohort {model} fits no model, so it has none to lend.", code="no-saved-model"
            )
        cohorts_directory = Path(OutputPaths(self.config.outdir).get_dataset_paths("").path).resolve()
        trained = [
            name
            for name, cohort in self.config.cohorts.items()
            if cohort.trains_models and not self._is_scored(name)
        ]
        if Path(model).resolve().parents[1:2] == (cohorts_directory,) and trained:
            raise StudyError(
                f"{model} is left over from an earlier config, which had a cohort {Path(model).parent.name}.",
                code="orphaned-model",
                hint=f"Name the model of {' or '.join(trained)}. To go on using the old one, move its "
                "directory out of `outdir`.",
            )
        check_model_saved(model)
        return read_card(model)

    def _check_prediction(self, prediction: PredictionConfig) -> None:
        if prediction.cohort not in self.config.cohorts:
            raise StudyError(
                f"There is no cohort {prediction.cohort!r}.",
                code="unknown-cohort",
                hint=suggest_name(prediction.cohort, self.config.cohorts),
            )
        (outcome, sources), sample = self._describe_model(prediction.model), self.samples[prediction.cohort]
        _check_outcomes_match(outcome, sample.outcome)
        available = [*sample.dataset.layouts, *sample.dataset.tables]
        if available and (missing := [source for source in sources if source not in available]):
            raise StudyError(
                f"The model needs {missing[0]}, but {prediction.cohort} has only {', '.join(available)}.",
                code="missing-source",
                hint="Give that data under that name, or train a model without it, through a recipe's "
                "`atlases` or `features`.",
            )

    def _is_scored(self, key: str) -> bool:
        return any(prediction.cohort == key for prediction in self.config.predict.values())

    def _check_outcome_set(self, name: str, targets: set[str]) -> None:
        """Raise StudyError if a cohort has no outcome, although its config or `targets` ask for models."""
        cohort = self.config.cohorts[name]
        expects_models = cohort.participants or cohort.methods or cohort.borrow or targets & _FITTING_TARGETS
        if expects_models and not (cohort.has_outcome or cohort.methods == () or self._is_scored(name)):
            raise StudyError(
                "Set `positive` to the diagnosis that counts as positive, such as ASD.",
                code="missing-outcome",
                hint="For a score or another number set `outcome: number`, and for several classes "
                "`outcome: classes`.",
            )


def _check_outcomes_match(model_outcome: Outcome, sample_outcome: Outcome | None) -> None:
    try:
        if sample_outcome:
            compute_output_mixing(model_outcome, sample_outcome)
    except ValueError as error:
        raise StudyError(f"The outcomes do not match: {error}.", code="outcome-mismatch") from error
