"""`connembed init` says why it skipped each file and directory."""

import numpy as np

from connembed.scaffold.skipped_files import MAX_REASON_COUNT, SkippedFiles
from helpers.errors import raises_issue
from helpers.imaging_studies import FmriprepStudy, create_bids_files
from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init


def write_series_files(directory, template="sub-{}.tsv"):
    for seed in range(3):
        write_series(directory / template.format(seed), simulate_signals(seed, volumes=12, regions=5))


def get_skipped_reasons(stdout):
    return dict(
        line.removeprefix("Skipped ").split(": ", 1) for line in stdout.splitlines() if "Skipped" in line
    )


def test_each_reason_gets_one_line(tmp_path):
    directory = tmp_path / "data"
    write_series_files(directory)
    write_series_files(directory, "sub-{}_confounds.tsv")
    write_series_files(directory / "old", ".connembed/sub-{}.tsv")
    np.savetxt(directory / "sub-1_fc.txt", np.corrcoef(simulate_signals(0).T))
    (directory / "sub-1_broken.txt").write_text("text")
    (directory / "notes.txt").write_text("text")
    for number in range(2000):
        (directory / f"{number:04}.dcm").touch()
    result = run_init(tmp_path, "data")
    assert [row.id for row in result.checked.cohort.participants] == ["sub-0", "sub-1", "sub-2"]
    reasons = get_skipped_reasons(result.stdout)
    expected_words = {
        "data/0000.dcm and 1,999 more": "format",
        "data/sub-0_confounds.tsv and 2 more": "confounds",
        "data/old/": "output directory",
        "data/sub-1_fc.txt": "matrices",
        "data/sub-1_broken.txt": "plain numbers",
        "data/notes.txt": "participant id",
    }
    assert reasons.keys() == expected_words.keys()
    for path, word in expected_words.items():
        assert word in reasons[path]


def test_number_of_lines_is_limited(tmp_path):
    skipped = SkippedFiles(tmp_path)
    for number in range(100):
        skipped.add_paths([str(number)], f"reason {number}")
    assert len(skipped.format_summary()) == MAX_REASON_COUNT + 1


def test_error_gives_the_reasons_and_its_hint_selects_the_files(tmp_path):
    write_series_files(tmp_path / "data", "sub-{}_nuisance-removed.tsv")
    with raises_issue("no-data-files", "sub-0_nuisance-removed.tsv and 2 more", "--only"):
        run_init(tmp_path, "data")
    assert len(run_init(tmp_path, "data", "--only", "nuisance").checked.cohort.participants) == 3


def test_linked_directory_is_read_and_a_loop_is_skipped(tmp_path):
    write_series_files(tmp_path / "elsewhere")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/series").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/loop").symlink_to(tmp_path)
    result = run_init(tmp_path, "data")
    assert result.settings["timeseries"] == {"atlas": "data/series/{id}.tsv"}
    assert get_skipped_reasons(result.stdout).keys() == {"data/loop/"}


def test_skipped_images_and_subdirectories_are_reported(tmp_path):
    study = FmriprepStudy(tmp_path).write_files()
    other_task, native_run = (
        study.image.name.replace("task-rest", "task-faces"),
        "sub-02_task-rest_space-T1w_desc-preproc_bold.nii.gz",
    )
    create_bids_files(tmp_path / "fmriprep", other_task, native_run, "sourcedata/README")
    reasons = get_skipped_reasons(run_init(tmp_path, "fmriprep", "--atlas", study.atlas.name).stdout)
    assert len(reasons) == 3 and "fmriprep/sourcedata/" in reasons
    assert "`filters`" in reasons[f"fmriprep/sub-01/func/{other_task}"]
    assert "space" in reasons[f"fmriprep/sub-02/func/{native_run}"]
