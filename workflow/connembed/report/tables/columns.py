"""The title and number format of each column of the result tables."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from connembed.core.formatting import count_decimals
from connembed.results.wording import METRIC_NAMES


def _format_fixed(value: float, _estimate: float) -> str:
    return f"{value:z.3f}"


def _format_percentage(value: float, _estimate: float) -> str:
    return f"{100 * value:z.1f}"


def _format_significant(value: float, estimate: float) -> str:
    return f"{value:z.{count_decimals(estimate)}f}"


def _format_p_value(value: float, _estimate: float) -> str:
    return "< 0.001" if value < 0.0009995 else f"{value:.3f}"


def _format_general(value: float, _estimate: float) -> str:
    return f"{value:zg}"


def _format_integer_or_fixed(value: float, _estimate: float) -> str:
    return f"{value:z.{0 if float(value).is_integer() else 3}f}"


class ColumnFormat(NamedTuple):
    """`interval_columns` and `sd_column` are merged into this column's cells.

    `format_number` takes a value and the cell's point estimate, so that an interval has the same precision.
    """

    title: str
    format_number: Callable[[float, float], str] = _format_integer_or_fixed
    interval_columns: tuple[str, ...] = ()
    sd_column: str | None = None
    value_labels: Mapping[str, str] = frozendict()  # the displayed text of each code


ESTIMATE_FORMATS = {
    "auc": ColumnFormat("AUC", _format_fixed),
    "auc_matched": ColumnFormat("matched AUC", _format_fixed),
    "acc": ColumnFormat("accuracy (%)", _format_percentage),
    "bac": ColumnFormat("balanced accuracy (%)", _format_percentage),
    "sen": ColumnFormat("sensitivity (%)", _format_percentage),
    "spe": ColumnFormat("specificity (%)", _format_percentage),
    "ppv": ColumnFormat("PPV (%)", _format_percentage),
    "npv": ColumnFormat("NPV (%)", _format_percentage),
    "brier": ColumnFormat("Brier score", _format_fixed),
    "frequency": ColumnFormat("observed frequency", _format_fixed),
    "r": ColumnFormat("correlation r", _format_fixed),
    "r_within_site": ColumnFormat("r within site", _format_fixed),
    "r_within_diagnosis": ColumnFormat("r within diagnosis", _format_fixed),
    "r2": ColumnFormat("R²", _format_fixed),
    "mae": ColumnFormat("mean absolute error", _format_significant),
}
COLUMN_FORMATS = {
    **{
        name: estimate._replace(interval_columns=(f"{name}_low", f"{name}_high"))
        for name, estimate in ESTIMATE_FORMATS.items()
    },
    # Results
    "scheme": ColumnFormat("validation", value_labels={"kfold": "k-fold", "site": "site left out"}),
    "metric": ColumnFormat("metric", value_labels=METRIC_NAMES),
    "difference": ColumnFormat("difference", _format_fixed, ("low", "high")),
    "p": ColumnFormat("p", _format_p_value),
    "positive": ColumnFormat("positive class"),
    "n_people": ColumnFormat("distinct people"),
    "n_positive": ColumnFormat("n positive"),
    "n_auc": ColumnFormat("n for the AUC"),
    "n_r": ColumnFormat("n for r"),
    "n_train": ColumnFormat("people in training"),
    "null_mean": ColumnFormat("mean when shuffled", _format_fixed),
    "null_95": ColumnFormat("95th percentile when shuffled", _format_fixed),
    "r_positive": ColumnFormat("r in the positive class", _format_fixed),
    "r_negative": ColumnFormat("r in the negative class", _format_fixed),
    "probability": ColumnFormat("probability", _format_fixed),
    "value": ColumnFormat("value", _format_general),
    # Quality
    "sd": ColumnFormat("SD"),
    "dof": ColumnFormat("degrees of freedom"),
    "mean_fd": ColumnFormat("mean FD (mm)", _format_fixed),
    "median_abs_r": ColumnFormat("median |r|", _format_fixed),
    "chance_abs_r": ColumnFormat("median |r| by chance", _format_fixed),
    "share_significant": ColumnFormat("connections with p < 0.05 (%)", _format_percentage),
    # Anatomy
    "first_name": ColumnFormat("first region"),
    "second_name": ColumnFormat("second region"),
    "pattern": ColumnFormat("pattern", _format_fixed),
    "stability": ColumnFormat("stability", _format_fixed),
    "strength": ColumnFormat("mean |pattern|", _format_fixed),
    "share": ColumnFormat("share of people (%)", _format_percentage),
    "effect": ColumnFormat("effect", _format_significant),
    "p_fwe": ColumnFormat("p (FWE)", _format_p_value),
    "q": ColumnFormat("q (FDR)", _format_p_value),
    "p_nbs": ColumnFormat("p (NBS)", _format_p_value),
    **{axis: ColumnFormat(f"{axis} (mm)", _format_general) for axis in "xyz"},
    # Benchmarks
    "labelled": ColumnFormat("labelled", _format_general),
    "accuracy": ColumnFormat("accuracy (%)", _format_percentage, sd_column="sd"),
    "best_accuracy": ColumnFormat("best accuracy (%)", _format_percentage, sd_column="best_sd"),
    "changed": ColumnFormat("changed (%)", _format_percentage),
    "settled": ColumnFormat("settled (%)", _format_percentage),
}


def get_column_format(name: str) -> ColumnFormat:
    """An unlisted column's title is `name` with spaces for underscores, except within a class name."""
    replacement_count = 1 if name.startswith(("score_", "probability_")) else -1
    return COLUMN_FORMATS.get(name) or ColumnFormat(name.replace("_", " ", replacement_count))
