"""No method may learn from a test fold. Every registered method is tested, for every outcome type."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from connembed.analysis.cross_validation import cross_validate, fit_fold, score_permutations
from connembed.analysis.methods.building import build_model
from connembed.analysis.methods.registry import METHODS
from connembed.analysis.methods.staged_svm import embed_folds
from connembed.diagnosis import load_model
from connembed.diagnosis.persistence.export import fit_for_sharing
from connembed.diagnosis.persistence.model_files import write_model
from connembed.evaluation.folds import Fold
from connembed.storage.formats import write_tsv
from helpers.studies import (
    OUTCOMES,
    InProcess,
    build_participant_row,
    simulate_signals,
    write_series,
    write_study,
)

TRAIN, TEST = np.arange(28), np.arange(28, 36)
ADJUSTMENTS = {"harmonise": True, "preserve": ["age"], "regress": ["sex", "motion"]}
# A smaller grid runs the same steps.
SMALL_GRID = {"width": [1], "smoothing": [0, 0.1], "C": [1], "theta": [0.5, 1]}
RECIPES = {name: SMALL_GRID for name, config in METHODS.items() if config.has_two_stages} | {
    "extended-adjusted": {"like": "extended"} | ADJUSTMENTS,
    "paper-adjusted": {"like": "paper"} | ADJUSTMENTS | SMALL_GRID,
    "paper-by-age": {"like": "paper", "premise": ["age"]} | SMALL_GRID,
    "paper-three-views": {"like": "paper", "views": ["low", "tangent", "dynamic"]} | SMALL_GRID,
}
METHOD_NAMES = [*dict.fromkeys([*METHODS, *RECIPES]), "custom"]
CASES = [(outcome_type, name) for outcome_type in OUTCOMES for name in METHOD_NAMES]


def build_study(
    directory, outcome_type, source_model, participant_count=36, effect=0.6, perturb=False, **settings
):
    """One training participant and one test participant lack a region.

    With `perturb`, each test participant gets the next one's outcome, and the last a new scan and covariates.
    """
    estimator_path = "sklearn.neighbors.KNeighbors" + (
        "Regressor" if outcome_type == "number" else "Classifier"
    )
    recipes = RECIPES | {
        "custom": {"estimator": estimator_path, "parameters": {"n_neighbors": [3, 9], "weights": "distance"}}
    }
    cohort = write_study(
        directory,
        participant_count,
        effect,
        **OUTCOMES[outcome_type],
        methods=METHOD_NAMES,
        recipes=recipes,
        **settings,
    )
    for number in (3, 30):
        write_series(
            directory / f"rois/s{number:02d}.1D",
            simulate_signals(number, effect) * (np.arange(12) != number % 12),
        )
    rows = list(map(build_participant_row, range(participant_count)))
    feature_rows = [
        {"participant_id": row["participant_id"], "volume": n % 5, "depth": n % 3}
        for n, row in enumerate(rows)
    ]
    if perturb:
        for number in TEST:
            rows[number] |= {
                key: build_participant_row(number + 1)[key] for key in ("group", "subtype", "severity")
            }
        write_series(directory / "rois/s35.1D", simulate_signals(1000, 5, volumes=90) * (np.arange(12) != 7))
        rows[35] |= {"age": 90, "site": "Z", "motion": 3, "sex": None}
        feature_rows[35] |= {"volume": 500, "depth": None}
    write_tsv(directory / "participants.tsv", rows)
    write_tsv(directory / "anatomy.tsv", feature_rows)
    return InProcess(
        directory, cohort | {"features": {"anatomy": str(directory / "anatomy.tsv")}, "borrow": source_model}
    )


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """For each outcome type: a study, its perturbed copy, and a larger study."""
    studies_by_variant = {}
    for outcome_type, outcome in OUTCOMES.items():
        directory = tmp_path_factory.mktemp(outcome_type)
        source_model = InProcess(directory, write_study(directory, 60, first=200, **outcome)).save()
        studies_by_variant[outcome_type, "original"] = build_study(
            directory / "original", outcome_type, source_model
        )
        studies_by_variant[outcome_type, "perturbed"] = build_study(
            directory / "perturbed", outcome_type, source_model, perturb=True
        )
        studies_by_variant[outcome_type, "larger"] = build_study(
            directory / "larger", outcome_type, source_model, 72, 1.0, folds=2
        )
    return studies_by_variant


def load_single_fold(study, name):
    data = study.load_data(name)
    data.groups, data.iterate_folds = np.arange(36), lambda split: [Fold("0", TRAIN, TEST)]
    return data


@pytest.mark.parametrize(("outcome_type", "name"), CASES)
def test_perturbing_the_test_fold_changes_no_other_score(outcome_type, name, studies):
    def compute_scores(study):
        rows = cross_validate(
            study.get_method_job(name), load_single_fold(study, name), ["kfold-0"]
        ).score_rows
        return np.array([(row["score"], row["probability"]) for row in rows])

    before, after = (
        compute_scores(studies[outcome_type, "original"]),
        compute_scores(studies[outcome_type, "perturbed"]),
    )
    assert np.isfinite(after[:, 0]).all()
    assert_allclose(before[:-1], after[:-1], rtol=0, atol=1e-9)
    assert before[-1, 0] != after[-1, 0]


@pytest.mark.parametrize("outcome_type", OUTCOMES)
def test_perturbing_the_test_fold_changes_no_other_embedding(outcome_type, studies):
    before, after = (
        embed_folds(study.get_method_job("paper-low"), load_single_fold(study, "paper-low"), "kfold-0")[0]
        for study in (studies[outcome_type, "original"], studies[outcome_type, "perturbed"])
    )
    assert {"0_train", "0_inner4"} <= before.keys()
    for name in before:
        compared_rows = slice(-1 if name == "0_test" else None)
        assert_array_equal(before[name][compared_rows], after[name][compared_rows])


@pytest.mark.parametrize(
    ("outcome_type", "name"), [case for case in CASES if case[1] not in ("custom", "lender")]
)
def test_saved_weights_reproduce_the_fold_for_any_batch_size(outcome_type, name, studies, tmp_path):
    data = load_single_fold(studies[outcome_type, "original"], name)
    model = build_model(studies[outcome_type, "original"].get_method_job(name), data.cohort)
    write_model(tmp_path, fit_for_sharing(model, data.sample[TRAIN], data.y[TRAIN], None))
    saved, test_sample = load_model(tmp_path), data.sample[TEST]
    if not saved.card.notes:  # nothing was changed to keep a scan out of the weights
        assert_allclose(
            saved.compute_outputs(test_sample),
            fit_fold(model, data, TRAIN).compute_outputs(test_sample),
            atol=1e-4,
        )
    assert_allclose(
        saved.compute_outputs(test_sample[2:3]), saved.compute_outputs(test_sample)[2:3], atol=1e-9
    )
    with np.load(tmp_path / "weights.npz") as arrays:
        assert not any(sum(saved.card.people) in array.shape for array in arrays.values())


@pytest.mark.parametrize(
    ("outcome_type", "name"),
    [(outcome_type, name) for outcome_type in OUTCOMES for name in [*METHODS, "custom"]],
)
def test_shuffled_outcomes_score_at_chance_and_the_true_outcome_above(outcome_type, name, studies):
    study = studies[outcome_type, "larger"]
    data, chance = study.load_data(name), study.plan.outcome.chance
    observed, *null_scores = score_permutations(
        study.get_method_job(name), data, data.iterate_folds("kfold-0"), 12
    )
    tolerance = 0.14 if outcome_type == "number" else 0.08  # over three standard errors
    assert abs(np.mean(null_scores) - chance) < tolerance
    assert observed > chance + 0.15 or name in ("confounds-only", "dynamic-ridge")


@pytest.mark.parametrize("name", ["paper", "extended", "borrowed", "cpm", "custom"])
@pytest.mark.parametrize("outcome_type", OUTCOMES)
def test_each_shuffle_equals_a_full_refit(outcome_type, name, studies):
    data = studies[outcome_type, "original"].load_data(name)
    model = build_model(studies[outcome_type, "original"].get_method_job(name), data.cohort)
    permuted_y = np.column_stack(
        [data.y[TRAIN], *np.random.default_rng(0).permuted([data.y[TRAIN]] * 2, axis=1)]
    )
    train, test = (
        model.fit_features(data.sample[TRAIN], permuted_y[:, 0]),
        model.compute_features(data.sample[TEST]),
    )
    batch_outputs, subset_outputs = (
        model.estimator.compute_permuted_outputs(train, y, test) for y in (permuted_y, permuted_y[:, ::2])
    )
    assert_allclose(batch_outputs[:, 2], subset_outputs[:, 1], atol=1e-5)
    assert_allclose(
        batch_outputs[:, 0], model.estimator.fit(train, permuted_y[:, 0]).compute_outputs(test), atol=1e-5
    )
