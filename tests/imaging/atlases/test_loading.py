import numpy as np
import pytest

from connembed.cohort.anatomy import load_atlas_regions
from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlases import provide_atlases
from connembed.errors import StudyError
from connembed.imaging.atlases.loading import read_atlas
from helpers.errors import raises_issue
from helpers.imaging_studies import AFFINE, REGION_IDS, build_block_labels, reorient_image, write_nifti


@pytest.fixture
def image(tmp_path):
    return write_nifti(tmp_path / "atlas.nii.gz", build_block_labels())


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("index\tname\tcolor\n0\tBackground\t#000\n", "{0}\tArea {0}\t#fff\n"),
        ("\ufeffLabel;ID\r\n", "Area {0};{0}\r\n"),
        ('"ROI Label","ROI Name"\n', '{0},"Area {0}"\n'),
        ("", "{0}\tArea {0}\t120\t18\t131\t0\n"),
        ("# a look-up table\n", "{0}   Area {0}x   120 18 131 0\r\n"),
        ("", "Area {0}\n"),
        ("", "{0} Area {0}\n"),
        ("", '{0} 255 0 0 1 1 1 "Area {0}"\n'),
    ],
)
def test_label_table_formats_are_read(tmp_path, image, header, row_format):
    table = tmp_path / "labels.txt"
    table.write_text(header + "".join(map(row_format.format, REGION_IDS[:: -1 if header else 1])))
    assert [name.removesuffix("x") for name in read_atlas(image, table).names] == [
        f"Area {k}" for k in REGION_IDS
    ]


def test_another_atlas_table_is_rejected(tmp_path, image):
    (tmp_path / "labels.tsv").write_text("index\tname\n" + "".join(f"{k}\tA\n" for k in range(6)))
    with pytest.raises(StudyError, match="8, 13, 21"):
        read_atlas(image, tmp_path / "labels.tsv")


def test_centers_are_in_world_coordinates(tmp_path, image):
    table = load_atlas_regions(image, None, in_mni=False)
    assert table[0] == ("2", "2", None, (-10, -16, 0))
    reoriented = write_nifti(
        tmp_path / "reoriented.nii", *reorient_image(build_block_labels().astype("f4"), AFFINE, "PSL")
    )
    assert load_atlas_regions(reoriented, None, in_mni=False) == table


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (np.stack([build_block_labels(), np.minimum(build_block_labels(), 5)], -1), "several-parcellations"),
        (np.full((4, 4, 4), 0.4), "not-a-label-image"),
        (np.zeros((4, 4, 4)), "not-a-label-image"),
        (np.arange(8000.0).reshape(20, 20, 20), "too-many-regions"),
    ],
)
def test_what_is_not_a_label_image_is_rejected(tmp_path, data, code):
    with raises_issue(code, "a.nii"):
        provide_atlases(
            ImagingConfig(atlases={"a": {"image": str(write_nifti(tmp_path / "a.nii", data))}}), tmp_path
        )
