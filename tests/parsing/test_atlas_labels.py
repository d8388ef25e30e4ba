"""The tables that name an atlas's regions, in their published formats."""

import pytest

from connembed.parsing.atlas_labels import read_atlas_labels
from helpers.errors import raises_issue
from helpers.user_files import write_workbook

IDS = [2001, 2002, 2101, 2102, 2111]
NAMES = ["Alpha_L", "Alpha_R", "Beta_L", "Beta_R", "Gamma_L"]


def write_label_file(directory, header, line_format, names=NAMES, ids=IDS):
    rows = (
        line_format.format(n=n, id=label, name=name)
        for n, (label, name) in enumerate(zip(ids, names, strict=True), 1)
    )
    (directory / "labels.txt").write_text(header + "".join(rows))
    return directory / "labels.txt"


def read_region_names(path, ids=IDS):
    return [label.name for label in read_atlas_labels(path, ids)]


@pytest.mark.parametrize(
    ("header", "line_format"),
    [
        pytest.param("", "F{n}G\t{name}\t{id}\r\n", id="SPM"),
        pytest.param("", "F{n}G {name} {id}\n", id="SPM with spaces"),
        pytest.param("", "{id} {name} {n}\n", id="MRIcron"),
        pytest.param("", "{n} {name} {id}\n", id="MRIcron, for an image with SPM's ids"),
        pytest.param(
            "#No. Label Name: R G B A\n0 Unknown 0 0 0 0\n", "{id}   {name}  1 2 3 0\n", id="FreeSurfer"
        ),
        pytest.param(
            '# ITK-SnAP\n0 0 0 0 0 0 0 "Clear Label"\n', '  {id} 255 0 0 1 1 1 "{name}"\n', id="ITK-SNAP"
        ),
        pytest.param("", "{name}\n{id} 120 18 131 255\n", id="Workbench"),
        pytest.param("", "{id}\t{name}\tFrontal lobe\t#a0f\n", id="further columns"),
        pytest.param("Nr;Bezeichnung\n", "{id};{name}\n", id="an unknown header"),
        pytest.param("", "{name},{id}\n", id="the name first"),
        pytest.param("index,name,value\n", "{n},{name},{id}\n", id="row numbers beside the ids"),
        pytest.param("", "{name}\n", id="names alone"),
        pytest.param("Background\n", "{name}\n", id="nilearn's list"),
    ],
)
def test_each_format_gives_the_region_names(tmp_path, header, line_format):
    assert read_region_names(write_label_file(tmp_path, header, line_format)) == NAMES


@pytest.mark.parametrize("line_format", ["{id}\t{name}\n", "{name}\n"])
@pytest.mark.parametrize(
    "names",
    [
        ["V1", "4", "9.46", "1e3", "1.10"],
        ["Area 4", "Area 6", "Area 8", "Area 9", "Area 46"],
        ["Gyrus, anterior", "Gyrus, posterior", "Pole, left", "Pole, right", "Insula"],
    ],
)
def test_numbers_and_commas_in_names_are_preserved(tmp_path, line_format, names):
    assert read_region_names(write_label_file(tmp_path, "", line_format, names)) == names


@pytest.mark.parametrize("line_format", ["F{n}G\t{name}\t{id}\n", "{id} {name}\n"])
def test_ids_of_another_image_are_rejected_despite_an_equal_count(tmp_path, line_format):
    with raises_issue("unnamed-label", "1, 2, 3, 4, 5"):
        read_atlas_labels(write_label_file(tmp_path, "", line_format), [1, 2, 3, 4, 5])


def test_id_with_two_names_is_rejected(tmp_path):
    with raises_issue("duplicate-label", "label 1", "Alpha_L", "Beta_R"):
        read_atlas_labels(
            write_label_file(tmp_path, "index,name\n", "{id},{name}\n", ids=[1, 2, 3, 1, 2]), [1, 2, 3]
        )


def test_a_workbook_gives_networks_too(tmp_path):
    rows = [["ROI", "Name", "Network"], [2, "Insula", "Salience"], [1, "Thalamus", "n/a"]]
    assert read_atlas_labels(write_workbook(tmp_path / "a.xlsx", Labels=rows), [1, 2]) == [
        ("Thalamus", None),
        ("Insula", "Salience"),
    ]
