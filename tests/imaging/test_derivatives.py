"""Writing BIDS derivatives."""

from connembed.imaging.derivatives import remove_unplanned_series
from connembed.storage.formats import write_text
from connembed.storage.manifest import open_manifest


def test_only_the_series_of_unplanned_runs_are_deleted(tmp_path):
    endings = ("seg-a_desc-denoised_timeseries.tsv", "desc-quality_bold.png", "desc-confounds_timeseries.tsv")
    names = [f"sub-01_run-{run}_{ending}" for run in (1, 2) for ending in endings]
    directory, foreign = tmp_path / "cohorts/a/derivatives", "sub-09_desc-quality_bold.png"
    open_manifest(tmp_path)
    for name in names:
        write_text(directory / name, "ours")
    (directory / foreign).write_text("the user's")
    remove_unplanned_series(directory, [names[0], "sub-01_run-1_desc-quality_bold.json"])
    assert {file.name for file in directory.iterdir()} == {*names[:3], names[5], foreign}
