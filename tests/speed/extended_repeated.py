"""The same with the default 5 x 10 folds and 17 sites left out.

The peer starts afresh in every fold, so it runs the first 10 and its time is scaled to 67.
"""

from connembed.storage.formats import read_tsv
from speed import abide, extended

prepare_inputs, run_peer, compare_results = (
    extended.prepare_inputs,
    extended.run_peer,
    extended.compare_results,
)
PEER_SCALE = 67 / 10


def run_connembed(data, scratch):
    abide.run_afresh(scratch, abide.build_cohort_config(data, scratch, methods=["extended"]), "tables")
    return read_tsv(scratch / "results/tables/diagnosis.tsv")[0]["auc"]
