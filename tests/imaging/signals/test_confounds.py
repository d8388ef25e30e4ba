"""Reading confounds tables."""

import numpy as np

from connembed.imaging.signals.confounds import read_confounds


def test_without_their_sidecar_components_of_unknown_tissue_are_not_used(tmp_path):
    for count, used in ((6, 6), (15, 0)):
        header = "\t".join(f"a_comp_cor_{k:02}" for k in range(count))
        np.savetxt(tmp_path / "a.tsv", np.eye(20, count), delimiter="\t", header=header, comments="")
        assert len(read_confounds(str(tmp_path / "a.tsv"), 20)) == used
