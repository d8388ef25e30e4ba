"""Fitting a model for saving, and building its card."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from connembed.core.regions import RegionSet
from connembed.diagnosis.connectome import ConnectomeModel
from connembed.diagnosis.persistence.card import ModelCard
from connembed.diagnosis.persistence.exposure import fit_without_exposure
from connembed.diagnosis.persistence.model_files import write_model
from connembed.diagnosis.persistence.saved_model import SavedModel
from connembed.diagnosis.preprocessing.covariates import MIN_CATEGORY_SIZE
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.errors import InputError
from connembed.evaluation.metrics import compute_correlation
from connembed.evaluation.outcomes import create_class_outcome
from connembed.evaluation.shift import select_summary_rows, summarise_training_data
from connembed.storage.formats import PathLike


def save_model(
    folder: PathLike,
    model: ConnectomeModel,
    X: Any,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    positive: object = None,
) -> None:
    """Fit a copy of `model` on `X` and `y`, and save it for `load_model` and the workflow's `predict`.

    Parameters
    ----------
    folder : str or Path
        Where `model.json` and `weights.npz` are written.
    model : ConnectomeModel
    X, y, groups
        As for `ConnectomeModel.fit`.
    positive : str or int, default=None
        Of two classes, the one to detect. Classes that are numbers may do without: the larger is positive.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from connembed.diagnosis import FuzzyRidgeClassifier, load_model
    >>> rng, y = np.random.default_rng(0), np.arange(40) % 2
    >>> series = [rng.normal(size=(100, 8)) + label * rng.normal(size=(100, 1)) for label in y]
    >>> with TemporaryDirectory() as directory:
    ...     save_model(directory, ConnectomeModel(FuzzyRidgeClassifier()), series, y)
    ...     load_model(directory).predict(series[:4])
    array([0, 1, 0, 1])
    """
    if not isinstance(model, ConnectomeModel):
        raise TypeError(
            f"Only a ConnectomeModel can be saved, and not a {type(model).__name__}. Wrap your estimator in "
            "one, or pass a search's `best_estimator_`."
        )
    y = np.asarray(y)
    classes = np.unique(y).tolist()
    is_binary = len(classes) == 2
    needs_positive = positive is not None or (is_binary and isinstance(classes[0], str))
    if needs_positive and not (is_binary and positive in classes):
        raise InputError(
            f"`positive` must name the one of two classes to detect, but y holds {classes[:5]}.",
            code="invalid-positive",
        )
    saved = fit_for_sharing(
        model, model.prepare_input(X), (y == positive).astype(int) if needs_positive else y, groups
    )
    if needs_positive:
        outcome = create_class_outcome(sorted(classes, key=lambda name: name == positive))
        saved.card = replace(saved.card, outcome=outcome)
    write_model(folder, saved)


def fit_for_sharing(
    model: ConnectomeModel, sample: ModelInput, y: np.ndarray, groups: ArrayLike | None
) -> SavedModel:
    """Fit on all rows of `sample`, except the scans that the weights would reveal."""
    sample = model.equalise_sample(sample)
    model = clone(model).set_params(min_category_size=max(model.min_category_size, MIN_CATEGORY_SIZE))
    fitted, rows, notes = fit_without_exposure(model, sample, y, groups)
    sample, outcome = sample[rows], fitted.outcome_
    y = np.unique(y[rows], return_inverse=True)[1] if outcome.classes else y[rows]
    summary_rows, references = select_summary_rows(len(sample)), {}
    for atlas, region_count in fitted.regions_.items():
        edges = (
            sample[summary_rows]
            .compute_block(atlas, "log")
            .to_array(slice(region_count * (region_count - 1) // 2), np.float32)
        )
        references[atlas] = summarise_training_data(edges, outcome.encode_targets(y[summary_rows]))
    scores = fitted.calibration_.compute_scores(fitted.estimator_.validation_outputs_)
    strata = outcome.assign_strata(y)
    means = [scores[strata == stratum].mean(axis=0) for stratum in np.unique(strata)]
    terms, intercept = fitted.build_terms()
    columns = [name for term in terms for encoder in term.encoders for name in encoder.names]
    card = ModelCard(
        method=type(model.estimator).__name__,
        outcome=outcome,
        people=np.bincount(y).tolist() if outcome.classes else [len(y)],
        atlases={atlas: RegionSet.from_count(count) for atlas, count in fitted.regions_.items()},
        columns=sorted({*columns, *("site" for term in terms if term.features.site_effects)}),
        borrowed=model.lender is not None,
        outcome_mean=float(y.mean()),
        skill=float(compute_correlation(outcome.encode_targets(y), scores).mean()),
        score_range=(float(np.min(means)), float(np.max(means))),
        notes=notes,
        equalisations={
            atlas: rules
            for atlas, rules in fitted.equalisations_.items()
            if any(term.features.source == atlas for term in terms)
        },
    )
    return SavedModel(card, terms, intercept, fitted.calibration_, references)
