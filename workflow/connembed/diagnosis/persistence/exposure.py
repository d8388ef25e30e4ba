"""Preventing the reconstruction of a training scan from a saved model.

Weights are linear combinations of the training features. An outlier can determine a principal component or a
fuzzy rule alone, and could then be reconstructed from the saved vectors.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth
from sklearn.base import clone

from connembed.diagnosis.connectome import ConnectomeModel
from connembed.diagnosis.persistence.saved_model import ModelTerm
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.errors import StudyError

MAX_EXPOSURE, MAX_OUTLIER_EXPOSURE = 0.95, 0.4  # the reconstructible fraction of a row's variance
OUTLIER_DISTANCE = 2.0  # times the median squared distance from the mean
_MAX_EXCLUDED_FRACTION = 0.05  # of the rows; two may always be excluded
_BATCH_SIZE = 256


class ExposureFreeFit(NamedTuple):
    model: ConnectomeModel
    rows: np.ndarray  # the training rows
    notes: list[str]  # how it differs from the model that was requested


class ExposureError(StudyError):
    """No model can be saved, because its weights would reveal the scans at the indices `rows`."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__(
            f"Cannot save the model: its weights would reveal the scans at indices {rows.tolist()}.",
            code="exposed-scans",
            hint="Check those scans, or save a ridge model.",
        )
        self.rows = rows


def fit_without_exposure(
    model: ConnectomeModel, sample: ModelInput, y: np.ndarray, groups: ArrayLike | None
) -> ExposureFreeFit:
    """Fit without the scans that the weights would reveal. If they are too many, fit a single rule.

    Raise ExposureError if that reveals too many as well.
    """
    row_groups = np.arange(len(y)) if groups is None else np.asarray(groups)
    try:
        return _fit_without_outliers(model, sample, y, row_groups)
    except ExposureError:
        if "n_rules" not in model.estimator.get_params():
            raise
    linear_fit = _fit_without_outliers(clone(model).set_params(estimator__n_rules=1), sample, y, row_groups)
    note = "The saved model has a single rule, since several would each hold a few people's scans."
    return linear_fit._replace(notes=[note, *linear_fit.notes])


def _fit_without_outliers(
    model: ConnectomeModel, sample: ModelInput, y: np.ndarray, groups: np.ndarray
) -> ExposureFreeFit:
    rows = np.arange(len(y))
    while (excluded_count := len(y) - len(rows)) <= max(_MAX_EXCLUDED_FRACTION * len(y), 2):
        fitted = clone(model).fit(sample[rows], y[rows], groups[rows])
        terms = fitted.build_terms()[0][: len(fitted.maps_)]
        labels = np.unique(y, return_inverse=True)[1] if fitted.outcome_.classes else y
        targets = fitted.outcome_.encode_targets(labels[rows])
        exposed_mask = np.any([_find_exposed_rows(term, sample[rows], targets) for term in terms], axis=0)
        if not exposed_mask.any():
            note = (
                f"The saved model leaves out {excluded_count} of {len(y)} scans, "
                "which its weights would reveal."
            )
            return ExposureFreeFit(fitted, rows, [note] if excluded_count else [])
        rows = rows[~exposed_mask]
        if not fitted.outcome_.can_learn(labels[rows]):
            break
    raise ExposureError(np.setdiff1d(np.arange(len(y)), rows))


def _find_exposed_rows(term: ModelTerm, sample: ModelInput, targets: np.ndarray) -> np.ndarray:
    """Return the mask of exposed rows. Shared variance is harmless, so the median is subtracted."""
    fractions, distances = _compute_exposure(term, sample, targets)
    median_fraction = np.median(fractions)
    excess = (fractions - median_fraction) / (1 - median_fraction + 1e-12)
    is_outlier = distances > OUTLIER_DISTANCE * np.median(distances)
    return excess > np.where(is_outlier, MAX_OUTLIER_EXPOSURE, MAX_EXPOSURE)


def _compute_exposure(
    term: ModelTerm, sample: ModelInput, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fraction of each row's centred features that lies in the span of the saved vectors.

    The second array holds each row's squared distance from the mean.
    """
    features, weights = term
    if features.source is None or features.source not in sample.atlases:
        return np.zeros(len(sample)), np.ones(len(sample))
    block = sample.compute_block(features.source, str(features.view), features.fitted_state)
    class_differences = block.training.compute_primal_weights(targets).T  # stored in `references`
    vectors = [weights.weights.reshape(-1, len(weights.mean)), class_differences]
    if weights.axes is not None:
        vectors.append(weights.axes.T)
    if weights.rules.centres.shape[1] == len(weights.mean):
        vectors.append(weights.rules.centres)
    if features.confound_effects:
        vectors.append(features.confound_effects.slopes)
    if features.site_effects:
        vectors.append(features.site_effects.shifts)
    stacked = np.vstack(vectors)
    basis = orth((stacked / (np.linalg.norm(stacked, axis=1, keepdims=True) + 1e-300)).T, 1e-8)
    reconstructed, distances = np.empty((2, len(sample)))
    for rows in np.array_split(np.arange(len(sample)), len(sample) // _BATCH_SIZE + 1):
        centred = block[rows].subtract_mean(block.training.mean)
        reconstructed[rows], distances[rows] = ((centred @ basis) ** 2).sum(axis=1), (centred**2).sum(axis=1)
    return reconstructed / (distances + 1e-300), distances
