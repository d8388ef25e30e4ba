"""The plan that the terminal shows before the jobs, and the results that it shows after them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.analysis.saved_models.status import describe_unsaved_model
from connembed.analysis.scores import TableRow
from connembed.benchmark.description import format_label_budget
from connembed.cohort.ingestion.inclusion import format_exclusions
from connembed.cohort.relatedness.link_files import describe_links, read_links
from connembed.cohort.store import read_exclusions
from connembed.core.formatting import format_list
from connembed.diagnosis.persistence.card import NOTICE, read_card
from connembed.planning.sample_plan import SamplePlan
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.results.checks.verdicts import run_prediction_checks
from connembed.results.tables.registry import list_validations
from connembed.results.wording import describe_routes, format_participant_count
from connembed.storage.formats import read_json, read_tsv

_MAX_LISTED_ID_COUNT, _MAX_LISTED_PAIR_COUNT = 10, 3  # on one line


def format_plan(study: StudyPlan, selection: TargetSelection, is_demo: bool) -> list[str]:
    lines = ["The config names no cohort and no benchmark, so this is the demo."] if is_demo else []
    for name in selection.cohorts:
        sample, dataset = study.samples[name], study.datasets[name]
        parts = [format_participant_count(len(sample.participants), dataset.simulated)]
        notes = list(dataset.notes)
        if dataset.layouts:
            parts.append(f"connectivity in {format_list(dataset.layouts)}")
        if dataset.tables:
            parts.append(f"features from {format_list(dataset.tables)}")
        if name in selection.analyses:
            plan = study.analyses[name]
            parts.append(f"predicting {plan.outcome.description} with {format_list(plan.methods)}")
            notes += plan.notes
        lines.append(f"cohort {name}: {'; '.join(parts)}")
        lines += [f"  note: {note}" for note in notes]
    for name in selection.benchmarks:
        lines.append(f"benchmark {name}: {study.benchmarks[name].summary}")
    for name in selection.predictions:
        scored = study.config.predict[name].cohort
        lines.append(f"prediction {name}: a saved model on the cohort {scored}")
    return lines


def format_results(study: StudyPlan, selection: TargetSelection, target: str) -> Iterator[str]:
    """Yield lines in the report's order: saved models on new cohorts, cohorts that borrow, the others."""
    if target in ("predict", "tables", "report"):
        yield from _format_predictions(study, selection)
    checks = (
        _read_optional_table(study.paths.get_table_path("checks"))
        if target in ("diagnosis", "tables", "report")
        else []
    )
    for name in sorted(selection.cohorts, key=lambda name: study.samples[name].config.borrow is None):
        sample = study.samples[name]
        is_fitted = name in selection.analyses
        lines = [
            f"{check['verdict']}: {check['text']}"
            for check in checks
            if is_fitted and check["cohort"] == name and _is_notable(check)
        ]
        has_saving_step = is_fitted and target in ("diagnosis", "report") and study.analyses[name].saves_model
        if has_saving_step and (message := describe_unsaved_model(sample.paths)):
            lines.append(f"caution: {message}")
        elif has_saving_step and Path(sample.paths.model_card).exists():
            lines += [f"note: {note}" for note in read_card(sample.paths.model).notes]
        lines += _format_ingestion(sample, is_fitted)
        if lines:
            yield f"cohort {name}{_format_simulated_label(sample.dataset.simulated)}"
            yield from (f"  {line}" for line in lines)
    if target in ("benchmarks", "tables", "report"):
        yield from _format_benchmarks(study, selection)
    if target == "report":
        yield f"The report is {Path(study.paths.report).absolute()}"
    else:
        yield f"The results are in {study.config.outdir}"


def _format_predictions(study: StudyPlan, selection: TargetSelection) -> Iterator[str]:
    table = (
        _read_optional_table(study.paths.get_table_path("validation"))
        if list_validations(study.config)
        else []
    )
    validations = {row["name"]: row for row in table}
    completed = [
        name for name in selection.predictions if Path(study.paths.get_prediction_path(name, "json")).exists()
    ]
    for name in completed:
        record = PredictionRecord.from_json(read_json(study.paths.get_prediction_path(name, "json")))
        sample = study.samples[study.config.predict[name].cohort]
        heading = f"prediction {name}{_format_simulated_label(record.simulated or sample.dataset.simulated)}"
        yield f"{heading}: the model in {record.model_directory}, which predicts {record.outcome.description}"
        if name in validations:
            yield f"  result: {validations[name]['summary']}"
        for check in run_prediction_checks(record, sample.outcome, validations.get(name)):
            if check.verdict == "caution":
                yield f"  caution: {check.text}"
    if completed:
        yield NOTICE


def _format_benchmarks(study: StudyPlan, selection: TargetSelection) -> Iterator[str]:
    """Yield the accuracy of each benchmark's first method."""
    table = _read_optional_table(study.paths.get_table_path("benchmarks-summary"))
    for name in selection.benchmarks:
        if rows := [row for row in table if row["dataset"] == name]:
            method = rows[0]["method"]
            accuracies = [
                f"{row['accuracy']:.1%} with {format_label_budget(row['labelled'])}"
                for row in rows
                if row["method"] == method
            ]
            yield f"benchmark {name}\n  result: The accuracy of `{method}` is {format_list(accuracies)}."


def _format_ingestion(sample: SamplePlan, is_fitted: bool) -> Iterator[str]:
    paths = sample.paths
    if Path(paths.exclusions).exists():
        yield from format_exclusions(read_exclusions(paths), _MAX_LISTED_ID_COUNT)
    if is_fitted and Path(paths.links).exists():
        yield from describe_links(read_links(paths), _MAX_LISTED_PAIR_COUNT)
    records = [
        path for paths in sample.quality_record_paths.values() for path in paths if Path(path).exists()
    ]
    if routes := Counter(filter(None, (read_json(path).get("route") for path in records))):
        yield f"note: {describe_routes(routes)}"
    if records and not is_fitted:
        yield "note: Each run's quality picture is in the cohort's directory `derivatives`."


def _is_notable(check: TableRow) -> bool:
    return check["verdict"] in ("result", "caution") or check["check"] == "borrowing"


def _format_simulated_label(simulated: bool) -> str:
    return " (simulated data)" if simulated else ""


def _read_optional_table(table: str) -> list[TableRow]:
    return read_tsv(table, ("name", "cohort", "dataset")) if Path(table).exists() else []
