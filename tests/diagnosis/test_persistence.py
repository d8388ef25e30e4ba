"""The files of a saved model."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from connembed.connectivity import Connectivity
from connembed.diagnosis import ConnectomeModel, FuzzyRidgeClassifier, TSKClassifier, load_model, save_model
from connembed.diagnosis.persistence.card import compute_card_checksum
from connembed.errors import InputError
from connembed.storage.formats import read_json
from helpers.errors import raises_issue
from helpers.studies import InProcess, build_participant_row, simulate_signals, write_study

FIXTURE_DIRECTORY = Path(__file__).parent


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    return Path(InProcess(directory, write_study(directory, 40)).save())


def test_the_model_contains_no_participant_id(model_directory):
    text = (model_directory / "model.json").read_text()
    assert not any(build_participant_row(index)["participant_id"] in text for index in range(40))


def test_damaged_edited_newer_and_pickled_models_raise_an_error(model_directory, tmp_path):
    card = read_json(model_directory / "model.json")
    shutil.copytree(model_directory, tmp_path, dirs_exist_ok=True)

    def assert_load_fails(content, code, *offending_values):
        (tmp_path / "model.json").write_text(json.dumps(content))
        with raises_issue(code, *offending_values):
            load_model(tmp_path)

    assert_load_fails(card | {"positive": card["negative"], "negative": card["positive"]}, "edited-card")
    assert_load_fails(card | {"version": 4}, "newer-model", "4")
    for key in card:
        is_read_first = key in ("format", "version", "sha256", "card_sha256")
        incomplete = {name: value for name, value in card.items() if name != key}
        assert_load_fails(incomplete, "invalid-model" if is_read_first else "edited-card")
    np.savez(tmp_path / "weights.npz", a=np.array([{}], object))
    assert_load_fails(card, "damaged-weights", "weights.npz")
    card["sha256"] = hashlib.sha256((tmp_path / "weights.npz").read_bytes()).hexdigest()
    assert_load_fails(card | {"card_sha256": compute_card_checksum(card)}, "invalid-model", "pickle")


@pytest.mark.parametrize(
    ("version", "method"),
    [
        (version, method)
        for version in (1, 2, 3)
        for method in read_json(FIXTURE_DIRECTORY / f"model-v{version}/scores.json")
    ],
)
def test_models_of_every_released_format_keep_their_scores(version, method, tmp_path):
    """These files represent what users have saved. Never regenerate them."""
    directory = FIXTURE_DIRECTORY / f"model-v{version}"
    rows, _ = InProcess(tmp_path, write_study(tmp_path, 6), "connectivity").predict(directory / method)
    expected = read_json(directory / "scores.json")[method]
    assert [row["score"] for row in rows] == pytest.approx(expected, abs=1e-4)


def compute_reconstructed_fraction(directory, centred):
    """Return the fraction of the variance of `centred` that all of the model's vectors explain."""
    with np.load(directory / "weights.npz") as arrays:
        stored = [array for array in arrays.values() if len(centred) in array.shape]
    vectors = np.vstack(
        [np.moveaxis(a, a.shape.index(len(centred)), -1).reshape(-1, len(centred)) for a in stored]
    ).T
    return np.corrcoef(vectors @ np.linalg.lstsq(vectors, centred, rcond=1e-8)[0], centred)[0, 1] ** 2


@pytest.mark.parametrize("outlier", [{"age": 110}, {"site": "alone"}, {"scan": 1}])
@pytest.mark.parametrize("method", ["extended", "paper"])
def test_an_outlier_cannot_be_reconstructed_from_the_saved_vectors(tmp_path, method, outlier):
    series = [simulate_signals(index, regions=30) for index in range(60)]
    if "scan" in outlier:
        rng = np.random.default_rng(0)
        series[0] = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 30)) + 0.1 * series[0]
    rows = [build_participant_row(0) | outlier, *map(build_participant_row, range(1, 60))]
    X = {"toy": series} | {name: [row[name] for row in rows] for name in ("age", "site")}
    view, model = "log", ConnectomeModel(FuzzyRidgeClassifier(5), premise=["age"], regress=["site", "age"])
    if method == "paper":
        view, model = "low", ConnectomeModel(TSKClassifier(10, n_rules=5, width=0.3), views=["low"])
    features, y = Connectivity(view).fit_transform(series), np.arange(60) % 2
    centred = features[0] - features[1:].mean(axis=0)
    save_model(tmp_path / "with", model, X, y)
    save_model(tmp_path / "without", model, {name: values[1:] for name, values in X.items()}, y[1:])
    assert (
        compute_reconstructed_fraction(tmp_path / "with", centred)
        < compute_reconstructed_fraction(tmp_path / "without", centred) + 0.4
    )


def test_save_model_requires_positive_and_a_missing_covariate_is_reported(tmp_path):
    X = {"toy": [simulate_signals(index) for index in range(40)], "age": np.arange(40) % 13}
    model, y = ConnectomeModel(FuzzyRidgeClassifier(5), premise=["age"]), ["ASD", "control"] * 20
    with raises_issue("invalid-positive", "ASD", error_type=InputError):
        save_model(tmp_path, model, X, y)
    with pytest.raises(TypeError, match="FuzzyRidgeClassifier"):
        save_model(tmp_path, FuzzyRidgeClassifier(), X, y)
    save_model(tmp_path, model, X, y, positive="ASD")
    saved = load_model(tmp_path)
    assert saved.card.outcome.names == ("control", "ASD") and saved.predict(X)[:4].tolist() == [1, 0, 1, 0]
    assert saved.card.people == [20, 20]
    with pytest.warns(UserWarning, match="no age"):
        saved.predict({"toy": X["toy"]})
    with raises_issue("unknown-covariate", "age", error_type=InputError):
        model.fit(X, y).predict({"toy": X["toy"]})
