"""The target `check`: the participants, the exclusions and every error, before any expensive job."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from tabulate import tabulate

from connembed.analysis.saved_models.matching import match_sources
from connembed.analysis.splits import NO_SITE
from connembed.benchmark.sources import detect_source_kind
from connembed.cohort.dataset import check_not_empty
from connembed.cohort.ingestion.inclusion import check_excluded_fraction, format_exclusions
from connembed.cohort.records import Participant, get_covariate_columns, get_non_missing_mask
from connembed.cohort.relatedness.link_files import describe_links
from connembed.diagnosis.persistence.card import ModelCard, read_card
from connembed.evaluation.outcomes import Outcome
from connembed.imaging.sources.registry import find_image_source
from connembed.planning.dataset_plan import DatasetPlan
from connembed.planning.dry_read import DryReadResult, dry_read_cohort
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.results.wording import format_count, format_participant_count
lazy from connembed.benchmark.features import read_feature_set

MAX_LISTED_ID_COUNT = 6  # in a line about scan lengths
MAX_LISTED_EXCLUSION_COUNT = 100
MAX_LISTED_LINK_COUNT = 20
MAX_LISTED_NOTE_COUNT = 10


def check_study(study: StudyPlan, selection: TargetSelection) -> list[str]:
    """Return the lines that describe the study, and add the errors in its files to those of `study`."""
    results: dict[str, DryReadResult] = {}
    lines: list[str] = []
    for name in selection.cohorts:
        with study.collect_issues(f"cohort {name}"):
            result = results[name] = dry_read_cohort(study.samples[name])
            lines += _describe_cohort(result)
            lines += [*_check_included_participants(study, result, name in selection.analyses), ""]
    for name in sorted(study.datasets.keys() - results.keys()):  # an error prevented their description
        lines += (f"cohort {name}: {line}" for line in _describe_files(study.datasets[name]))
    for name in selection.benchmarks:
        benchmark = study.benchmarks[name]
        lines.append(f"benchmark {name}: {benchmark.summary}")
        if benchmark.path and detect_source_kind(Path(benchmark.path)) != "images":
            with study.collect_issues(f"benchmark {name}"):
                lines.append(read_feature_set(benchmark.path, benchmark.reader_options).summary)
    # The regions of images are known only after processing.
    results = {name: result for name, result in results.items() if not result.plan.dataset.scans}
    for name, job in study.config.predict.items():
        _check_model_inputs(study, f"prediction {name}", job.model, job.cohort, results, allow_subset=False)
    for name, cohort in study.config.cohorts.items():
        if cohort.borrow is not None:
            _check_model_inputs(study, f"cohort {name}", cohort.borrow, name, results, allow_subset=True)
    return lines


def _describe_cohort(result: DryReadResult) -> Iterator[str]:
    plan, participants = result.plan, result.inclusion.participants
    contents = [
        f"{len(region_set.regions)} regions of {atlas}"
        for atlas, region_set in result.inclusion.regions.items()
    ]
    contents += [f"{len(names)} features of {table}" for table, names in result.feature_names.items()]
    if plan.dataset.scans:
        contents.append(format_count(len(plan.dataset.scans), "run"))
    yield (
        f"cohort {plan.dataset.name}{' (simulated)' * plan.dataset.simulated}: "
        f"{format_participant_count(len(participants))}, {', '.join(contents) or 'no series read'}"
    )
    yield from _describe_files(plan.dataset)
    yield from _describe_scan_lengths(participants)
    if plan.outcome and participants:
        yield _format_outcome_table(participants, plan.outcome)
        yield f"outcome: {plan.outcome.description}"
    for name, column in get_covariate_columns(participants).items():
        if name in plan.config.confounds:
            values = column[get_non_missing_mask(column)]
            kind = "a number" if column.dtype.kind == "f" else f"{len(set(values))} categories"
            yield f"confound {name}: {kind}, known for {format_participant_count(len(values))}"
    yield from format_exclusions(result.inclusion.exclusions, MAX_LISTED_EXCLUSION_COUNT)
    yield from (f"{note.id}: {note.note}" for note in result.record_notes[:MAX_LISTED_EXCLUSION_COUNT])
    yield from (f"note: {notice}" for notice in plan.dataset.notes)
    for note, run_count in result.run_notes.most_common(MAX_LISTED_NOTE_COUNT):
        yield f"note on {format_count(run_count, 'run')}: {note}"


def _describe_files(dataset: DatasetPlan) -> Iterator[str]:
    """Yield what kind of files the dataset was concluded to have."""
    if source := find_image_source(dataset.config):
        yield f"files: {source.description}"
    else:
        yield from (f"files of {atlas}: {layout.description}" for atlas, layout in dataset.layouts.items())
    yield from (
        f"file of {name}: a table of features, one participant in each row" for name in dataset.tables
    )


def _describe_scan_lengths(participants: Sequence[Participant]) -> Iterator[str]:
    """Yield one line for each run count, with the range of its participants' volume counts."""
    volumes_by_run_count: dict[int, dict[str, int]] = defaultdict(dict)
    for participant in participants:
        if participant.runs and participant.volumes:
            volumes_by_run_count[participant.runs][participant.id] = participant.volumes
    for run_count, volumes in sorted(volumes_by_run_count.items()):
        volume_range = " to ".join(map(str, sorted({min(volumes.values()), max(volumes.values())})))
        ids = (
            ", ".join(volumes)
            if len(volumes) <= MAX_LISTED_ID_COUNT
            else format_participant_count(len(volumes))
        )
        yield f"{ids}: {format_count(run_count, 'run')} and {volume_range} volumes a person"


def _format_outcome_table(participants: Sequence[Participant], outcome: Outcome) -> str:
    """Tabulate each site's class sizes, or the size, mean and range of its continuous outcome."""
    values_by_site: dict[str, list[str]] = defaultdict(list)
    for participant in participants:
        if participant.group is not None:
            values_by_site[participant.site or NO_SITE].append(participant.group)
    sites = sorted(values_by_site.items())
    if outcome.classes:
        header = sorted(set().union(*values_by_site.values()))
        rows = [[site, *map(values.count, header)] for site, values in sites]
    else:
        header = ["people", "mean", "lowest", "highest"]
        rows = [
            [site, len(values), *(f"{statistic(map(float, values)):.4g}" for statistic in (fmean, min, max))]
            for site, values in sites
        ]
    return tabulate(rows, ["site", *header], disable_numparse=True)


def _check_included_participants(study: StudyPlan, result: DryReadResult, has_analysis: bool) -> list[str]:
    """Record an error if too few participants are included. Return the analysis's links and notes."""
    name, settings = result.plan.dataset.name, result.plan.config
    participants, exclusions = result.inclusion.participants, result.inclusion.exclusions
    if study.has_issues(f"cohort {name}"):
        return []
    with study.collect_issues(f"cohort {name}") as issues:
        check_not_empty(result.inclusion)
        if has_analysis:
            issues += check_excluded_fraction(len(participants), exclusions, settings.max_excluded)
            issues += study.analyses[name].find_split_issues(participants)
    if not has_analysis:
        return []
    analysis = study.analyses[name]
    notes = [f"note: {notice}" for notice in (*analysis.notes, *analysis.cautions)]
    return [*describe_links(result.find_links(analysis.outcome), MAX_LISTED_LINK_COUNT), *notes]


def _check_model_inputs(
    study: StudyPlan,
    scope: str,
    model: str,
    cohort: str,
    results: Mapping[str, DryReadResult],
    allow_subset: bool,
) -> None:
    """Record an error if `cohort` lacks a region or feature of `model`.

    With `allow_subset`, only the atlases and feature tables that `cohort` has are compared.
    """
    if cohort not in results or study.has_issues(scope):
        return
    with study.collect_issues(scope):
        if card := _predict_model_card(study, model, results):
            regions, tables = results[cohort].inclusion.regions, results[cohort].feature_names
            match_sources(card, regions, tables, model, cohort, {*regions, *tables} if allow_subset else None)


def _predict_model_card(
    study: StudyPlan, model: str, results: Mapping[str, DryReadResult]
) -> ModelCard | None:
    """Return the stored card of `model`, or as much of it as is known before this run fits the model."""
    if not (cohort := study.get_training_cohort(model)):
        return read_card(model)
    if cohort not in results or study.has_issues(f"cohort {cohort}"):
        return None
    analysis = study.analyses[cohort]
    method_config = analysis.method_configs[analysis.primary_method]
    atlases = {atlas: results[cohort].inclusion.regions[atlas] for atlas in method_config.atlases}
    tables = {table: results[cohort].feature_names[table] for table in method_config.features}
    return ModelCard(analysis.primary_method, analysis.outcome, [], atlases, tables)
