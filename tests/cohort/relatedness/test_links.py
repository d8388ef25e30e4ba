"""All rows of one participant stay in one fold, whatever their ids."""

import numpy as np
import pytest

from connembed.analysis.cross_validation import summarise_folds
from connembed.cohort.relatedness.link_files import Grouping, Link, read_grouping, read_links, write_links
from connembed.storage.formats import write_tsv
from connembed.storage.paths import AnalysisPaths
from helpers.errors import raises_issue
from helpers.feature_studies import write_feature_study
from helpers.studies import InProcess, build_participant_row, simulate_signals, write_series, write_study


def write_repeat_scans(directory, participant_count, scan_count, region_count):
    """Split each simulated participant's scan into parts with unrelated ids. The labels are random."""
    rng, rows = np.random.default_rng(0), []
    ids, labels = rng.permutation(participant_count * scan_count), rng.permutation(participant_count) % 2
    for participant in range(participant_count):
        for part, series in enumerate(
            np.split(simulate_signals(participant, 0, 150 * scan_count, region_count), scan_count)
        ):
            name = f"p{ids[participant * scan_count + part]:03d}"
            write_series(directory / f"{name}.1D", series)
            rows.append({"participant_id": name, "group": "AB"[labels[participant]], "person": participant})
    write_tsv(directory / "table.tsv", rows)
    cohort = {
        "participants": str(directory / "table.tsv"),
        "positive": "A",
        "methods": ["extended"],
        "folds": 5,
    }
    study = InProcess(directory, cohort | {"timeseries": {"toy": str(directory / "{id}.1D")}})
    return study, np.array([row["person"] for row in sorted(rows, key=lambda row: row["participant_id"])])


@pytest.mark.parametrize(("participant_count", "scan_count"), [(16, 12), (12, 30)])
def test_many_repeat_scans_count_as_one_participant(tmp_path, participant_count, scan_count):
    study, participants = write_repeat_scans(tmp_path, participant_count, scan_count, 20)
    for indices in read_grouping(study.paths):
        assert len(set(zip(indices, participants, strict=True))) == len(set(indices)) == participant_count


def test_rows_with_one_subject_count_as_one_participant(tmp_path):
    cohort = write_study(tmp_path, 48, regions=6, columns={"subject": "subject"})
    rows = [build_participant_row(number) | {"subject": str(number % 24)} for number in range(48)]
    write_tsv(tmp_path / "participants.tsv", rows)
    study = InProcess(tmp_path, cohort)
    assert read_grouping(study.paths).participant_indices.tolist() == [*range(24)] * 2
    assert sum(link.reason == "subject" for link in read_links(study.paths)) == 24


def test_duplicate_feature_rows_count_as_one_participant(tmp_path):
    values = np.tile(np.random.default_rng(0).normal(size=(24, 40)), (2, 1))
    values[24:] = values[24:].round(1)
    study = InProcess(tmp_path, write_feature_study(tmp_path, values))
    assert read_grouping(study.paths).participant_indices.tolist() == [*range(24)] * 2


def test_links_are_stored_under_fixed_columns(tmp_path):
    paths, link = AnalysisPaths(str(tmp_path)), Link("a", "b", "connectivity", 9.5, True)
    write_links(paths, [], [link], Grouping([], []))
    assert (tmp_path / "links.tsv").read_text().split()[:5] == ["id", "other", "reason", "z", "same_person"]
    assert read_links(paths) == [link]


@pytest.mark.parametrize(("scan_count", "region_count"), [(2, 28), (4, 28), (2, 100), (4, 100)])
def test_repeat_scans_under_unrelated_ids_give_chance(tmp_path, scan_count, region_count):
    study, participant = write_repeat_scans(tmp_path, 30, scan_count, region_count)
    groups = read_grouping(study.paths).groups
    assert sum(len(set(groups[participant == index])) == 1 for index in range(30)) >= 29
    assert np.bincount(groups).max() <= 10
    data, aucs = study.load_data("extended"), []
    for seed in range(12):
        data.y = (np.random.default_rng(seed).permutation(30) % 2)[participant]
        aucs.append(
            summarise_folds(study.get_method_job("extended"), data, data.iterate_folds("kfold-0"))["auc"]
        )
    assert np.mean(aucs) < 0.6


def test_unrelated_participants_of_a_separable_class_are_not_merged(tmp_path):
    study = InProcess(tmp_path, write_study(tmp_path, 80, regions=50))
    assert not any(link.is_same_participant for link in read_links(study.paths))
    assert len(set(read_grouping(study.paths).groups)) > 60


def test_family_code_shared_by_half_the_cohort_is_rejected(tmp_path):
    cohort = write_study(tmp_path, columns={"family": "sex"})
    with raises_issue("group-too-large", 12, "s00"):
        InProcess(tmp_path, cohort)
