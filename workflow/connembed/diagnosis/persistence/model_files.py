"""The format `connembed-model`: `model.json` describes a model, and `weights.npz` holds its arrays.

The tables below map each stored key to a field, so that renaming a field cannot change the format.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.diagnosis.estimators.weights import RuleWeights
from connembed.diagnosis.persistence.card import (
    compute_card_checksum,
    compute_weights_checksum,
    parse_card,
    read_card_json,
    serialise_card,
    translate_model_errors,
)
from connembed.diagnosis.persistence.saved_model import ModelTerm, SavedModel
from connembed.diagnosis.persistence.version1 import migrate_weights
from connembed.diagnosis.preprocessing.combat import SiteEffects
from connembed.diagnosis.preprocessing.confounds import LinearEffects
from connembed.diagnosis.preprocessing.covariate_basis import ColumnBasis, CovariateBasis
from connembed.diagnosis.preprocessing.covariates import CovariateEncoder, EncodedVariable
from connembed.diagnosis.preprocessing.feature_map import FeatureMap
from connembed.embedding.tsk.premises import Rules
from connembed.errors import InputError
from connembed.evaluation.calibration import Calibration
from connembed.evaluation.shift import TrainingSummary
from connembed.storage.formats import PathLike, read_arrays, write_arrays, write_json
from connembed.storage.paths import MODEL_CARD, MODEL_WEIGHTS


class _Codec(NamedTuple):
    """The conversion of a value to its stored form, and back."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _build_record_codec(record_type: type, **fields: str | tuple[str, _Codec]) -> _Codec:
    """Return the codec of a record or None. `fields` maps each stored key to a field, and to its codec."""
    entries = [
        (key, field, _UNCHANGED) if isinstance(field, str) else (key, *field) for key, field in fields.items()
    ]
    return _Codec(
        lambda record: record and {key: codec.encode(getattr(record, name)) for key, name, codec in entries},
        lambda stored: (
            stored and record_type(**{name: codec.decode(stored[key]) for key, name, codec in entries})
        ),
    )


def _build_list_codec(item_codec: _Codec) -> _Codec:
    return _Codec(
        lambda items: list(map(item_codec.encode, items)), lambda items: list(map(item_codec.decode, items))
    )


_UNCHANGED = _Codec(lambda value: value, lambda value: value)
_INLINE_ARRAY = _Codec(np.ndarray.tolist, np.array)  # in model.json, and not in weights.npz
_ENCODER = _build_record_codec(
    CovariateEncoder,
    variables=("variables", _build_list_codec(_Codec(list, lambda entry: EncodedVariable(*entry)))),
    mean="mean",
    scale="scale",
    bounds="bounds",
)
_LINEAR_EFFECTS = _build_record_codec(LinearEffects, covariates=("encoder", _ENCODER), slopes="slopes")
_SITE_EFFECTS = _build_record_codec(
    SiteEffects, sites="sites", shifts="shifts", scales="scales", preserved=("preserved", _LINEAR_EFFECTS)
)
_COLUMN_BASIS = _build_record_codec(
    ColumnBasis, name="name", knots="knots", knot_values="knot_values", levels="levels"
)
_BASIS = _build_record_codec(
    CovariateBasis, columns=("columns", _build_list_codec(_COLUMN_BASIS)), factors="factor_indices"
)
_FEATURE_MAP = _build_record_codec(
    FeatureMap,
    source="source",
    view="view",
    order="order",
    learnt="fitted_state",
    covariates=("encoder", _ENCODER),
    mean="mean",
    scale="scale",
    combat=("site_effects", _SITE_EFFECTS),
    confounds=("confound_effects", _LINEAR_EFFECTS),
    basis=("basis", _BASIS),
)
_RULE_WEIGHTS = _build_record_codec(
    RuleWeights,
    mean="mean",
    rules=("rules", _build_record_codec(Rules, centres="centres", variances="variances")),
    weights="weights",
    offsets="offsets",
    covariates=("encoder", _ENCODER),
    axes="axes",
)
_CALIBRATION = _build_record_codec(
    Calibration,
    threshold=("threshold", _INLINE_ARRAY),
    spread=("scale", _INLINE_ARRAY),
    slope=("slope", _INLINE_ARRAY),
    offset=("offset", _INLINE_ARRAY),
    bend=("curvature", _INLINE_ARRAY),
)
_TRAINING_SUMMARY = _build_record_codec(
    TrainingSummary,
    view="view",
    people="participant_count",
    mean="mean",
    directions="directions",
    variance="variance",
    distance_sd="distance_sd",
    level_sd="level_sd",
    similarity="similarity",
)


def load_model(folder: PathLike) -> SavedModel:
    """Open a saved model. No code is run, and every format version so far is read.

    Parameters
    ----------
    folder : str or Path
        The directory that holds `model.json` and `weights.npz`, such as `results/cohorts/NAME/model`.

    Returns
    -------
    SavedModel
        A fitted scikit-learn classifier or regressor.

    Raises
    ------
    ValueError
        If a file is missing, damaged or edited.
    """
    with translate_model_errors(folder):
        content = _insert_arrays(read_card_json(folder), read_arrays(Path(folder, MODEL_WEIGHTS)))
        if content["version"] == 1:
            content = migrate_weights(content)
        return SavedModel(
            parse_card(content),
            list(map(_decode_term, content["terms"])),
            np.array(content["intercept"]),
            _CALIBRATION.decode(content["calibration"]),
            {atlas: _TRAINING_SUMMARY.decode(entry) for atlas, entry in content["references"].items()},
        )


def write_model(directory: PathLike, model: SavedModel) -> None:
    """Write `model.json` and `weights.npz` to `directory`, in the current format version."""
    content = serialise_card(model.card) | {
        "intercept": model.intercept.tolist(),
        "calibration": _CALIBRATION.encode(model.calibration),
        "references": {atlas: _TRAINING_SUMMARY.encode(entry) for atlas, entry in model.references.items()},
        "terms": [
            {"features": _FEATURE_MAP.encode(features)} | _RULE_WEIGHTS.encode(weights)
            for features, weights in model.terms
        ],
    }
    arrays: dict[str, np.ndarray] = {}
    content = _extract_arrays(content, "model", arrays)
    write_arrays(Path(directory, MODEL_WEIGHTS), arrays)
    content = json.loads(json.dumps(content | {"sha256": compute_weights_checksum(directory)}))
    write_json(Path(directory, MODEL_CARD), content | {"card_sha256": compute_card_checksum(content)})


def _decode_term(stored: Mapping[str, Any]) -> ModelTerm:
    features = _FEATURE_MAP.decode({"basis": None} | stored["features"])  # older models have no basis
    if features.view not in (None, TABLE_VIEW, *VIEWS):
        raise InputError(f"it needs the view {features.view!r}", code="unknown-view")
    return ModelTerm(features, _RULE_WEIGHTS.decode(stored))


def _extract_arrays(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Move each array in `value` to `arrays`, and return `value` with a reference for each."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    if isinstance(value, dict):
        return {key: _extract_arrays(part, f"{name}.{key}", arrays) for key, part in value.items()}
    if isinstance(value, list):
        return [_extract_arrays(part, f"{name}.{i}", arrays) for i, part in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _insert_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return `value` with each reference replaced by its entry in `arrays`."""
    if isinstance(value, dict):
        if isinstance(value.get("array"), str):
            return arrays[value["array"]]
        return {key: _insert_arrays(part, arrays) for key, part in value.items()}
    return [_insert_arrays(part, arrays) for part in value] if isinstance(value, list) else value
