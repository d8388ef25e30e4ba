"""What `connembed init` finds around the data directory, and when it asks for an option."""

import numpy as np
import pytest

from connembed.scaffold.files.atlas import find_nearby_atlases
from helpers.errors import raises_issue
from helpers.imaging_studies import FmriprepStudy, create_bids_files
from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_init, write_atlas, write_rows, write_workbook

IDS = [f"sub-{n:02}" for n in range(1, 9)]
LABELS = [2001, 2002, 2101, 2102, 2111]


@pytest.fixture
def study_directory(tmp_path):
    """A directory two levels down, with eight participants' series in `rois`."""
    for index, identifier in enumerate(IDS):
        write_series(
            tmp_path / "a" / "study" / "rois" / f"{identifier}.1D",
            simulate_signals(index, volumes=12, regions=5),
        )
    return tmp_path / "a" / "study"


def write_table(path, header=("participant_id", "group"), ids=IDS, classes="AB"):
    return write_rows(path, [header, *((identifier, classes[n % 2]) for n, identifier in enumerate(ids))])


def write_arrays(directory, shape, name="s{}.npy"):
    directory.mkdir(parents=True, exist_ok=True)
    for index in range(3):
        np.save(directory / name.format(index), simulate_signals(index, volumes=shape[0], regions=shape[1]))


def write_spm_atlas(directory, name="atlas"):
    write_atlas(directory / f"{name}.nii.gz", LABELS)
    write_rows(directory / f"{name}.txt", [(f"F{label}", f"Area_{label}", label) for label in LABELS], "\t")


@pytest.mark.parametrize(
    "table_path", ["rois/a.csv", "a.txt", "behaviour/a.csv", "rois/phenotype/a.tsv", "../participants.tsv"]
)
def test_table_is_found_in_nearby_directories(study_directory, table_path):
    write_table(study_directory / table_path)
    result = run_init(study_directory, "rois")
    assert result.checked.cohort.config.participants == str((study_directory / table_path).resolve())
    assert "names 8 of the 8 people" in result.stdout


@pytest.mark.parametrize(
    ("table_path", "header"),
    [
        ("../cars.csv", ("Age", "group")),
        ("../cars.csv", ("id", "group")),
        ("scores.csv", ("Age", "group")),
        ("scores.csv", ("", "group")),
        ("scores.csv", ("subject_age", "group")),
    ],
)
def test_small_numbers_that_match_by_chance_are_not_joined(study_directory, table_path, header):
    write_table(study_directory / table_path, header, ids=range(1, 9))
    result = run_init(study_directory, "rois")
    assert "participants" not in result.settings
    assert "No table nearby has a column of ids such as sub-01, sub-02, sub-03" in result.stdout


def test_id_option_selects_a_column_of_small_numbers(study_directory):
    write_table(study_directory / "a.csv", ("code", "group"), ids=range(1, 9))
    with raises_issue("missing-id-column", "a.csv", "sub-01"):
        run_init(study_directory, "rois", "--participants", "a.csv")
    assert len(run_init(study_directory, "rois", "--id", "code").checked.cohort.participants) == 8


def test_table_of_another_study_and_headerless_list_are_not_joined(study_directory):
    write_table(study_directory / "other" / "participants.tsv")
    write_series(study_directory / "other" / "rois" / "sub-01.1D", simulate_signals(0))
    (study_directory / "subjects.txt").write_text("\n".join(IDS))
    assert "participants" not in run_init(study_directory, "rois").settings


def test_table_with_labels_is_preferred_and_then_the_nearest(study_directory):
    write_table(study_directory / "rois" / "participants.tsv", ("participant_id", "sex"))
    write_table(study_directory / "people.csv", ids=IDS[:7])
    write_table(study_directory / ".." / "participants.tsv", classes="BA")
    assert run_init(study_directory, "rois").settings["participants"] == [
        "people.csv",
        "rois/participants.tsv",
    ]


def test_conflicting_tables_need_the_participants_option(study_directory):
    write_table(study_directory / "participants.csv")
    write_table(study_directory / "participants_old.csv", ids=IDS[:7], classes="BA")
    with raises_issue("ambiguous-table", "participants.csv", "participants_old.csv", "--participants"):
        run_init(study_directory, "rois")
    assert (
        "names 7 of the 8"
        in run_init(study_directory, "rois", "--participants", "participants_old.csv").stdout
    )


def test_conflicting_id_columns_need_the_id_option(study_directory):
    write_rows(study_directory / "a.csv", [["subject", "scan_id"], *((n, 9 - n) for n in range(1, 9))])
    with raises_issue("ambiguous-id-column", "subject", "scan_id", "--id"):
        run_init(study_directory, "rois")


def test_unreadable_table_is_reported(study_directory):
    (study_directory / "participants.csv").write_text('id,group\nsub-01,"A\nsub-02,B\n')
    with raises_issue("unclosed-quote", "participants.csv", "line 2"):
        run_init(study_directory, "rois")


def test_latin_1_table_with_unnamed_id_column_is_joined(study_directory):
    rows = [["", "Site", "Age "], *([identifier, "Zürich", "22-25"] for identifier in IDS)]
    write_rows(study_directory / "a.csv", rows, encoding="latin-1")
    result = run_init(study_directory, "rois")
    assert result.settings["columns"] == {"id": "", "site": "Site"}
    assert [participant.site for participant in result.checked.cohort.participants] == ["Zürich"] * 8


def test_sheets_of_classes_are_concatenated(study_directory):
    rows = [[identifier, 30] for identifier in IDS]
    sheets = {"Notes": [["Our study"]], "MDD": rows[:4], "Controls": rows[4:7], "Excluded": rows[7:]}
    write_workbook(
        study_directory / "a.xlsx", **{title: [["ID", "Age"], *rows] for title, rows in sheets.items()}
    )
    result = run_init(study_directory, "rois")
    assert (result.settings["sheet"], result.settings["positive"]) == (["MDD", "Controls"], "MDD")
    assert [participant.label for participant in result.checked.cohort.participants] == [1] * 4 + [0] * 3


def test_sheet_with_labels_is_selected(study_directory):
    rows = list(zip(IDS, "AB" * 4, strict=True))
    write_workbook(study_directory / "a.xlsx", Scans=[["ID", "coil"], *rows], People=[["ID", "group"], *rows])
    assert run_init(study_directory, "rois").settings["sheet"] == ["People"]


def test_sibling_atlas_names_the_regions_and_sets_the_orientation(tmp_path):
    write_arrays(tmp_path / "rois", (5, 30))
    write_spm_atlas(tmp_path / "atlases")
    write_atlas(tmp_path / "atlases" / "coarser.nii", [1, 2, 3])
    result = run_init(tmp_path, "rois")
    assert result.settings["atlases"] == {
        "atlas": {"image": "atlases/atlas.nii.gz", "labels": "atlases/atlas.txt"}
    }
    assert result.settings["rows"] == "regions"
    assert (
        "3 people, 5 regions of atlas" in result.checked.text
        and "1 run and 30 volumes" in result.checked.text
    )


def test_each_atlas_gets_the_image_with_its_name(tmp_path):
    for atlas in ("aal", "ho", "power"):
        write_arrays(tmp_path / "rois", (30, 5), f"s{{}}_{atlas}.npy")
    write_spm_atlas(tmp_path, "aal")
    write_spm_atlas(tmp_path, "ho_mask")
    atlases = run_init(tmp_path, "rois").settings["atlases"]
    assert {name: entry["image"] for name, entry in atlases.items()} == {
        "aal": "aal.nii.gz",
        "ho": "ho_mask.nii.gz",
    }


def test_mismatching_atlas_is_skipped_unless_requested(tmp_path):
    write_arrays(tmp_path / "rois", (30, 6))
    write_spm_atlas(tmp_path)
    with raises_issue("atlas-mismatch", "6 regions", "5 labels"):
        run_init(tmp_path, "rois", "--rows", "time", "--atlas", "atlas.nii.gz")
    assert "atlases" not in run_init(tmp_path, "rois").settings


def test_ambiguous_orientation_is_reported_and_no_config_is_overwritten(tmp_path):
    write_arrays(tmp_path / "data", (60, 12))
    assert "`rows: time`" in run_init(tmp_path, "data").stdout
    with raises_issue("output-exists", "study.yaml"):
        run_init(tmp_path, "data")
    (tmp_path / "study.yaml").unlink()
    assert not run_init(tmp_path, "data", "--rows", "time").checked.study.issues


def test_each_draft_gets_a_separate_outdir(study_directory):
    assert run_init(study_directory, "rois", output="A.yaml").config["outdir"] == "results-A"
    (study_directory / "results" / "tables").mkdir(parents=True)
    assert run_init(study_directory, "rois").config["outdir"] == "results-2"


def test_fmriprep_directory_needs_no_table(tmp_path):
    scan = FmriprepStudy(tmp_path).write_files()
    scan.atlas.rename(tmp_path / "blocks_dseg.nii.gz")
    create_bids_files(tmp_path / "fmriprep", scan.image.name.replace("task-rest", "task-faces"))
    result = run_init(tmp_path, "fmriprep")
    cohort = result.checked.cohort
    assert not result.checked.study.issues and list(cohort.dataset.scans) == ["sub-01/func/sub-01_task-rest"]
    assert list(cohort.dataset.atlases) == ["blocks"] and "connembed connectivity" in result.stdout


def test_images_use_table_and_atlas_in_sibling_directories(tmp_path):
    FmriprepStudy(tmp_path).write_files().atlas.unlink()
    write_spm_atlas(tmp_path / "templates", "aal")
    write_table(tmp_path / "bids" / "participants.tsv")
    create_bids_files(tmp_path / "bids", "sub-01_task-rest_bold.nii.gz")
    settings = run_init(tmp_path, "fmriprep").settings
    assert settings["participants"] == "bids/participants.tsv"
    assert settings["atlases"] == {"aal": {"image": "templates/aal.nii.gz", "labels": "templates/aal.txt"}}


def test_directory_without_data_is_reported(tmp_path):
    with raises_issue("no-data-files", tmp_path):
        run_init(tmp_path)
    create_bids_files(tmp_path / "fmriprep", "sub-01_task-rest_space-fsLR_bold.dtseries.nii")
    with raises_issue("no-data-files", "subdirectory fmriprep"):
        run_init(tmp_path)


def test_gifti_files_are_reported(tmp_path):
    create_bids_files(tmp_path / "fmriprep", "sub-01_task-rest_hemi-L_space-fsaverage5_bold.func.gii")
    with raises_issue("no-data-files", "GIFTI"):
        run_init(tmp_path, "fmriprep")


def test_label_table_is_not_listed_as_an_atlas(tmp_path):
    (tmp_path / "atlases").mkdir()
    for name in ("aal.nii.gz", "aal.nii.txt"):
        (tmp_path / "atlases" / name).touch()
    assert find_nearby_atlases(tmp_path / "bids") == [tmp_path / "atlases/aal.nii.gz"]
