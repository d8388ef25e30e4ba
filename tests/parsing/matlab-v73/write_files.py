"""Write this directory's MATLAB 7.3 files. It needs h5py, which the tests do not depend on."""

from pathlib import Path

import h5py
import numpy as np


def write_variable(group, name, value, **options):
    if isinstance(value, list):
        cells = group.file.require_group("#refs#")
        references = [
            write_variable(cells, f"{name}{i}", cell, **options).ref for i, cell in enumerate(value)
        ]
        array, matlab_class, options = np.array([references], h5py.ref_dtype), "cell", {}
    elif isinstance(value, str):
        array, matlab_class, options = np.array([list(map(ord, value))], "u2"), "char", {}
    else:
        array, matlab_class = np.array(value, float), "double"
    dataset = group.create_dataset(name, data=array.T, **options)
    dataset.attrs["MATLAB_class"] = np.bytes_(matlab_class)
    return dataset


def write_file(name, variables, **options):
    path = Path(__file__).with_name(name)
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, value in variables.items():
            write_variable(file, key, value, **options)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


if __name__ == "__main__":
    # Uncompressed, so that a test can replace these placeholder values with its own.
    write_file("series.mat", {"signals": np.arange(720).reshape(60, 12), "TR": np.array([[2]])})
    cells = [np.sin(np.arange(20) * frequency)[:, None] for frequency in range(1, 7)]
    write_file(
        "conn.mat", {"data": cells, "names": ["CSF", *(f"atlas.{c}" for c in "ABCDE")]}, compression="gzip"
    )
