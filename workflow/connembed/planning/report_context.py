"""The parts of a study's plan that its tables and its report need."""

from typing import Any

from connembed.benchmark.description import format_methods_paragraph
from connembed.benchmark.plan import list_figure_suffixes
from connembed.imaging.sources.registry import find_image_source
from connembed.planning.analysis_plan import AnalysisPlan, SourceModel
from connembed.planning.dataset_plan import DatasetPlan
from connembed.planning.study_plan import StudyPlan
from connembed.results.context import AnalysisDesign, BenchmarkReportContext, CohortReportContext

MAX_PLOTTED_EMBEDDING_COUNT = 2


def build_cohort_context(study: StudyPlan, name: str) -> CohortReportContext:
    sample = study.samples[name]
    dataset, config = sample.dataset, sample.config
    plan = study.analyses[name] if study.has_analysis(name) else None
    source = find_image_source(config)
    return CohortReportContext(
        paths=sample.paths,
        simulated=dataset.simulated,
        outcome=sample.outcome,
        atlases=list(dataset.layouts),
        unselected_count=dataset.unselected_count,
        has_supplied_matrices=not dataset.input_source.has_series,
        abide_strategies=dict(dataset.input_source.denoising_strategies),
        imaging_sentences=list(source.describe_methods(config, dataset.atlases)) if source else [],
        quality_record_paths=sample.quality_record_paths,
        notes=[*dataset.notes, *(plan.notes if plan else [])],
        design=_build_design(plan) if plan else None,
        permuted_methods=tuple(plan.permuted_methods if plan else ()),
        curve_settings=tuple(plan.curve_settings if plan else ()),
        has_learning_curve=bool(plan and config.learning_curve),
    )


def build_benchmark_context(study: StudyPlan, name: str) -> BenchmarkReportContext:
    config = study.config.benchmarks[name]
    figures = [study.paths.get_benchmark_figure_path(name, part) for part in list_figure_suffixes(config)]
    return BenchmarkReportContext(
        name, format_methods_paragraph(config, study.benchmarks[name].methods), figures
    )


def get_denoising_settings(dataset: DatasetPlan) -> dict[str, Any]:
    """Return how the series were denoised, if they came from images. A saved model records it."""
    source = find_image_source(dataset.config)
    return source.summarize_denoising(dataset.config) if source and dataset.scans else {}


def _build_design(plan: AnalysisPlan) -> AnalysisDesign:
    methods = dict.fromkeys([plan.primary_method, *plan.methods])
    embeddings = (plan.list_embedding_paths(method, splits[0]) for method, splits in plan.splits.items())
    return AnalysisDesign(
        primary_method=plan.primary_method,
        methods={method: plan.method_configs[method] for method in methods},
        ablations={
            method: plan.method_configs[method] for method in plan.splits if method not in plan.methods
        },
        explained_methods=plan.explained_methods,
        embedding_paths=next(filter(None, embeddings), [])[:MAX_PLOTTED_EMBEDDING_COUNT],
        cautions=plan.cautions,
        covariates=plan.covariates,
        collinear_covariates=plan.collinear_covariates,
        source_model_description=_describe_source_model(plan.source_model) if plan.source_model else None,
        seed=plan.seed,
        fold_count=plan.sample.config.folds,
        repeat_count=plan.sample.config.repeats,
        group_tests=plan.sample.config.group_tests,
    )


def _describe_source_model(model: SourceModel) -> str:
    return f"the model of the cohort {model.cohort}" if model.cohort else "a model saved by another study"
