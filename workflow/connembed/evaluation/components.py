"""Connected components of a graph that is given by its edges."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def label_components(row_count: int, pairs: Iterable[tuple[int, int]] | np.ndarray) -> np.ndarray:
    """Return, for each row, the index of its connected component in the graph whose edges are `pairs`."""
    first, second = np.array(pairs if isinstance(pairs, np.ndarray) else list(pairs), int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(first)), (first, second)), (row_count, row_count))
    return connected_components(graph, directed=False)[1]
