"""ComBat and confound regression."""

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from connembed.diagnosis import ComBat, ConfoundRegressor, FuzzyRidgeClassifier

RNG = np.random.default_rng(0)
SITE = np.repeat([0, 1, 2], [60, 40, 20])
AGE = np.clip(RNG.normal(20 + 4 * SITE, 5), 16, 30)  # winsorising leaves these ages as they are
VALUES = RNG.normal(size=(120, 200)) * (1 + SITE / 2)[:, None] + RNG.normal(size=(3, 200))[SITE]
VALUES += np.outer(AGE, RNG.normal(0, 0.2, 200))


@pytest.mark.parametrize("preserved", [[], ["age"]])
def test_combat_agrees_with_neurocombat(preserved, monkeypatch):
    monkeypatch.setattr(np, "int", int, raising=False)  # neuroCombat predates NumPy 1.24
    covariates = pd.DataFrame({"site": SITE, "age": AGE})[["site", *preserved]]
    expected = neuroCombat(VALUES.T, covariates, "site", continuous_cols=preserved)["data"].T
    table = pd.concat([pd.DataFrame(VALUES).add_prefix("edge"), covariates], axis=1)
    actual = ComBat("site", covariates=preserved).fit_transform(table)
    assert_allclose(actual[:, :200], expected, atol=1e-3)


def test_combat_skips_unseen_and_small_sites_and_propagates_nan():
    table = pd.DataFrame(VALUES).add_prefix("edge").assign(site=["alone", *"AB" * 59, "A"])
    combat = ComBat("site").set_output(transform="pandas").fit(table)
    new = table[:3].assign(site=["alone", "unseen", "A"])
    new.iloc[2, 0] = np.nan
    actual = combat.transform(new)
    assert list(actual.columns) == list(table.columns[:-1])
    assert_allclose(actual[:2], VALUES[:2])
    assert np.isnan(actual.iloc[2, 0]) and not np.allclose(actual.iloc[2, 1:], VALUES[2, 1:])


def test_confounds_are_regressed_out_with_the_training_slopes():
    X, train = np.column_stack([VALUES, AGE, SITE]), np.arange(120) % 4 > 0
    design = np.column_stack([AGE, np.eye(3)[SITE]])
    fit = LinearRegression().fit(design[train], VALUES[train])
    expected = VALUES - fit.predict(design) + VALUES[train].mean(axis=0)
    actual = ConfoundRegressor(-2, categorical=-1).fit(X[train]).transform(X)
    assert_allclose(actual, expected, atol=1e-8)


def test_an_outcome_that_is_only_a_confound_is_no_longer_predicted():
    X, older = np.column_stack([VALUES, AGE]), AGE > 23
    order = RNG.permutation(120)
    unadjusted = cross_val_score(FuzzyRidgeClassifier(), X[order, :-1], older[order], scoring="roc_auc")
    adjusted = make_pipeline(ConfoundRegressor(), FuzzyRidgeClassifier())
    assert (
        unadjusted.mean() > 0.95
        and cross_val_score(adjusted, X[order], older[order], scoring="roc_auc").mean() < 0.65
    )


def test_categories_that_differ_in_case_alone_are_distinct_only_if_training_had_both():
    table = pd.DataFrame({"edge": VALUES[:, 0], "gene": np.array(["AA", "Aa", "Other"])[SITE]})
    regressor = ConfoundRegressor("gene").fit(table)
    adjusted = regressor.transform(table.replace("Other", "OTHER"))[:, 0]
    assert_allclose([adjusted[site == SITE].mean() for site in range(3)], VALUES[:, 0].mean())
