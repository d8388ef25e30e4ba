"""One simulated study gives the same connectivity in every supported container and layout."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.io import savemat

from helpers.connectivity_files import (
    REGION_NAMES,
    apply_fisher,
    compress_file,
    compute_partial_correlations,
    create_cell_array,
    read_dataset,
    write_conn_results,
    write_conn_series,
    write_matlab_73,
    write_netcc,
)
from helpers.studies import simulate_signals

IDS = ["s1", "s2", "s3", "s4"]
UPPER_MASK = np.triu(np.ones((12, 12), bool))
SCALES = np.outer(np.arange(1, 13), np.arange(1, 13))


def label_matrix(values):
    return pd.DataFrame(values, REGION_NAMES, REGION_NAMES)


def write_table(path, values):
    pd.DataFrame(values, columns=REGION_NAMES).iloc[:, ::-1].to_csv(path, sep="\t", index=False)


def write_ragged_rows(path, rows):
    path.write_text("\n".join(" ".join(map(str, row)) for row in rows))


# By file name: the writer, whether it stores region names, and the settings that the content cannot replace.
SERIES_FORMATS = {
    "header.tsv": (write_table, True, {}),
    "zeroed.tsv": (lambda path, x: write_table(path, np.insert(x, [0, 7, 7, 60], 0, axis=0)), True, {}),
    "time.1D": (np.savetxt, False, {"rows": "time"}),
    "regions.npy": (lambda path, x: np.save(path, x.T), False, {"rows": "regions"}),
    "afni.netts": (lambda path, x: np.savetxt(path, x.T), False, {}),
    "v7.mat": (lambda path, x: savemat(path, {"x": x}, do_compression=True), False, {"rows": "time"}),
    "v73.mat": (write_matlab_73, False, {"rows": "time"}),
    "conn-series.mat": (write_conn_series, True, {}),
}
MATRIX_FORMATS = {
    "full.txt": (np.savetxt, False, {}),
    "zero-diagonal.npy": (lambda path, r: np.save(path, r - np.eye(12)), False, {}),
    "fisher-inf.txt": (lambda path, r: np.savetxt(path, apply_fisher(r, np.inf)), False, {}),
    "fisher-zero.npy": (lambda path, r: np.save(path, apply_fisher(r)), False, {"matrix_values": "fisher"}),
    "scaled.npy": (lambda path, r: np.save(path, r * SCALES), False, {"matrix_values": "covariance"}),
    "inverse.npy": (
        lambda path, r: np.save(path, np.linalg.inv(r * SCALES)),
        False,
        {"matrix_values": "precision"},
    ),
    "partial.npy": (
        lambda path, r: np.save(path, compute_partial_correlations(r)),
        False,
        {"matrix_values": "partial"},
    ),
    "reordered.csv": (lambda path, r: label_matrix(r).iloc[:, np.roll(range(12), 5)].to_csv(path), True, {}),
    "names-last.csv": (
        lambda path, r: label_matrix(r).reset_index().iloc[:, ::-1].to_csv(path, index=False),
        True,
        {},
    ),
    "upper.txt": (lambda path, r: np.savetxt(path, np.triu(r)), False, {}),
    "strict-lower.npy": (lambda path, r: np.save(path, np.where(UPPER_MASK, np.nan, r)), False, {}),
    "blank-lower.csv": (lambda path, r: label_matrix(r).where(UPPER_MASK.T).to_csv(path), True, {}),
    "blank-strict-upper.csv": (
        lambda path, r: pd.DataFrame(r).mask(UPPER_MASK.T).to_csv(path, header=False, index=False),
        False,
        {},
    ),
    "ragged-lower.txt": (
        lambda path, r: write_ragged_rows(path, (r[i, : i + 1] for i in range(12))),
        False,
        {},
    ),
    "ragged-upper.txt": (lambda path, r: write_ragged_rows(path, (r[i, i:] for i in range(12))), False, {}),
    "upper-edges.txt": (lambda path, r: np.savetxt(path, r[~UPPER_MASK.T]), False, {}),
    "lower-edges.csv": (lambda path, r: np.savetxt(path, [r[~UPPER_MASK]], delimiter=","), False, {}),
    "edges.mat": (lambda path, r: savemat(path, {"edges": r[~UPPER_MASK]}), False, {"edge_order": "lower"}),
    "nilearn-edges.npy": (
        lambda path, r: np.save(path, np.where(np.eye(12), 0.5**0.5, r)[UPPER_MASK.T]),
        False,
        {},
    ),
    "afni.netcc": (write_netcc, True, {}),
    "conn-results.mat": (write_conn_results, True, {}),
}
STACK_FORMATS = {
    "cpm.mat": lambda path, stack: savemat(path, {"all_mats": stack.T, "all_behav": np.arange(4.0)}),
    "named.mat": lambda path, stack: savemat(
        path, {"x": stack[::-1].T, "files": create_cell_array(IDS[::-1])}
    ),
    "nilearn.npy": np.save,
    "edges.npy": lambda path, stack: np.save(path, stack[:, ~UPPER_MASK]),
    "edges-in-columns.txt": lambda path, stack: np.savetxt(path, stack[:, ~UPPER_MASK.T].T),
    "edges.csv": lambda path, stack: pd.DataFrame(stack[:, ~UPPER_MASK], IDS).iloc[::-1].to_csv(path),
}


@pytest.mark.parametrize("file_name", [*SERIES_FORMATS, *MATRIX_FORMATS, *STACK_FORMATS])
@settings(max_examples=3, derandomize=True, deadline=None)
@given(seed=st.integers(0, 10_000), is_compressed=st.booleans())
def test_every_format_gives_the_same_connectivity(tmp_path_factory, file_name, seed, is_compressed):
    directory = tmp_path_factory.mktemp("study")
    all_series = [simulate_signals(seed + index) for index in range(len(IDS))]
    expected = np.array([np.corrcoef(series.T) for series in all_series])
    if file_name in STACK_FORMATS:
        setting, pattern, has_names, overrides = "matrices", file_name, False, {}
        STACK_FORMATS[file_name](directory / file_name, expected)
    else:
        setting, pattern = "timeseries" if file_name in SERIES_FORMATS else "matrices", f"{{id}}_{file_name}"
        write_file, has_names, overrides = (SERIES_FORMATS | MATRIX_FORMATS)[file_name]
        for participant_id, values in zip(
            IDS, all_series if setting == "timeseries" else expected, strict=True
        ):
            write_file(directory / pattern.format(id=participant_id), values)
    for path in list(directory.iterdir()) if is_compressed else ():
        compress_file(path.rename(f"{path}.gz"))
    (directory / "ids.csv").write_text("\n".join(["participant_id", *IDS]))
    cohort = {
        "participants": str(directory / "ids.csv"),
        setting: {"toy": str(directory / pattern) + ".gz" * is_compressed},
    }

    series_by_id, reasons = read_dataset(directory, cohort | overrides)

    assert not reasons
    assert_allclose([series_by_id[participant_id].low for participant_id in IDS], expected, atol=1e-6)
    assert series_by_id["s1"].regions == (REGION_NAMES if has_names else [])
    assert series_by_id["s1"].runs == [60 if setting == "timeseries" else 0]
