"""Read one file of region series or of connectivity, in any supported container."""

import math
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from connembed.core import limits
from connembed.errors import InputError, ScanError, get_error_code
from connembed.parsing.compression import GZIP_SIGNATURE, check_size, read_file_bytes
from connembed.parsing.labeled_matrix import LabeledMatrix, parse_region_names
from connembed.parsing.matlab_files import read_matlab_file
from connembed.parsing.matrix_edge_lists import convert_edge_list, is_edge_list
from connembed.parsing.matrix_text import read_text_matrix
from connembed.parsing.text import MISSING_VALUE_CODE
lazy from connembed.parsing.image_formats import read_parcellated_cifti

PARCELLATED_CIFTI_SUFFIXES = (".ptseries.nii", ".pconn.nii")
_SUFFIXES = (".tsv", ".1d", ".csv", ".txt", ".npy", ".mat", ".netts", ".netcc", *PARCELLATED_CIFTI_SUFFIXES)
MATRIX_FILE_SUFFIXES = (*_SUFFIXES, *(f"{suffix}.gz" for suffix in _SUFFIXES))  # in order of preference
_IMAGE_SUFFIXES = (".nii", ".gii")
_MIN_LABEL_COUNT = 5  # fewer integers may be sorted by chance
_MAX_MONOTONIC_VOLUME_COUNT = 30  # no signal increases monotonically for longer


def read_matrix_file(path: str | Path) -> LabeledMatrix:
    """Return the 2-D or 3-D array in `path`, with NaN for missing values. Raise ScanError with its name."""
    path = Path(path)
    try:
        matrix = _read_container(path)
        if matrix.values.ndim == 3 or matrix.declared_measure:
            return matrix
        matrix = _convert_numeric_edge_list(_split_index_column(matrix))
    except FileNotFoundError as error:
        cause = "it is a link to a file that is absent (with DataLad: datalad get)"
        raise ScanError(cause, code="broken-link", scope=path.name) from error
    except (OSError, ValueError, EOFError, zlib.error) as error:
        cause = str(error).replace(f"{path.name} ", "it ", 1)
        raise ScanError(cause, code=get_error_code(error), scope=path.name) from error
    matrix = _reshape_flattened_matrices(_align_columns(_split_label_row(matrix)))
    if ".netts" in path.suffixes and not matrix.column_names:  # from AFNI's 3dNetCorr
        return matrix._replace(declared_orientation="regions")
    return matrix


def _read_container(path: Path) -> LabeledMatrix:
    file_name = path.name.lower().removesuffix(".gz")
    check_size(byte_count := path.stat().st_size, limits.MAX_SERIES_BYTES, "bytes")
    if not byte_count:
        raise InputError("the file is empty", code="empty-file")
    is_cifti = file_name.endswith(PARCELLATED_CIFTI_SUFFIXES)
    if file_name.endswith(_IMAGE_SUFFIXES) and not is_cifti:
        raise InputError(
            "it is a NIfTI, CIFTI or GIFTI image, not region series; give it under `fmriprep` with an atlas",
            code="invalid-format",
        )
    if file_name.endswith((".xlsx", ".xls")):
        raise InputError("it is a workbook; save it as 'CSV UTF-8'", code="invalid-format")
    with path.open("rb") as file:
        magic_bytes = file.read(6)
    if magic_bytes.startswith(GZIP_SIGNATURE):
        return _read_gzip_file(path)
    if is_cifti:
        matrix = LabeledMatrix(*read_parcellated_cifti(path))
    elif magic_bytes == b"\x93NUMPY" or file_name.endswith(".npy"):
        matrix = LabeledMatrix(np.lib.format.open_memmap(path, "r"))
    elif magic_bytes == b"MATLAB" or (file_name.endswith(".mat") and b"\0" in magic_bytes):
        matrix = read_matlab_file(path)
    else:
        matrix = read_text_matrix(path)
    return matrix._replace(values=_convert_to_float_array(matrix.values))


def _read_gzip_file(path: Path) -> LabeledMatrix:
    content = read_file_bytes(path, limits.MAX_SERIES_BYTES)
    if content.startswith(GZIP_SIGNATURE):
        raise InputError("it is compressed twice; decompress it once", code="invalid-format")
    with TemporaryDirectory() as directory:
        (decompressed_path := Path(directory, path.name.removesuffix(".gz"))).write_bytes(content)
        return _read_container(decompressed_path)


def _convert_to_float_array(array: np.ndarray) -> np.ndarray:
    if array.ndim != 2:  # a vector, or nilearn's stack for one participant
        array = np.atleast_2d(array.squeeze())
    if array.ndim > 3 or array.dtype.kind not in "fiu" or not array.size:
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}, not a matrix of real numbers",
            code="invalid-shape",
        )
    values = np.array(array, float)
    values[values == MISSING_VALUE_CODE] = np.nan
    return values


def _convert_numeric_edge_list(matrix: LabeledMatrix) -> LabeledMatrix:
    """Return the square matrix if the first two columns hold label ids. Series may be integers throughout."""
    endpoints, weights = matrix.values[:, :2], matrix.values[:, 2:]
    if not weights.size or not (endpoints == endpoints.round()).all() or not is_edge_list(*endpoints.T):
        return matrix
    has_weights = weights.shape[1] == 1 or np.mean(np.isfinite(weights) & (weights != weights.round())) > 0.1
    return convert_edge_list(endpoints[:, 0], endpoints[:, 1], weights) if has_weights else matrix


def _reshape_flattened_matrices(matrix: LabeledMatrix) -> LabeledMatrix:
    """Return a stack if each row, or each column, is a flattened symmetric matrix, as in FSLNets."""
    for rows, ids in (
        (matrix.values, matrix.row_names or matrix.row_numbers),
        (matrix.values.T, matrix.column_names),
    ):
        size = math.isqrt(rows.shape[1])
        if size >= _MIN_LABEL_COUNT and size**2 == rows.shape[1]:
            stack = rows.reshape(-1, size, size)
            edges = np.nan_to_num(stack[:, *np.triu_indices(size, 1)], posinf=0, neginf=0)
            tolerance = 1e-4 * np.ptp(edges, axis=1).max()
            if tolerance and np.allclose(stack, stack.mT, 0, tolerance, equal_nan=True):
                ids = matrix.participant_ids or ids
                return LabeledMatrix(
                    stack if len(stack) > 1 else stack[0],
                    participant_ids=ids,
                    id_candidates=matrix.id_candidates,
                )
    return matrix


def _align_columns(matrix: LabeledMatrix) -> LabeledMatrix:
    """If the rows and the columns have the same names, put the columns in the order of the rows."""
    row_names, column_names = matrix.row_names or matrix.row_numbers, matrix.column_names or []
    if not row_names or sorted(set(row_names)) != sorted(column_names) or len(row_names) > len(column_names):
        return matrix
    values = matrix.values[:, list(map(column_names.index, row_names))]
    aligned = matrix._replace(values=values, column_names=row_names)
    # Row numbers may count the volumes of square series, whose columns have label ids in another order.
    return aligned if matrix.row_names or np.allclose(values, values.T, atol=0.02, equal_nan=True) else matrix


def _split_index_column(matrix: LabeledMatrix) -> LabeledMatrix:
    """Move the first column to `row_numbers` if it holds time points, row numbers or label ids."""
    first_column, remaining_values = matrix.values[:, 0], matrix.values[:, 1:]
    if not (
        _is_index_candidate(first_column, remaining_values)
        and (_is_time_axis(first_column) or _is_label_vector(first_column, remaining_values))
    ):
        return matrix
    column_names = parse_region_names(matrix.column_names[1:]) if matrix.column_names else None
    return matrix._replace(
        values=remaining_values, column_names=column_names, row_numbers=_format_region_names(first_column)
    )


def _split_label_row(matrix: LabeledMatrix) -> LabeledMatrix:
    """Move the first row to `column_names` if it holds ascending label ids, as transposed `.netts` does."""
    first_row, remaining_values = matrix.values[0], matrix.values[1:]
    if matrix.column_names or not _is_index_candidate(first_row, remaining_values):
        return matrix
    if not ((np.diff(first_row) > 0).all() and _is_label_vector(first_row, remaining_values)):
        return matrix
    row_numbers = matrix.row_numbers[1:] if matrix.row_numbers else None
    return matrix._replace(
        values=remaining_values, column_names=_format_region_names(first_row), row_numbers=row_numbers
    )


def _is_index_candidate(vector: np.ndarray, remaining_values: np.ndarray) -> bool:
    return len(vector) >= _MIN_LABEL_COUNT and remaining_values.size > 0 and bool(np.isfinite(vector).all())


def _is_time_axis(vector: np.ndarray) -> bool:
    """Time points increase in equal steps, unless censored volumes were removed."""
    differences = np.diff(vector)
    return bool(
        np.ptp(differences) < 0.05 * differences.min()
        or (differences.min() > 0 and len(vector) > _MAX_MONOTONIC_VOLUME_COUNT)
    )


def _is_label_vector(vector: np.ndarray, remaining_values: np.ndarray) -> bool:
    """Whether `vector` holds distinct integers, while most of `remaining_values` are not integers."""
    if (vector % 1).any() or len(set(vector)) < len(vector):
        return False
    non_zero_values = remaining_values[np.isfinite(remaining_values) & (remaining_values != 0)]
    return 2 * np.count_nonzero(non_zero_values % 1) > non_zero_values.size


def _format_region_names(numbers: np.ndarray) -> list[str] | None:
    return parse_region_names([f"{value:.15g}" for value in numbers])
