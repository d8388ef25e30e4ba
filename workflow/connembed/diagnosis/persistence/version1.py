"""Migrating a model of format version 1, which had two classes and one output, to version 2."""

import math
from typing import Any

import numpy as np

type Json = dict[str, Any]
_FIXED_VIEWS = ("low", "high", "associated", "log")


def migrate_card(content: Json) -> Json:
    """Return `content` with defaults for the keys of the card that version 1 lacks."""
    slope = content["decision"][
        "slope"
    ]  # for normal scores, the log-odds' slope determines their correlation
    training = {
        "denoising": {},
        "volumes": None,
        "score_range": None,
        "cohort_checksum": None,
        "outcome_mean": 0.0,
        "notes": [],
        "skill": (math.hypot(1, slope) - 1) / max(slope, 1e-9),
    }
    return content | {"outcome": "two classes", "tables": {}, "borrowed": False, "training": training}


def migrate_weights(content: Json) -> Json:
    """Return `content`, which is `model.json` with its arrays loaded, with the terms of version 2."""
    participant_count = content["positive"]["people"] + content["negative"]["people"]
    references: Json = {}
    for term in content["terms"]:
        features = term["features"]
        if features["view"] in _FIXED_VIEWS and features["atlas"] not in references:
            region_count = len(content["atlases"][features["atlas"]]["regions"])
            edge_count = region_count * (region_count - 1) // 2
            # Only the mean was stored. The weights approximate the direction in which the classes differ.
            references[features["atlas"]] = {
                "view": features["view"],
                "people": participant_count,
                "mean": features["mean"][:edge_count],
                "directions": term["weights"][:, :edge_count],
            } | dict.fromkeys(("variance", "distance_sd", "level_sd", "similarity"))
    return content | {
        "intercept": [content["intercept"]],
        "calibration": {key: [value] for key, value in content["decision"].items()} | {"bend": [0.0]},
        "references": references,
        "terms": [_migrate_term(term) for term in content["terms"]],
    }


def _migrate_encoder(entry: Json | None) -> Json | None:
    if entry is None:
        return None
    unbounded = np.repeat([[-np.inf], [np.inf]], len(entry["columns"]), axis=1)
    return entry | {"variables": entry["columns"], "bounds": entry.get("bounds", unbounded)}


def _migrate_term(term: Json) -> Json:
    stored = term["features"]
    has_confounds = stored["slopes"] is not None
    features = {
        "source": stored["atlas"],
        "view": stored["view"],
        "order": None,
        "learnt": stored["learnt"],
        "covariates": None if stored["view"] else _migrate_encoder(stored["covariates"]),
        "mean": stored["mean"],
        "scale": None,
        "combat": stored["harmoniser"] and stored["harmoniser"] | {"preserved": None},
        "confounds": {"covariates": _migrate_encoder(stored["covariates"]), "slopes": stored["slopes"]}
        if has_confounds
        else None,
    }
    return term | {
        "features": features,
        "mean": np.zeros(term["weights"].shape[1]),
        "weights": term["weights"][None],
        "offsets": term["offsets"][None],
        "covariates": _migrate_encoder(term["covariates"]),
    }
