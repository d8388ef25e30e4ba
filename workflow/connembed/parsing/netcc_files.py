"""Read the correlations in a `.netcc` file from AFNI's 3dNetCorr."""

import re
from collections.abc import Sequence

import numpy as np

from connembed.errors import InputError
from connembed.parsing.labeled_matrix import LabeledMatrix

NETCC_HEADER_PATTERN = re.compile(r"#\s*(\d+)\s*#\s*Number of network ROIs")


def parse_netcc(lines: Sequence[str], region_count: int) -> LabeledMatrix:
    """Return the block `CC`. The lines above the blocks have the label ids, after the names if any."""
    block_index = next((i for i, line in enumerate(lines) if line.split() == ["#", "CC"]), None)
    if block_index is None:
        raise InputError("it has no block '# CC' of correlations", code="unsupported-measure")
    header = next((line for line in lines[:block_index] if not line.startswith("#")), "")
    names = [cell.strip() for cell in header.strip().split("\t" if "\t" in header else None)]
    rows = [line.split() for line in lines[block_index + 1 : block_index + 1 + region_count]]
    if {len(names), len(rows), *map(len, rows)} != {region_count}:
        raise InputError(f"it is cut off, or does not have its {region_count} regions", code="ragged-row")
    # Without a label table, AFNI names each region by its id with leading zeros.
    names = [str(int(name)) if name.isdecimal() else name for name in names]
    return LabeledMatrix(np.array(rows, float), names, names, declared_measure="correlation")
