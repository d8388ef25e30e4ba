"""Atlases fetched by name. Each is served as a synthetic atlas, in the archive format of the real one."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlases import provide_atlases
from connembed.errors import StudyError
from connembed.imaging.atlases.loading import read_atlas
from connembed.parsing.atlas_labels import read_atlas_labels
from helpers.derivative_files import write_dlabel
from helpers.errors import raises_issue
from helpers.imaging_studies import AFFINE, REGION_IDS, build_block_labels
from helpers.loopback_server import LOGIN_PAGE, serve_files

NAMES = [f"Parcel {key}" for key in REGION_IDS]
LABELS = nib.Nifti1Image(build_block_labels(), AFFINE).to_bytes()
MAPS = nib.Nifti1Image(np.float32(build_block_labels()[..., None] == REGION_IDS), AFFINE).to_bytes()
SCHAEFER = "/SCHAEFER/MNI/Schaefer2018_200Parcels_7Networks_order"


def format_rows(template, first="", last=""):
    """`template` may use a region's label, that less 1, its position from 1, and its name."""
    lines = [template.format(key, key - 1, k, f"Parcel {key}") for k, key in enumerate(REGION_IDS, 1)]
    return "\n".join([first, *lines, last]).strip().encode()


def build_tar(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def build_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


AAL_TABLE = format_rows(
    "<label><index>{0}</index><name>{3}</name></label>", "<atlas><data>", "</data></atlas>"
)
FSL_TABLE = format_rows('<label index="{1}" x="1">{3} </label>', "<atlas><data>", "</data></atlas>")
FILES = {
    "/OSF/s94qg/download": build_tar({"aal/atlas/AAL.nii": LABELS, "aal/atlas/AAL.xml": AAL_TABLE}),
    "/HARVARD_OXFORD": build_tar(
        {
            "data/atlases/HarvardOxford/HarvardOxford-cortl-maxprob-thr25-2mm.nii.gz": gzip.compress(LABELS),
            "data/atlases/HarvardOxford-Cortical-Lateralized.xml": FSL_TABLE,
        }
    ),
    "/MSDL": build_zip(
        {
            "MSDL_rois/msdl_rois.nii": MAPS,
            "MSDL_rois/msdl_rois_labels.csv": format_rows("1.5, 2.5, 3.5, {3}, Aud", "x,y,z,name,net name"),
        }
    ),
    "/OSF/pqu9r/download": build_zip(
        {
            "64/3mm/maps.nii.gz": b"",
            "64/2mm/maps.nii.gz": gzip.compress(MAPS),
            "64/labels_64_dictionary.csv": format_rows(
                "{2},{3},VisCent", "Component,Difumo_names,Yeo_networks7"
            ),
        }
    ),
    f"{SCHAEFER}_FSLMNI152_1mm.nii.gz": gzip.compress(LABELS),
    f"{SCHAEFER}.txt": format_rows("{0}\tParcel_{0}\t120\t18\t129\t0"),
}


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    with serve_files(monkeypatch) as loopback:
        dlabel = write_dlabel(tmp_path_factory.mktemp("served") / "a.dlabel.nii").read_bytes()
        loopback.files.update(FILES | {SCHAEFER.replace("MNI", "HCP/fslr32k/cifti") + ".dlabel.nii": dlabel})
        yield loopback


def fetch_region_names(name, directory, **options):
    atlas = provide_atlases(ImagingConfig(atlases={"a": {"fetch": name}}), directory, **options)["a"]
    return [name.replace("_", " ") for name in read_atlas(atlas.image, atlas.labels).names]


@pytest.mark.parametrize(
    "name", ["aal", "harvard-oxford", "msdl", "difumo-64", "schaefer-200", "schaefer-200-fslr"]
)
def test_an_atlas_is_fetched_once(server, tmp_path, name):
    assert fetch_region_names(name, tmp_path) == NAMES
    request_count = len(server.requests)
    for download in tmp_path.glob("atlases/downloads/*"):
        download.unlink()
    assert provide_atlases(ImagingConfig(atlases={name: None}), tmp_path)[name].region_count == len(
        REGION_IDS
    )
    assert len(server.requests) == request_count


@pytest.mark.parametrize(("name", "network"), [("msdl", "Aud"), ("difumo-64", "VisCent"), ("aal", None)])
def test_the_published_networks_are_retained(server, tmp_path, name, network):
    table = provide_atlases(ImagingConfig(atlases={name: None}), tmp_path)[name].labels
    assert {label.network for label in read_atlas_labels(Path(table), REGION_IDS[:2])} == {network}


def test_aal_has_a_second_source(server, tmp_path):
    server.files["/AAL"] = server.files.pop("/OSF/s94qg/download")
    assert fetch_region_names("aal", tmp_path) == NAMES


@pytest.mark.parametrize(
    ("name", "path", "response"),
    [
        ("aal", "/OSF/s94qg/download", LOGIN_PAGE),
        ("aal", "/OSF/s94qg/download", FILES["/OSF/s94qg/download"][:-200]),
        ("msdl", "/MSDL", build_zip({"README": b"moved"})),
        ("schaefer-200", f"{SCHAEFER}_FSLMNI152_1mm.nii.gz", gzip.compress(LABELS[:-100])),
    ],
    ids=["a web page", "a truncated archive", "another archive", "a truncated image"],
)
def test_a_bad_download_leaves_nothing_and_the_next_run_succeeds(server, tmp_path, name, path, response):
    server.files[path] = response
    with raises_issue("download-failed" if response == LOGIN_PAGE else "corrupt-download", f"{name}_"):
        fetch_region_names(name, tmp_path)
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]
    server.files[path] = FILES[path]
    assert fetch_region_names(name, tmp_path) == NAMES


def test_a_dry_run_downloads_nothing_and_an_unknown_name_lists_the_known(server, tmp_path):
    def reject_downloads(downloads):
        raise StudyError("a dry run downloads nothing.")

    with pytest.raises(StudyError, match="dry run"):
        fetch_region_names("aal", tmp_path, fetch=reject_downloads)
    with raises_issue("unknown-atlas", "craddock", "schaefer-100"):
        fetch_region_names("craddock", tmp_path)
    assert not server.requests
