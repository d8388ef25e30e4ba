"""Write all scans' features of one view as one array."""

from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np
from threadpoolctl import threadpool_limits

from connembed.cohort.store import StoredDataset, read_equalisations
from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core.regions import find_indices
from connembed.storage.formats import read_arrays, write_atomically
from connembed.storage.paths import DatasetPaths

_CHUNK_ROW_COUNT = 256  # in memory at once


def write_stack(paths: DatasetPaths, source: str, view: str, threads: int = 1) -> None:
    """Write one row for each scan of the dataset. `source` is an atlas, or a table of features."""
    dataset = StoredDataset.read(paths)
    with write_atomically(paths.get_features_path(source, view)) as path, path.open("wb") as file:
        if view == TABLE_VIEW:
            table = read_arrays(paths.get_feature_table_path(source))
            np.save(
                file,
                table["values"][find_indices(table["ids"].tolist(), [scan.id for scan in dataset.scans])],
            )
        else:
            _write_view_rows(file, dataset, source, view, threads)


def _write_view_rows(file: BinaryIO, dataset: StoredDataset, atlas: str, view: str, threads: int) -> None:
    """`view` must have no fitted state. The result does not depend on `threads`."""
    equalisation, row_count = read_equalisations(dataset.paths)[atlas], len(dataset.scans)

    def compute_row_bytes(row_index: int) -> bytes:
        recording = dataset.load_equalised_recording(atlas, equalisation, row_index)
        return VIEWS[view].compute_vectors([recording]).astype("<f4").tobytes()

    shape = row_count, len(compute_row_bytes(0)) // 4 if row_count else 0
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    # Snakemake would give each of these threads as many BLAS threads again.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        file.writelines(pool.map(compute_row_bytes, range(row_count), buffersize=_CHUNK_ROW_COUNT))
