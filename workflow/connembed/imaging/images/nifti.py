"""Reading NIfTI files. A run is streamed volume by volume, so memory does not grow with its length."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.filebasedimages import ImageFileError

from connembed.core.limits import MAX_VOLUME_COUNT
from connembed.errors import ScanError
from connembed.imaging.images.volume import Volume
from connembed.parsing.image_formats import convert_read_errors
from connembed.storage.formats import PathLike

MAX_VOXEL_COUNT = 512**3
SECONDS_PER_UNIT = {"msec": 1e-3, "usec": 1e-6}
MILLIMETERS_PER_UNIT = {"meter": 1e3, "micron": 1e-3}


class NiftiFile:
    """A NIfTI file of `volume_count` volumes on one `grid`. An invalid file raises ScanError."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        name = self.path.name
        with convert_read_errors(self.path):
            try:
                self._image: Any = nib.load(self.path)
            except ImageFileError:  # nibabel also reports an OSError of its first read as an unknown format
                with self.path.open("rb") as file:
                    file.read(1024)
                self._image = nib.load(self.path)
        if not isinstance(self._image, nib.Nifti1Image):
            raise ScanError(
                f"{name} is a {type(self._image).__name__}, not a NIfTI volume", code="wrong-image-format"
            )
        header, shape = self._image.header, self._image.shape
        if len(shape) < 3 or min(shape[:3]) < 2 or np.prod(shape[4:]) > 1:
            raise ScanError(
                f"{name} has the shape {shape}, which is neither a volume nor a run", code="wrong-image-shape"
            )
        self.volume_count = int(np.prod(shape[3:]))
        if np.prod(shape[:3]) > MAX_VOXEL_COUNT or self.volume_count > MAX_VOLUME_COUNT:
            raise ScanError(
                f"{name}, of shape {shape}, exceeds the limit of 512^3 voxels or {MAX_VOLUME_COUNT} volumes",
                code="image-too-large",
            )
        if header.get_data_dtype().kind not in "iuf":
            raise ScanError(f"{name} holds complex or colour values", code="wrong-image-format")
        affine = self._image.affine.copy()
        has_orientation = header["sform_code"] or header["qform_code"]
        if not (has_orientation and np.isfinite(affine).all() and np.linalg.det(affine)):
            raise ScanError(
                f"{name} has no orientation (sform or qform), so left and right are unknown",
                code="missing-orientation",
            )
        affine[:3] *= MILLIMETERS_PER_UNIT.get(self._get_unit(0b111), 1)
        self.grid = Volume(np.broadcast_to(np.float32(0), shape[:3]), affine)

    @property
    def header_repetition_time(self) -> float:
        """The header's time step in seconds; 0 if it is absent or has the placeholder value 1."""
        time_step = float(f"{self._image.header['pixdim'][4]:.7g}")
        return 0 if time_step == 1 else time_step * SECONDS_PER_UNIT.get(self._get_unit(0b111000), 1)

    @property
    def slice_axis(self) -> int | None:
        """The axis along which the slices were acquired, if the header's `dim_info` gives it."""
        return self._image.header.get_dim_info()[2]

    def _get_unit(self, bit_mask: int) -> str:
        return str(nib.nifti1.unit_codes.label.get(int(self._image.header["xyzt_units"]) & bit_mask))

    def check_complete(self) -> None:
        """Raise ScanError if the file is truncated. It is read only if its size differs from the header's."""
        proxy = self._image.dataobj
        expected_size = proxy.offset + self.grid.data.size * self.volume_count * proxy.dtype.itemsize
        with convert_read_errors(self.path), self.path.open("rb") as file:
            size = file.seek(-4, os.SEEK_END) + 4
            if self.path.suffix == ".gz":  # its last four bytes hold the uncompressed size, modulo 2**32
                size, expected_size = int.from_bytes(file.read(), "little"), expected_size % 2**32
        if size != expected_size:
            deque(self.iter_volumes(), maxlen=0)

    def iter_volumes(self) -> Iterator[np.ndarray]:
        """Yield each volume (X, Y, Z) in Fortran order, with the header's slope and intercept applied."""
        proxy, shape = self._image.dataobj, self.grid.data.shape
        byte_count = self.grid.data.size * proxy.dtype.itemsize
        open_file: Any = igzip.open if self.path.suffix == ".gz" else open
        with convert_read_errors(self.path), open_file(self.path, "rb") as file:
            file.read(proxy.offset)
            for _ in range(self.volume_count):
                if len(buffer := file.read(byte_count)) < byte_count:
                    raise EOFError
                data = np.ndarray(shape, proxy.dtype, buffer, order="F")
                yield (
                    data if (proxy.slope, proxy.inter) == (1, 0) else data * float(proxy.slope) + proxy.inter
                )
            file.read(1)  # reading to the end verifies the gzip checksum


def open_run(path: PathLike) -> NiftiFile:
    """Open a 4-D image."""
    run = NiftiFile(path)
    if run.volume_count < 2:
        raise ScanError(f"{run.path.name} is a 3-D image, not a run of volumes", code="wrong-image-shape")
    return run


def read_volume(path: PathLike) -> Volume:
    """Read a 3-D image, replacing non-finite values by zero."""
    file = NiftiFile(path)
    if file.volume_count > 1:
        raise ScanError(
            f"{file.path.name} is 4-D ({file.volume_count} volumes), not one volume", code="wrong-image-shape"
        )
    (data,) = file.iter_volumes()
    return file.grid.with_data(replace_non_finite(data) if data.dtype.kind == "f" else data)


def replace_non_finite(data: np.ndarray) -> np.ndarray:
    """Return a float32 copy of `data` with zero for each non-finite value."""
    return np.where(np.isfinite(data), data, 0).astype(np.float32)
