import hashlib

import pytest

from connembed.config.loader import load_config
from connembed.datasets import abide
from connembed.datasets.download import Download, fetch_files
from connembed.planning.study_plan import StudyPlan
from connembed.runtime.data_provider import LocalDataProvider
from connembed.storage.paths import OutputPaths
from helpers.errors import raises_issue
from helpers.loopback_server import LOGIN_PAGE, serve_files
from helpers.studies import simulate_signals, write_series

CONTENT = b"0123456789" * 1000


@pytest.fixture
def server(monkeypatch):
    with serve_files(monkeypatch) as loopback:
        loopback.files["/whole"] = CONTENT
        yield loopback


def test_a_file_is_fetched_once_and_others_may_read_it(server, tmp_path):
    for _ in range(2):
        fetch_files(
            [Download(f"{server.url}/whole", tmp_path / "a/file", hashlib.sha256(CONTENT).hexdigest())]
        )
    assert (tmp_path / "a/file").read_bytes() == CONTENT
    assert server.requests == ["/whole"]
    (tmp_path / "plain").touch()
    assert (tmp_path / "a/file").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("fault", [503, 429, "truncated", pytest.param(LOGIN_PAGE, id="page")])
def test_one_fault_among_many_downloads_is_retried(server, tmp_path, fault):
    server.files.update({f"/{k}": b"%d" % k for k in range(20)})
    server.faults["/7"], server.files["/7"] = [fault], CONTENT
    fetch_files(Download(f"{server.url}/{k}", tmp_path / str(k)) for k in range(20))
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        str(k): server.files[f"/{k}"] for k in range(20)
    }
    assert len(server.requests) == 21


@pytest.mark.parametrize(
    ("fault", "checksum", "expected_reason", "request_count"),
    [
        ("truncated", None, "IncompleteRead", 4),
        (404, None, "404", 1),
        (503, None, "503", 4),
        (LOGIN_PAGE, None, "a web page", 4),
        (b"", None, "empty", 4),
        (CONTENT, "0" * 64, "SHA256", 4),
    ],
    ids=range(6),
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(
    server, tmp_path, fault, checksum, expected_reason, request_count
):
    server.faults["/whole"] = [fault] * 9
    with raises_issue("download-failed", f"{server.url}/whole", tmp_path / "file", expected_reason):
        fetch_files([Download(f"{server.url}/whole", tmp_path / "file", checksum)])
    assert not list(tmp_path.iterdir())
    assert len(server.requests) == request_count


def test_a_mirror_replaces_a_failing_url(server, tmp_path):
    fetch_files([Download(f"{server.url}/gone", tmp_path / "file", mirrors=(f"{server.url}/whole",))])
    assert (tmp_path / "file").read_bytes() == CONTENT


def test_abide_fetches_only_the_selected_participants_and_nothing_in_a_dry_run(server, tmp_path, monkeypatch):
    url, files, _, requests = server
    monkeypatch.setattr(abide, "BASE_URL", url)
    raters = ",".join(abide.ACCEPTED_RATINGS)
    rows = ["UM_1_01,UM_1,1", "UM_2_02,UM_2,2", "no_filename,UM_1,1", "NYU_03,NYU,2"]
    files[f"/{abide.PHENOTYPES_FILENAME}"] = "\n".join(
        [
            f"FILE_ID,SITE_ID,DX_GROUP,AGE_AT_SCAN,SEX,func_mean_fd,{raters}",
            *(f"{r},9,1,0.1{',OK' * 5}" for r in rows),
        ]
    ).encode()
    write_series(tmp_path / "series", simulate_signals(0))
    for participant in ("UM_1_01", "UM_2_02"):
        for atlas, strategy in (("cc200", "filt_global"), ("ho", "filt_noglobal")):
            path = f"/Outputs/cpac/{strategy}/rois_{atlas}/{participant}_rois_{atlas}.1D"
            files[path] = (tmp_path / "series").read_bytes()
    config = {"data_dir": str(tmp_path), "cohorts": {"um": {"dataset": "abide", "keep": {"site": ["UM"]}}}}

    def plan_study(may_download):
        study = StudyPlan(
            load_config(config),
            OutputPaths(str(tmp_path / "results")),
            LocalDataProvider(lambda: may_download),
        )
        study.select_targets(["timeseries"])
        return study

    assert plan_study(False).issues[0].code == "download-required" and not requests
    study = plan_study(True)
    assert not study.issues
    assert [(p.id, p.label) for p in study.samples["um"].participants] == [("UM_1_01", 1), ("UM_2_02", 0)]
    assert (tmp_path / "ABIDE_pcp/cpac/filt_global/UM_1_01_rois_cc200.1D").exists()
    assert len(requests) == 5
    assert not plan_study(True).issues and len(requests) == 5
