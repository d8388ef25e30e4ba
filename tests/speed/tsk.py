"""The TSK embedding of ABIDE's 1,035 x 19,900 correlations, against equations (7) to (16) as written.

The peer is handed the rules' firing, which result must also find.
"""

import numpy as np
from scipy.linalg import subspace_angles

from connembed.connectivity.matrices import apply_fisher_transform, low_order, vectorize_upper_triangle
from connembed.embedding import TSKEmbedding
from helpers.reference_tsk import build_laplacian, expand_features
from speed import abide

SIZE = 50


def prepare_inputs(data, scratch):
    rows = np.nan_to_num(
        [
            apply_fisher_transform(vectorize_upper_triangle(low_order(np.loadtxt(file))))
            for file in abide.list_series_files(data)
        ]
    )
    # Two files are identical, which would leave the choice of neighbours open.
    rows += 1e-4 * np.random.default_rng(0).standard_normal(rows.shape)
    np.save(scratch / "rows.npy", rows)
    np.save(scratch / "firing.npy", TSKEmbedding(SIZE).fit(rows).firing_)


def run_connembed(data, scratch):
    return TSKEmbedding(SIZE).fit_transform(np.load(scratch / "rows.npy", mmap_mode="r"))


def run_peer(data, scratch):
    rows = np.load(scratch / "rows.npy", mmap_mode="r")
    rows = rows - rows.mean(axis=0)
    x_g = expand_features(rows, np.load(scratch / "firing.npy"))
    g = x_g @ x_g.T
    weight = TSKEmbedding().smoothing / (g.diagonal().mean() - g.mean())
    values, u = np.linalg.eig(np.linalg.solve(np.eye(len(g)) + weight * build_laplacian(rows, 10) @ g, g))
    u = u[:, np.argsort(-values.real)[:SIZE]].real
    return x_g @ (x_g.T @ (u / np.linalg.norm(g @ u, axis=0)))


def compare_results(result, peer):
    angle = subspace_angles(result, peer).max()
    assert angle < 1e-4
    return f"largest angle between the embeddings {angle:.0e}"
