"""Simulated region signals, with a known group difference in connectivity."""

import numpy as np

NETWORK_COUNT = 4


def simulate_region_signals(
    rng: np.random.Generator, volume_count: int, region_count: int, effect: float = 0.0
) -> np.ndarray:
    """Return one participant's autocorrelated signals (volume_count, region_count), of unit variance.

    Region k belongs to network k mod 4. `effect` (0 for a control, 1 for a large difference) couples the
    first two networks and weakens the third. Each participant also has random loadings.
    """
    networks = np.arange(region_count) % NETWORK_COUNT
    loadings = np.eye(NETWORK_COUNT)[networks]
    loadings[networks == 1, 0] += 0.9 * effect
    loadings[networks == 2, 2] /= 1 + effect
    loadings += 0.15 * rng.standard_normal(loadings.shape)
    innovations = rng.standard_normal((volume_count + 1, NETWORK_COUNT)) @ loadings.T
    innovations += 0.7 * rng.standard_normal(innovations.shape)
    signals = innovations[1:] + 0.6 * innovations[:-1]
    return (signals - signals.mean(axis=0)) / signals.std(axis=0)


def format_wedge_name(region_index: int) -> str:
    """Return the name of the synthetic atlas's region at the 0-based `region_index`."""
    hemisphere, network = "LR"[region_index % 2], region_index % NETWORK_COUNT + 1
    return f"{hemisphere} wedge {region_index // 2 + 1} (network {network})"
