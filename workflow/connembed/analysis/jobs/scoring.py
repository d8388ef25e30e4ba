"""The jobs that cross-validate a method in one stage."""

from collections.abc import Sequence

from connembed.analysis.cross_validation import (
    compute_learning_curve,
    cross_validate,
    run_permutation_test,
    summarise_folds,
)
from connembed.analysis.data import AnalysisData
from connembed.analysis.methods.method_config import MethodJob
from connembed.storage.formats import write_tsv
from connembed.storage.paths import FIRST_KFOLD_SPLIT


def write_scores(job: MethodJob, splits: Sequence[str], scores_path: str, settings_path: str) -> None:
    cross_validate(job, AnalysisData(job), splits).write_tables(scores_path, settings_path)


def write_permutation_test(job: MethodJob, method: str, permutation_count: int) -> None:
    row = run_permutation_test(job, AnalysisData(job), FIRST_KFOLD_SPLIT, permutation_count)
    write_tsv(
        job.paths.get_permutations_path(method), [{"cohort": job.paths.dataset.name, "method": method} | row]
    )


def write_learning_curve(job: MethodJob, method: str) -> None:
    rows = compute_learning_curve(job, AnalysisData(job), FIRST_KFOLD_SPLIT)
    write_tsv(
        job.paths.learning, [{"cohort": job.paths.dataset.name, "method": method} | row for row in rows]
    )


def write_setting_curve(jobs: Sequence[MethodJob], setting: str) -> None:
    """Write a row for each of `jobs`, which differ only in the value of `setting`."""
    data, paths = AnalysisData(jobs[0]), jobs[0].paths
    rows = [
        {"cohort": paths.dataset.name, "setting": setting, "value": getattr(job.method_config, setting)[0]}
        | summarise_folds(job, data, data.iterate_folds(FIRST_KFOLD_SPLIT))
        for job in jobs
    ]
    write_tsv(paths.get_curve_path(setting), rows)
