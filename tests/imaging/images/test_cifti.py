"""CIFTI runs with a `dlabel` atlas. tests/real compares them with Connectome Workbench."""

import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2 import SeriesAxis

from connembed.cohort.anatomy import load_atlas_regions
from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.images import cifti
from connembed.imaging.signals.quality_figure import write_quality_figure
from helpers.derivative_files import CiftiStudy, build_brain_models, get_parcel_labels, write_cifti
from helpers.errors import raises_issue
from helpers.imaging_studies import REGION_IDS, assert_excluded, create_bids_files, discover_scans


@pytest.fixture
def study(tmp_path):
    return CiftiStudy(tmp_path)


def process_surface(study, **settings):
    return study.process_files(atlases={"s": {"image": str(study.dlabel)}}, **settings)


def test_a_surface_is_denoised_like_a_volume_alone_or_beside_one(study, tmp_path):
    study.table.loc[[30, 70], "framewise_displacement"] = 0.9
    denoise = {"preset": "scrubbing", "low_pass": 0.2}
    atlases = {"s": {"image": str(study.dlabel)}, "a": {"image": str(study.atlas)}}
    both = study.write_and_process(atlases=atlases, denoise=denoise, filters={"space": "MNI152NLin2009cAsym"})
    np.testing.assert_allclose(both.arrays["series/s"], both.arrays["series/a"], atol=1e-4)
    study.image.unlink()
    study.sidecar.unlink()  # the repetition time is then the CIFTI header's
    alone = process_surface(study, denoise=denoise)
    np.testing.assert_array_equal(alone.arrays["series/s"], both.arrays["series/s"])
    assert (alone.record.repetition_time, alone.record.retained_count, alone.record.registration_route) == (
        2,
        118,
        None,
    )
    write_quality_figure(tmp_path / "scan.png", "run", alone, False)
    assert (tmp_path / "scan.png").stat().st_size > 10_000


def test_means_leave_out_absent_and_unusable_grayordinates(study, monkeypatch):
    monkeypatch.setattr(cifti, "BLOCK_SIZE", 120 * 7)
    study.dense = np.random.default_rng(0).normal(500, 20, study.dense.shape).astype(np.float32)
    parcels = get_parcel_labels(study.models)
    corrupted = np.flatnonzero(parcels == REGION_IDS[1])[:2]
    study.dense[5, corrupted[0]], study.dense[:, corrupted[1]], parcels[corrupted] = np.nan, 0, 0
    result = process_surface(study.write_files())
    expected = np.column_stack(
        [study.dense[:, parcels == key].mean(axis=1, dtype=float) for key in REGION_IDS]
    )
    np.testing.assert_allclose(result.arrays["means/s"], expected)
    np.testing.assert_allclose(result.arrays["coverage/s"], [14 / 20, 18 / 20, 1, 1, 1, 1])


def test_the_atlas_names_its_own_regions_and_has_no_coordinates(study):
    atlas = read_atlas(study.write_files().dlabel)
    assert (atlas.ids.tolist(), atlas.names) == (REGION_IDS, [f"Parcel {key}" for key in REGION_IDS])
    assert [part.shape for part in atlas.get_labeled_voxels()] == [(0,), (0, 3)]
    assert not any(region.centre for region in load_atlas_regions(study.dlabel, None, in_mni=True))


def test_an_atlas_is_read_whatever_its_unused_voxel_sizes(study):
    """As in the Schaefer files, which `nibabel.load` refuses."""
    content = study.write_files().dlabel.read_bytes()
    header = np.frombuffer(content[:540], nib.nifti2.header_dtype).copy()
    header["pixdim"] = -1
    study.dlabel.write_bytes(header.tobytes() + content[540:])
    assert read_atlas(study.dlabel).ids.tolist() == REGION_IDS


@pytest.mark.parametrize(
    ("corrupt", "code"),
    [
        (lambda s: s.dtseries.write_bytes(s.dtseries.read_bytes()[:-500]), "truncated-file"),
        (lambda s: s.dtseries.write_bytes(s.dtseries.read_bytes()[:900]), "corrupt-file"),
        (
            lambda s: s.dtseries.write_bytes(s.dtseries.read_bytes().replace(b"<Matrix>", b"<Matrix ")),
            "corrupt-file",
        ),
        (lambda s: s.dtseries.write_bytes(gzip.decompress(s.image.read_bytes())), "corrupt-file"),
        (lambda s: s.dtseries.write_text("/annex/objects/MD5E-s1--0.nii"), "corrupt-file"),
        (lambda s: s.dtseries.write_bytes(s.dlabel.read_bytes()), "wrong-image-format"),
        (
            lambda s: write_cifti(
                s.dtseries, np.ones((120, 208)), SeriesAxis(0, 2, 120), build_brain_models(True, 100)
            ),
            "density-mismatch",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Extension size")
def test_an_invalid_run_is_excluded_with_its_cause(study, corrupt, code):
    corrupt(study.write_files())
    assert_excluded(process_surface(study), code, study.dtseries.name)


def test_incompatible_runs_and_atlases_are_reported(study):
    def discover_runs(source_key="fmriprep", **settings):
        atlases = {"s": {"image": str(study.dlabel)}}
        return discover_scans(**{source_key: str(study.root / "fmriprep")}, atlases=atlases, **settings)

    names = [path.name for path in (study.write_files().image, study.confounds)]
    create_bids_files(study.root / "fmriprep", *(name.replace("sub-01", "sub-02") for name in names))
    create_bids_files(study.root / "fmriprep", study.dtseries.name.replace("91k", "170k"))
    assert discover_runs().unusable == {"02": ("no-usable-run", "no CIFTI run")}
    assert "den-91k" in discover_runs().scans["01"][0].surface
    assert "den-170k" in discover_runs(filters={"density": "170k"}).scans["01"][0].surface
    with raises_issue("space-mismatch", "Atlas s"):
        discover_runs("bids")
    for path in study.directory.glob("*.dtseries.nii"):
        path.unlink()
    with raises_issue("no-matching-run", "--cifti-output"):
        discover_runs()
