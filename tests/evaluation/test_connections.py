"""Group tests, against nilearn's `permuted_ols` and bctpy's `nbs_bct`."""

import numpy as np
import pandas as pd
from bct import nbs_bct
from nilearn.mass_univariate import permuted_ols
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import squareform

from connembed.errors import InputError
from connembed.evaluation import compare_connections
from helpers.errors import raises_issue

PATIENT = np.arange(40) % 2


def draw_connections(seed, effect=0.0):
    """Return the connections of 12 regions. The first region's first six connections differ by `effect`."""
    values = np.random.default_rng(seed).normal(size=(40, 66))
    values[:, :6] += effect * PATIENT[:, None]
    return values


def test_compare_connections_agrees_with_permuted_ols_in_a_large_sample_with_equal_variances():
    rng, patient = np.random.default_rng(1), np.arange(1000) % 2
    age = rng.normal(size=(1000, 1)) + patient[:, None]
    X = rng.normal(size=(1000, 66)) + age + 0.2 * np.outer(patient, np.arange(66) < 6)
    result = compare_connections(X, patient, confounds=age, n_permutations=3000)
    expected = permuted_ols(patient[:, None] * 1.0, X, age, n_perm=3000, random_state=0, verbose=0)
    assert_allclose(result.statistic, expected["t"][0], rtol=0.1)  # the robust error varies by 2 to 3%
    null_maxima = expected["h0_max_t"].reshape(-1, 1)
    assert_allclose(result.p_fwe, (null_maxima >= abs(result.statistic)).mean(axis=0), atol=0.05)
    design = np.column_stack([patient, age, np.ones(1000)])
    assert_allclose(result.effect, np.linalg.lstsq(design, X)[0][0])
    assert_allclose(result.q, stats.false_discovery_control(result.p))


def test_compare_connections_agrees_with_nbs_bct():
    X = draw_connections(0, 0.9)
    result = compare_connections(X, PATIENT, threshold=0.05, n_permutations=5000)
    matrices = np.dstack([squareform(row) for row in X])
    groups = matrices[..., PATIENT == 1], matrices[..., PATIENT == 0]
    p, adjacency, _ = nbs_bct(*groups, stats.t(38).isf(0.025), k=400, seed=0)
    components = squareform(adjacency).astype(int)
    assert_array_equal(result.component > 0, components > 0)
    assert_allclose(result.p_nbs[components > 0], p[components[components > 0] - 1], atol=0.06)


def test_several_classes_get_the_f_test():
    X, classes = draw_connections(0, 1), np.arange(40) % 3
    expected = stats.f_oneway(*(X[classes == k] for k in range(3)))
    result = compare_connections(X, np.eye(3)[classes][:, 1:], n_permutations=10)
    assert_allclose(result.statistic, expected.statistic, rtol=0.1)
    assert_allclose(result.p, expected.pvalue, atol=0.03)


def test_a_variable_that_the_confounds_explain_raises_an_error():
    with raises_issue("untestable-variable", error_type=InputError):
        compare_connections(draw_connections(0), PATIENT, confounds=1 - PATIENT)


def test_classes_and_confounds_may_be_text_and_codes_are_not_taken_for_amounts():
    X, codes, sex = draw_connections(0, 1), np.arange(40) % 3, np.arange(40) // 7 % 2
    table = pd.DataFrame({"age": np.arange(40.0) % 11, "sex": np.array(["F", "M"])[sex]})
    result = compare_connections(X, np.array(["MCI", "AD", "CN"])[codes], confounds=table, n_permutations=9)
    numbers = np.column_stack([table["age"], sex])
    expected = compare_connections(X, np.eye(3)[codes][:, 1:], confounds=numbers, n_permutations=9)
    assert_allclose(result.statistic, expected.statistic)
    with raises_issue("ambiguous-codes", error_type=InputError):
        compare_connections(X, codes)


def test_two_classes_get_welchs_test():
    patient = np.arange(40) < 10
    X = draw_connections(0) * np.where(patient, 2, 1)[:, None]
    result = compare_connections(X, patient, n_permutations=9)
    expected = stats.ttest_ind(X[patient], X[~patient], equal_var=False)
    assert_allclose(result.statistic, expected.statistic)
    assert_allclose(result.p, expected.pvalue, atol=0.015)


def test_a_variable_that_changes_within_participants_gets_the_paired_test():
    participants = np.r_[np.arange(36) // 2, 100:104]  # the last four have one visit
    X = draw_connections(0, 0.5) + 5 * np.random.default_rng(1).normal(size=(104, 66))[participants]
    result = compare_connections(X, PATIENT, participants=participants, n_permutations=9)
    expected = stats.ttest_rel(X[1:36:2], X[:36:2])
    assert_allclose([result.statistic, result.p], [expected.statistic, expected.pvalue], rtol=1e-6)


def test_one_participant_with_two_classes_does_not_make_the_test_paired():
    X, participants = draw_connections(0, 2), np.maximum(np.arange(40), 1)
    result = compare_connections(X, PATIENT, participants=participants, n_permutations=199)
    assert_array_equal(np.flatnonzero(result.p_fwe < 0.01), range(6))


def test_each_connection_is_fitted_on_the_rows_that_have_it():
    X, sites = draw_connections(0, 1), np.arange(40) // 20
    expected = compare_connections(X[8:], PATIENT[8:], sites=sites[8:], n_permutations=9)
    X[:8, :11] = np.nan
    X[3::2, 20] = np.nan  # one patient is left
    X[:, 21], X[:, 22] = np.nan, 0.3
    result = compare_connections(X, PATIENT, sites=sites, n_permutations=9)
    assert_allclose(result.effect[:11], expected.effect[:11])
    assert_allclose(result.statistic[:11], expected.statistic[:11])
    assert_array_equal(np.flatnonzero(np.isnan(result.q)), [20, 21, 22])


def test_the_unit_of_the_tested_variable_changes_the_effect_alone():
    X, score = draw_connections(0), np.random.default_rng(1).normal(size=40)
    expected = compare_connections(X, score, n_permutations=99)
    result = compare_connections(X, 1e-9 * (score + 50), n_permutations=99)
    assert_allclose([result.p, result.effect * 1e-9], [expected.p, expected.effect], rtol=1e-6)
