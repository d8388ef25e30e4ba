"""The jobs that embed each view, and then fit the SVM on the stored embeddings."""

from collections.abc import Mapping, Sequence

from connembed.analysis.data import AnalysisData
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.methods.staged_svm import classify_folds, embed_folds
from connembed.storage.formats import write_arrays, write_tsv


def write_embeddings(job: MethodJob, split: str, arrays_path: str, settings_path: str) -> None:
    arrays, setting_rows = embed_folds(job, AnalysisData(job), split)
    write_arrays(arrays_path, arrays)
    write_tsv(settings_path, setting_rows)


def write_svm_scores(
    job: MethodJob, embedding_paths: Mapping[str, Sequence[str]], scores_path: str, settings_path: str
) -> None:
    classify_folds(job, AnalysisData(job), embedding_paths).write_tables(scores_path, settings_path)
