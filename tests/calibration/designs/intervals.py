"""Coverage of every interval in the tables. The truth is the whole study's model, tested on new data."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import expit, ndtr
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from calibration.linear_studies import Scenario, cross_validate
from calibration.registry import (
    Measurement,
    define_coverage,
    define_error_rate,
    define_power,
    register_design,
)
from connembed.diagnosis import FuzzyRidgeRegressor
from connembed.evaluation.uncertainty.matched import compute_matched_metric
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.results.pooled import PooledScores

POPULATION_SIZE = 6000
NEW_SITE_COUNT = 40
UNEQUAL_SITES = (0.4, 0.2, 0.15, 0.1, 0.1, 0.05)
THREE_CLASSES = (0.5, 0.35, 0.15)
SCENARIOS = {
    "two classes, null": Scenario(),
    "two classes, null, 2 features": Scenario(feature_count=2),
    "two classes, 60 participants, site effect": Scenario(
        row_count=60, feature_count=40, effect=2, covariate_effect=0.8, site_effect=0.4
    ),
    "rare class": Scenario((0.9, 0.1), feature_count=20, effect=1.8, fold_count=5),
    "three classes": Scenario(THREE_CLASSES, feature_count=40, effect=1.5),
    "families, null": Scenario(row_count=120, group_size=3),
    "repeat scans": Scenario(row_count=120, feature_count=20, effect=1.5, group_size=3, repeat_scans=True),
    "number, null": Scenario("normal"),
    "number, 30 participants": Scenario("normal", row_count=30, feature_count=10, effect=2),
    "number, families": Scenario("normal", 120, 20, effect=1.5, group_size=3, site_effect=0.5),
    "skewed number": Scenario("skewed", feature_count=20, effect=1.5, covariate_effect=0.5),
    "zero-inflated number": Scenario("zero-inflated", feature_count=20, effect=1.5),
}
SITE_SCENARIOS = {
    "two classes, null": Scenario(row_count=160, site_fractions=UNEQUAL_SITES),
    "three classes": Scenario(THREE_CLASSES, 160, 20, 1.5, site_fractions=UNEQUAL_SITES, effect_sd=0.4),
    "skewed number": Scenario("skewed", 160, 20, 1.5, site_fractions=UNEQUAL_SITES, effect_sd=0.4),
}


@cache
def draw_population(scenario, by_site):
    """Return new participants: at the same sites, or with `by_site` at new ones."""
    sites = (1 / NEW_SITE_COUNT,) * NEW_SITE_COUNT if by_site else scenario.site_fractions
    population = replace(scenario, row_count=POPULATION_SIZE, group_size=1, site_fractions=sites)
    return population.draw_rows(np.random.default_rng(0))


def compute_truth(outcome, predictions, study, population):
    """Return each metric on `population`, and the primary metric within its sites as `matched`."""
    scores, probabilities = predictions
    truth = outcome.compute_metrics(population.y, scores, probabilities, study.y.mean())
    sites = [population.sites == site for site in range(population.sites.max() + 1)]
    within = np.array([outcome.compute_cv_score(population.y[rows], scores[rows]) for rows in sites])
    return truth | {"matched": np.average(within, weights=np.sum(sites, axis=1))}


def measure_coverage(name, columns, truth, metrics):
    """An undefined metric prints no interval, so it is no measurement."""
    return {
        define_coverage(f"{name}, {metric}"): columns[f"{metric}_low"]
        <= truth[metric]
        <= columns[f"{metric}_high"]
        for metric in metrics
        if np.isfinite([columns[f"{metric}_low"], truth[metric]]).all()
    }


def measure_cross_validation(name, scenario, study, out_of_fold, baseline, truth, baseline_truth):
    outcome = scenario.outcome
    results = measure_coverage(name, out_of_fold.summarise_metrics(), truth, outcome.metric_names)
    for metric in (outcome.primary_metric, outcome.secondary_metric):
        _, low, high, _ = out_of_fold.estimate_difference(baseline, metric)
        results[define_coverage(f"{name}, difference in {metric}")] = (
            low <= truth[metric] - baseline_truth[metric] <= high
        )
    if matched := compute_matched_metric(
        out_of_fold, study.sites[out_of_fold.rows], np.full(len(out_of_fold.rows), np.nan)
    ):
        _, low, high = matched.estimate
        results[define_coverage(f"{name}, {outcome.matched_metric}")] = low <= truth["matched"] <= high
    if not scenario.effect:
        results[define_error_rate(f"{name}, `chance`", maximum=0.045)] = out_of_fold.above_chance
        results[define_error_rate(f"{name}, p")] = out_of_fold.p_value <= 0.05
    elif name == "5 repeats":
        results[define_power(f"{name}, `chance`", 0.5)] = out_of_fold.above_chance
        bias = out_of_fold.estimate_metric(outcome.primary_metric).value - truth[outcome.primary_metric]
        results[Measurement(f"{name}, {outcome.primary_metric}: bias", -0.05, 0.05)] = bias
    return results


def simulate_study(scenario, by_site, rng):
    outcome, study, population = (
        scenario.outcome,
        scenario.draw_study(rng),
        draw_population(scenario, by_site),
    )
    folds = np.array([study.sites] if by_site else [scenario.draw_folds(rng, study) for _ in range(5)])
    out_of_fold, models = cross_validate(outcome, study.features, study, folds, by_site)
    baseline, baseline_models = cross_validate(outcome, study.covariates, study, folds, by_site)
    truths = [
        compute_truth(outcome, predictions, study, population)
        for predictions in (
            models.predict(population.features),
            baseline_models.predict(population.covariates),
        )
    ]
    if by_site:
        truths = [truth | {outcome.primary_metric: truth["matched"]} for truth in truths]
        return measure_cross_validation("new sites", scenario, study, out_of_fold, baseline, *truths)
    results = measure_cross_validation("5 repeats", scenario, study, out_of_fold, baseline, *truths)
    first_repeats = [
        predictions.select_entries(predictions.repeats == 0) for predictions in (out_of_fold, baseline)
    ]
    results |= measure_cross_validation("1 repeat", scenario, study, *first_repeats, *truths)

    subgroup = PooledScores.from_first_repeat(out_of_fold)[study.groups % 2 == 0]
    results |= measure_coverage(
        "subgroup", subgroup.estimate_metrics(subgroup.y.mean()), truths[0], outcome.metric_names
    )

    new_study = scenario.draw_study(rng)
    validation = PooledScores(
        outcome,
        *(new_study.groups, new_study.participant_indices, new_study.y),
        *models.predict(new_study.features),
        new_study.groups,
    )
    results |= measure_coverage(
        "validation", validation.estimate_metrics(study.y.mean()), truths[0], outcome.metric_names
    )
    lender, _ = cross_validate(
        outcome,
        new_study.features,
        new_study,
        scenario.draw_folds(rng, new_study)[None],
        fixed_weights=models.weights[-1],
    )
    return results | measure_coverage(
        "`lender`", lender.summarise_metrics(), truths[0], [outcome.primary_metric]
    )


def simulate_nested_ridge(rng):
    """The product's own regressor on a skewed outcome, in 2 repeats of 5 folds."""
    scenario = Scenario("skewed", feature_count=20, effect=1.5, fold_count=5)
    outcome, study, population = scenario.outcome, scenario.draw_study(rng), draw_population(scenario, False)
    folds = np.array([scenario.draw_folds(rng, study) for _ in range(2)])
    repeats, rows = np.indices(folds.shape).reshape(2, -1)
    model = FuzzyRidgeRegressor()
    scores = np.concatenate(
        [cross_val_predict(model, study.features, study.y, cv=PredefinedSplit(f)) for f in folds]
    )
    out_of_fold = OutOfFoldPredictions(
        outcome, rows, rows, repeats, folds.ravel(), study.y[rows], *[scores[:, None]] * 2
    )
    predictions = model.fit(study.features, study.y).predict(population.features)[:, None]
    truth = compute_truth(outcome, [predictions] * 2, study, population)
    return measure_coverage("2 repeats", out_of_fold.summarise_metrics(), truth, outcome.metric_names)


def simulate_calibrated_scores(rng):
    """Three scans of each participant, with true probabilities that are independent of head motion."""
    participant_indices = np.arange(300) // 3
    outcome, labels = Scenario().outcome, rng.integers(2, size=100)
    y, scores = labels[participant_indices], (labels - 0.5 + rng.normal(size=100))[participant_indices, None]
    out_of_fold = OutOfFoldPredictions(
        outcome,
        np.arange(300),
        participant_indices,
        0 * y,
        participant_indices % 5,
        y,
        scores,
        expit(scores),
        refitted=False,
    )
    _, low, high = compute_matched_metric(
        out_of_fold, 0 * y, rng.lognormal(size=100)[participant_indices]
    ).estimate
    point = PooledScores.from_first_repeat(out_of_fold).compute_calibration().iloc[rng.integers(10)]
    return {
        define_coverage("AUC matched for motion"): low <= ndtr(0.5**0.5) <= high,
        define_coverage("calibration curve"): point.frequency_low
        <= point.probability
        <= point.frequency_high,
    }


register_design("intervals, nested ridge: skewed number", simulate_nested_ridge, 300, 4)
register_design("intervals, fixed model: repeat scans", simulate_calibrated_scores, 300, 10)
for by_site, scenarios in enumerate((SCENARIOS, SITE_SCENARIOS)):
    for name, scenario in scenarios.items():
        simulate = partial(simulate_study, scenario, bool(by_site))
        register_design(f"intervals, {('kfold', 'site')[by_site]}: {name}", simulate, 300, 4)
