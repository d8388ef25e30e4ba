"""connembed removes and replaces only what it wrote, for this study."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from connembed.runtime.output_guard import find_link_conflicts, scan_output_directory
from connembed.storage.formats import read_tsv, write_text
from connembed.storage.manifest import open_manifest, remove_stale_outputs
from helpers.errors import assert_issue, raises_issue
from helpers.studies import run_workflow, write_study

QUICK_SETTINGS = {"methods": ["pearson-ridge"], "schemes": ["kfold"]}
RELATIVE_PATHS = {"participants": "participants.tsv", "timeseries": {"toy": "rois/{id}.1D"}}
USER_FILES = [
    "tables/demographics.tsv",
    "tables/demographics.tex",
    "old/.part-1",
    "cohorts/toy/timeseries/toy/x.npz",
]


def read_result_files(directory):
    return {file: file.read_bytes() for file in directory.glob("results/[!.]*/**/*.*")}


@pytest.fixture(scope="module")
def finished_study(tmp_path_factory):
    """A study that was run into a directory with files of the user's own."""
    directory = tmp_path_factory.mktemp("owned")
    for name in USER_FILES:
        (directory / "results" / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / "results" / name).write_text("mine")
    cohort = write_study(directory) | QUICK_SETTINGS | RELATIVE_PATHS
    run_workflow(directory, {"cohorts": {"toy": cohort}}, "diagnosis", cores=2)
    return directory, cohort


@pytest.fixture
def study(finished_study, tmp_path):
    return shutil.copytree(finished_study[0], tmp_path / "study"), finished_study[1]


def test_a_users_own_files_are_left_alone(finished_study):
    assert all((finished_study[0] / "results" / name).read_text() == "mine" for name in USER_FILES)


@pytest.mark.parametrize(
    ("name", "cause"), [("report.html", "did not write"), ("tables/diagnosis.tsv", "was changed after")]
)
def test_a_foreign_file_at_an_output_path_stops_the_run_first(study, name, cause):
    directory, cohort = study
    (directory / "results" / name).write_text("mine")
    before = read_result_files(directory)
    output = run_workflow(directory, {"cohorts": {"toy": cohort | {"folds": 4}}}, succeeds=False)
    assert name in output and cause in output and "Traceback" not in output
    assert read_result_files(directory) == before and (directory / "results" / name).read_text() == "mine"


def test_an_input_where_results_go_is_refused(tmp_path):
    cohort = write_study(tmp_path) | {"participants": "cohorts/my/people.tsv"}
    (tmp_path / "cohorts/my").mkdir(parents=True)
    table = (tmp_path / "participants.tsv").rename(tmp_path / cohort["participants"])
    before = table.read_text()
    assert "is an input" in run_workflow(tmp_path, {"outdir": ".", "cohorts": {"my": cohort}}, succeeds=False)
    assert table.read_text() == before


@pytest.mark.parametrize("name", ["toy", "other"])
def test_another_studys_directory_is_refused(study, name):
    directory, _ = study
    other = directory / "other"
    config = {
        "outdir": str(directory / "results"),
        "cohorts": {name: write_study(other, first=100) | QUICK_SETTINGS},
    }
    before = read_result_files(directory)
    assert "an `outdir` of its own" in run_workflow(other, config, succeeds=False)
    assert read_result_files(directory) == before


def test_a_renamed_cohorts_old_model_is_listed_kept_and_not_applied(study):
    directory, cohort = study
    cohorts = {"renamed": cohort | {"positive": "control"}, "new": RELATIVE_PATHS}
    assert "Left over from an earlier config, and not in the report: cohorts/toy" in run_workflow(
        directory, {"cohorts": {"renamed": cohorts["renamed"]}}, "connectivity"
    )
    assert (directory / "results/cohorts/toy/model/weights.npz").exists()
    predict = {"clinic": {"model": "results/cohorts/toy/model", "cohort": "new"}}
    assert "is left over" in run_workflow(
        directory, {"cohorts": cohorts, "predict": predict}, "predict", succeeds=False
    )


def test_a_linked_directory_with_a_users_file_is_refused_and_an_empty_one_is_used(tmp_path):
    config = {"cohorts": {"toy": write_study(tmp_path, 4)}}
    notes = tmp_path / "elsewhere/notes.tsv"
    notes.parent.mkdir()
    notes.write_text("mine")
    (tmp_path / "results/cohorts").mkdir(parents=True)
    (tmp_path / "results/cohorts/toy").symlink_to(notes.parent)
    target = "cohorts/toy/people.tsv"
    assert "cohorts/toy/notes.tsv" in run_workflow(tmp_path, config, target, succeeds=False)
    assert notes.read_text() == "mine"
    notes.unlink()
    run_workflow(tmp_path, config, target)
    assert len(read_tsv(notes.with_name("people.tsv"))) == 4
    assert "Nothing to be done" in run_workflow(tmp_path, config, target)


@pytest.mark.parametrize("output", ["cohorts/toy/notes.tsv", "logs/svm/toy.log", "report.html"])
@pytest.mark.parametrize("was_written", [False, True])
def test_a_link_at_any_depth_does_not_hide_a_users_file(tmp_path, output, was_written):
    for index, link in enumerate([Path(output), *Path(output).parents[:-1]]):
        directory, user_directory = tmp_path / f"results-{index}", tmp_path / f"user-{index}"
        manifest = open_manifest(directory)
        (directory / output).parent.mkdir(parents=True, exist_ok=True)
        if was_written:
            write_text(directory / output, "ours")
            if output.endswith(".log"):
                manifest.record_file(output, None)
            manifest.compact_journals(after_run=True)
        (directory / output).unlink(missing_ok=True)
        shutil.rmtree(directory / link, ignore_errors=True)
        (user_directory / output).parent.mkdir(parents=True)
        (user_directory / output).write_text("the user's")
        (directory / link).symlink_to(user_directory / link)

        owned_files, issues = scan_output_directory(manifest, output.__eq__)

        assert owned_files == []
        assert_issue(issues, "foreign-file", output)
        with raises_issue("foreign-file", output):
            write_text(directory / output, "new")
        remove_stale_outputs([directory / output])
        assert (directory / output).read_text() == "the user's"


def test_cyclic_and_dangling_links_are_listed_once(tmp_path):
    manifest = open_manifest(tmp_path)
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/loop").symlink_to(tmp_path / "tables")
    (tmp_path / "tables/self").symlink_to("self")
    (tmp_path / "report.html").symlink_to("absent")
    assert sorted(manifest.list_files()) == ["report.html", "tables/loop", "tables/self"]


def test_outputs_behind_an_alias_or_a_dangling_link_are_refused(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").symlink_to("a")
    (tmp_path / "c").symlink_to("absent")
    a, b, c = (str(tmp_path / name / "model/model.json") for name in "abc")
    assert list(find_link_conflicts([b])) == []
    assert_issue(list(find_link_conflicts([a, b])), "aliased-directory", tmp_path / "b")
    assert_issue(list(find_link_conflicts([c])), "not-a-directory", tmp_path / "c")


def test_a_file_that_another_process_saves_in_the_directory_stays_foreign(tmp_path):
    manifest, path = open_manifest(tmp_path), tmp_path / "cohorts/toy/model/model.json"
    script = f"from {write_text.__module__} import write_text; write_text({str(path)!r}, 'mine')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert path.exists() and not manifest.find_version(manifest.get_name(path))
