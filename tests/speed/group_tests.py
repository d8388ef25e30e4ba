"""Group tests on NYU's 175 people with 1,000 permutations, against bctpy's `nbs_bct`.

The peer gives the network-based statistic alone. It does 10 permutations, and its time is scaled.
"""

import numpy as np
import pandas as pd
from bct import nbs_bct
from scipy import stats
from scipy.spatial.distance import squareform

from connembed.connectivity import Connectivity
from connembed.evaluation import compare_connections
from speed import abide

PEER_SCALE = 1001 / 11


def prepare_inputs(data, scratch):
    abide.build_cohort_config(data, scratch)
    participants = pd.read_csv(scratch / "people.tsv", sep="\t").query("site == 'NYU'")
    X = Connectivity("low", equalise=False).fit_transform(
        [abide.load_series(data, participant) for participant in participants["FILE_ID"]]
    )
    np.savez(scratch / "low.npz", X=np.nan_to_num(X), autism=participants["diagnosis"] == "autism")


def run_connembed(data, scratch):
    with np.load(scratch / "low.npz") as stored:
        return compare_connections(stored["X"], stored["autism"]).component > 0


def run_peer(data, scratch):
    with np.load(scratch / "low.npz") as stored:
        matrices, autism = np.dstack([squareform(row) for row in stored["X"].astype(float)]), stored["autism"]
    threshold = stats.t(len(autism) - 2).isf(0.001 / 2)
    return squareform(nbs_bct(matrices[..., autism], matrices[..., ~autism], threshold, k=10, seed=0)[1]) > 0


def compare_results(result, peer):
    """The peer pools the two classes' variances, so connections at the threshold may differ."""
    assert (result & peer).sum() > 0.9 * (result | peer).sum()
    return f"{(result & peer).sum()} of {(result | peer).sum()} connections in networks are the same"
