"""Matching a saved model's outcome to a cohort's, by name."""

from collections.abc import Mapping

import numpy as np

from connembed.errors import InputError
from connembed.evaluation.outcomes.base import Outcome
from connembed.parsing.categories import normalise_category
from connembed.parsing.text import is_number

POOLED_CLASS_SEPARATOR = " or "
ABSENT_CLASS_NAME = "the rest"  # the negative class of a cohort that holds only positive participants
_SYNONYMS = frozendict(
    dict.fromkeys(("controls", "healthy", "healthy control", "hc", "cn", "td", "tdc"), "control")
    | {"asd": "autism", "patients": "patient"}
)


def compute_output_mixing(model: Outcome, cohort: Outcome) -> np.ndarray:
    """Return the matrix that maps the model's outputs to the cohort's. Raise InputError if they differ.

    It is a permutation matrix, or -1 where two classes have the opposite `positive`.
    """
    mismatch = f"the model predicts {model.description}, and the cohort has {cohort.description}"
    if model.kind != cohort.kind or len(model.names) != len(cohort.names):
        raise InputError(mismatch, code="outcome-mismatch")
    pairs = dict(cohort.name_pairs)
    indices = [_find_model_index(name, model, pairs) for name in cohort.names]
    unused_indices = [index for index in range(len(indices)) if index not in indices]
    if cohort.names[0] == ABSENT_CLASS_NAME and indices[0] is None and len(unused_indices) == 1:
        indices[0] = unused_indices.pop()
    if unused_indices:
        unmatched = [name for name, index in zip(cohort.names, indices, strict=True) if index is None]
        example = ", ".join(
            f"{model.names[index]}: {name}" for index, name in zip(unused_indices, unmatched, strict=False)
        )
        example_hint = f", as in `outcome_pairs: {{{example}}}`" if example else " under `outcome_pairs`"
        raise InputError(
            f"{mismatch}.",
            code="unmatched-outcome-name",
            hint=f"To treat them as one outcome, pair their names in the cohort{example_hint}",
        )
    if model.n_outputs > 1:
        return np.eye(model.n_outputs)[np.array(indices, int)]
    is_reversed = indices[0] != 0
    if is_reversed and all(map(is_number, model.names)) and not pairs.keys() & set(model.names):
        raise InputError(
            f"{mismatch}, and a code may mean different classes in two tables.",
            code="ambiguous-class-codes",
            hint="Give each of the model's codes its code in the cohort under `outcome_pairs`",
        )
    return -np.eye(1) if is_reversed else np.eye(1)


def _find_model_index(name: str, model: Outcome, pairs: Mapping[str, str]) -> int | None:
    """Return the index of the model's class or number that the cohort calls `name`."""
    model_names = [pairs.get(model_name, model_name) for model_name in model.names]
    if name in model_names:  # the exact spelling distinguishes classes such as AA and Aa
        return model_names.index(name)
    pooled_names = [
        {_normalise_name(pairs.get(part, part)) for part in model_name.split(POOLED_CLASS_SEPARATOR)}
        for model_name in model_names
    ]
    keys = set(map(_normalise_name, name.split(POOLED_CLASS_SEPARATOR)))
    return next((index for index, model_keys in enumerate(pooled_names) if keys <= model_keys), None)


def _normalise_name(name: str) -> str:
    return _SYNONYMS.get(normalise_category(name), normalise_category(name))
