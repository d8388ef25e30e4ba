"""The search for repeat scans, as one function that gives `groups` for cross-validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from connembed.connectivity.transformer import Connectivity
from connembed.errors import InputError
from connembed.evaluation.components import label_components
from connembed.evaluation.repeats.duplicates import find_duplicate_rows
from connembed.evaluation.repeats.search import find_repeats

# The length of the `log` view of five regions. Shorter vectors are searched for duplicates only.
MIN_FINGERPRINT_LENGTH = 15


def find_participant_groups(
    X: Sequence[ArrayLike] | np.ndarray, sites: ArrayLike | None = None
) -> np.ndarray:
    """Give the same number to scans that appear to be one participant's, or copies of one scan.

    Pass the result as `groups` to a cross-validator, so that no participant is in both training and test.
    No label is used. A few unrelated scans may be grouped too, which only keeps them in one fold. A
    participant with more than ten scans must hold under a sixth of all scans, or is taken for a site.

    Parameters
    ----------
    X : list of arrays of shape (n_volumes, n_regions), or array of shape (n_scans, n_features)
        Each scan's series, or its vector from ``Connectivity(kind="log")``.
    sites : array-like of shape (n_scans,), default=None
        Each site's mean is removed before scans are compared.

    Returns
    -------
    groups : ndarray of shape (n_scans,)

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> mixtures = rng.normal(size=(20, 30, 30))
    >>> series = [rng.normal(size=(200, 30)) @ mixture for mixture in mixtures for visit in range(2)]
    >>> find_participant_groups(series)[:6].tolist()
    [0, 0, 1, 1, 2, 2]
    """
    scans = X.to_numpy() if hasattr(X, "to_numpy") else X
    if not len(scans) or np.ndim(scans[0]) not in (1, 2):
        raise InputError(
            "X must hold one (n_volumes, n_regions) array or one vector for each scan.", code="invalid-shape"
        )
    vectors = np.array(scans, float) if np.ndim(scans[0]) == 1 else Connectivity("log").fit_transform(scans)
    site_names = np.zeros(len(vectors)) if sites is None else np.array(list(map(str, np.ravel(sites))))
    if len(site_names) != len(vectors):
        raise InputError(
            f"sites has {len(site_names)} values, but X has {len(vectors)} scans.", code="length-mismatch"
        )
    pairs = find_duplicate_rows(vectors)
    if vectors.shape[1] >= MIN_FINGERPRINT_LENGTH:
        pairs += [(repeat.first, repeat.second) for repeat in find_repeats(vectors, site_names)]
    return label_components(len(vectors), pairs)
