"""One file of region series, as each tool writes it."""

import gzip

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from connembed.core import limits
from connembed.errors import ScanError
from connembed.parsing.matrix_files import read_matrix_file
from helpers.connectivity_files import (
    MATLAB_73_DIRECTORY,
    simulate_correlations,
    write_conn_series,
    write_matlab_73,
    write_netcc,
)
from helpers.errors import raises_issue
from helpers.studies import simulate_signals, write_series

VALUES = simulate_signals(0, regions=6)
NAMES = [f"Area {letter}" for letter in "abcdef"]
LABELS = ["2", "4", "9", "10", "11", "30"]
SEQUENTIAL_LABELS = ["1", "2", "3", "4", "5", "6"]
FRAME = pd.DataFrame(VALUES, columns=NAMES)
LABELLED_FRAME = FRAME.set_axis(LABELS, axis=1)
ROWS = ["\t".join(f"{value:.8f}" for value in row) for row in VALUES]
MEAN_HEADER = "\t".join(f"Mean_{label}  " for label in LABELS)


def create_text_writer(header, row):
    """Return a function that writes `header`, and then the pattern `row` for each volume."""
    return lambda path: path.write_text(header + "".join(row.format(t=t, row=r) for t, r in enumerate(ROWS)))


def write_means_and_sigmas(path):
    header = "\t".join(f"Mean_{label}\tSigma_{label}" for label in LABELS)
    rows = ["rest.nii\t0[?]\t" + "\t".join(f"{value}\t{abs(value) + 1}" for value in row) for row in VALUES]
    path.write_text("\n".join([f"File\tSub-brick\t{header}", *rows]))


def write_parcellated_cifti(path):
    brain_models = nib.cifti2.BrainModelAxis.from_mask(np.ones((6, 1, 1)), affine=np.eye(4))
    parcels = nib.cifti2.ParcelsAxis.from_brain_models(
        [(name, brain_models[[i]]) for i, name in enumerate(NAMES)]
    )
    nib.Cifti2Image(VALUES, (nib.cifti2.SeriesAxis(0, 2, len(VALUES)), parcels)).to_filename(path)


# Each file's writer, the names that it gives, and its orientation if the file does not determine it.
FORMATS = {
    "abide.1D": (lambda path: write_series(path, VALUES), SEQUENTIAL_LABELS, None),
    "spaces.1D": (lambda path: np.savetxt(path, VALUES, "%14.8f", header="made by a tool"), [], "time"),
    "xcpd.tsv": (lambda path: FRAME.to_csv(path, sep="\t", index=False), NAMES, None),
    "cpac.csv": (
        lambda path: np.savetxt(
            path, VALUES, delimiter=",", header=",".join(f"Mean_{i}" for i in SEQUENTIAL_LABELS)
        ),
        SEQUENTIAL_LABELS,
        None,
    ),
    "roistats.1D": (
        create_text_writer(f"File\tSub-brick\t{MEAN_HEADER}", "\nrest.nii\t{t}[?]\t{row}"),
        LABELS,
        None,
    ),
    "roistats nobriklab.1D": (
        create_text_writer(f"File\tSub-brick\t{MEAN_HEADER}", "\nrest.nii\t{t}\t{row}"),
        LABELS,
        None,
    ),
    "roistats quiet.1D": (create_text_writer("", "\t{row}\n"), [], "time"),
    "roistats 1Dformat.1D": (
        create_text_writer(f"#File\tSub-brick\n\t\t#\t{MEAN_HEADER}\n", "#rest.nii\t{t}[?]\n\t\t\t{row}\n"),
        LABELS,
        None,
    ),
    "roistats 1DRformat.1D": (
        create_text_writer(f"name\t\t{MEAN_HEADER}\n", "rest.nii_{t}[?]\t{row}\n"),
        LABELS,
        None,
    ),
    "roistats padded 1DRformat.1D": (
        create_text_writer(f"name\t{MEAN_HEADER}\n", "rest.nii_{t}[?]\t\t{row}\n"),
        LABELS,
        None,
    ),
    "roistats sigma.1D": (write_means_and_sigmas, LABELS, None),
    "netcorr.netts": (lambda path: np.savetxt(path, VALUES.T, delimiter="\t"), [], None),
    "netcorr labels.netts": (
        lambda path: LABELLED_FRAME.T.to_csv(path, sep="\t", header=False),
        LABELS,
        None,
    ),
    "netcorr transposed.1D": (lambda path: np.savetxt(path, [list(map(int, LABELS)), *VALUES]), LABELS, None),
    "netcorr transposed.npy": (lambda path: np.save(path, [list(map(int, LABELS)), *VALUES]), LABELS, None),
    "dpabi.txt": (create_text_writer("", "   {row}\t\r\n"), [], "time"),
    "ids.csv": (lambda path: LABELLED_FRAME.to_csv(path, index=False), LABELS, None),
    "indexed.csv": (lambda path: FRAME.to_csv(path), NAMES, None),
    "pandas.csv": (lambda path: pd.DataFrame(VALUES).to_csv(path), [], "time"),
    "r.txt": (lambda path: FRAME.to_csv(path, sep="\t", index_label=False, quoting=2), NAMES, None),
    "r spaces.txt": (lambda path: FRAME.to_csv(path, sep=" ", index_label=False, quoting=2), NAMES, None),
    "spreadsheet.csv": (
        lambda path: FRAME.to_csv(
            path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
        ),
        NAMES,
        None,
    ),
    "unicode.txt": (lambda path: FRAME.to_csv(path, sep="\t", index=False, encoding="utf-16"), NAMES, None),
    "decimal commas.txt": (
        lambda path: LABELLED_FRAME.to_csv(path, sep=" ", decimal=",", index=False),
        LABELS,
        None,
    ),
    "quoted.csv": (lambda path: FRAME.to_csv(path, decimal=",", index=False), NAMES, None),
    "trailing.csv": (
        lambda path: path.write_text(FRAME.to_csv(index=False).replace("\n", ",\n")),
        NAMES,
        None,
    ),
    "margins.tsv": (
        create_text_writer("2026" + "\t" * 8 + "\n\t" + "\t".join(NAMES) + "\t\t\n", "\t{row}\t\t\n"),
        NAMES,
        None,
    ),
    "notes.csv": (lambda path: FRAME.assign(eyes="open").to_csv(path, index=False), NAMES, None),
    "units.tsv": (
        create_text_writer("\t".join(NAMES) + "\n" + "\t".join(["a.u."] * 6), "\n{row}"),
        NAMES,
        None,
    ),
    "named rows.csv": (lambda path: FRAME.T.to_csv(path), NAMES, None),
    "counted named rows.csv": (lambda path: FRAME.T.reset_index().to_csv(path, header=False), NAMES, None),
    "rows.tsv": (lambda path: np.savetxt(path, VALUES.T, delimiter="\t"), [], "regions"),
    "seconds.csv": (
        lambda path: FRAME.set_axis(0.72 * FRAME.index).rename_axis("t (s)").to_csv(path),
        NAMES,
        None,
    ),
    "censored seconds.csv": (
        lambda path: FRAME.set_axis(0.72 * np.r_[:20, 30:70]).rename_axis("t (s)").to_csv(path),
        NAMES,
        None,
    ),
    "bare index.csv": (lambda path: FRAME.to_csv(path, header=False), [], "time"),
    "ids in rows.csv": (lambda path: LABELLED_FRAME.T.to_csv(path), LABELS, "regions"),
    "ids in bare rows.tsv": (
        lambda path: LABELLED_FRAME.T.to_csv(path, sep="\t", header=False),
        LABELS,
        "regions",
    ),
    "array.npy": (lambda path: np.save(path, VALUES), [], "time"),
    "stack of one.npy": (lambda path: np.save(path, VALUES[None]), [], "time"),
    "matlab.mat": (lambda path: savemat(path, {"ROISignals": VALUES.T, "tr": 2.0}), [], "regions"),
    "hcp.ptseries.nii": (write_parcellated_cifti, NAMES, None),
}


@pytest.mark.parametrize("file", FORMATS)
def test_every_format_gives_the_same_matrix(tmp_path, file):
    write, expected, orientation = FORMATS[file]
    write(tmp_path / file)
    matrix = read_matrix_file(tmp_path / file)
    assert (matrix.orientation is None) == (orientation is not None)
    values, names = matrix.to_series(orientation or matrix.orientation)
    assert_allclose(values, VALUES, atol=1e-6)
    assert names == expected


@pytest.mark.parametrize("number_format", ["%.2f", "%.6f", "%.5g", "%.4e"])
@pytest.mark.parametrize(
    "header",
    [
        "1.1 1.2 1.3 2.1 2.2 3.1",
        "1.8 1.9 1.10 1.11 2.1 2.2",
        "V1 V2 4 6 8 10",
        "4 V1 9.46 1e3 1.1 1.10",
        "46 9.46 1e3 4 6 8",
        "30 2 11 4 10 9",
    ],
)
def test_names_that_look_like_numbers_stay_text(tmp_path, header, number_format):
    np.savetxt(tmp_path / "a.txt", VALUES, number_format, header=header, comments="")
    matrix = read_matrix_file(tmp_path / "a.txt")
    assert matrix.column_names == header.split()
    assert_allclose(matrix.values, VALUES, atol=0.006)


@pytest.mark.parametrize("number_format", ["%.0f", "%.1f", "%.2f", "%.6g", "%.4e"])
def test_first_volume_is_never_parsed_as_a_header(tmp_path, number_format):
    for seed in range(20):
        raw = 900 + 40 * simulate_signals(seed, volumes=12, regions=6)
        raw[0] += 300  # before the steady state
        np.savetxt(tmp_path / "a.txt", raw, number_format)
        assert read_matrix_file(tmp_path / "a.txt").values.shape == (12, 6)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, values: np.savetxt(path / "a.csv", values, "%.6g", ","),
        lambda path, values: np.savetxt(path / "a.txt", values, "%.6e"),
        lambda path, values: pd.DataFrame(values, columns=NAMES).to_csv(path / "a.csv", sep=";", decimal=","),
        lambda path, values: np.save(path / "a.npy", values.astype("f4")),
        lambda path, values: savemat(path / "a.mat", {"series": values}),
    ],
)
def test_minus_9999_is_missing_in_every_format(tmp_path, write):
    values = VALUES.copy()
    values[7, 2] = -9999
    write(tmp_path, values)
    assert np.argwhere(np.isnan(read_matrix_file(next(tmp_path.iterdir())).values)).tolist() == [[7, 2]]


def test_thousands_separators_are_read(tmp_path):
    raw = (1000 + 30 * VALUES).round(2)
    pd.DataFrame(raw, columns=NAMES).map("{:,.2f}".format).to_csv(tmp_path / "a.csv", index=False)
    assert_allclose(read_matrix_file(tmp_path / "a.csv").values, raw)


@pytest.mark.parametrize(("row", "column"), [(0, 3), (0, 0), (30, 0), (59, 5)])
def test_spreadsheet_error_is_a_missing_value(tmp_path, row, column):
    cells = VALUES.round(3).astype(str)
    cells[row, column] = "#DIV/0!"
    np.savetxt(tmp_path / "a.csv", cells, "%s", ",")
    assert np.argwhere(np.isnan(read_matrix_file(tmp_path / "a.csv").values)).tolist() == [[row, column]]


@pytest.mark.parametrize(("row", "column"), [(0, 3), (0, 0), (30, 0), (59, 5)])
def test_text_cell_is_never_a_header_or_a_row_name(tmp_path, row, column):
    cells = VALUES.round(3).astype(str)
    cells[row, column] = "ERROR"
    np.savetxt(tmp_path / "a.csv", cells, "%s", ",")
    with raises_issue("non-numeric-value", "'ERROR'", error_type=ScanError):
        read_matrix_file(tmp_path / "a.csv")


def test_matlab_73_cell_arrays_are_read():
    matrix = read_matrix_file(MATLAB_73_DIRECTORY / "conn.mat")
    assert matrix.column_names == [f"atlas.{letter}" for letter in "ABCDE"]
    assert_allclose(matrix.values, np.sin(np.outer(range(20), range(2, 7))))


@pytest.mark.parametrize(
    ("file", "write"),
    [
        ("a.tsv.gz", lambda path: path.write_bytes(gzip.compress(b"0\t" * 10_000))),
        ("a.mat", lambda path: savemat(path, {"x": np.zeros((100, 100))}, do_compression=True)),
    ],
)
def test_small_file_that_expands_beyond_the_limit_is_rejected(tmp_path, monkeypatch, file, write):
    monkeypatch.setattr(limits, "MAX_SERIES_BYTES", 10_000)
    write(tmp_path / file)
    assert (tmp_path / file).stat().st_size < 1000
    with raises_issue("file-too-large", file, "10,000", error_type=ScanError):
        read_matrix_file(tmp_path / file)


@pytest.mark.parametrize(
    ("file", "write", "code"),
    [
        ("a.tsv.gz", lambda path: FRAME.to_csv(path), "unreadable-file"),
        ("a.mat", lambda path: write_matlab_73(path, simulate_signals(0)), "unreadable-file"),
        ("a.mat", lambda path: write_conn_series(path, simulate_signals(0)), "unreadable-file"),
        ("a.netcc", lambda path: write_netcc(path, simulate_correlations(0)), "ragged-row"),
    ],
)
def test_truncated_container_is_rejected(tmp_path, file, write, code):
    write(path := tmp_path / file)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with raises_issue(code, file, error_type=ScanError):
        read_matrix_file(path)


@pytest.mark.parametrize("prefix", ["V", "X", "Var", "Column"])
def test_default_header_does_not_determine_the_orientation(tmp_path, prefix):
    FRAME.T.rename(columns=lambda i: f"{prefix}{i + 1}").to_csv(tmp_path / "a.csv", index=False)
    matrix = read_matrix_file(tmp_path / "a.csv")
    assert (matrix.orientation, matrix.values.shape) == (None, (6, 60))


def test_object_array_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]], object))
    with raises_issue("unreadable-file", "a.npy", error_type=ScanError):
        read_matrix_file(tmp_path / "a.npy")


def test_corrupt_compressed_mat_file_raises_scan_error(tmp_path):
    savemat(path := tmp_path / "a.mat", {"series": VALUES}, do_compression=True)
    path.write_bytes(path.read_bytes()[:300] + bytes(50) + path.read_bytes()[350:])
    with raises_issue("unreadable-file", "a.mat", error_type=ScanError):
        read_matrix_file(path)


@pytest.mark.parametrize(
    ("file", "content", "code"),
    [
        ("a.csv", "a,b,c\n", "no-numeric-data"),
        ("a.1D", "# a comment\n", "no-numeric-data"),
        ("a.csv", "a,b,c\n" + "0.1,0.2,0.3,0.4,0.5\n" * 5, "header-mismatch"),
        ("a.csv", "a,b,c\n" + "0.5 mm,0.2,0.3\n0.1 mm,0.4,0.5\n" * 5, "non-numeric-value"),
        ("a.dtseries.nii", "x", "invalid-format"),
        ("a.ptseries.nii", "x", "corrupt-file"),
        ("a.xlsx", "x", "invalid-format"),
    ],
)
def test_invalid_file_is_rejected_with_its_name(tmp_path, file, content, code):
    (tmp_path / file).write_text(content)
    with raises_issue(code, file, error_type=ScanError):
        read_matrix_file(tmp_path / file)
