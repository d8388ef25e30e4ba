"""The valid range of each parameter of the semi-supervised embeddings, by parameter name."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

STRUCTURES = ("self-expression", "adaptive")


class ParameterRange(NamedTuple):
    description: str
    contains: Callable[[Any], bool]


def _is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_positive_integer(value: Any) -> bool:
    return _is_finite_number(value) and isinstance(value, Integral) and int(value) >= 1


def _is_positive_integer_list(values: Any) -> bool:
    return np.ndim(values) == 1 and len(values) > 0 and all(map(_is_positive_integer, values))


def _is_seed(value: Any) -> bool:
    return (
        value is None or isinstance(value, np.random.RandomState) or _is_positive_integer(value) or value == 0
    )


POSITIVE_INTEGER = ParameterRange("an integer of at least 1", _is_positive_integer)
POSITIVE = ParameterRange("a number above 0", lambda value: _is_finite_number(value) and value > 0)
NON_NEGATIVE = ParameterRange("a number of at least 0", lambda value: _is_finite_number(value) and value >= 0)
FRACTION = ParameterRange("a number from 0 to 1", lambda value: _is_finite_number(value) and 0 <= value <= 1)
PARAMETER_RANGES = {
    "alpha": FRACTION,
    "candidates": ParameterRange("a list of integers of at least 1", _is_positive_integer_list),
    "coupling": NON_NEGATIVE,
    "fidelity": POSITIVE,
    "hard_structure": ParameterRange("True or False", lambda value: isinstance(value, bool | np.bool_)),
    "max_iter": POSITIVE_INTEGER,
    "n_clusters": POSITIVE_INTEGER,
    "n_components": ParameterRange(
        f"None or {POSITIVE_INTEGER.description}", lambda value: value is None or _is_positive_integer(value)
    ),
    "n_landmarks": POSITIVE_INTEGER,
    "n_neighbors": POSITIVE_INTEGER,
    "random_state": ParameterRange("None, an integer of at least 0, or a RandomState", _is_seed),
    "ridge": NON_NEGATIVE,
    "shrinkage": FRACTION,
    "smoothness": NON_NEGATIVE,
    "strength": NON_NEGATIVE,
    "structure": ParameterRange(
        f"one of {STRUCTURES}", lambda value: isinstance(value, str) and value in STRUCTURES
    ),
    "tol": POSITIVE,
}


def check_parameters(estimator_name: str, parameters: Mapping[str, Any]) -> None:
    """Raise ValueError for the first of `parameters` outside its range. Unknown names are not checked."""
    for name, value in parameters.items():
        if name in PARAMETER_RANGES and not PARAMETER_RANGES[name].contains(value):
            raise ValueError(
                f"{estimator_name}: {name} must be {PARAMETER_RANGES[name].description}; got {value!r}."
            )
