"""The files that each target stands for."""

from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS
from connembed.benchmark.plan import list_all_outputs, list_table_outputs
from connembed.planning.analysis_plan import AnalysisPlan
from connembed.planning.sample_plan import SamplePlan
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.results.tables.registry import (
    list_analysis_tables,
    list_configured_tables,
    list_validation_tables,
)


def list_target_outputs(study: StudyPlan, selection: TargetSelection, target: str) -> list[str]:
    """Return the outputs of `target`. The target `report` includes those of every other."""
    paths, config = study.paths, study.config
    plans = [study.analyses[key] for key in selection.analyses]
    files = [paths.config, paths.software]
    files += [paths.get_checksums_path("cohorts", name) for name in selection.cohorts]
    files += [paths.get_checksums_path("benchmarks", name) for name in selection.benchmarks]
    if target in ("report", "timeseries", "connectivity", "diagnosis"):
        files += [file for name in selection.cohorts for file in _list_ingestion_outputs(study.samples[name])]
    if target in ("report", "embeddings"):
        files += [
            file
            for plan in plans
            for method, splits in plan.splits.items()
            for split in splits
            for file in plan.list_embedding_paths(method, split)
        ]
    if target in ("report", "diagnosis", "tables"):
        files += map(paths.get_table_path, list_analysis_tables(config))
        files += [plan.paths.predictions for plan in plans]
        files += [plan.paths.edges for plan in plans if plan.sample.config.group_tests]
    if target in ("report", "diagnosis"):
        files += [file for plan in plans for file in _list_model_outputs(plan)]
    if target in ("report", "benchmarks"):
        files += list_all_outputs(config.benchmarks, paths)
    if target in ("report", "tables"):
        files += [
            *list_table_outputs(config.benchmarks, paths),
            *map(paths.get_table_path, list_configured_tables(config)),
        ]
    if target in ("report", "predict"):
        files += [
            paths.get_prediction_path(name, suffix)
            for name in selection.predictions
            for suffix in ("tsv", "json")
        ]
        files += map(paths.get_table_path, list_validation_tables(config))
    return list(dict.fromkeys(files))


def _list_ingestion_outputs(sample: SamplePlan) -> list[str]:
    dataset = sample.dataset
    description = [dataset.paths.derivatives_description] if dataset.scans else []
    return [sample.paths.exclusions, *dataset.list_batch_outputs(), *description]


def _list_model_outputs(plan: AnalysisPlan) -> list[str]:
    explanations = [
        plan.paths.get_explanation_path(method, table)
        for method in plan.explained_methods
        for table in EXPLANATION_COLUMNS
    ]
    return [plan.paths.model_status, *explanations] if plan.saves_model else explanations
