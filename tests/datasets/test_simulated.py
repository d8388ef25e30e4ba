"""The simulated cohort."""

import numpy as np

from connembed.datasets.signals import simulate_region_signals
from connembed.datasets.simulated import simulate_cohort
from connembed.storage.manifest import open_manifest
from helpers.errors import raises_issue


def test_the_simulated_difference_scales_with_effect():
    def compute_coupling(effect):
        return np.corrcoef(simulate_region_signals(np.random.default_rng(0), 4000, 40, effect).T)[
            ::4, 1::4
        ].mean()

    assert abs(compute_coupling(0)) < 0.1 < 0.4 < compute_coupling(1)


def test_a_cohort_is_simulated_once_per_parameter_set(tmp_path):
    open_manifest(tmp_path)
    tmp_path /= "simulated"
    simulate_cohort(tmp_path, participant_count=2, effect=1, seed=0)
    scan = tmp_path / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    written, content = scan.stat().st_mtime_ns, scan.read_bytes()
    simulate_cohort(tmp_path, participant_count=2, effect=1, seed=0)
    assert scan.stat().st_mtime_ns == written
    simulate_cohort(tmp_path, participant_count=1, effect=1, seed=0)
    assert scan.read_bytes() == content
    assert not (tmp_path / "sub-02").exists()
    (tmp_path / "dataset_description.json").write_text('{"Name": "Real"}')
    with raises_issue("foreign-files", tmp_path):
        simulate_cohort(tmp_path, participant_count=1, effect=1, seed=0)
