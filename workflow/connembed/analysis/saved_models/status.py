"""`model-status.json`: whether a cohort's model was saved, and which other cohorts it borrowed from.

The file is stored beside the model's directory and not in it, because it holds ids and paths.
"""

from dataclasses import dataclass, field
from pathlib import Path

from connembed.errors import StudyError
from connembed.storage.formats import read_json, write_json
from connembed.storage.paths import AnalysisPaths


@dataclass(frozen=True)
class ModelStatus:
    """The defaults apply to a cohort without this file.

    Attributes
    ----------
    card_checksum : str or None
        Of `model.json`, so that this file changes whenever the model does. None if no model was saved.
    exposed_ids : list of str
        The scans that the weights would have revealed, if that prevented saving.
    sources : dict
        The checksum of each cohort behind the lender, by its directory: absolute, or relative to `cohorts/`.
    sources_complete : bool
        Whether `sources` holds every such cohort.
    revision : int
        The value of `get_required_revision` when the model was fitted.
    """

    card_checksum: str | None = None
    exposed_ids: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    sources_complete: bool = False
    revision: int = 0


# The stored key of each field. A field may be renamed; a key may not.
STORED_KEYS = frozendict(
    card_checksum="card_sha256",
    exposed_ids="exposed_ids",
    sources="lenders",
    sources_complete="lenders_complete",
    revision="revision",
)


def write_model_status(paths: AnalysisPaths, status: ModelStatus) -> None:
    write_json(paths.model_status, {STORED_KEYS[name]: value for name, value in vars(status).items()})


def read_model_status(paths: AnalysisPaths) -> ModelStatus:
    if not Path(paths.model_status).exists():
        return ModelStatus()
    content = read_json(paths.model_status)
    return ModelStatus(**{name: content[key] for name, key in STORED_KEYS.items()})


def get_required_revision(paths: AnalysisPaths) -> int:
    """Return a param for the rule `save_model` that changes once a saved model's files are deleted.

    They cannot be the rule's outputs, since a job may succeed without them.
    """
    status = read_model_status(paths)
    files_exist = Path(paths.model_card).exists() and Path(paths.model_weights).exists()
    return status.revision + (status.card_checksum is not None and not files_exist)


def describe_unsaved_model(paths: AnalysisPaths) -> str | None:
    """Return why the cohort has no saved model, if its last fit could not be saved."""
    if not (exposed_ids := read_model_status(paths).exposed_ids):
        return None
    return (
        f"The cohort {paths.name} has no saved model, because the scans {', '.join(exposed_ids)} could be "
        "reconstructed from its weights. Its cross-validated results stand, but `predict` and `borrow` need "
        "a saved model. Check those scans, or list `extended` under `methods` and make it the `model`."
    )


def check_model_saved(model_directory: str) -> None:
    """Raise StudyError if `model_directory` is that of a cohort whose model could not be saved."""
    paths = AnalysisPaths(str(Path(model_directory).parent))
    if Path(paths.model) == Path(model_directory) and (message := describe_unsaved_model(paths)):
        raise StudyError(message, code="model-not-saved")
