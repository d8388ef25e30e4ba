"""Explanations and group tests find the connections that were planted, and the overview describes them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from connembed.analysis.group_tests import build_edge_table
from connembed.cohort.region_table import Region, write_region_table
from connembed.evaluation.patterns import centre_and_impute, compute_activation_pattern, estimate_stability
from connembed.results.overview import (
    compute_atlas_overview,
    summarise_motion_by_class,
    summarise_motion_connectivity,
)
from connembed.storage.formats import write_tsv
from helpers.reports import build_explanation_tables
from helpers.studies import (
    OUTCOMES,
    InProcess,
    build_participant_row,
    simulate_signals,
    write_series,
    write_study,
)

PARTICIPANT_COUNT = 60
PATIENT_MASK = np.arange(PARTICIPANT_COUNT) % 2 == 0
UPPER_TRIANGLE = np.triu_indices(12, 1)
# In patients, the first two networks are coupled and the third is weakened.
PLANTED_SIGNS = {("N0", "N1"): 1, ("N1", "N1"): 1, ("N2", "N2"): -1}


def score_study(directory, **changes):
    changes = {"methods": ["extended"], "schemes": ["kfold"]} | changes
    run = InProcess(directory, write_study(directory, PARTICIPANT_COUNT, **changes)).score()
    regions = [Region(str(i + 1), f"R{i + 1}", f"N{i % 4}", (i, 0, 0)) for i in range(12)]
    write_region_table(run.paths.dataset.get_atlas_table_path("toy"), regions)
    return run


def is_planted(row, direction):
    return PLANTED_SIGNS.get(tuple(sorted([row.first_network, row.second_network]))) == np.sign(direction)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return score_study(tmp_path_factory.mktemp("planted"), recipes={"extended": {"rules": [3]}})


@pytest.fixture(scope="module")
def tables(run):
    return build_explanation_tables(run, "extended")


@pytest.fixture(scope="module")
def fisher_z():
    return np.array(
        [
            np.arctanh(np.corrcoef(simulate_signals(number).T)[UPPER_TRIANGLE])
            for number in range(PARTICIPANT_COUNT)
        ]
    )


def test_the_strongest_connections_are_the_planted_ones(tables):
    for row in tables["connections"].head(8).itertuples():
        assert is_planted(row, row.pattern) and row.stability > 0.9
        assert (row.first_name, row.second_name) == (f"R{row.first}", f"R{row.second}")
    unaffected = tables["connections"].query("first_network == 'N3' or second_network == 'N3'")
    assert unaffected["stability"].median() < 0.05


def test_a_pattern_is_the_covariance_with_the_held_out_score(run, tables, fisher_z):
    predictions = pd.read_csv(run.paths.predictions, sep="\t").sort_values("id")
    scores = stats.zscore(predictions["score"] - predictions.groupby("fold")["score"].transform("mean"))
    expected = [np.cov(column, scores, bias=True)[0, 1] for column in fisher_z.T]
    assert tables["connections"].sort_index()["pattern"].tolist() == pytest.approx(expected, abs=1e-4)


def test_regions_and_networks_summarise_the_connections(tables):
    connections, regions, networks = tables["connections"], tables["regions"], tables["networks"]
    for row in regions.itertuples():
        incident = connections[(connections["first"] == row.region) | (connections["second"] == row.region)]
        assert (row.strength, row.x) == pytest.approx((incident["pattern"].abs().mean(), int(row.region) - 1))
    assert set(regions["network"].tail(3)) == {"N3"}
    assert all(is_planted(row, row.pattern) for row in networks.head(3).itertuples())
    within = connections.query("first_network == 'N2' and second_network == 'N2'")["pattern"]
    row = networks.set_index(["first_network", "second_network"]).loc["N2", "N2"]
    assert (row["connections"], row["pattern"]) == (3, pytest.approx(within.mean()))
    assert networks["connections"].sum() == 66


def test_rule_shares_sum_to_one(tables):
    rules = tables["rules"]
    assert rules["rule"].tolist() == [1, 2, 3] and rules["share"].sum() == pytest.approx(1)
    assert (
        rules["sentence"].str.match(r"If age is about .* points to ASD goes with .* between R\d+ and R").all()
    )


def test_a_continuous_outcome_is_explained_towards_higher_values(tmp_path):
    connections = build_explanation_tables(score_study(tmp_path, **OUTCOMES["number"]), "extended")[
        "connections"
    ]
    assert set(connections["towards"]) == {"higher severity"}
    assert all(is_planted(row, row.pattern) for row in connections.head(5).itertuples())


def test_each_class_has_its_own_pattern_unless_it_is_at_chance(tmp_path):
    cohort = write_study(tmp_path, 90, methods=["extended"], schemes=["kfold"], **OUTCOMES["classes"])
    rows = [
        build_participant_row(i) | {"subtype": "mixed" if i % 6 < 2 else build_participant_row(i)["group"]}
        for i in range(90)
    ]
    write_tsv(tmp_path / "participants.tsv", rows)
    connections = build_explanation_tables(InProcess(tmp_path, cohort).score(), "extended")["connections"]
    patterns = connections.pivot(index=["first", "second"], columns="towards", values="pattern")
    assert set(patterns) == {"ASD", "control"}
    assert patterns.corr().iloc[0, 1] < -0.8


def test_a_model_at_chance_gets_no_explanation(tmp_path):
    tables = build_explanation_tables(score_study(tmp_path, effect=0), "extended")
    assert {name: len(table) for name, table in tables.items()} == dict.fromkeys(tables, 0)
    assert {"first_name", "second_name", "pattern"} <= set(tables["connections"])


def test_noise_has_low_stability_even_in_an_overfitted_model():
    values = centre_and_impute(np.random.default_rng(0).normal(size=(100, 5000)))
    labels = np.arange(100) % 2 - 0.5
    patterns = compute_activation_pattern(values, values @ (values.T @ labels))
    strongest = np.argsort(-np.abs(patterns))[:20]
    assert np.median(estimate_stability(values, labels, patterns, 100)[strongest]) < 0.2


def test_a_table_of_features_is_explained_by_its_planted_column(tmp_path):
    values = np.random.default_rng(0).normal(size=(PARTICIPANT_COUNT, 3)) * [1000, 1, 1]
    values[:, 1] -= 3 * PATIENT_MASK
    table = pd.DataFrame(values, columns=["large", "9.46", "other"])
    table.assign(participant_id=[f"s{i:02d}" for i in range(PARTICIPANT_COUNT)]).to_csv(
        tmp_path / "f.csv", index=False
    )
    cohort = write_study(
        tmp_path, PARTICIPANT_COUNT, timeseries=None, features={"thickness": str(tmp_path / "f.csv")}
    )
    strongest = build_explanation_tables(InProcess(tmp_path, cohort).score(), "extended")["features"].iloc[0]
    assert strongest["name"] == "9.46" and strongest["pattern"] < -0.8


def test_a_planted_connection_keeps_its_regions_names_whatever_the_column_order(tmp_path):
    cohort = write_study(tmp_path, 40, methods=["pearson-ridge"], schemes=["kfold"])
    names = np.array(["V1", "V2", "4", "6", "9.46", "1e3", "22", "7"])
    rng = np.random.default_rng(0)
    for number in range(40):
        series, order = rng.normal(size=(80, 8)), rng.permutation(8)
        series[:, 4] += series[:, 5] * (number % 2 == 0)
        write_series(tmp_path / "rois" / f"s{number:02d}.1D", series[:, order], names[order])
    strongest = build_explanation_tables(InProcess(tmp_path, cohort).score(), "pearson-ridge")[
        "connections"
    ].iloc[0]
    assert {strongest["first_name"], strongest["second_name"]} == {"9.46", "1e3"}


def test_group_tests_equal_a_linear_model_and_find_the_planted_connections(run, tables, fisher_z):
    edges = build_edge_table(run.stored, run.plan.outcome, ["site", "age"], 199, 0)
    rows = pd.DataFrame(map(build_participant_row, range(PARTICIPANT_COUNT)))
    design = np.column_stack([PATIENT_MASK, pd.get_dummies(rows["site"]), rows["age"]]).astype(float)
    inverse = np.linalg.pinv(design)
    slopes, leverages = inverse @ fisher_z, np.diag(design @ inverse)
    errors = np.sqrt(inverse[0] ** 2 / (1 - leverages) @ (fisher_z - design @ slopes) ** 2)
    assert edges.sort_index()["effect"].tolist() == pytest.approx(slopes[0], abs=1e-4)
    assert edges.sort_index()["statistic"].tolist() == pytest.approx(slopes[0] / errors, abs=1e-3)
    assert all(is_planted(row, row.effect) and row.p_fwe < 0.01 for row in edges.head(8).itertuples())


def test_group_tests_of_a_variable_that_the_sites_explain_are_missing(run):
    participants = [replace(participant, site=participant.group) for participant in run.stored.participants]
    edges = build_edge_table(replace(run.stored, participants=participants), run.plan.outcome, [], 9, 0)
    assert len(edges) and edges[["p", "p_fwe", "q"]].isna().all(axis=None)


def test_the_overview_equals_reference_means_and_correlations(run, fisher_z):
    overview = compute_atlas_overview(run.stored, "toy", run.plan.outcome)
    means = [fisher_z[members].mean(axis=0) for members in (slice(None), ~PATIENT_MASK, PATIENT_MASK)]
    assert overview["low"][:, *UPPER_TRIANGLE] == pytest.approx(np.array(means), abs=1e-4)
    assert overview["low-slopes"][0][UPPER_TRIANGLE] == pytest.approx(means[2] - means[1], abs=1e-4)
    motion = np.array([participant.motion for participant in run.stored.participants])
    tests = stats.pearsonr(motion[:, None], fisher_z, axis=0)
    assert overview["motion"] == pytest.approx(tests.statistic, abs=1e-4)
    summary = summarise_motion_connectivity("toy", overview["motion"], run.stored.participants)
    assert summary.share_significant == np.mean(tests.pvalue < 0.05)
    assert summary.chance_abs_r == pytest.approx(stats.beta(29, 29, -1, 2).ppf(0.75))
    controls, _ = summarise_motion_by_class(run.stored.participants, run.plan.outcome)
    p = stats.mannwhitneyu(motion[PATIENT_MASK], motion[~PATIENT_MASK], use_continuity=False).pvalue
    assert (controls.median, controls.p) == pytest.approx((np.median(motion[~PATIENT_MASK]), p))
