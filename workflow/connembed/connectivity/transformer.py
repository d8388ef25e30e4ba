"""The views of connectivity as a scikit-learn transformer."""

from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.recording import Recording, convert_to_recording
from connembed.connectivity.views import VIEWS
from connembed.errors import InputError


class Connectivity(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn each participant's region series into one vector of connectivity.

    `X` is a list of arrays of shape (n_volumes, n_regions), one for each participant. A region that is
    constant or has a gap is missing: its features are NaN, and the estimators of `connembed.diagnosis` give
    them the training mean.

    By default the scans are treated as one site's and equalised, so that the features encode neither a scan's
    length nor its missing regions. Each is truncated to the shortest, and loses the regions that others lack.
    If `transform` receives shorter scans or further missing regions, it equalises to those.

    Parameters
    ----------
    kind : {"log", "low", "high", "associated", "tangent", "dynamic"}, default="log"
        "low" is Pearson's correlation and "high" is topographic high-order connectivity, both
        Fisher-transformed. "associated" correlates the two. "log" is the matrix logarithm of the
        regularised correlations, followed by its diagonal. "tangent" is the tangent space at the training
        scans' mean. "dynamic" correlates clusters of sliding-window connections.
    equalise : bool, default=True
        If False, each vector comes from the whole scan and all of its regions. A model can then predict from
        scan length or missing regions.

    Attributes
    ----------
    n_regions_ : int
        The number of regions seen in `fit`.
    equalisation_ : Equalisation
        The window length and the regions that the training scans share. Empty unless `equalise`.
    learnt_ : ndarray or None
        The whitening matrix of "tangent", or each connection's cluster for "dynamic".

    References
    ----------
    Varoquaux G. et al. (2010). Detection of brain functional-connectivity difference in post-stroke
    patients using group-level covariance modeling. MICCAI.

    Chen X. et al. (2016). High-order resting-state functional connectivity network for MCI
    classification. Human Brain Mapping 37, 3282-3296.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> series = [rng.normal(size=(volumes, 10)) for volumes in (80, 120, 100)]
    >>> Connectivity(kind="low").fit_transform(series).shape
    (3, 45)
    """

    def __init__(self, kind: str = "log", *, equalise: bool = True) -> None:
        self.kind = kind
        self.equalise = equalise

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> Self:
        """Fit the equalisation and the state of "tangent" or "dynamic". `y` is ignored."""
        if not isinstance(self.kind, str) or self.kind not in VIEWS:
            raise InputError(
                f"kind must be one of {', '.join(VIEWS)}, got {self.kind!r}.", code="unknown-view"
            )
        view, scans = VIEWS[self.kind], list(X)
        if not scans:
            raise InputError("X must hold at least one (volumes, regions) array.", code="invalid-shape")
        self.n_regions_ = convert_to_recording(scans[0]).region_count
        self.equalisation_, equalised = self._equalise_scans(scans, Equalisation(average_windows=False))
        recordings = list(equalised)
        self.learnt_ = view.fit_state(recordings)
        self._n_features_out = view.compute_vectors(recordings[:1], self.learnt_).shape[1]
        return self

    def transform(self, X: Iterable[ArrayLike]) -> np.ndarray:
        """Return an array of shape (n_participants, n_features), in single precision."""
        check_is_fitted(self)
        _, recordings = self._equalise_scans(list(X), self.equalisation_)
        return VIEWS[self.kind].compute_vectors(recordings, self.learnt_)

    def _equalise_scans(
        self, scans: list[ArrayLike], base: Equalisation
    ) -> tuple[Equalisation, Iterator[Recording]]:
        """Return `base` extended to `scans`, and their recordings, lazily so that no matrix stays cached."""

        def get_recording(row: int) -> Recording:
            return convert_to_recording(scans[row], self.n_regions_)

        rules = base.extend_to(get_recording, [None] * len(scans)) if self.equalise else base
        return rules, (rules.equalise_recording(get_recording(row), None) for row in range(len(scans)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.input_tags.allow_nan = True
        return tags
