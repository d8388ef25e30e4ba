"""`connembed init` on each tool's files: the draft reads the simulated connectivity back, or asks."""

from contextlib import chdir

import numpy as np
import pytest
import yaml
from scipy.io import savemat

from connembed.cohort.ingestion.batches import read_participant
from helpers.connectivity_files import (
    apply_fisher,
    create_cell_array,
    write_conn_results,
    write_conn_series,
    write_matlab_73,
    write_netcc,
)
from helpers.derivative_files import write_xcpd
from helpers.errors import assert_issue, raises_issue
from helpers.imaging_studies import FmriprepStudy, write_nifti
from helpers.studies import run_workflow, simulate_signals, write_series
from helpers.user_files import run_check, run_init, write_rows

IDS = [f"Subject{number:03}" for number in range(1, 13)]
SERIES = [simulate_signals(seed) for seed in range(len(IDS))]
CORRELATIONS = np.array([np.corrcoef(series.T) for series in SERIES])


def write_study(directory, template, write_file):
    write_participants(directory)
    for participant_id, series in zip(IDS, SERIES, strict=True):
        path = directory / "data" / template.format(participant_id)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, series)


def write_participants(directory, ids=IDS):
    rows = [[key, ("patient", "control")[IDS.index(key) % 2]] for key in ids]
    return write_rows(directory / "data/participants.tsv", [["participant_id", "group"], *rows], "\t")


def assert_reads_correlations(checked, excluded_ids=()):
    assert excluded_ids or not checked.study.issues
    dataset = checked.cohort.dataset
    assert list(dataset.sources) == IDS
    assert [participant.label for participant in checked.cohort.participants] == [1, 0] * 6
    for source, expected in zip(dataset.sources.values(), CORRELATIONS, strict=True):
        if source.id not in excluded_ids:
            (series,) = read_participant(source, dataset.layouts)[1].values()
            np.testing.assert_allclose(series.low, expected, atol=1e-3)
    assert all(
        layout.description and layout.description in checked.text for layout in dataset.layouts.values()
    )


@pytest.mark.parametrize(
    ("template", "write_file", "expected_key"),
    [
        ("series/{}_timeseries.tsv.gz", write_series, "timeseries"),
        (
            "series/{}.tsv",
            lambda path, series: write_series(path, np.insert(series, [5, 9, 9], 0, axis=0)),
            "timeseries",
        ),
        ("results/preprocessing/ROI_{}_Condition000.mat", write_conn_series, "timeseries"),
        (
            "results/firstlevel/SBC_01/resultsROI_{}_Condition001.mat",
            lambda path, series: write_conn_results(path, np.corrcoef(series.T)),
            "matrices",
        ),
        ("fc/{}_000.netcc", lambda path, series: write_netcc(path, np.corrcoef(series.T)), "matrices"),
        ("fc/{}.txt", lambda path, series: np.savetxt(path, np.triu(np.corrcoef(series.T))), "matrices"),
        ("fc/{}.txt", lambda path, series: np.savetxt(path, apply_fisher(np.corrcoef(series.T))), "matrices"),
        (
            "fc/{}.npy",
            lambda path, series: np.save(path, np.corrcoef(series.T)[np.triu_indices(12, 1)]),
            "matrices",
        ),
    ],
    ids=["gzip", "zeroed volumes", "conn series", "conn results", "netcc", "triangle", "fisher z", "edges"],
)
def test_draft_reads_the_correlations_back(tmp_path, template, write_file, expected_key):
    write_study(tmp_path, template, write_file)
    result = run_init(tmp_path, "data")
    assert list(result.settings[expected_key].values()) == [f"data/{template.format('{id}')}"]
    assert "To complete" not in result.stdout
    assert_reads_correlations(result.checked)


@pytest.mark.parametrize(
    ("template", "write_file", "expected_code", "answer"),
    [
        (
            "fc/{}_precision.tsv",
            lambda path, series: np.savetxt(path, np.linalg.inv(np.cov(series.T))),
            "ambiguous-measure",
            {"matrix_values": "precision"},
        ),
        ("series/{}.mat", write_matlab_73, "ambiguous-orientation", {"rows": "time"}),
    ],
)
def test_open_question_is_asked_by_init_and_check(
    tmp_path, monkeypatch, template, write_file, expected_code, answer
):
    write_study(tmp_path, template, write_file)
    result = run_init(tmp_path, "data")
    assert result.stdout.count("To complete") == len(result.checked.study.issues) == 1
    assert_issue(result.checked.study.issues, expected_code, *answer)
    assert f"`{next(iter(answer))}" in result.stdout.partition("To complete")[2]
    monkeypatch.chdir(tmp_path)
    assert_reads_correlations(run_check(tmp_path, result.settings | answer))


def test_first_file_does_not_decide_how_the_others_are_read(tmp_path):
    write_study(tmp_path, "fc/{}.txt", lambda path, series: np.savetxt(path, np.corrcoef(series.T)))
    np.savetxt(tmp_path / f"data/fc/{IDS[0]}.txt", SERIES[0])
    np.savetxt(tmp_path / f"data/fc/{IDS[1]}.txt", CORRELATIONS[1] + np.diag([np.inf, *[0] * 11]))
    checked = run_init(tmp_path, "data").checked
    assert f"left out: {IDS[0]}: " in checked.text
    assert_reads_correlations(checked, excluded_ids=IDS[:1])


def test_conn_series_before_denoising_are_skipped(tmp_path):
    write_study(tmp_path, "results/preprocessing/ROI_{}_Condition000.mat", write_conn_series)
    write_study(
        tmp_path, "data/ROI_{}_Session001.mat", lambda path, series: write_conn_series(path, series**2)
    )
    assert_reads_correlations(run_init(tmp_path, "data").checked)


@pytest.mark.parametrize(
    ("filename", "options"),
    [
        ("all_mats.mat", []),
        ("rest_1_mats.mat", []),
        ("all_mats.mat", ["--participants", "data/participants.tsv"]),
    ],
)
def test_stack_follows_the_participants_table(tmp_path, filename, options):
    write_participants(tmp_path)
    savemat(tmp_path / "data" / filename, {"all_mats": np.dstack(CORRELATIONS)})
    assert_reads_correlations(run_init(tmp_path, "data", *options).checked)


def test_stack_with_ids_is_joined_by_them(tmp_path):
    write_participants(tmp_path)
    savemat(
        tmp_path / "data/mats.mat",
        {"mats": np.dstack(CORRELATIONS[::-1]), "subjects": create_cell_array(IDS[::-1])},
    )
    assert_reads_correlations(run_init(tmp_path, "data").checked)


def test_list_beside_a_stack_is_drafted_as_stack_ids(tmp_path):
    write_participants(tmp_path)
    np.save(tmp_path / "data/mats.npy", CORRELATIONS[::-1])
    (tmp_path / "data/order.txt").write_text("\n".join(IDS[::-1]))
    result = run_init(tmp_path, "data")
    assert result.settings["stack_ids"] == "data/order.txt"
    assert_reads_correlations(result.checked)


def test_stack_with_file_names_is_joined_by_the_ids_in_them(tmp_path):
    write_participants(tmp_path)
    names = create_cell_array([f"{participant_id}_rest_matrix.txt" for participant_id in IDS[::-1]])
    savemat(tmp_path / "data/mats.mat", {"mats": np.dstack(CORRELATIONS[::-1]), "files": names})
    result = run_init(tmp_path, "data")
    assert "participants" in result.settings
    assert_reads_correlations(result.checked)


def test_table_of_flattened_matrices_is_a_stack(tmp_path):
    write_participants(tmp_path)
    np.savetxt(tmp_path / "data/netmats1.txt", CORRELATIONS.reshape(len(IDS), -1))
    assert_reads_correlations(run_init(tmp_path, "data").checked)


def test_order_of_a_stack_is_asked_for_if_the_table_is_unsorted(tmp_path):
    write_participants(tmp_path, IDS[::-1])
    savemat(tmp_path / "data/all_mats.mat", {"all_mats": np.dstack(CORRELATIONS)})
    result = run_init(tmp_path, "data")
    assert "`stack_ids`" in result.stdout.partition("To complete")[2]
    assert_issue(result.checked.study.issues, "ambiguous-stack-order", "all_mats.mat")


def test_participants_3d_arrays_are_not_a_stack_of_participants(tmp_path):
    write_study(tmp_path, "fc/{}.npy", lambda path, series: np.save(path, CORRELATIONS))
    with raises_issue("no-data-files", f"{IDS[0]}.npy and 11 more", "(12, 12, 12)"):
        run_init(tmp_path, "data")


def test_single_series_file_is_not_a_stack_of_edge_vectors(tmp_path):
    write_series(
        tmp_path / "data/s01.tsv", simulate_signals(0, volumes=120)
    )  # as many as 16 regions have edges
    assert run_init(tmp_path, "data").settings == {"timeseries": {"atlas": "data/{id}.tsv"}}


def test_table_of_edge_vectors_is_a_stack(tmp_path):
    write_participants(tmp_path)
    np.save(tmp_path / "data/edges.npy", CORRELATIONS[:, *np.triu_indices(12, 1)])
    assert_reads_correlations(run_init(tmp_path, "data").checked)


def test_unnumbered_first_run_of_xcpd_is_used(tmp_path):
    for seed, name in enumerate(("sub-01_task-rest", "sub-01_task-rest_run-2")):
        write_xcpd(tmp_path / "data", name, seed=seed)
    assert "sub-01: 2 runs and 160 volumes" in run_init(tmp_path, "data").checked.text


def test_flat_fmriprep_directory_without_sidecars_goes_from_init_to_connectivity(tmp_path):
    study = FmriprepStudy(tmp_path).write_files()
    for participant_id in ("sub-a1", "sub-a2"):
        prefix = f"{participant_id}_task-film"
        image = tmp_path / f"data/{prefix}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"
        write_nifti(image, study.data, repetition_time=1)
        study.confounds.copy(tmp_path / f"data/{prefix}_desc-confounds_regressors.tsv")
    write_rows(
        tmp_path / "data/participants.tsv", [["participant_id", "Age"], ["sub-a1", 5], ["sub-a2", 31]], "\t"
    )
    result = run_init(tmp_path, "data", "--atlas", study.atlas.name)
    assert "`repetition_time`" in result.stdout.partition("To complete")[2]
    assert_issue(result.checked.study.issues, "missing-repetition-time", "`repetition_time`")
    path = tmp_path / "study.yaml"
    config = yaml.safe_load(path.read_text().replace("# repetition_time: SECONDS", "repetition_time: 2"))
    with chdir(tmp_path):
        assert not run_check(tmp_path, config["cohorts"]["data"]).study.issues
    run_workflow(tmp_path, config, "connectivity")
    assert len(list((tmp_path / "results").rglob("sub-a?.npz"))) == 4  # series and matrices
