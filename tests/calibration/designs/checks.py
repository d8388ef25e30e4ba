"""The report's checks on simulated studies, with real cross-validation of the methods that they compare.

A trap is a study in which the brain features carry a confound and nothing else. The brain then predicts the
outcome, and the check that concerns this confound must not pass.
"""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit

from calibration.registry import define_error_rate, define_power, register_design
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.method_config import MethodJob
from connembed.analysis.methods.registry import METHODS
from connembed.cohort.records import Participant, get_covariate_columns
from connembed.connectivity.views import TABLE_VIEW
from connembed.core.blocks import Block
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.evaluation.folds import assign_stratified_group_folds, iterate_folds
from connembed.evaluation.outcomes import BinaryOutcome, ContinuousOutcome
from connembed.evaluation.uncertainty.out_of_fold import OutOfFoldPredictions
from connembed.results.analysis_results import AnalysisResults
from connembed.results.checks.result_checks import run_result_checks
from connembed.results.context import AnalysisDesign

ROW_COUNT, FEATURE_COUNT, FOLD_COUNT = 120, 40, 3
BINARY_OUTCOME, CONTINUOUS_OUTCOME = BinaryOutcome(("control", "patient")), ContinuousOutcome(("score",))
BRAIN_CONFIG = replace(METHODS["extended"], views=(), features=("brain",), premise=(), rules=(1,))


def standardise(values):
    return (values - values.mean()) / values.std()


def draw_sites(rng, site_count):
    """Return each participant's site, and its standardised effect."""
    indices = rng.permutation(ROW_COUNT) % site_count
    return indices.astype(str), standardise(rng.normal(size=site_count)[indices])


def draw_age(rng):
    age = rng.uniform(8, 60, ROW_COUNT)
    return {"age": age}, age


def draw_u_shaped_age(rng):
    age = rng.uniform(8, 60, ROW_COUNT)
    return {"age": age}, (age - 34) ** 2


def draw_site_confound(rng, site_count=6):
    sites, effect = draw_sites(rng, site_count)
    return {"site": sites}, effect


def draw_dose(rng):
    """Codes of 1 to 24, with five participants each."""
    dose = 1 + rng.permutation(ROW_COUNT) % 24
    return {"dose": dose.astype(str)}, dose


def draw_informative_missingness(rng):
    """The IQ is missing for half of the participants, who differ from the others."""
    iq, is_missing = rng.normal(size=ROW_COUNT), rng.random(ROW_COUNT) < 0.5
    return {"iq": np.where(is_missing, None, iq)}, np.where(is_missing, 2, iq / 2)


def draw_interacting_confounds(rng):
    """A site effect, a saturating effect of skewed motion, and an effect of age that reverses with sex."""
    sites, site_effect = draw_sites(rng, 4)
    age, is_male = rng.uniform(8, 60, ROW_COUNT), rng.random(ROW_COUNT) < 0.5
    motion = rng.lognormal(-2, 0.7, ROW_COUNT)
    columns = {"site": sites, "age": age, "sex": np.where(is_male, "M", "F"), "motion": motion}
    return columns, site_effect + standardise(np.log(motion)) + standardise(age) * (2 * is_male - 1)


CONFOUNDS = {
    "age": draw_age,
    "U-shaped age": draw_u_shaped_age,
    "6 sites": draw_site_confound,
    "30 sites of four": partial(draw_site_confound, site_count=30),
    "a dose in codes": draw_dose,
    "gaps that predict": draw_informative_missingness,
    "site, motion and age by sex": draw_interacting_confounds,
}


def draw_brain(rng, *signals):
    """Each signal loads on every feature, and can be read with a correlation of about 0.95."""
    loadings = rng.normal(scale=0.5, size=(len(signals), FEATURE_COUNT))
    return np.column_stack(signals) @ loadings + rng.normal(size=(ROW_COUNT, FEATURE_COUNT))


def draw_outcome(rng, outcome, signal):
    """The signal explains half of the variance of the number, or of the liability."""
    liability = standardise(signal) + rng.normal(size=ROW_COUNT)
    return outcome.select_by_type((liability > np.median(liability)).astype(int), liability)


def cross_validate(method_config, outcome, model_input, y, fold_names, by_size):
    """Return the out-of-fold predictions for `fold_names`, which has shape (repeats, rows).

    The scores are the raw outputs, since calibration changes neither the AUC nor r within a fold.
    """
    model, rows = build_model(MethodJob(None, outcome, method_config, 0), None), np.arange(len(y))
    scores = np.empty(fold_names.shape)
    for repeat, names in enumerate(fold_names):
        for _, train, test in iterate_folds(names.tolist(), rows):
            features = model.fit_features(model_input[train], y[train])
            test_features = model.compute_features(model_input[test])
            outputs = model.estimator.compute_permuted_outputs(features, y[train, None], test_features)
            scores[repeat, test] = outputs[:, 0, 0]
    repeats, rows = np.indices(scores.shape).reshape(2, -1)
    scores = scores.reshape(-1, 1)
    return OutOfFoldPredictions(
        outcome, rows, rows, repeats, fold_names.ravel(), y[rows], scores, expit(scores), by_size
    )


def build_participants(y, columns):
    """Each of `columns` that is no field of `Participant` becomes a confound."""
    field_names = columns.keys() & {"site", "age", "sex", "motion", "diagnosis"}
    participants = []
    for index, values in enumerate(pd.DataFrame(columns, range(len(y))).to_numpy(object).tolist()):
        confounds = dict(zip(columns, values, strict=True))
        fields = {name: confounds.pop(name) for name in field_names}
        participants.append(Participant(str(index), label=y[index], confounds=confounds, **fields))
    return participants


def run_checks(rng, outcome, y, brain, columns, methods=("extended",), scheme="kfold", repeat_count=1):
    """Return whether each check passes. The first of `methods` is the primary method."""
    participants = build_participants(y, columns)
    covariates = tuple(name for name in columns if name != "diagnosis")
    configs = {
        "extended": BRAIN_CONFIG,
        "combined": replace(BRAIN_CONFIG, covariates=covariates),
        "confounds-only": replace(METHODS["confounds-only"], covariates=covariates),
    }
    indices, sites = np.arange(len(y)), [participant.site for participant in participants]
    model_input = ModelInput(
        indices, {}, get_covariate_columns(participants), {("brain", TABLE_VIEW): Block(brain)}, len(y)
    )
    random_folds = [
        assign_stratified_group_folds(
            outcome.assign_strata(y), indices, sites, FOLD_COUNT, [rng.integers(2**31)]
        ).astype(str)
        for _ in range(repeat_count)
    ]
    fold_names = np.array([sites] if scheme == "site" else random_folds, object)
    predictions = {
        (scheme, name): cross_validate(configs[name], outcome, model_input, y, fold_names, scheme == "site")
        for name in methods
    }
    design = AnalysisDesign(
        methods[0], configs, {}, [], [], [], list(covariates), None, 0, FOLD_COUNT, repeat_count, False
    )
    results = AnalysisResults(SimpleNamespace(outcome=outcome, design=design), participants, predictions)
    return {check.check: check.verdict == "good" for check in run_result_checks(results, pd.DataFrame())}


def simulate_confounded_study(rng, draw_confounds, has_effect=False, repeat_count=1):
    """Half of the studies have two classes, and half a number."""
    outcome = (BINARY_OUTCOME, CONTINUOUS_OUTCOME)[rng.integers(2)]
    columns, confound = draw_confounds(rng)
    signals = [standardise(confound), *([1.5 * rng.normal(size=ROW_COUNT)] if has_effect else [])]
    y, brain = draw_outcome(rng, outcome, sum(signals)), draw_brain(rng, *signals)
    passed = run_checks(
        rng, outcome, y, brain, columns, ("combined", "confounds-only"), "kfold", repeat_count
    )
    measurement = define_power("confounds", 0.6) if has_effect else define_error_rate("confounds")
    return {measurement: passed["confounds"]}


def simulate_site_study(rng, has_effect):
    """The outcome's mean differs between sites, and the brain identifies the site."""
    outcome = (BINARY_OUTCOME, CONTINUOUS_OUTCOME)[rng.integers(2)]
    sites, site_effect = draw_sites(rng, 6)
    signals = [site_effect, *([2 * rng.normal(size=ROW_COUNT)] if has_effect else [])]
    y, brain = draw_outcome(rng, outcome, sum(signals)), draw_brain(rng, *signals)
    passed = {
        check: run_checks(rng, outcome, y, brain, {"site": sites}, scheme=scheme).get(check, False)
        for check, scheme in {"matched": "kfold", "sites": "site"}.items()
    }
    define = partial(define_power, minimum=0.5) if has_effect else define_error_rate
    return {define(check): value for check, value in passed.items()}


def simulate_motion_study(rng, has_effect):
    """The brain carries either motion, which is higher in patients, or an effect unrelated to motion."""
    log_motion, effect = rng.normal(size=(2, ROW_COUNT))
    signal = effect if has_effect else log_motion
    y, brain = draw_outcome(rng, BINARY_OUTCOME, signal), draw_brain(rng, signal)
    passed = run_checks(rng, BINARY_OUTCOME, y, brain, {"motion": np.exp(log_motion / 2) / 10})
    if has_effect:
        # With 60 participants in a class, r with motion often exceeds the fixed limit of 0.2 by chance.
        return {define_power("motion", 0.5): passed["motion"], define_power("chance", 0.9): passed["chance"]}
    return {define_error_rate(check): passed.get(check, False) for check in ("motion", "matched")}


def simulate_diagnosis_study(rng, has_effect):
    """Patients have higher scores, and the brain detects the diagnosis."""
    is_patient, severity = rng.random(ROW_COUNT) < 0.5, rng.normal(size=ROW_COUNT)
    y = 3 * is_patient + severity + rng.normal(size=ROW_COUNT)
    brain = draw_brain(rng, standardise(is_patient), *([severity] if has_effect else []))
    passed = run_checks(
        rng, CONTINUOUS_OUTCOME, y, brain, {"diagnosis": np.where(is_patient, "patient", "control")}
    )
    return {
        define_power("diagnosis", 0.8) if has_effect else define_error_rate("diagnosis"): passed["diagnosis"]
    }


def simulate_null_study(rng):
    outcome = (BINARY_OUTCOME, CONTINUOUS_OUTCOME)[rng.integers(2)]
    unrelated_signals = rng.normal(size=(2, ROW_COUNT))
    y, brain = draw_outcome(rng, outcome, unrelated_signals[0]), draw_brain(rng, unrelated_signals[1])
    return {define_error_rate("chance"): run_checks(rng, outcome, y, brain, {})["chance"]}


for name, draw in CONFOUNDS.items():
    register_design(
        f"checks: the brain carries {name}",
        partial(simulate_confounded_study, draw_confounds=draw),
        quick_study_count=6,
    )
register_design(
    "checks: an effect beside site, motion and age by sex",
    partial(simulate_confounded_study, draw_confounds=draw_interacting_confounds, has_effect=True),
    study_count=50,
    quick_study_count=6,
)
# The default number of repeats, on the two traps whose gains come nearest to significance in one repeat.
for name in ("U-shaped age", "30 sites of four"):
    register_design(
        f"checks, 5 repeats: the brain carries {name}",
        partial(simulate_confounded_study, draw_confounds=CONFOUNDS[name], repeat_count=5),
        quick_study_count=2,
    )
register_design(
    "checks, 5 repeats: an effect beside U-shaped age",
    partial(simulate_confounded_study, draw_confounds=draw_u_shaped_age, has_effect=True, repeat_count=5),
    study_count=30,
    quick_study_count=2,
)
register_design("checks: the brain is unrelated to the outcome", simulate_null_study, quick_study_count=10)
for name, simulate in {
    "site": simulate_site_study,
    "motion": simulate_motion_study,
    "diagnosis": simulate_diagnosis_study,
}.items():
    register_design(f"checks: the brain only reads {name}", partial(simulate, has_effect=False), 300, 10)
    register_design(f"checks: an effect apart from {name}", partial(simulate, has_effect=True), 50, 6)
