"""Sr-SSDR on COIL20 with 20% labelled, against the same alternation with dense ADMM as written.

Both sides use the default settings and stop at the same residual, from the pixels to the 1-NN accuracy.
Ours gives each row its nearest neighbours only, and starts each round from the last.
"""

from pathlib import Path

import numpy as np

from connembed.benchmark.features import read_feature_set
from connembed.embedding import SrSSDR
from helpers.feature_sets import compute_hidden_accuracy, hide_labels, make_benchmark_config
from helpers.reference_srssdr import fit_dense_srssdr


def prepare_inputs(data: Path, scratch: Path) -> None:
    coil = read_feature_set(data / "coil20/COIL20.mat", make_benchmark_config())
    np.savez(scratch / "coil20.npz", values=coil.values, labels=coil.labels)


def _score(embed, scratch: Path) -> float:
    with np.load(scratch / "coil20.npz") as coil:
        shown = hide_labels(coil["labels"], 0.2, seed=0)
        return compute_hidden_accuracy(embed(coil["values"], shown), shown, coil["labels"])


def run_connembed(data: Path, scratch: Path) -> float:
    return _score(SrSSDR().fit_transform, scratch)


def run_peer(data: Path, scratch: Path) -> float:
    return _score(lambda values, shown: fit_dense_srssdr(values, shown, SrSSDR().get_params())[0], scratch)


def compare_results(result: float, peer: float) -> str:
    assert result >= peer - 0.005
    return f"1-NN accuracy {result:.2%} against {peer:.2%}"
