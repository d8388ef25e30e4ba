"""What the readers of NIfTI and CIFTI files share, and the reader of parcellated CIFTI files."""

import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import isal_zlib
from nibabel.arrayproxy import ArrayProxy
from nibabel.cifti2 import Cifti2Extension, Cifti2HeaderError
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from connembed.errors import ScanError
from connembed.storage.formats import PathLike

_READ_ERRORS: Any = (OSError, ImageFileError, HeaderDataError, zlib.error, isal_zlib.error)
# The index types of the rows and the columns of each type of CIFTI file.
_INDEX_TYPES = {
    "dtseries": ("SERIES", "BRAIN_MODELS"),
    "dlabel": ("LABELS", "BRAIN_MODELS"),
    "ptseries": ("SERIES", "PARCELS"),
    "pconn": ("PARCELS", "PARCELS"),
}


@contextmanager
def convert_read_errors(path: Path) -> Iterator[None]:
    """Raise ScanError if the block finds the image at `path` truncated or corrupt."""
    try:
        yield
    except EOFError as error:
        raise ScanError(f"{path.name} is truncated; copy it again", code="truncated-file") from error
    except _READ_ERRORS as error:
        raise ScanError(
            f"{path.name} is corrupt or is not a NIfTI image ({error})", code="corrupt-file"
        ) from error


class CiftiFile:
    """A CIFTI matrix of one of `file_types`, such as `dtseries`. Any other file raises ScanError.

    `nibabel.load` is not used: it rejects files, such as Schaefer's, for unused fields of their header.
    """

    def __init__(self, path: PathLike, file_types: Collection[str]) -> None:
        self.path = Path(path)
        with convert_read_errors(self.path), self.path.open("rb") as file:
            try:
                header: Any = nib.Nifti2Header.from_fileobj(file, check=False)
                (xml_header,) = (
                    extension.get_content()
                    for extension in header.extensions
                    if isinstance(extension, Cifti2Extension)
                )
                self.rows, self.columns = map(xml_header.get_index_map, (0, 1))
                self.proxy: Any = ArrayProxy(self.path, header)
            except (ExpatError, Cifti2HeaderError, WrapStructError, ValueError) as error:
                raise ScanError(
                    f"{self.path.name} is corrupt or is not a CIFTI file", code="corrupt-file"
                ) from error
        self.shape = self.proxy.shape[4:]
        index_types = tuple(
            axis.indices_map_to_data_type.removeprefix("CIFTI_INDEX_TYPE_")
            for axis in (self.rows, self.columns)
        )
        if len(self.shape) != 2 or index_types not in map(_INDEX_TYPES.get, file_types):
            raise ScanError(
                f"{self.path.name} is not a CIFTI {' or '.join(file_types)} file", code="wrong-image-format"
            )

    def read_matrix(self) -> np.ndarray:
        with convert_read_errors(self.path):
            return np.asarray(self.proxy, float).reshape(self.shape)


def read_parcellated_cifti(path: PathLike) -> tuple[np.ndarray, list[str]]:
    """Return the series (T, P) of a `ptseries` file or the matrix (P, P) of a `pconn`, and the P names."""
    file = CiftiFile(path, ("ptseries", "pconn"))
    return file.read_matrix(), [parcel.name for parcel in file.columns.parcels]
