"""Read an edge list, which has one row for each pair of regions, by the names of its regions."""

from collections.abc import Sequence

import numpy as np

from connembed.core import limits
from connembed.errors import InputError
from connembed.parsing.compression import check_size
from connembed.parsing.labeled_matrix import LabeledMatrix, parse_region_names

type Endpoints = Sequence[str] | np.ndarray

_MIN_REGION_COUNT = 4


def is_edge_list(sources: Endpoints, targets: Endpoints) -> bool:
    """Whether two columns repeat the same regions, unlike columns of runs, conditions or times."""
    source_set, target_set = set(sources), set(targets)
    region_count = len(source_set | target_set)
    return _MIN_REGION_COUNT <= region_count < min(len(sources), 2 * len(source_set & target_set))


def convert_edge_list(sources: Endpoints, targets: Endpoints, weights: np.ndarray) -> LabeledMatrix:
    """Return the square matrix, with NaN for a pair that is not listed. Raise InputError."""
    regions, indices = np.unique(np.concatenate([sources, targets]), return_inverse=True)
    check_size(len(regions), limits.MAX_REGION_COUNT, "regions")
    rows, columns = indices.reshape(2, -1)
    if weights.shape[1] != 1 or len(set(zip(rows, columns, strict=True))) < len(rows):
        raise InputError(
            "it is an edge list with several values for a pair of regions; keep the two columns of regions "
            "and one column of values, with one row for each pair",
            code="ambiguous-edge-list",
        )
    values = np.full((len(regions), len(regions)), np.nan)
    values[columns, rows] = weights[:, 0]
    values[rows, columns] = weights[:, 0]  # a list of both directions keeps its asymmetry
    names = parse_region_names(list(map(str, regions)))
    return LabeledMatrix(values, names, names)
