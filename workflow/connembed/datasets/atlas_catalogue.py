"""The atlases that can be downloaded by name, from the URLs that nilearn 0.14 uses."""

import gzip
import re
import shutil
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self
from xml.etree import ElementTree

from connembed.datasets.download import Download, Fetch
from connembed.errors import StudyError, raise_if_system_error
from connembed.parsing.atlas_labels import RegionLabel
from connembed.parsing.text import split_lines
from connembed.storage.formats import write_atomically, write_tsv
lazy from connembed.imaging.images.nifti import NiftiFile

AVAILABLE_ATLASES = (
    "aal, harvard-oxford, schaefer-100 ... schaefer-1000, schaefer-100-fslr ... schaefer-1000-fslr, "
    "difumo-64 ... difumo-1024, msdl"
)
OSF_URL = "https://osf.io"
AAL_URL = "https://www.gin.cnrs.fr/AAL_files/aal_for_SPM12.tar.gz"  # its certificate often fails to verify
HARVARD_OXFORD_URL = "https://www.nitrc.org/frs/download.php/9902/HarvardOxford.tgz"
MSDL_URL = "https://team.inria.fr/parietal/files/2015/01/MSDL_rois.zip"
SCHAEFER_URL = (
    "https://raw.githubusercontent.com/ThomasYeoLab/CBIG/v0.14.3-Update_Yeo2011_Schaefer2018_labelname/"
    "stable_projects/brain_parcellation/Schaefer2018_LocalGlobal/Parcellations"
)
DIFUMO_OSF_IDS = {"64": "pqu9r", "128": "wjvd5", "256": "3vrct", "512": "9b76y", "1024": "34792"}
_FORMAT_ERRORS = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, ElementTree.ParseError)

type LabelTable = dict[int, RegionLabel]  # by label id
type LabelParser = Callable[[bytes], LabelTable]


class _RemoteFile(NamedTuple):
    """A download or, if it is an archive, the member whose path ends in `member`."""

    download: Download
    member: str | None = None

    @contextmanager
    def open_stream(self) -> Iterator[IO[bytes]]:
        path = self.download.path
        if self.member is None:
            with path.open("rb") as file:
                yield file
        elif zipfile.is_zipfile(path):
            with (
                zipfile.ZipFile(path) as archive,
                archive.open(self._find_member(archive.namelist())) as stream,
            ):
                yield stream
        else:
            with tarfile.open(path) as tar_archive:
                member_stream = tar_archive.extractfile(self._find_member(tar_archive.getnames()))
                if member_stream is None:
                    raise ValueError(f"{self.member} is not a file")
                yield member_stream

    def _find_member(self, names: list[str]) -> str:
        for name in names:
            if PurePosixPath(name).match(str(self.member)):
                return name
        raise ValueError(f"it holds no {self.member}")


class _CatalogueEntry(NamedTuple):
    image: _RemoteFile
    table: _RemoteFile
    parse_labels: LabelParser

    @classmethod
    def from_archive(cls, download: Download, image: str, table: str, parse_labels: LabelParser) -> Self:
        return cls(_RemoteFile(download, image), _RemoteFile(download, table), parse_labels)


def fetch_named_atlas(name: str, directory: Path, fetch: Fetch) -> tuple[str, str | None]:
    """Return the paths of the atlas's image and label table in `directory`, downloading them if absent."""
    if match := re.fullmatch(r"schaefer-((?:[1-9]|10)00)-fslr", name):
        image_path = directory / f"{name}_dseg.dlabel.nii"
        filename = f"Schaefer2018_{match[1]}Parcels_7Networks_order.dlabel.nii"
        fetch([Download(f"{SCHAEFER_URL}/HCP/fslr32k/cifti/{filename}", image_path)])
        return str(image_path), None
    entry = _find_entry(name, directory / "downloads")
    suffix = "probseg" if name == "msdl" or name.startswith("difumo-") else "dseg"
    image_path, table_path = directory / f"{name}_{suffix}.nii.gz", directory / f"{name}_{suffix}.tsv"
    if not (image_path.exists() and table_path.exists()):
        hint = f"You may instead save the atlas as {image_path}, and its table (index, name) as {table_path}."
        downloads = {entry.image.download, entry.table.download}
        try:
            fetch(sorted(downloads))
        except StudyError as error:
            raise StudyError(f"Atlas {name}: {error}", code=error.code, hint=hint) from error
        try:
            _unpack_atlas(entry, image_path, table_path)
        except (*_FORMAT_ERRORS, EOFError, LookupError, ValueError) as error:
            raise_if_system_error(error, image_path)
            for download in downloads:
                download.path.unlink()
            raise StudyError(
                f"Atlas {name}: the download is corrupt ({error}).",
                code="corrupt-download",
                hint=f"Run again. {hint}",
            ) from error
    return str(image_path), str(table_path)


def _find_entry(name: str, directory: Path) -> _CatalogueEntry:
    family, _, size = name.partition("-")
    if name == "aal":
        download = Download(
            f"{OSF_URL}/s94qg/download", directory / "aal_for_SPM12.tar.gz", mirrors=(AAL_URL,)
        )
        return _CatalogueEntry.from_archive(download, "atlas/AAL.nii", "atlas/AAL.xml", _parse_aal_labels)
    if name == "harvard-oxford":
        return _CatalogueEntry.from_archive(
            Download(HARVARD_OXFORD_URL, directory / "HarvardOxford.tgz"),
            "HarvardOxford-cortl-maxprob-thr25-2mm.nii.gz",
            "HarvardOxford-Cortical-Lateralized.xml",
            _parse_fsl_labels,
        )
    if name == "msdl":
        download = Download(MSDL_URL, directory / "MSDL_rois.zip")
        return _CatalogueEntry.from_archive(
            download, "msdl_rois.nii", "msdl_rois_labels.csv", _parse_csv_labels
        )
    if family == "difumo" and size in DIFUMO_OSF_IDS:
        download = Download(f"{OSF_URL}/{DIFUMO_OSF_IDS[size]}/download", directory / f"difumo_{size}.zip")
        return _CatalogueEntry.from_archive(
            download, "2mm/maps.nii.gz", f"labels_{size}_dictionary.csv", _parse_csv_labels
        )
    if re.fullmatch(r"schaefer-([1-9]|10)00", name):
        stem = f"Schaefer2018_{size}Parcels_7Networks_order"
        image, table = (
            _RemoteFile(Download(f"{SCHAEFER_URL}/MNI/{filename}", directory / filename))
            for filename in (f"{stem}_FSLMNI152_1mm.nii.gz", f"{stem}.txt")
        )
        return _CatalogueEntry(image, table, _parse_freesurfer_labels)
    raise StudyError(
        f"Atlas {name}: give its `image`, or `fetch` one of {AVAILABLE_ATLASES}.", code="unknown-atlas"
    )


def _unpack_atlas(entry: _CatalogueEntry, image_path: Path, table_path: Path) -> None:
    """Write neither file unless the whole image is readable."""
    with entry.table.open_stream() as stream:
        labels = entry.parse_labels(stream.read())
    if not labels:
        raise ValueError("its table names no region")
    is_compressed = (entry.image.member or entry.image.download.path.name).endswith(".gz")
    with entry.image.open_stream() as stream, write_atomically(image_path) as temporary:
        with temporary.open("wb") if is_compressed else gzip.GzipFile(temporary, "wb", mtime=0) as target:
            shutil.copyfileobj(stream, target)
        deque(NiftiFile(temporary).iter_volumes(), maxlen=0)
    write_tsv(
        table_path,
        [{"index": index, "name": label.name, "network": label.network} for index, label in labels.items()],
    )


def _parse_aal_labels(xml: bytes) -> LabelTable:
    labels = ElementTree.fromstring(xml).iter("label")
    return {int(label.findtext("index", "")): RegionLabel(label.findtext("name", "")) for label in labels}


def _parse_fsl_labels(xml: bytes) -> LabelTable:
    """FSL's tables are 0-based, and its label images 1-based."""
    labels = ElementTree.fromstring(xml).iter("label")
    return {int(label.attrib["index"]) + 1: RegionLabel((label.text or "").strip()) for label in labels}


def _parse_freesurfer_labels(text: bytes) -> LabelTable:
    """Each row of a FreeSurfer lookup table has an id, a name and a colour."""
    return {int(row[0]): RegionLabel(row[1]) for row in map(str.split, text.decode().splitlines()) if row}


def _parse_csv_labels(text: bytes) -> LabelTable:
    """The table has one row for each map, in order."""
    header, *rows = (row.cells for row in split_lines(text.decode().splitlines(), ",") if any(row.cells))
    name_index, network_index = (
        [cell.lower() in column_names for cell in header].index(True)
        for column_names in (("name", "difumo_names"), ("net name", "yeo_networks7"))
    )
    return {index: RegionLabel(row[name_index], row[network_index]) for index, row in enumerate(rows, 1)}
