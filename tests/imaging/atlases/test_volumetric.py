"""Probabilistic atlases, against nilearn's NiftiMapsMasker."""

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiMapsMasker

from connembed.cohort.anatomy import load_atlas_regions
from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.images.volume import Volume, Warp
from helpers.imaging_studies import AFFINE, FmriprepStudy, write_nifti

pytestmark = pytest.mark.filterwarnings(
    "ignore::FutureWarning", "ignore::DeprecationWarning", "ignore:Resampling"
)
CENTERS = np.array([[-10, -12, 0], [10, -12, 0], [-10, 0, 4], [10, 4, 4], [0, 14, -6]])
FINE_AFFINE = from_matvec(np.diag([-3.0, 3, 3]), [31, -35, -28])


def build_maps(affine=AFFINE, shape=(12, 14, 10)):
    """Return five maps that overlap, each falling to 0 at 16 mm from its centre."""
    points = Volume(np.zeros(shape), affine).get_coordinates()
    distances = np.linalg.norm(points[:, None] - CENTERS, axis=2)
    return np.maximum(1 - distances / 16, 0).reshape(*shape, -1)


@pytest.fixture
def study(tmp_path):
    return FmriprepStudy(tmp_path).write_files()


@pytest.mark.parametrize(
    "grid", [(AFFINE, (12, 14, 10)), (FINE_AFFINE, (22, 24, 20))], ids=["one grid", "resampled"]
)
@pytest.mark.parametrize("masked", [False, True])
def test_denoised_series_equal_nilearns(study, grid, masked):
    write_nifti(study.atlas, build_maps(*grid), grid[0])
    mask = None
    if masked:
        path = study.image.with_name(study.image.name.replace("preproc_bold", "brain_mask"))
        mask = write_nifti(path, (study.labels > 0).astype(np.uint8))
    confounds, sample_mask = load_confounds_strategy(str(study.image), "simple")
    masker = NiftiMapsMasker(study.atlas, mask, standardize="zscore_sample")
    expected = masker.fit_transform(study.image, confounds=confounds, sample_mask=sample_mask)
    np.testing.assert_allclose(study.process_files().arrays["series/a"], expected, atol=1e-6)


def test_coverage_is_the_fraction_of_a_maps_weight(study):
    maps = np.pad(build_maps(), ((0, 0), (0, 0), (0, 4), (0, 2)))
    maps[:2, :2, 9:13, 5] = 1  # a quarter is in view; the last map is empty
    write_nifti(study.atlas, maps)
    study.data[:3] = np.nan
    write_nifti(study.image, study.data)
    result = study.process_files()
    expected = maps[3:, :, :10].sum(axis=(0, 1, 2)) / np.maximum(maps.sum(axis=(0, 1, 2)), 1e-9)
    np.testing.assert_allclose(result.arrays["coverage/a"], expected)
    assert result.record.missing_regions == {"a": [6, 7]}


def test_maps_follow_a_warp_as_labels_do(study):
    atlas = read_atlas(write_nifti(study.atlas, build_maps()))
    grid = Volume(np.zeros((12, 14, 10)), AFFINE)
    warp = Warp(from_matvec(np.eye(3), [1, 0, 0]), np.ones((3, 1, 1, 1)) * 1.5, np.eye(4))
    resampled = atlas.resample_to(grid, warp).weights.toarray().T.reshape(12, 14, 10, 5, order="F")
    expected = grid.with_data(
        grid.with_data(build_maps()[..., 3]).interpolate_at(warp(grid.get_coordinates()), mode="constant")
    )
    np.testing.assert_allclose(resampled[..., 3], expected.data, atol=1e-9)


def test_each_voxel_belongs_to_its_largest_map(study):
    atlas = read_atlas(write_nifti(study.atlas, build_maps()))
    region_indices, points = atlas.get_labeled_voxels()
    values = build_maps()[tuple(apply_affine(np.linalg.inv(AFFINE), points).round().astype(int).T)]
    np.testing.assert_array_equal(values[np.arange(len(region_indices)), region_indices], values.max(axis=1))
    assert len(region_indices) == build_maps().any(axis=-1).sum()
    assert (
        np.abs([region.centre for region in load_atlas_regions(study.atlas, None, False)] - CENTERS).max() < 5
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Component,Difumo_names,Yeo_networks7", "{1},Map {0},VisCent"),
        ("index,name", "{0},Map {0}"),
        ("x,y,z,name,net name", "-53.3,-8.9,32.4, Map {0}, Aud"),
    ],
)
def test_map_table_formats_are_read(study, header, row):
    table = study.root / "labels.csv"
    table.write_text("\n".join([header, *(row.format(k, k + 1) for k in range(5))]))
    assert read_atlas(write_nifti(study.atlas, build_maps()), table).names == [f"Map {k}" for k in range(5)]
