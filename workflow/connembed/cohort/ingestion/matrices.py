"""Convert one participant's precomputed connectivity matrix to correlations."""

import numpy as np

from connembed.cohort.ingestion.records import FileLayout
from connembed.connectivity.matrices import map_eigenvalues
from connembed.errors import InputError
from connembed.parsing.labeled_matrix import LabeledMatrix
from connembed.parsing.matrix_content import FORM_DESCRIPTIONS, build_square_matrix, identify_form
from connembed.parsing.matrix_measures import (
    MAX_CORRELATION,
    MAX_FISHER_Z,
    classify_diagonal,
    is_correlation_matrix,
    scale_to_unit_diagonal,
)

_MAX_DECIMAL_COUNT = 10


def convert_to_correlations(matrix: LabeledMatrix, layout: FileLayout) -> tuple[np.ndarray, list[str]]:
    """Return the correlations, with NaN for a missing region, and the region names. Raise InputError."""
    form = identify_form(matrix)
    if form not in ("matrix", "triangle", "edges") or (form == "edges" and not layout.edge_order):
        raise InputError(
            f"it holds {FORM_DESCRIPTIONS[form]} of shape {matrix.values.shape}, not a symmetric matrix",
            code="wrong-setting",
        )
    square = build_square_matrix(matrix, form, layout.edge_order)
    if form == "edges" and layout.measure in ("correlation", "fisher") and not is_correlation_matrix(square):
        other_order = "upper" if layout.edge_order == "lower" else "lower"
        if is_correlation_matrix(build_square_matrix(matrix, form, other_order)):
            raise InputError(
                f"its edges form a valid correlation matrix only with `edge_order: {other_order}`",
                code="edge-order-mismatch",
            )
    if layout.diagonals and classify_diagonal(square) not in layout.diagonals:
        raise InputError(
            f"its diagonal shows another measure than that of the other files ({layout.measure})",
            code="measure-mismatch",
        )
    is_present = (np.nan_to_num(square) != 0).any(axis=1, where=~np.eye(len(square), dtype=bool))
    if layout.measure == "precision":  # a sparse estimate may leave a region with no edge
        is_present |= square.diagonal() > 0
    block_indices = np.ix_(is_present, is_present)
    correlations = np.full(square.shape, np.nan)
    correlations[block_indices] = _convert_values(square[block_indices], layout.measure)
    return correlations, [] if form == "edges" else matrix.column_names or matrix.row_names or []


def _convert_values(values: np.ndarray, measure: str | None) -> np.ndarray:
    if measure == "tangent":
        np.fill_diagonal(values, np.nan_to_num(values.diagonal()))
    elif measure not in ("covariance", "precision"):
        np.fill_diagonal(values, 0)
    elif not (values.diagonal() > 0).all():
        raise InputError(f"a {measure} matrix needs a positive diagonal", code="measure-mismatch")
    if np.isnan(values).any():
        raise InputError(
            "single connections are missing, where only whole regions may be", code="missing-edges"
        )
    match measure:
        case "fisher" if np.abs(values).max(initial=0, where=np.isfinite(values)) < MAX_FISHER_Z:
            values = np.tanh(values)
        case "covariance":
            values = scale_to_unit_diagonal(values)
        case "tangent" if np.abs(values).max(initial=0) < MAX_FISHER_Z:
            values = scale_to_unit_diagonal(map_eigenvalues(values, np.exp))
        case "precision":
            values = _invert_precision(values)
        case "partial":  # up to each region's scale, which correlations do not depend on
            values = _invert_precision(np.eye(len(values)) - values)
    if not (max_value := np.abs(values).max(initial=0)) <= MAX_CORRELATION:
        raise InputError(
            f"it holds {max_value:g}, which is out of range for {measure} values", code="out-of-range"
        )
    np.fill_diagonal(values, 1)
    return np.clip(values, -1, 1)


def _invert_precision(precision: np.ndarray) -> np.ndarray:
    """Return the correlations. Raise InputError if rounding errors would dominate the inverse."""
    exact_counts = (
        n for n in range(1, _MAX_DECIMAL_COUNT) if np.allclose(precision, precision.round(n), 1e-12, 0)
    )
    decimal_count = next(exact_counts, None)
    step = 10.0**-decimal_count if decimal_count else 1e-9 * np.abs(precision).max()
    # Errors of standard deviation step / sqrt(12) change an eigenvalue by up to 2 sqrt(P) times that.
    if (
        not np.isfinite(precision).all()
        or (np.linalg.eigvalsh(precision) <= step * (len(precision) / 3) ** 0.5).any()
    ):
        raise InputError(
            "it cannot be inverted, since it is not positive definite or has too few decimals; "
            "give series or correlations, or give the edges under `features`",
            code="singular-matrix",
        )
    return scale_to_unit_diagonal(np.linalg.inv(precision))
