"""The job that scores a cohort with a saved model."""

from collections.abc import Collection, Mapping
from typing import Any

from connembed.analysis.saved_models.prediction import apply_saved_model
from connembed.storage.formats import write_json, write_tsv
from connembed.storage.paths import AnalysisPaths


def write_predictions(
    model_directory: str,
    paths: AnalysisPaths,
    denoising: Mapping[str, Any],
    same_table_cohorts: Collection[str],
    scores_path: str,
    record_path: str,
) -> None:
    rows, record = apply_saved_model(model_directory, paths, denoising, same_table_cohorts)
    write_tsv(scores_path, rows)
    write_json(record_path, record.to_json())
