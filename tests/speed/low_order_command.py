"""The same through the command, which also checks files, adds high order, stores both and finds copies."""

import numpy as np

from speed import abide, low_order

prepare_inputs, run_peer, compare_results = (
    low_order.prepare_inputs,
    low_order.run_peer,
    low_order.compare_results,
)


def run_connembed(data, scratch):
    directory = abide.run_afresh(scratch, abide.build_cohort_config(data, scratch), "connectivity")
    participants = [
        file.name.removesuffix("_rois_cc200.1D")
        for file in abide.list_series_files(data)[: low_order.CHECKED]
    ]
    return np.array(
        [np.load(directory / f"connectivity/cc200/{participant}.npz")["low"] for participant in participants]
    )
