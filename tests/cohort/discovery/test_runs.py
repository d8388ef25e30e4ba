"""A pattern pools only runs of one kind."""

import pytest

from helpers.errors import assert_issue
from helpers.studies import simulate_signals, write_series
from helpers.user_files import run_check


def check_pattern(directory, pattern, *file_names, **overrides):
    for seed, file_name in enumerate(file_names):
        write_series(directory / file_name, simulate_signals(seed))
    return run_check(directory, {"timeseries": {"toy": str(directory / pattern)}} | overrides)


def count_runs(result):
    return {key: len(source.files["toy"]) for key, source in result.study.datasets["toy"].sources.items()}


@pytest.mark.parametrize(
    ("pattern", "first", "second"),
    [
        ("{id}_*.tsv", "s1_run-1.tsv", "s1_run-2.tsv"),
        ("{id}_*.tsv", "s1_run_1.tsv", "s1_run_2.tsv"),
        ("{id}_*.tsv", "s1_1.tsv", "s1_2.tsv"),
        ("{id}*.tsv", "s1.tsv", "s1_Run02.tsv"),
        ("{id}_*.tsv", "s1_session_1_rest_1_aal.tsv", "s1_session_2_rest_2_aal.tsv"),
        ("{id}_*.tsv", "s1_rfMRI_REST1_LR.tsv", "s1_rfMRI_REST2_RL.tsv"),
        ("{id}_*.tsv", "s1_ses-pre_task-rest_dir-AP.tsv", "s1_ses-post_task-rest_dir-PA.tsv"),
        ("{id}_*.tsv", "s1_20190304.tsv", "s1_20211130.tsv"),
        ("{id}/*/ts.tsv", "s1/session1/ts.tsv", "s1/session2/ts.tsv"),
        ("*/{id}.tsv", "run1/s1.tsv", "run2/s1.tsv"),
        ("{id}/ts_*.tsv", "1/ts_run-1.tsv", "1/ts_run-2.tsv"),
    ],
)
def test_wildcard_pools_runs_in_any_spelling(tmp_path, pattern, first, second):
    assert list(count_runs(check_pattern(tmp_path, pattern, first, second)).values()) == [2]


@pytest.mark.parametrize(
    ("pattern", "first", "second"),
    [
        ("{id}/*.csv", "s1/timeseries_aal.csv", "s1/timeseries_ho.csv"),
        ("{id}_*.tsv", "s1_task-movie_run-1.tsv", "s1_task-rest_run-2.tsv"),
        ("{id}_*.tsv", "s1_reg-36P_timeseries.tsv", "s1_reg-aCompCor_timeseries.tsv"),
        ("{id}_*.tsv", "s1_desc-Mean-1.tsv", "s1_desc-Mean-2.tsv"),
        ("{id}_*.tsv", "s1_echo-1.tsv", "s1_echo-2.tsv"),
        ("{id}_*.tsv", "s1_pipeline_1.tsv", "s1_pipeline_2.tsv"),
        ("{id}*.tsv", "s1.tsv", "s1_gsr.tsv"),
        ("*/{id}.1D", "filt_global/s1.1D", "filt_noglobal/s1.1D"),
    ],
)
def test_wildcard_pools_other_kinds_only_with_pool_matches(tmp_path, pattern, first, second):
    issues = check_pattern(tmp_path, pattern, first, second).study.issues
    assert_issue(issues, "mixed-file-kinds", first.removeprefix("s1/"), second.removeprefix("s1/"))
    assert count_runs(check_pattern(tmp_path, pattern, pool_matches=True)) == {"s1": 2}


def test_participants_must_have_the_same_task(tmp_path):
    file_names = "s1_task-rest.tsv", "s2_task-movie.tsv"
    assert_issue(
        check_pattern(tmp_path, "{id}_*.tsv", *file_names).study.issues, "mixed-file-kinds", *file_names
    )


def test_run_placeholder_matches_only_runs(tmp_path):
    file_names = "s1_run1.tsv", "s1_run2.tsv", "s1_run1_gsr.tsv", "s2_run1.tsv"
    assert count_runs(check_pattern(tmp_path, "{id}_{run}.tsv", *file_names)).items() >= {
        ("s1", 2),
        ("s2", 1),
    }


def test_wildcard_does_not_match_a_longer_id(tmp_path):
    file_names = [f"{stem}.tsv" for stem in ("sub-1_run-1", "sub-1_run-2", "sub-10_run-1", "a_b_run-1")]
    (table_path := tmp_path / "participants.csv").write_text("participant_id\n1\na_b\n")
    result = check_pattern(tmp_path, "{id}*.tsv", *file_names, participants=str(table_path))
    assert count_runs(result) == {"1": 2, "a_b": 1}
