"""The benchmarks' real data: it is read rightly, and three splits come near the figures in the docs."""

import os
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from connembed.benchmark.features import read_feature_set
from connembed.benchmark.protocol import score_method
from connembed.benchmark.splits import draw_splits
from connembed.datasets.images import SOURCES, list_dataset_downloads
from helpers.feature_sets import make_benchmark_config


def data_dir():
    return Path(os.environ["CONNEMBED_DATA"])


@cache
def read(name, features="pixels"):
    return read_feature_set(
        list_dataset_downloads(name, data_dir())[0].path, make_benchmark_config(features=features)
    )


@pytest.mark.parametrize("name", SOURCES)
def test_checksums(name):
    (file,) = list_dataset_downloads(name, data_dir())
    assert sha256(file.path.read_bytes()).hexdigest() == file.sha256


def test_mpeg7_is_70_classes_of_20_light_shapes():
    shapes = read("mpeg7")
    assert np.bincount(shapes.labels).tolist() == [20] * 70
    for odd in ("rat-09.gif", "Glas-12.gif"):  # black on white; a reversed palette
        (row,) = np.flatnonzero(np.char.endswith(shapes.ids, odd))
        class_mean = shapes.values[shapes.labels == shapes.labels[row]].mean(axis=0)
        assert np.corrcoef(shapes.values[row], class_mean)[0, 1] > 0.3


def test_coil20_as_a_folder_of_images():
    directory = data_dir() / "coil20/coil-20-proc"
    if not directory.is_dir():
        pytest.skip("needs the unpacked coil-20-proc archive")
    assert np.bincount(read_feature_set(directory, make_benchmark_config()).labels).tolist() == [72] * 20


@pytest.mark.parametrize(
    ("source", "amount", "method", "floor"),
    [
        (["coil20"], 0.2, "sr-ssdr", 0.988),
        (["coil20"], 0.2, "sr-ssdr-extended", 0.995),
        (["mpeg7", "contours"], 0.35, "sr-ssdr-extended", 0.965),
        (["coil20"], 1, "sr-ssdr-extended", 0.96),
        (["coil20"], 1, "poisson", 0.8),
    ],
)
def test_accuracy(source, amount, method, floor):
    data = read(*source)
    scores, _ = score_method(
        method, data.values, data.labels, {amount: draw_splits(data.labels, amount, 3, 0)}, [50]
    )
    assert np.mean([row.accuracy for row in scores]) > floor
