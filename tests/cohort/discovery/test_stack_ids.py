"""Each matrix of a stack is joined to the right participant, or the run stops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from helpers.connectivity_files import create_cell_array, plan_dataset, read_dataset, simulate_correlations
from helpers.errors import raises_issue
from helpers.studies import InProcess
from helpers.user_files import write_rows

STACK = np.array([simulate_correlations(seed) for seed in range(3)])


def write_stack_study(directory, table_ids, stack=STACK, **variables):
    savemat(directory / "all_mats.mat", {"all_mats": stack.T} | variables)
    rows = [[participant_id, "AB"[index % 2]] for index, participant_id in enumerate(table_ids)]
    table_path = write_rows(directory / "table.csv", [["participant_id", "site"], *rows])
    return {"participants": str(table_path), "matrices": {"toy": str(directory / "all_mats.mat")}}


def test_ascending_table_gives_the_order_before_keep_and_that_is_noted(tmp_path):
    study = InProcess(
        tmp_path, write_stack_study(tmp_path, ["s1", "s2", "s3"]) | {"keep": {"site": ["A"]}}, "connectivity"
    )
    assert [participant.id for participant in study.stored.participants] == ["s1", "s3"]
    assert_allclose(study.stored.load_recording("toy", 1).low, STACK[2], atol=1e-6)
    assert any("all_mats.mat" in note and "stack_ids" in note for note in study.study.datasets["toy"].notes)


@pytest.mark.parametrize(
    ("table_ids", "code"),
    [
        (["s2", "s1", "s3"], "ambiguous-stack-order"),
        (["s1", "s2", "s10"], "ambiguous-stack-order"),  # a sorted list of files has s10 before s2
        (["s1", "s2"], "stack-size-mismatch"),
        (["s1", "s2", "s3", "s4"], "stack-size-mismatch"),
    ],
)
def test_unsafe_table_order_needs_the_setting(tmp_path, table_ids, code):
    with raises_issue(code, "all_mats.mat", "stack_ids"):
        plan_dataset(tmp_path, write_stack_study(tmp_path, table_ids))


@pytest.mark.parametrize(
    "content", ["s3\ns1\ns2\n", "Subject\ns3\ns1\ns2", "age,participant_id\n9,s3\n8,s1\n7,s2"]
)
def test_stack_ids_give_the_order(tmp_path, content):
    (tmp_path / "ids.txt").write_text(content)
    cohort = write_stack_study(tmp_path, ["s1", "s3"]) | {"stack_ids": str(tmp_path / "ids.txt")}
    series_by_id, _ = read_dataset(tmp_path, cohort)
    assert_allclose([series_by_id["s3"].low, series_by_id["s1"].low], STACK[:2])


def test_numeric_ids_in_the_file_precede_the_table_order(tmp_path):
    cohort = write_stack_study(tmp_path, ["101", "102", "103"], subject_ids=[103.0, 101.0, 102.0])
    assert_allclose(read_dataset(tmp_path, cohort)[0]["103"].low, STACK[0])


def test_duplicate_stack_ids_stop_the_run(tmp_path):
    (tmp_path / "ids.txt").write_text("s1\ns2\ns1")
    with raises_issue("duplicate-id", "s1"):
        plan_dataset(tmp_path, write_stack_study(tmp_path, ["s1"]) | {"stack_ids": str(tmp_path / "ids.txt")})


@pytest.mark.parametrize("axis", [0, 2])
def test_stack_with_as_many_participants_as_regions_is_split_by_symmetry(tmp_path, axis):
    stack = np.array([simulate_correlations(seed) for seed in range(12)])
    cohort = write_stack_study(tmp_path, [f"s{i:02}" for i in range(12)], stack if axis else stack.T)
    assert_allclose(read_dataset(tmp_path, cohort)[0]["s05"].low, stack[5])


def test_single_matrix_is_not_a_stack(tmp_path):
    with raises_issue("missing-placeholder", "all_mats.mat", "(12, 12)"):
        plan_dataset(tmp_path, write_stack_study(tmp_path, [f"s{i:02}" for i in range(12)], STACK[0]))


@pytest.mark.parametrize(
    "variables",
    [
        {"age": [30.0, 20.0, 25.0], "included": [103.0, 101.0, 102.0]},
        {"files": create_cell_array([f"fc/sub-{number}_rest_run-1.txt" for number in (103, 101, 102)])},
    ],
)
def test_variable_is_recognised_as_ids_by_its_content(tmp_path, variables):
    cohort = write_stack_study(tmp_path, ["sub-101", "sub-102", "sub-103"], **variables)
    assert_allclose(read_dataset(tmp_path, cohort)[0]["sub-103"].low, STACK[0])


@pytest.mark.parametrize("content", ["s3\ns1\ns2", "included\ns3\ns1\ns2", "s3_fc.txt\ns1_fc.txt\ns2_fc.txt"])
def test_adjacent_list_precedes_the_table_order(tmp_path, content):
    (tmp_path / "order.txt").write_text(content)
    (tmp_path / "scores.txt").write_text("17\n12\n15")
    cohort = write_stack_study(tmp_path, ["s1", "s2", "s3"])
    assert_allclose(read_dataset(tmp_path, cohort)[0]["s3"].low, STACK[0])


@pytest.mark.parametrize(
    "contents", [["s3\ns1\ns2", "s1\ns2\ns3"], ["participant_id,iq\ns3,90\ns1,99\ns2,95"]]
)
def test_conflicting_adjacent_orders_need_the_setting(tmp_path, contents):
    for index, content in enumerate(contents):
        (tmp_path / f"order{index}.csv").write_text(content)
    with raises_issue("ambiguous-stack-order", "order0.csv"):
        plan_dataset(tmp_path, write_stack_study(tmp_path, ["s1", "s2", "s3"]))
