"""A saved model's card, `model.json`: its metadata. Planning reads it, so it imports no estimator."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from connembed.connectivity.equalisation import Equalisation
from connembed.core.regions import RegionSet
from connembed.diagnosis.persistence.version1 import migrate_card
from connembed.errors import InputError, StudyError
from connembed.evaluation.outcomes import OUTCOME_TYPES, Outcome
from connembed.storage.formats import PathLike, read_json
from connembed.storage.paths import MODEL_CARD, MODEL_WEIGHTS

FORMAT, VERSION = "connembed-model", 3
NOTICE = "For research only. These scores are not a diagnosis, and must not guide anyone's care."


@dataclass(frozen=True)
class ModelCard:
    """A model's metadata, which describes no single participant.

    Attributes
    ----------
    method : str
    outcome : Outcome
        Its `names` are the classes in the order of their numbers, the positive one last of two.
    people : list of int
        The number of training participants in each class, or their total for a continuous outcome.
    atlases : dict of RegionSet
        Each atlas's `regions`, in the order in which the model takes them.
    tables : dict of list of str
        The columns of each table of features.
    columns : list of str
        The covariates that the model reads.
    recipe : dict
        The method's settings, for the record.
    denoising : dict
        How the training series were denoised, as far as that is known.
    volumes : float or None
        The length that nine in ten training scans reach.
    score_range : tuple of float, or None
        The lowest and the highest mean validation score that any mix of the classes gives.
    outcome_mean : float
        The training mean of a number, which R squared is measured against.
    skill : float
        The correlation of the inner validation outputs with the outcome.
    cohort_checksum : str or None
        A checksum of the training cohort's data as a whole, which identifies its output directory.
    notes : list of str
        What was changed in the fit, so that the weights reveal no scan.
    equalisations : dict of Equalisation
        For each atlas, each training site's window length and regions. Empty before format version 3.
    """

    method: str
    outcome: Outcome
    people: list[int]
    atlases: dict[str, RegionSet]
    tables: dict[str, list[str]] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    simulated: bool = False
    borrowed: bool = False
    recipe: dict[str, Any] = field(default_factory=dict)
    denoising: dict[str, Any] = field(default_factory=dict)
    volumes: float | None = None
    score_range: tuple[float, float] | None = None
    outcome_mean: float = 0.0
    skill: float = 0.0
    cohort_checksum: str | None = None
    notes: list[str] = field(default_factory=list)
    equalisations: dict[str, Equalisation] = field(default_factory=dict)


def serialise_card(card: ModelCard) -> dict[str, Any]:
    """Return the content of `model.json`, without the weights and the checksums."""
    classes = [
        {"name": name, "people": count} for name, count in zip(card.outcome.names, card.people, strict=True)
    ]
    class_entries = (
        {"negative": classes[0], "positive": classes[1]} if len(classes) == 2 else {"predicts": classes}
    )
    return {
        "format": FORMAT,
        "version": VERSION,
        "notice": NOTICE,
        "method": card.method,
        "outcome": card.outcome.kind,
        **class_entries,
        "simulated": card.simulated,
        "borrowed": card.borrowed,
        "columns": card.columns,
        "atlases": {name: regions.to_json() for name, regions in card.atlases.items()},
        "tables": card.tables,
        "recipe": card.recipe,
        "equalisation": {atlas: rules.to_json() for atlas, rules in card.equalisations.items()},
        "training": {
            "denoising": card.denoising,
            "volumes": card.volumes,
            "score_range": card.score_range,
            "outcome_mean": card.outcome_mean,
            "skill": card.skill,
            "cohort_checksum": card.cohort_checksum,
            "notes": card.notes,
        },
    }


def parse_card(content: dict[str, Any]) -> ModelCard:
    """Return the card in `content`, as `read_card_json` returns it."""
    classes = content["predicts"] if "predicts" in content else [content["negative"], content["positive"]]
    training = content["training"]
    return ModelCard(
        method=content["method"],
        outcome=OUTCOME_TYPES[content["outcome"]](tuple(entry["name"] for entry in classes)),
        people=[entry["people"] for entry in classes],
        atlases={name: RegionSet.from_json(regions) for name, regions in content["atlases"].items()},
        tables=content["tables"],
        columns=content["columns"],
        simulated=content["simulated"],
        borrowed=content["borrowed"],
        recipe=content["recipe"],
        denoising=training["denoising"],
        volumes=training["volumes"],
        score_range=training["score_range"] and tuple(training["score_range"]),
        outcome_mean=training["outcome_mean"],
        skill=training["skill"],
        cohort_checksum=training["cohort_checksum"],
        notes=training["notes"],
        equalisations={
            atlas: Equalisation.from_json(rules)
            for atlas, rules in (content["equalisation"] if content["version"] >= 3 else {}).items()
        },
    )


def compute_card_checksum(content: dict[str, Any]) -> str:
    """Return the SHA-256 of `content` without its key `card_sha256`, independent of formatting."""
    checked_content = {key: value for key, value in content.items() if key != "card_sha256"}
    return hashlib.sha256(json.dumps(checked_content, sort_keys=True).encode()).hexdigest()


def compute_weights_checksum(directory: PathLike) -> str:
    return hashlib.sha256(Path(directory, MODEL_WEIGHTS).read_bytes()).hexdigest()


def read_card_json(directory: PathLike) -> dict[str, Any]:
    """Return `model.json` after verifying its checksums, with defaults for what version 1 lacks."""
    content = read_json(Path(directory, MODEL_CARD))
    if content["format"] != FORMAT:
        raise InputError(f"its format is {content['format']!r}", code="invalid-model")
    if content["version"] > VERSION:
        raise InputError(
            f"its format version is {content['version']}, which needs a newer connembed", code="newer-model"
        )
    if content["sha256"] != compute_weights_checksum(directory):
        raise InputError(f"{MODEL_WEIGHTS} is damaged, or belongs to another model", code="damaged-weights")
    if content["version"] == 1 and "card_sha256" not in content:
        return migrate_card(content)
    if content["card_sha256"] != compute_card_checksum(content):
        raise InputError(f"{MODEL_CARD} was changed after it was saved", code="edited-card")
    return content


def read_card(directory: PathLike) -> ModelCard:
    """Return the card of the model in `directory`. Raise StudyError if it is invalid."""
    with translate_model_errors(directory):
        return parse_card(read_card_json(directory))


@contextmanager
def translate_model_errors(directory: PathLike) -> Iterator[None]:
    """Raise StudyError for any error that a missing or malformed model in `directory` causes."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        cause = f"{MODEL_CARD} lacks {error}" if isinstance(error, KeyError) else error
        raise StudyError(
            f"{directory} is not a model that can be used: {cause}.",
            code=error.code if isinstance(error, InputError) else "invalid-model",
            hint=f"Name a directory that holds {MODEL_CARD} and {MODEL_WEIGHTS}, as the target `diagnosis` "
            "writes them to cohorts/NAME/model.",
        ) from error
