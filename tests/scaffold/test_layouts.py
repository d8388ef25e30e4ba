"""`connembed init` on the directory layouts of tools and labs: each participant must get the right files."""

import io
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy.io import savemat

from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init, write_rows

PARTICIPANT_COUNT = 6
XCPD = "xcpd/sub-0{n}/func/sub-0{n}_task-"
CPAC = "output/pipeline_a/sub-{n}/ses-1/func/sub-{n}_ses-1_task-rest_run-1_atlas-"
HALFPIPE = "halfpipe/sub-0{n}/func/task-rest/sub-0{n}_task-rest_feature-corrMatrix_atlas-toy_"
ATHENA = "Site{site}/001000{n}/{filter}nwmrda001000{n}_session_1_rest_{run}_aal_TCs.1D"
OLD_CPAC = "sub-{n}_ses-1/roi_timeseries/_scan_rest_run-{run}/_selector_{strategy}/_mask_CC200/roi_stats.csv"


class DirectoryLayout(NamedTuple):
    """The id in the table, one participant's files by atlas, and the files that must be skipped."""

    id: str
    expected_files: dict[str, list[str]]
    skipped_files: tuple[str, ...] = ()


def expand_placeholder(name, **placeholders):
    """Return `name` once for each value of one placeholder."""
    ((key, values),) = placeholders.items()
    return [name.replace(f"{{{key}}}", str(value)) for value in values]


LAYOUTS = {
    "flat": DirectoryLayout("s{n:02}", {"atlas": ["s{n:02}.1D"]}),
    "bare numbers": DirectoryLayout("{n}", {"atlas": ["{n}.csv"]}),
    "hyphens": DirectoryLayout("{n:03}", {"atlas": ["ts-{n:03}-clean.csv"]}),
    "ids named like scans": DirectoryLayout("scan{n}", {"atlas": ["scan{n}.csv"]}),
    "abide": DirectoryLayout(
        "NYU_00509{n:02}",
        {"cc200": ["a/NYU_00509{n:02}_rois_cc200.1D"], "ho": ["b/NYU_00509{n:02}_rois_ho.1D"]},
    ),
    "abide in two strategies": DirectoryLayout(
        "509{n:02}",
        {atlas: [f"filt_global/rois_{atlas}/NYU_00509{{n:02}}_rois_{atlas}.1D"] for atlas in ("aal", "ez")},
        tuple(f"filt_noglobal/rois_{atlas}/NYU_00509{{n:02}}_rois_{atlas}.1D" for atlas in ("aal", "ez")),
    ),
    "sites in the ids": DirectoryLayout("Site{site}_00{n:02}", {"aal": ["Site{site}_00{n:02}_rois_aal.1D"]}),
    "sites in the names alone": DirectoryLayout("5{n:02}", {"aal": ["Site{site}_1_005{n:02}_rois_aal.1D"]}),
    "directory per participant": DirectoryLayout(
        "p{n}", {"atlas": ["p{n}/series.tsv"]}, ("p{n}/motion.txt",)
    ),
    "directory per atlas": DirectoryLayout("p{n}", {"aal": ["aal/p{n}.tsv"], "cc200": ["cc200/p{n}.tsv"]}),
    "directory per site": DirectoryLayout("p{n}", {"atlas": ["site{site}/p{n}.tsv"]}),
    "directory per run": DirectoryLayout(
        "p{n}", {"atlas": expand_placeholder("run{run}/p{n}.tsv", run=(1, 2))}
    ),
    "directory per session": DirectoryLayout(
        "{n}", {"atlas": expand_placeholder("{n}/session_{s}/rest_1/ts.tsv", s=(1, 2))}
    ),
    "atlases of one size": DirectoryLayout(
        "p{n}", {"aal": ["p{n}/timeseries_aal.csv"], "ho": ["p{n}/timeseries_ho.csv"]}
    ),
    "one atlas in two sizes": DirectoryLayout(
        "p{n}", {"schaefer-100": ["p{n}_schaefer_100.csv"], "schaefer-200": ["p{n}_schaefer_200.csv"]}
    ),
    "unknown words": DirectoryLayout("p{n}", {"atlas": ["p{n}_clean.csv"]}, ("p{n}_raw.csv",)),
    "tasks by name": DirectoryLayout(
        "p{n}",
        {"aal": ["p{n}_rest_aal.csv"], "ho": ["p{n}_rest_ho.csv"]},
        ("p{n}_nback_aal.csv", "p{n}_nback_ho.csv", "p{n}_nback_power.csv"),
    ),
    "runs beside a strategy": DirectoryLayout(
        "p{n}",
        {"atlas": expand_placeholder("p{n}_run_{r}.csv", r=(1, 2))},
        tuple(expand_placeholder("p{n}_run_{r}_gsr.csv", r=(1, 2))),
    ),
    "numbered runs": DirectoryLayout("p0{n}", {"atlas": expand_placeholder("p0{n}_{r}.csv", r=(1, 2))}),
    "dates": DirectoryLayout("p{n}", {"atlas": ["p{n}_2020010{n}.csv"]}),
    "hcp": DirectoryLayout(
        "10030{n}", {"atlas": expand_placeholder("10030{n}/rfMRI_{run}_ts.txt", run=("REST1_LR", "REST2_RL"))}
    ),
    "adhd-200": DirectoryLayout(
        "1000{n}",
        {"aal": expand_placeholder(ATHENA.replace("{filter}", "sf"), run=(1, 2))},
        tuple(expand_placeholder(ATHENA.replace("{filter}", "s"), run=(1, 2))),
    ),
    "nda": DirectoryLayout("NDAR_INV{n}AB{n}C", {"atlas": ["ts/sub-NDARINV{n}AB{n}C_timeseries.tsv"]}),
    "adni": DirectoryLayout("00{site}_S_04{n}3", {"atlas": ["sub-00{site}S04{n}3_timeseries.tsv"]}),
    "3dNetCorr": DirectoryLayout("s{n}", {"atlas": ["s{n}_000.netts"]}, ("s{n}_001.netts",)),
    "dpabi": DirectoryLayout(
        "Sub_00{n}",
        {"atlas": ["ROISignals_FunImgARCWF/ROISignals_Sub_00{n}.txt"]},
        (
            *expand_placeholder(
                "ROISignals_FunImgARCWF/{kind}_Sub_00{n}.txt",
                kind=("ROICorrelation", "ROICorrelation_FisherZ"),
            ),
            "ROISignals_FunImgARCWF/ROISignals_Sub_00{n}.mat",
            "ROISignals_FunImgARCWF/ROI_OrderKey_Sub_00{n}.tsv",
            "RealignParameter/Sub_00{n}/rp_arest.txt",
        ),
    ),
    "rest-meta-mdd": DirectoryLayout(
        "S{site}-1-000{n}", {"atlas": ["ROISignals/ROISignals_S{site}-1-000{n}.mat"]}
    ),
    "xcp-d runs": DirectoryLayout(
        "sub-0{n}",
        {"Gordon": expand_placeholder(XCPD + "rest_run-{r}_seg-Gordon_stat-mean_timeseries.tsv", r=(1, 2))},
        (
            XCPD + "movieDM_run-1_seg-Gordon_stat-mean_timeseries.tsv",
            XCPD + "restEyesOpen_run-1_seg-Gordon_stat-mean_timeseries.tsv",
            XCPD + "rest_run-1_seg-Gordon_stat-pearsoncorrelation_relmat.tsv",
            XCPD + "rest_run-1_motion.tsv",
        ),
    ),
    "giga_connectome": DirectoryLayout(
        "sub-{n}",
        {
            "MIST7": expand_placeholder(
                "sub-{n}/ses-{s}/func/sub-{n}_ses-{s}_task-rest_run-{s}_seg-MIST7_desc-A_ts.tsv", s=(1, 2)
            )
        },
        (
            "sub-{n}/ses-1/func/sub-{n}_ses-1_task-rest_run-1_seg-MIST7_desc-B_ts.tsv",
            "sub-{n}/ses-1/func/sub-{n}_ses-1_task-faces_run-1_seg-MIST7_desc-A_ts.tsv",
        ),
    ),
    "c-pac": DirectoryLayout(
        "sub-{n}",
        {atlas: [f"{CPAC}{atlas}_reg-36P_desc-Mean_timeseries.1D"] for atlas in ("AAL", "CC200")},
        (
            *expand_placeholder(
                CPAC + "{atlas}_reg-aCompCor_desc-Mean_timeseries.1D", atlas=("AAL", "CC200", "Yeo")
            ),
            CPAC + "AAL_reg-36P_desc-PearsonNilearn_correlations.tsv",
        ),
    ),
    "c-pac before BIDS": DirectoryLayout(
        "sub-{n}",
        {"CC200": expand_placeholder(OLD_CPAC.replace("{strategy}", "CSF-2mmE_G-M"), run=(1, 2))},
        tuple(expand_placeholder(OLD_CPAC.replace("{strategy}", "CSF-2mmE_M-SDB"), run=(1, 2))),
    ),
    "halfpipe": DirectoryLayout(
        "0{n}",
        {"toy": [HALFPIPE + "timeseries.tsv"]},
        tuple(expand_placeholder(HALFPIPE + "desc-{kind}_matrix.tsv", kind=("correlation", "covariance"))),
    ),
    "matrices alone": DirectoryLayout(
        "sub-0{n}",
        {"toy": [HALFPIPE + "desc-correlation_matrix.tsv"]},
        (HALFPIPE + "desc-covariance_matrix.tsv", HALFPIPE + "desc-Partial_correlation_matrix.tsv"),
    ),
}


@cache
def build_content(seed, suffix, regions, is_matrix, has_header):
    values, file = simulate_signals(seed, volumes=20, regions=regions), io.BytesIO()
    if is_matrix:
        values = np.corrcoef(values.T)
    if suffix == ".mat":
        savemat(file, {"ROISignals": values})
    else:
        header = "\t".join(f"#{region + 1}" for region in range(regions)) if has_header else ""
        np.savetxt(file, values.T if suffix == ".netts" else values, "%.4f", "\t", header=header, comments="")
    return file.getvalue()


def write_data_file(path, seed):
    """Write series or a matrix, with a header unless the tool that uses such a name writes none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    is_matrix = "orrelation" in path.name or "covariance" in path.name
    is_headerless = path.suffix == ".netts" or "ROISignals" in path.name or "feature-" in path.name
    path.write_bytes(
        build_content(seed, path.suffix, 8 if "_200." in path.name else 6, is_matrix, not is_headerless)
    )


def write_layout(data, layout):
    """Write all files, and return those that each participant must get."""
    expected = []
    names = [*(name for names in layout.expected_files.values() for name in names), *layout.skipped_files]
    for n in range(1, PARTICIPANT_COUNT + 1):
        paths = {name: data / name.format(n=n, site=n % 3) for name in names}
        for seed, path in enumerate(paths.values()):
            write_data_file(path, 10 * n + seed)
        expected.append(
            {
                atlas: [str(paths[name]) for name in atlas_files]
                for atlas, atlas_files in layout.expected_files.items()
            }
        )
    return expected


def get_participant_files(result):
    cohort = result.checked.cohort
    assert len(cohort.participants) == PARTICIPANT_COUNT, result.settings
    return [source.files for source in cohort.dataset.sources.values()]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_table_ids_select_the_expected_files(tmp_path, layout):
    expected = write_layout(tmp_path / "study" / "my data", layout)
    rows = [[layout.id.format(n=n, site=n % 3), n, "AB"[n % 2]] for n in range(1, PARTICIPANT_COUNT + 1)]
    write_rows(tmp_path / "study" / "people.csv", [["Subject", "Age", "Diagnosis"], *rows])
    result = run_init(tmp_path / "study", "my data")
    assert not result.checked.study.issues
    assert not result.checked.cohort.exclusions
    ages = [int(participant.age) for participant in result.checked.cohort.participants]
    assert get_participant_files(result) == [expected[age - 1] for age in ages]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_guessed_ids_select_the_expected_files(tmp_path, layout):
    expected = write_layout(tmp_path / "study" / "data", layout)
    result = run_init(tmp_path / "study", "data")
    assert not result.checked.study.issues
    assert sorted(get_participant_files(result), key=str) == sorted(expected, key=str)


def test_alternative_strategy_is_reported_and_selectable(tmp_path):
    write_layout(tmp_path / "data", LAYOUTS["c-pac"])
    assert (
        "reg-aCompCor_desc-Mean_timeseries.1D and 17 more: another task, strategy"
        in run_init(tmp_path, "data").stdout
    )
    files = run_init(tmp_path, "data", "--only", "aCompCor", "Yeo", output="b.yaml").files
    assert files == {"Yeo": ["sub-1_ses-1_task-rest_run-1_atlas-Yeo_reg-aCompCor_desc-Mean_timeseries.1D"]}


def test_task_of_few_participants_is_reported(tmp_path):
    for n, task in ((1, "movie"), (1, "rest"), (2, "rest")):
        write_data_file(tmp_path / (XCPD.format(n=n) + f"{task}_atlas-4S_timeseries.tsv"), n)
    result = run_init(tmp_path, "xcpd")
    assert result.files == {"4S": ["sub-01_task-rest_atlas-4S_timeseries.tsv"]}
    assert "Skipped xcpd/sub-01/func/sub-01_task-movie_atlas-4S_timeseries.tsv: another task" in result.stdout


def test_concatenated_runs_are_not_read_twice(tmp_path):
    for n in (1, 2):
        runs = {"_run-01": simulate_signals(n, volumes=12), "_run-02": simulate_signals(n + 2, volumes=12)}
        for run, values in (runs | {"": np.vstack(list(runs.values()))}).items():
            write_series(
                Path(tmp_path, XCPD.format(n=n) + f"rest{run}_atlas-4S_stat-mean_timeseries.tsv"), values
            )
    assert "sub-01, sub-02: 2 runs and 24 volumes a person" in run_init(tmp_path, "xcpd").checked.text


def test_table_of_scans_keeps_scans_separate(tmp_path):
    ids = [f"sub-0{n}_dir-{direction}" for n in (1, 2) for direction in ("AP", "PA")]
    for seed, identifier in enumerate(ids):
        write_data_file(tmp_path / "data" / f"{identifier}_timeseries.tsv", seed)
    write_rows(tmp_path / "participants.csv", [["participant_id", "group"], *zip(ids, "AABB", strict=True)])
    result = run_init(tmp_path, "data")
    assert result.settings["timeseries"] == {"atlas": "data/{id}_timeseries.tsv"}
    assert list(result.checked.cohort.dataset.sources) == ids
