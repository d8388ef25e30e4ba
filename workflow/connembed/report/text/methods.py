"""The methods text. It is derived from the method configs and the tables, so it describes only what ran."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from connembed.analysis.methods.selected_settings import describe_selected_settings
from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.cohort.records import Participant, get_covariate_columns, get_non_missing_mask
from connembed.core.formatting import format_list
from connembed.evaluation.folds import INNER_FOLD_COUNT
from connembed.evaluation.outcomes import Outcome
from connembed.results.checks.acquisition import describe_equalisation
from connembed.results.context import AnalysisDesign, CohortReportContext
from connembed.results.frames import filter_rows
from connembed.results.wording import METRIC_NAMES, format_count, format_participant_count

type Tables = Mapping[str, pd.DataFrame]

GLOBAL_SIGNAL_PREPOSITIONS = {"filt_global": "with", "filt_noglobal": "without"}
SUBGROUP_PHRASES = {"sex": "by sex", "age": "by thirds of age", "diagnosis": "by diagnosis"}


def describe_cohort_methods(
    context: CohortReportContext, participants: Sequence[Participant], tables: Tables, is_explained: bool
) -> list[str]:
    """Return the paragraphs for one cohort. `tables` is `CohortSection.tables`."""
    design, outcome = context.design, context.outcome
    paragraphs = [[*_describe_data(context, participants, len(tables["exclusions"]))]]
    if design and outcome:
        paragraphs[0] += _describe_missing_data(participants, design)
        paragraphs += [
            [*_describe_models(design, outcome, tables["settings"])],
            [*_describe_cross_validation(context, design, participants, tables["results"])],
            [*_describe_metrics(outcome, tables["results"]), *_describe_intervals(tables)],
            [
                *_describe_secondary_analyses(design, outcome, tables, is_explained),
                *_describe_group_tests(design, participants, tables["edges"]),
            ],
        ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def describe_prediction(record: PredictionRecord, cohort_name: str, is_validated: bool) -> Iterator[str]:
    """Yield the sentences on the application of a saved model."""
    yield (
        f"A saved model of {record.outcome.description} was applied to the cohort {cohort_name} without "
        "retraining or recalibration. "
        f"It had been trained on {format_participant_count(record.training_count, record.simulated)}."
    )
    if record.overlap_count:
        yield (
            f"We left {format_participant_count(record.overlap_count)} out of every metric, since they or a "
            "relative appeared to be in the training data."
        )
    elif record.overlap_count is None:
        yield "Overlap with the training data could not be checked."
    if record.shifts:
        consequence = record.outcome.select_by_type(", so no probabilities were given", "")
        yield f"The cohort's data differed from the training data{consequence}."
    if is_validated:
        yield "The 95% confidence intervals came from a jackknife over participants or families." + (
            record.outcome.select_by_type("", " R² was measured against the training mean.")
        )


def list_group_test_covariates(design: AnalysisDesign, participants: Sequence[Participant]) -> list[str]:
    """The group tests give each site an intercept even if `site` is not among `design.covariates`."""
    has_sites = len({participant.site for participant in participants if participant.label is not None}) > 1
    return ["site"] * (has_sites and "site" not in design.covariates) + design.covariates


def _describe_data(
    context: CohortReportContext, participants: Sequence[Participant], excluded_count: int
) -> Iterator[str]:
    yield (
        f"We analysed {format_participant_count(len(participants), context.simulated)}"
        + (" from ABIDE I (Di Martino et al. 2014)" if context.abide_strategies else "")
        + (f", after excluding {excluded_count:,}." if excluded_count else ".")
    )
    if context.abide_strategies:
        strategies = format_list(
            f"{GLOBAL_SIGNAL_PREPOSITIONS[strategy]} global signal regression for {atlas}"
            for atlas, strategy in context.abide_strategies.items()
        )
        yield (
            "The scans had been preprocessed with C-PAC (Craddock et al. 2013) and band-pass filtered, "
            f"{strategies}."
        )
    yield from context.imaging_sentences
    if context.has_supplied_matrices:
        yield f"Connectivity matrices for {format_list(context.atlases)} were supplied ready-made."
    elif context.atlases:
        yield (
            "Connectivity was the Pearson correlation between regional time series in the "
            f"{'atlas' if len(context.atlases) == 1 else 'atlases'} {format_list(context.atlases)}."
        )
    if context.design and (sentences := describe_equalisation(context.paths, participants)):
        yield from [*sentences, "This equalisation was derived from all scans, without using the outcome."]
    if context.outcome:
        yield f"The outcome was {context.outcome.description}."


def _describe_missing_data(participants: Sequence[Participant], design: AnalysisDesign) -> Iterator[str]:
    labelled = [participant for participant in participants if participant.label is not None]
    if unlabelled_count := len(participants) - len(labelled):
        yield (
            f"It was unknown for {format_participant_count(unlabelled_count)}, "
            "whom we left out of training and testing."
        )
    columns = get_covariate_columns(labelled)
    missing_phrases = [
        f"{name} for {format_participant_count(count)}"
        for name in design.covariates
        if (count := int((~get_non_missing_mask(columns[name])).sum()))
    ]
    if missing_phrases:
        yield f"The missing covariates were {format_list(missing_phrases)}."
    elif design.covariates:
        yield "No covariate was missing."
    yield "Any missing input to a model was replaced by its mean in the training fold."
    if "confounds-only" in design.methods and missing_phrases:
        yield "The models of the confounds also used whether each was missing."


def _describe_models(design: AnalysisDesign, outcome: Outcome, settings: pd.DataFrame) -> Iterator[str]:
    for name, config in design.methods.items():
        subject = (
            f"The primary method, `{name}`," if name == design.primary_method else f"The method `{name}`"
        )
        yield f"{subject} was {config.describe_model(outcome, design.source_model_description)}."
        yield from describe_selected_settings(config, filter_rows(settings, method=name))
    if design.ablations:
        names = format_list(f"`{name}`" for name in design.ablations)
        yield f"As ablations, we ran {names} on one repeat of {design.fold_count}-fold cross-validation."


def _describe_cross_validation(
    context: CohortReportContext,
    design: AnalysisDesign,
    participants: Sequence[Participant],
    results: pd.DataFrame,
) -> Iterator[str]:
    repeats = f"{design.repeat_count} repeats of " if design.repeat_count > 1 else ""
    scheme_phrases = {
        "kfold": f"by {repeats}stratified {design.fold_count}-fold cross-validation (seed {design.seed})",
        "site": "by leaving out one site at a time, with each site weighted by its number of people",
    }
    schemes = filter_rows(results, method=design.primary_method)["scheme"]
    yield f"Performance was estimated {format_list(scheme_phrases[scheme] for scheme in schemes)}."
    fingerprinting = " or by connectome fingerprinting (Finn et al. 2015)" if context.atlases else ""
    yield (
        f"Any repeat measurements of one person, recognised by their ids{fingerprinting}, "
        "were kept in one fold."
    )
    if any(participant.family for participant in participants):
        yield "So were the members of one family."
    yield (
        "Every model, with its imputation and scaling, was fitted on the training fold alone, and "
        f"settings were chosen by {INNER_FOLD_COUNT}-fold cross-validation within it."
    )


def _describe_metrics(outcome: Outcome, results: pd.DataFrame) -> Iterator[str]:
    yield outcome.select_by_type(
        "The decision threshold lay midway between the class means of the inner validation scores, and "
        "probabilities came from logistic scaling of those scores (Platt 1999). The AUC is the mean over the "
        "test folds, and the other metrics pool them.",
        "Predictions were calibrated on the inner validation outputs, and R² was measured against the "
        "training mean. The metrics pool the test folds, which were first aligned in mean and scale for r.",
    )
    if outcome.n_outputs > 1:
        yield (
            "Each class was scored against the rest, and a person was assigned the class with the highest "
            "score. The AUC, sensitivity, specificity and predictive values are means over the classes."
        )
    metric_sentences = {
        "auc_matched": "The matched AUC counted only pairs of people from one fold who were alike in site "
        "and head motion, as far as those were known.",
        "r_within_site": "For r within site, each site's mean was removed in each fold.",
        "r_within_diagnosis": "For r within diagnosis, the mean of each diagnosis was removed in each fold.",
    }
    yield from (
        text for metric, text in metric_sentences.items() if metric in results and results[metric].count()
    )


def _describe_intervals(tables: Tables) -> Iterator[str]:
    yield (
        "The 95% confidence intervals came from a jackknife over participants or families. For models that "
        "were refitted in each fold, they were widened for the overlap of the training sets "
        "(Bengio and Grandvalet 2004)."
    )
    if len(filter_rows(tables["results"], scheme="site")):
        yield "With sites left out, a second jackknife was run over sites, and the wider interval is given."
    if len(tables["comparisons"]):
        yield "Methods were compared by the same jackknife on their paired difference."
    if len(filter_rows(tables["comparisons"], method="combined", against="confounds-only")):
        yield "The gain of `combined` over `confounds-only` measured what the brain adds to the confounds."


def _describe_secondary_analyses(
    design: AnalysisDesign, outcome: Outcome, tables: Tables, is_explained: bool
) -> Iterator[str]:
    if len(permutations := tables["permutations"]):
        methods = format_list(f"`{name}`" for name in permutations["method"])
        yield (
            f"To test the {METRIC_NAMES[outcome.primary_metric]} of {methods} against chance, we shuffled "
            f"the outcome {format_count(int(permutations['permutations'].max()), 'time')} within site, "
            "keeping families together, and repeated every step that uses it. The shuffles also stayed "
            "within fold, or else the folds were drawn without regard to the outcome."
        )
    if len(tables["subgroups"]):
        phrases = format_list(SUBGROUP_PHRASES[variable] for variable in tables["subgroups"]["by"].unique())
        yield f"Results {phrases} were computed from the first repeat's held-out scores."
    if len(tables["learning"]):
        yield (
            f"For the learning curve, `{design.primary_method}` was refitted on subsets of each "
            "training fold."
        )
    if is_explained:
        yield (
            "Features were ranked by their activation pattern (Haufe et al. 2014), which is their covariance "
            "with the standardised held-out score."
        )


def _describe_group_tests(
    design: AnalysisDesign, participants: Sequence[Participant], edges: pd.DataFrame
) -> Iterator[str]:
    if len(edges) and edges["p"].count():
        covariates = list_group_test_covariates(design, participants)
        yield (
            "Each connection was tested against the outcome in a linear model"
            f"{f', adjusted for {format_list(covariates)}' if covariates else ''}. Its standard error was "
            "cluster-robust (Bell and McCaffrey 2002), which allows for unequal variances, relatives and "
            "repeat scans. Within each atlas, we controlled the false discovery rate (Benjamini and Hochberg "
            "1995). A wild cluster bootstrap (Cameron et al. 2008) with at least 1,000 resamples gave the "
            "family-wise error of the smallest p-value and of the network-based statistic "
            "(Zalesky et al. 2010; component-forming threshold p < 0.001)."
        )
