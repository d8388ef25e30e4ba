"""The confounds check of an external validation, on scores that carry the confounds."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from calibration.registry import define_error_rate, define_power, register_design
from connembed.evaluation.outcomes import BinaryOutcome
from connembed.results.adjusted_association import compute_adjusted_p
from connembed.results.pooled import PooledScores

ROW_COUNT = 120


def simulate_validation(effect, rng):
    sites, age = rng.integers(3, size=ROW_COUNT), rng.normal(size=ROW_COUNT)
    confounding = sites - 2 + age**2
    y = (rng.random(ROW_COUNT) < expit(confounding)).astype(float)
    scores = (confounding + effect * y + rng.normal(size=ROW_COUNT))[:, None]
    rows = np.arange(ROW_COUNT)
    pooled = PooledScores(BinaryOutcome(("control", "case")), rows, rows, y, scores, scores * np.nan)
    p_value = compute_adjusted_p(pooled, pd.DataFrame({"site": sites.astype(str), "age": age}))
    return {define_power("confounds", 0.8) if effect else define_error_rate("confounds"): p_value < 0.05}


register_design("validation: the scores carry site and U-shaped age", partial(simulate_validation, 0))
register_design("validation: an effect beside site and U-shaped age", partial(simulate_validation, 1))
