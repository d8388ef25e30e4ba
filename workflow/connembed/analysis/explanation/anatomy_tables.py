"""An atlas's regions and connections as tables, in the order of the stored features."""

import numpy as np
import pandas as pd

from connembed.cohort.region_table import read_regions
from connembed.connectivity.matrices import get_edge_indices
from connembed.storage.paths import DatasetPaths


def load_region_table(paths: DatasetPaths, atlas: str) -> pd.DataFrame:
    rows = [
        (region.id, region.name, region.network, *(region.centre or [np.nan] * 3))
        for region in read_regions(paths, atlas)
    ]
    return pd.DataFrame(rows, columns=["region", "name", "network", "x", "y", "z"])


def build_connection_table(regions: pd.DataFrame) -> pd.DataFrame:
    """Return the id, name and network of both endpoints of each connection between `regions`."""
    return pd.DataFrame(
        {
            f"{endpoint}{suffix}": regions[column].to_numpy()[indices]
            for column, suffix in (("region", ""), ("name", "_name"), ("network", "_network"))
            for endpoint, indices in zip(("first", "second"), get_edge_indices(len(regions)), strict=True)
        }
    )
