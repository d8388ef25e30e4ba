"""An edge list is read by the names of its regions, or refused, and is never series."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from connembed.errors import ScanError
from connembed.parsing.matrix_content import identify_file
from connembed.parsing.matrix_files import read_matrix_file
from helpers.connectivity_files import simulate_correlations
from helpers.user_files import write_rows

CORRELATIONS = simulate_correlations(0)
PAIRS = np.random.default_rng(0).permutation(list(combinations(range(12), 2))).tolist()


@pytest.mark.parametrize("prefix", ["R", ""])
@pytest.mark.parametrize("header", [[], [["source", "target", "weight"]]])
def test_shuffled_edge_list_is_read_by_name(tmp_path, prefix, header):
    rows = [[f"{prefix}{i + 1}", f"{prefix}{j + 1}", CORRELATIONS[i, j]] for i, j in PAIRS]
    matrix = read_matrix_file(write_rows(tmp_path / "edges.csv", header + rows))
    indices = [int(name.removeprefix(prefix)) - 1 for name in matrix.column_names]
    assert_allclose(np.nan_to_num(matrix.values, nan=1), CORRELATIONS[np.ix_(indices, indices)])


@pytest.mark.parametrize("prefix", ["R", ""])
def test_edge_list_with_several_value_columns_is_refused(tmp_path, prefix):
    rows = [[f"{prefix}{i}", f"{prefix}{j}", CORRELATIONS[i, j], 0.1 * i, 0.01 * j] for i, j in PAIRS]
    with pytest.raises(ScanError) as caught:
        read_matrix_file(write_rows(tmp_path / "edges.csv", [["roi1", "roi2", "r", "z", "p"], *rows]))
    assert caught.value.code == "ambiguous-edge-list"


def test_integer_series_are_not_an_edge_list(tmp_path):
    np.save(tmp_path / "series.npy", np.random.default_rng(0).integers(990, 1010, (100, 12)))
    assert identify_file(tmp_path / "series.npy").form == "series"
