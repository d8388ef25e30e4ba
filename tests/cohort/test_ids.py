"""Matching of ids between tables and files, and grouping of one participant's ids."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connembed.cohort.ids import match_ids, normalise_id, strip_visit_entities
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.storage.formats import read_tsv, write_tsv
from connembed.storage.paths import encode_file_name
from helpers.errors import raises_issue
from helpers.studies import InProcess, simulate_signals, write_series
from helpers.user_files import write_rows

VISITS = [
    ("_dir-AP", "_dir-PA"),
    ("_v1", "_v2"),
    ("_acq-mb4", "_acq-sb"),
    ("_task-rest", "_task-faces"),
    ("_T1", "_T2"),
    ("_pre", "_post"),
    ("_baseline", "_followup"),
    ("_ses-1", "_ses-post"),
    ("_ses-pre_run-1", "_ses-post_run-2"),
    ("_session_1", "_Visit2"),
    ("", "_retest"),
    ("_bl", "_m12"),
    ("_20190304", "_2021-11-30"),
]
PARTICIPANT_PAIRS = [
    ("sub-01", "sub-02"),
    ("sub-1", "sub-10"),
    ("sub-AB", "sub-CD"),
    ("P3", "P4"),
    ("sub-control_1", "sub-control_2"),
    ("sub-NYU_0050952", "sub-NYU_0050953"),
    ("sub-CMU_a_0050642", "sub-CMU_a_0050646"),
    ("sub-002_S_0413", "sub-002_S_0559"),
    ("sub-S20-1-0001", "sub-S20-1-0002"),
    ("sub-NDAR_INV0AAAAAAB", "sub-NDAR_INV0BBBBBBC"),
    ("NDAR_INV0AAAAAAB", "NDAR_INV0BBBBBBC"),
]


@pytest.mark.parametrize("participants", PARTICIPANT_PAIRS, ids=str)
def test_visits_share_a_key_and_participants_do_not(participants):
    for visits in VISITS:
        assert [
            strip_visit_entities(participant + visit) for participant in participants for visit in visits
        ] == sorted(2 * participants, key=participants.index)


def test_suffix_is_a_visit_only_after_a_participant_number():
    assert {strip_visit_entities(f"sub-01{end}") for end in ("_a", "_2", "_eyesopen", "-drug")} == {"sub-01"}
    assert strip_visit_entities("P3visit1") == "P3"
    for scan_id in ("run1", "scan2", "study_scan2", "HC_T1", "UM_1", "pre"):
        assert strip_visit_entities(scan_id) == scan_id


def test_two_scans_of_one_subject_count_once_and_share_every_fold(tmp_path):
    rows = [["participant_id", "group"]]
    for participant in range(14):
        for scan, visit in enumerate(VISITS[participant % 7]):
            rows.append([f"sub-{participant:02}{visit}", "AB"[participant % 2]])
            write_series(tmp_path / f"{rows[-1][0]}.1D", simulate_signals(100 * scan + participant))
    cohort = {
        "participants": str(write_rows(tmp_path / "participants.csv", rows)),
        "timeseries": {"toy": str(tmp_path / "{id}.1D")},
        "positive": "A",
        "folds": 3,
    }
    paths = InProcess(tmp_path, cohort).paths
    assert read_grouping(paths).participant_indices.tolist() == [row // 2 for row in range(28)]
    for repeat in range(5):
        folds = {(row["id"][:6], row["fold"]) for row in read_tsv(paths.get_split_path(f"kfold-{repeat}"))}
        assert len(folds) == 14


@pytest.mark.parametrize(
    ("table_id", "file_id"),
    [
        ("50772", "sub-0050772"),
        ("7.0", "007"),
        ("1", "Sub_001"),
        ("NDAR_INV0AAAAAA1", "sub-NDARINV0AAAAAA1"),
        ("ndar_inv0aaaaaa1", "NDARINV0AAAAAA1"),
        ("002_S_0413", "sub-002S0413"),
        ("MR_01_02", "sub-MR0102"),
    ],
)
def test_ids_that_differ_only_in_formatting_match(table_id, file_id):
    assert match_ids([table_id, "x"], [file_id, "y"]) == {table_id: file_id}
    assert normalise_id(table_id) == normalise_id(file_id)


def test_ids_match_only_if_unambiguous():
    assert match_ids(["01", "1"], ["sub-1", "sub-01"]) == {"01": "sub-01", "1": "sub-1"}
    assert match_ids(["1.1", "1-2", "1.10"], ["sub-11", "12", "1.100"]) == {}
    for table_id, file_id in ((["1"], ["01", "001"]), (["A1_12", "A11_2"], ["sub-A112"])):
        with raises_issue("ambiguous-id", *table_id):
            match_ids(table_id, file_id)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_id_encodes_to_a_distinct_safe_file_name(first, second):
    assert "/" not in encode_file_name(first) and encode_file_name(first)[0] not in ".-"
    assert (encode_file_name(first) == encode_file_name(second)) == (first == second)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.one_of(st.text("=+-@'\"\t\n 1a/<>", min_size=1), st.sampled_from(["n/a", "007", "=1+1"])))
def test_any_id_round_trips_as_text_in_a_table(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "text.tsv"
    write_tsv(path, [{"id": value, "score": -1.5}])
    assert read_tsv(path) == [{"id": value, "score": -1.5}]
    assert not path.read_text().split("\n")[1].lstrip('"').startswith(("=", "@", "+a", "-a"))
