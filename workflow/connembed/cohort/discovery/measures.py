"""Infer from all of a cohort's matrices which measure they hold, and the order of vectorised edges."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median, mode

from connembed.errors import StudyError
from connembed.parsing.matrix_content import FileContent
from connembed.parsing.matrix_measures import (
    MAX_CORRELATION,
    MAX_FISHER_Z,
    STRONG_CORRELATION,
    MeasureEvidence,
)

_MEASURE_DESCRIPTIONS = {
    "correlation": "correlations",
    "fisher": "Fisher's z",
    "covariance": "covariances",
    "precision": "precisions, which are inverted to full correlations",
    "partial": "partial correlations, which are converted to full correlations",
    "tangent": "tangent matrices, whose reference mean was not fitted inside the folds",
}
# A file name can contradict a conclusion, but never leads to one.
_OTHER_MEASURE_PATTERN = re.compile(r"(?i)precision|inverse|icov|partial|pcor|tangent")
_FISHER_PATTERN = re.compile(
    r"(?i:fisher|(?<![a-z0-9])(?:r2|rto|f)?z(?:mat|fc|corr|conn|score|trans|val|(?![a-z0-9])))|(?<=[a-z])Z(?=[_.])"
)
_CONSENSUS_FRACTION = 0.9
_MIN_SEPARATED_Z = 1.15


def infer_measure(
    contents: Sequence[FileContent], matrix_values: str | None, example_path: str
) -> tuple[str, tuple[str, ...], str]:
    """Return the measure, the kinds of diagonal that agree with it (empty for any), and a sentence.

    Raise StudyError if the measure is ambiguous or unsupported.
    """
    evidence = [content.evidence for content in contents if content.evidence]
    declared_measure = mode(item.declared_measure for item in evidence)
    diagonals: tuple[str, ...]
    if measure := matrix_values or declared_measure:
        diagonals, reason = (), "`matrix_values` says so" if matrix_values else "the format says so"
    else:
        diagonal = mode(item.diagonal for item in evidence)
        measure, reason = _classify_values(
            [item for item in evidence if item.diagonal == diagonal], example_path
        )
        file_name = Path(example_path).name
        if match := _OTHER_MEASURE_PATTERN.search(file_name) or (
            measure == "correlation" and _FISHER_PATTERN.search(file_name)
        ):
            raise _create_ambiguity_error(
                example_path, f"resemble {_MEASURE_DESCRIPTIONS[measure]}, but its name has {match[0]!r}"
            )
        diagonals = tuple(sorted({diagonal, "empty", "saturated" if measure == "fisher" else "unit"}))
        _check_conclusion([item for item in evidence if item.diagonal in diagonals], measure, example_path)
    return measure, diagonals, f"The values are read as {_MEASURE_DESCRIPTIONS[measure]}, since {reason}."


def _classify_values(evidence: Sequence[MeasureEvidence], example_path: str) -> tuple[str, str]:
    """Return the measure of matrices that have one kind of diagonal, and the reason."""
    diagonal, typical_max = evidence[0].diagonal, median(item.max_value for item in evidence)
    if diagonal == "saturated":
        return "fisher", "the diagonals are infinite, or a large constant"
    if diagonal == "positive":
        if 2 * sum(item.resembles_covariance for item in evidence) > len(evidence):
            return "covariance", "the diagonals vary, and the signs are not those of precision matrices"
        raise _create_ambiguity_error(
            example_path, "may be precisions or covariances, whose signs are opposite"
        )
    if diagonal == "other":
        raise _create_ambiguity_error(example_path, "have a diagonal that may be that of tangent matrices")
    if typical_max >= MAX_FISHER_Z:
        raise StudyError(
            f"The values of {example_path} are not correlations, Fisher's z, covariances or precisions: they "
            f"reach {typical_max:g}, and the diagonal does not fit.",
            code="unsupported-measure",
            hint="Give other measures as a table under `features`.",
        )
    above_one_count = sum(MAX_CORRELATION < item.max_value < MAX_FISHER_Z for item in evidence)
    are_outliers = above_one_count <= max(1, (1 - _CONSENSUS_FRACTION) * len(evidence))
    if typical_max > MAX_CORRELATION:
        return "fisher", "values exceed 1"
    if above_one_count and diagonal == "empty" and not (are_outliers and typical_max > STRONG_CORRELATION):
        return "fisher", "the diagonals are empty and values exceed 1"
    if above_one_count and not (are_outliers and diagonal == "unit"):
        raise _create_ambiguity_error(
            example_path,
            f"may be correlations or Fisher's z: {above_one_count} of {len(evidence)} matrices exceed 1",
        )
    if sum(item.resembles_partial for item in evidence) >= _CONSENSUS_FRACTION * len(evidence):
        raise _create_ambiguity_error(
            example_path, "are as weak as partial correlations, but may be full ones"
        )
    if diagonal == "unit":
        return "correlation", "the diagonals are 1"
    return "correlation", "no value exceeds 1; if they are Fisher's z, set `matrix_values: fisher`"


def _check_conclusion(evidence: Sequence[MeasureEvidence], measure: str, example_path: str) -> None:
    """Raise StudyError if `measure` gives no correlation matrices, or fits only some of the files.

    Fisher's z that nearly reaches 1 rarely forms a valid correlation matrix without tanh. A few such files
    are tolerated, unless a gap separates their largest values from those of the majority.
    """
    if 2 * sum(item.is_implausible for item in evidence) > len(evidence):
        raise _create_ambiguity_error(
            example_path, "form no valid correlation matrices, and may be distances such as 1 - r"
        )
    validities = [
        item.is_valid_correlation
        for item in evidence
        if item.diagonal != "saturated" and STRONG_CORRELATION < item.max_value <= MAX_CORRELATION
    ]
    z_maxima = [item.max_value for item in evidence if item.max_value > MAX_CORRELATION]
    has_gap = 2 * len(z_maxima) > len(evidence) and min(z_maxima) > _MIN_SEPARATED_Z
    max_outlier_count = 0 if has_gap else max(1, (1 - _CONSENSUS_FRACTION) * len(evidence))
    if measure == "fisher" and sum(validities) > max(max_outlier_count, len(validities) / 2):
        raise _create_ambiguity_error(
            example_path,
            f"may be of two kinds: some are Fisher's z, but {sum(validities)} of {len(evidence)} are valid "
            "correlation matrices with strong values. If both kinds occur, convert the files to one",
        )


def _create_ambiguity_error(example_path: str, predicate: str) -> StudyError:
    return StudyError(
        f"The values of {example_path} and the other matrices {predicate}.",
        code="ambiguous-measure",
        hint=f"Set `matrix_values` to what they are: {', '.join(_MEASURE_DESCRIPTIONS)}. "
        "Give any other measure as a table under `features`.",
    )


def infer_edge_order(
    contents: Sequence[FileContent], edge_order: str | None, example_path: str
) -> tuple[str, str]:
    """Return the triangle that edge vectors list row by row, and a sentence. Raise StudyError."""
    orders = [content.edge_orders for content in contents if content.form == "edges"]
    if mode(orders) == ("any",):
        return "any", "Each vector includes the diagonal, which shows the order of the edges."
    valid_orders = {order for valid in orders for order in valid}
    if edge_order:
        reason = "`edge_order` says so"
    elif len(mode(orders)) == 1 and all(
        sum(valid == (order,) for valid in orders) <= (1 - _CONSENSUS_FRACTION) * len(orders)
        for order in valid_orders - set(mode(orders))
    ):
        (edge_order,), reason = mode(orders), "only that order gives valid correlation matrices"
    elif len(mode(orders)) == 1:
        raise StudyError(
            f"Of {example_path} and the other vectors of edges, {orders.count(('upper',))} are valid only in "
            f"the upper order and {orders.count(('lower',))} only in the lower order.",
            code="mixed-edge-orders",
            hint="Save all in one order, or set `edge_order`, which excludes the files in the other order.",
        )
    else:
        raise StudyError(
            f"{example_path} is a vector of edges, and {'both orders' if mode(orders) else 'neither order'} "
            "of them would give a valid correlation matrix.",
            code="ambiguous-edge-order",
            hint="If it has no diagonal, set `edge_order: upper` for NumPy's triu_indices, squareform or "
            "MATLAB's tril, or `edge_order: lower` for nilearn or MATLAB's triu.",
        )
    return edge_order, f"The edges are those of the {edge_order} triangle, row by row, since {reason}."
