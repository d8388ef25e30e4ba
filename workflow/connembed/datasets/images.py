"""The built-in feature sets that are downloaded. scikit-learn's digits need no file."""

from pathlib import Path

from connembed.datasets.download import Download

SOURCES = {
    "coil20": Download(
        "https://raw.githubusercontent.com/jundongl/scikit-feature/"
        "48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data/COIL20.mat",
        Path("coil20/COIL20.mat"),
        "4595ebdda07f47b0eb014fcfaddc22b452f9aed9c1d9261a0d5bc336c1ee1344",
    ),
    "mpeg7": Download(
        "https://dabi.temple.edu/external/shape/MPEG7/MPEG7dataset.zip",
        Path("mpeg7/MPEG7dataset.zip"),
        "ce8d87409d1b87b07352ebf6e0eafb8884bea6e4027cb7a23c228e7a3685bd0d",
    ),
}


def list_dataset_downloads(name: str, data_dir: str | Path) -> list[Download]:
    """Return the file that the feature set `name` needs in `data_dir`, or an empty list."""
    return [SOURCES[name]._replace(path=Path(data_dir) / SOURCES[name].path)] if name in SOURCES else []
