"""The job that explains a method's scores."""

from connembed.analysis.explanation.patterns import explain_scores
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.stored_predictions import read_predictions
from connembed.cohort.store import read_participants
from connembed.storage.formats import write_frame


def write_explanation(job: MethodJob, method: str) -> None:
    """Write the tables that explain the scores of `method` in its first scheme."""
    by_scheme = read_predictions(
        job.paths, read_participants(job.paths), job.outcome, {method: job.method_config}
    )
    predictions = next(predictions for (_, name), predictions in by_scheme.items() if name == method)
    for name, table in explain_scores(job, predictions).items():
        write_frame(job.paths.get_explanation_path(method, name), table)
