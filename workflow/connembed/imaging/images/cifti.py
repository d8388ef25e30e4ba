"""Dense CIFTI files: a run (`dtseries`) and a label atlas (`dlabel`)."""

from collections.abc import Iterator

import numpy as np
from nibabel.affines import apply_affine

from connembed.core.limits import MAX_VOLUME_COUNT
from connembed.errors import ScanError
from connembed.parsing.image_formats import CiftiFile, convert_read_errors
from connembed.storage.formats import PathLike

BLOCK_SIZE = 2**18  # values per read
_SURFACE_MODEL = "CIFTI_MODEL_TYPE_SURFACE"


class DenseCiftiFile(CiftiFile):
    """A CIFTI file whose columns are brainordinates: surface vertices and subcortical voxels."""

    def count_vertices(self) -> dict[str, int]:
        """Return the vertex count of each surface, including the vertices that the file omits."""
        surfaces = (model for model in self.columns.brain_models if model.model_type == _SURFACE_MODEL)
        return {model.brain_structure: model.surface_number_of_vertices for model in surfaces}

    def index_brainordinates(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Return, for each surface and for `voxels`, the column indices (n,) and integer keys (n,).

        A vertex's key is its number. A voxel's key encodes its world coordinates, to 0.1 mm.
        """
        blocks: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        for model in self.columns.brain_models:
            columns = model.index_offset + np.arange(model.index_count)
            if model.model_type == _SURFACE_MODEL:
                blocks[model.brain_structure] = [(columns, np.array(list(model.vertex_indices)))]
            else:
                affine = self.columns.volume.transformation_matrix_voxel_indices_ijk_to_xyz.matrix
                tenths = np.rint(10 * apply_affine(affine, np.array(list(model.voxel_indices_ijk))))
                blocks.setdefault("voxels", []).append((columns, tenths.astype(np.int64) @ [2**40, 2**20, 1]))
        return {
            name: (np.concatenate([pair[0] for pair in pairs]), np.concatenate([pair[1] for pair in pairs]))
            for name, pairs in blocks.items()
        }


class DenseSeriesFile(DenseCiftiFile):
    """A run of `volume_count` volumes over `brainordinate_count` brainordinates."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path, ["dtseries"])
        self.volume_count, self.brainordinate_count = self.shape
        if self.volume_count > MAX_VOLUME_COUNT:
            raise ScanError(
                f"{self.path.name} has {self.volume_count} volumes, over the limit of {MAX_VOLUME_COUNT}",
                code="image-too-large",
            )

    @property
    def header_repetition_time(self) -> float:
        """The header's time step in seconds; 0 if it is absent or has the placeholder value 1."""
        time_step = self.rows.series_step * 10**self.rows.series_exponent
        return time_step if self.rows.series_unit == "SECOND" and time_step != 1 else 0

    def check_complete(self) -> None:
        """Raise ScanError if the file is truncated."""
        data_size = self.volume_count * self.brainordinate_count * self.proxy.dtype.itemsize
        with convert_read_errors(self.path):
            if self.path.stat().st_size < self.proxy.offset + data_size:
                raise EOFError

    def iter_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield ranges of brainordinates with their series (n, T), which are contiguous in the file."""
        proxy, block_length = self.proxy, max(1, BLOCK_SIZE // self.volume_count)
        with convert_read_errors(self.path), self.path.open("rb") as file:
            file.seek(proxy.offset)
            for start in range(0, self.brainordinate_count, block_length):
                series_count = min(block_length, self.brainordinate_count - start)
                data = np.empty(series_count * self.volume_count, proxy.dtype)
                if file.readinto(data.data) < data.nbytes:
                    raise EOFError
                if (proxy.slope, proxy.inter) != (1, 0):
                    data = data * float(proxy.slope) + proxy.inter
                yield slice(start, start + series_count), data.reshape(series_count, self.volume_count)


class DenseLabelFile(DenseCiftiFile):
    """A label for each brainordinate, and a table of the labels' names."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path, ["dlabel"])
        if self.shape[0] != 1:
            raise ScanError(
                f"{self.path.name} holds {self.shape[0]} parcellations; save one alone",
                code="several-parcellations",
            )

    def get_label_names(self) -> dict[int, str]:
        return {key: label.label for key, label in next(self.rows.named_maps).label_table.items()}
