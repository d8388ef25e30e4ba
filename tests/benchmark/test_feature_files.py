"""Feature sets as users save them: tables, .mat and .npz files."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import io, sparse

from connembed.benchmark import features, files, labels
from connembed.benchmark.features import read_feature_set
from connembed.benchmark.labels import encode_labels
from helpers.errors import raises_issue
from helpers.feature_sets import make_benchmark_config

VALUES = np.array([[1.5, -2, 0], [0.25, 4, 1], [3, 1e-3, 2], [7, 8, 3]])
VALID_TABLE = "id,a,b,c,label\n01,1.5,-2,0,cat\n02,0.25,4,1,dog\n03,3,1e-3,2,\n04,7,8,3,cat\n"


def write_and_read(path, text=None, **overrides):
    if text is not None:
        path.write_bytes(text.encode())
    return read_feature_set(path, make_benchmark_config(**overrides))


def assert_expected_feature_set(feature_set, classes=("cat", "dog")):
    np.testing.assert_array_equal(feature_set.values, VALUES)
    assert feature_set.labels.tolist() == [0, 1, -1, 0]
    assert feature_set.classes.tolist() == list(classes)


@pytest.mark.parametrize(
    "text",
    [
        VALID_TABLE,
        VALID_TABLE.replace(",", "\t"),
        "\ufeffMy study\r\n\r\n" + VALID_TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n\r\n"),
        VALID_TABLE.replace("label", " Class ").replace("3,cat", "3, CAT "),
        VALID_TABLE.replace("2,\n", "2,n/a\n"),
        VALID_TABLE.replace("2,\n", "2,Unlabeled\n"),
        "".join(
            f"{index},{line}\n"
            for index, line in zip(["", 0, 1, 2, 3], VALID_TABLE.splitlines(), strict=True)
        ),
    ],
    ids=["clean", "tabs", "spreadsheet", "recased", "n/a", "the word", "pandas index"],
)
def test_tables(tmp_path, text):
    feature_set = write_and_read(tmp_path / "set.csv", text)
    assert_expected_feature_set(feature_set)
    assert feature_set.ids.tolist() == ["01", "02", "03", "04"]


def test_a_workbook_with_named_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["animal", "a", "b", "c", "note"])
    for label, row in zip(["cat", "dog", None, "cat"], VALUES.tolist(), strict=True):
        book.active.append([label, *row, "seen"])
    book.save(tmp_path / "set.xlsx")
    assert_expected_feature_set(
        write_and_read(tmp_path / "set.xlsx", columns={"label": "animal", "ignore": ["note"]})
    )


@pytest.mark.parametrize(
    ("text", "code", "offending_value"),
    [
        (VALID_TABLE.replace("label", "animal"), "missing-column", "id, a, b, c, animal"),
        (VALID_TABLE.replace(",c,", ",y,"), "ambiguous-column", "y and label"),
        (VALID_TABLE.replace("0.25", "big"), "non-numeric-value", "big"),
        (VALID_TABLE.replace("0.25", ""), "missing-value", "line 3"),
        (VALID_TABLE.replace("dog", "cat"), "too-few-classes", "1 class"),
        (VALID_TABLE.replace("dog", "-1"), "ambiguous-label", -1),
        ("a,label\n1,x\n2,y\n3,z\n", "unique-labels", "3 rows"),
        ("label\nx\ny\nx\n", "no-features", "label"),
        ("a,label\n", "too-few-classes", "0 class"),
        (VALID_TABLE + "Total,11.75,10.001,6,\n", "total-row", "line 6"),
    ],
)
def test_an_invalid_table_is_reported(tmp_path, text, code, offending_value):
    with raises_issue(code, offending_value):
        write_and_read(tmp_path / "set.csv", text)


def test_minus_one_is_unlabelled_or_a_class_as_the_settings_say(tmp_path):
    np.savez(tmp_path / "set.npz", X=VALUES, y=[1.0, 2, -1, 1])
    assert_expected_feature_set(write_and_read(tmp_path / "set.npz", unlabelled=-1), "12")
    assert write_and_read(tmp_path / "set.npz", unlabelled="none").classes.tolist() == ["1", "2", "-1"]


@pytest.mark.parametrize(
    "content",
    [
        {"X": VALUES, "Y": [[1], [2], [np.nan], [1]]},
        {"fea": sparse.csc_array(VALUES), "gnd": [1, 2, np.nan, 1]},
        {"data": VALUES.T, "labels": np.array(["1", "2", "", "1"], dtype=object)},
    ],
    ids=["plain", "sparse", "rows in columns and a cell array"],
)
def test_mat_files(tmp_path, content):
    io.savemat(tmp_path / "set.mat", content, do_compression=True)
    assert_expected_feature_set(write_and_read(tmp_path / "set.mat"), "12")


def test_an_npz_of_images_with_its_own_names(tmp_path):
    np.savez(tmp_path / "set.npz", pictures=VALUES[:, :, None], kind=[b"cat", b"dog", b"", b"cat"])
    assert_expected_feature_set(
        write_and_read(tmp_path / "set.npz", columns={"features": "pictures", "label": "kind"})
    )


@pytest.mark.parametrize(
    ("content", "code", "offending_value"),
    [
        ({"X": VALUES, "y": [1, 2]}, "invalid-shape", (4, 3)),
        ({"X": VALUES, "y": np.eye(4)}, "invalid-shape", (4, 4)),
        ({"X": np.where(VALUES == 4, np.nan, VALUES), "y": [1, 2, 1, 2]}, "non-finite-value", "row 2"),
        ({"X": VALUES * 1j, "y": [1, 2, 1, 2]}, "invalid-array", "complex128"),
    ],
)
def test_invalid_arrays_are_reported(tmp_path, content, code, offending_value):
    np.savez(tmp_path / "set.npz", **content)
    with raises_issue(code, offending_value):
        write_and_read(tmp_path / "set.npz")


def test_a_pickle_inside_an_npz_is_refused_and_never_run(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(tmp_path / "set.npz", X=VALUES, y=np.array([MakesAFile()] * 4))
    with raises_issue("unreadable-file", "set.npz"):
        write_and_read(tmp_path / "set.npz")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["set.mat", "set.npz"])
@pytest.mark.parametrize("byte_count", [0, 100, 150, -20])
def test_a_truncated_file_is_reported(tmp_path, name, byte_count):
    content = {"X": VALUES, "y": [1, 2, 1, 2]}
    io.savemat(tmp_path / "set.mat", content)
    np.savez(tmp_path / "set.npz", **content)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:byte_count])
    with raises_issue("unreadable-file", name):
        write_and_read(tmp_path / name)


def test_matlab_7_3_says_how_to_save(tmp_path):
    (tmp_path / "set.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400))
    with raises_issue("unsupported-file-type", "-v7"):
        write_and_read(tmp_path / "set.mat")


def test_a_small_file_of_a_huge_sparse_matrix_is_refused(tmp_path):
    io.savemat(tmp_path / "set.mat", {"X": sparse.csc_array((10**6, 10**4)), "y": [1, 2]})
    with raises_issue("limit-exceeded", "500,000,000"):
        write_and_read(tmp_path / "set.mat")


@pytest.mark.parametrize(
    ("module", "limit"), [(features, "MAX_ROW_COUNT"), (labels, "MAX_CLASS_COUNT"), (files, "MAX_BYTES")]
)
def test_limits(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    np.savez(tmp_path / "set.npz", X=VALUES, y=[1, 2, 1, 2])
    with raises_issue("limit-exceeded", "set.npz"):
        write_and_read(tmp_path / "set.npz")


def test_scalings(tmp_path):
    np.testing.assert_allclose(
        write_and_read(tmp_path / "set.csv", VALID_TABLE, scaling="standard").values.std(axis=0), 1
    )
    np.testing.assert_allclose(
        np.linalg.norm(write_and_read(tmp_path / "set.csv", scaling="unit").values, axis=1), 1
    )


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    arrays(float, (4, 3), elements=st.floats(-999, 1e12)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_any_numbers_round_trip_exactly(tmp_path_factory, values, separators):
    rows = [[*map(repr, row), label] for row, label in zip(values.tolist(), "abab", strict=True)]
    text = "\n".join(map(separators[0].join, [["p", "q", "r", "label"], *rows])).replace(".", separators[1])
    np.testing.assert_array_equal(
        write_and_read(tmp_path_factory.mktemp("table") / "set.csv", text).values, values
    )


@settings(max_examples=30, derandomize=True, database=None)
@given(st.permutations(["7", "=1+1", "<b>", "0", "chat noir", "1_0"]))
def test_renaming_classes_changes_no_code(names):
    codes = [0, 1, 0, 2, 3, 1, 4, 5]
    assert encode_labels([names[code] for code in codes], None, None, "")[0].tolist() == codes


def test_a_column_of_row_numbers_is_no_feature(tmp_path):
    text = "No.,size,label\n" + "".join(f"{row + 1},{row % 3},{row // 6}\n" for row in range(12))
    assert write_and_read(tmp_path / "set.csv", text).values.tolist() == [[0], [1], [2]] * 4


def format_table_with_column(name, cells):
    return f"{name},size,label\n" + "".join(
        f"{cell},{row % 3},{row // 6}\n" for row, cell in enumerate(cells)
    )


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("participant_id", [7 * row**2 for row in range(12)]),
        ("SubjectID", [f"s{row}" for row in range(12)]),
        ("subject", [row // 2 for row in range(12)]),
        ("code", [*range(5), *range(6, 13)]),
        ("code", [5 * row % 12 for row in range(12)]),
    ],
)
def test_ids_are_no_features(tmp_path, name, cells):
    feature_set = write_and_read(tmp_path / "set.csv", format_table_with_column(name, cells))
    assert feature_set.values.tolist() == [[0], [1], [2]] * 4
    assert "1 features (size)" in feature_set.summary and "50.0%" in feature_set.summary


def test_rising_whole_numbers_are_ambiguous_but_a_measure_is_kept(tmp_path):
    with raises_issue("suspected-id-column", "code"):
        write_and_read(tmp_path / "set.csv", format_table_with_column("code", range(0, 36, 3)))
    for name in ("mass index", "lipid", "sample rate"):
        assert write_and_read(
            tmp_path / "set.csv", format_table_with_column(name, [5 * row % 12 * 3 for row in range(12)])
        ).values.shape == (12, 2)


@pytest.mark.parametrize(
    "text",
    [
        'a,b,label\n"1,065",0.5,x\n735,"2,000.25",y\n1,2,x\n',
        "a;b;label\n1.065;0,5;x\n735;2.000,25;y\n1;2;x\n",
    ],
)
def test_thousands_separators(tmp_path, text):
    assert write_and_read(tmp_path / "set.csv", text).values.tolist() == [[1065, 0.5], [735, 2000.25], [1, 2]]


def test_a_comma_that_may_mark_thousands_or_decimals_is_refused(tmp_path):
    with raises_issue("ambiguous-decimal-mark", "1,065"):
        write_and_read(tmp_path / "set.csv", "a;label\n1,065;x\n735;y\n2;x\n")


def format_table_with_labels(cells):
    return "size,label\n" + "".join(f"{row % 7}.5,{cell}\n" for row, cell in enumerate(cells * 4))


@pytest.mark.parametrize("cells", [["1.1", "1.10"], ["-", "+", "++"], ["Na", "K"]])
def test_classes_that_look_alike_or_like_gaps_are_kept_apart(tmp_path, cells):
    feature_set = write_and_read(tmp_path / "set.csv", format_table_with_labels(cells))
    assert (feature_set.classes.tolist(), feature_set.labels.min()) == (cells, 0)


def test_letter_case_in_short_codes_is_for_the_settings_to_decide(tmp_path):
    with raises_issue("ambiguous-label-case", "AA, Aa, aa"):
        write_and_read(tmp_path / "set.csv", format_table_with_labels(["AA", "Aa", "aa", "B", "Unlabelled"]))
    assert write_and_read(tmp_path / "set.csv", exact_labels=True).labels[:5].tolist() == [0, 1, 2, 3, -1]
    assert write_and_read(tmp_path / "set.csv", exact_labels=False).labels[:5].tolist() == [0, 0, 0, 1, -1]
    assert write_and_read(tmp_path / "set.csv", exact_labels=True, unlabelled="Aa").labels[:3].tolist() == [
        0,
        -1,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "copy", "rows"), [("target", [0, 1, 2], 6), ("target", [0, 1, 1], 6), ("code", [7, 2.5, 4], 30)]
)
def test_a_numeric_copy_of_the_label_stops_the_run(tmp_path, name, copy, rows):
    lines = "".join(f"{row % 5}.5,1,{'abc'[row % 3]},{copy[row % 3]}\n" for row in range(rows))
    with raises_issue("label-copy", repr(name)):
        write_and_read(
            tmp_path / "set.csv", f"size,constant,species,{name}\n{lines}", columns={"label": "species"}
        )
    feature_set = write_and_read(tmp_path / "set.csv", columns={"label": "species", "ignore": [name]})
    assert feature_set.values.shape == (rows, 2)


def test_a_feature_that_marks_one_class_or_is_named_y_is_no_copy(tmp_path):
    lines = "".join(f"{row % 5}.5,{int(row % 3 == 0)},{'abc'[row % 3]}\n" for row in range(30))
    feature_set = write_and_read(
        tmp_path / "set.csv", f"y,feathers,species\n{lines}", columns={"label": "species"}
    )
    assert feature_set.values.shape == (30, 2)


def test_a_column_that_outweighs_the_others_is_named(tmp_path):
    text = "a,b,dose,label\n.1,.4,900,x\n.3,.1,100,y\n.2,.2,450,y\n.4,.3,300,x\n"
    assert "dose outweighs" in write_and_read(tmp_path / "t.csv", text).summary
    assert "outweighs" not in write_and_read(tmp_path / "t.csv", scaling="standard").summary
