"""Counts, estimates and outcomes as text.

The terminal summary imports this module, so it imports neither pandas nor SciPy.
"""

import math
from collections.abc import Mapping, Sequence

from connembed.core.formatting import format_list
from connembed.evaluation.outcomes import Outcome

METRIC_NAMES = {"auc": "AUC", "acc": "accuracy", "r": "correlation", "mae": "mean absolute error"}
METRIC_SYMBOLS = {"auc": "AUC", "r": "r"}  # of the primary metrics, as in "AUC = 0.7"
_QUINTILE_NAMES = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")
_ROUTE_PHRASES = {"T1": "went through the T1 image", "direct": "was direct"}


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_participant_count(count: int, simulated: bool = False) -> str:
    prefix = "simulated " if simulated else ""
    return format_count(count, f"{prefix}person", f"{prefix}people")


def format_estimate(value: float, low: float, high: float) -> str:
    if not math.isfinite(low):
        return f"{value:z.3f} (too few folds or people for a confidence interval)"
    return f"{value:z.3f} (95% CI {low:z.3f} to {high:z.3f})"


def get_positive_class(outcome: Outcome) -> str | None:
    """Return the class that a high score indicates, if there is exactly one."""
    return outcome.output_labels[0] if outcome.classes and outcome.n_outputs == 1 else None


def describe_contrasts(outcome: Outcome, names: Sequence[str]) -> list[str]:
    """Describe a connection's slope on each output's target. `names` are `outcome.names` as displayed."""
    reference = names[0] if len(names) == 2 else "the other classes"
    return outcome.select_by_type(
        [f"{name} minus {reference}" for name in names[-outcome.n_outputs :]],
        [f"change per unit of {names[0]}"],
    )


def get_strata_names(outcome: Outcome) -> Sequence[str]:
    return outcome.select_by_type(outcome.classes, _QUINTILE_NAMES)


def describe_routes(route_counts: Mapping[str, int], singular: str = "run", plural: str = "") -> str:
    """Return a sentence on registration. `singular` and `plural` name the unit of `route_counts`."""
    phrases = [
        f"{phrase} for {format_count(route_counts[route], singular, plural)}"
        for route, phrase in _ROUTE_PHRASES.items()
        if route in route_counts
    ]
    return f"Registration to the template {format_list(phrases)}."
