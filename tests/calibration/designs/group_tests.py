"""Null studies for `compare_connections`: how often FWE, FDR or NBS reports any connection."""

from functools import partial

import numpy as np

from calibration.registry import define_error_rate, define_power, register_design
from connembed.evaluation import compare_connections

REGION_COUNT = 30
ENDPOINTS = np.triu_indices(REGION_COUNT, 1)
EDGE_COUNT = len(ENDPOINTS[0])


def draw_edges(rng, row_count):
    """Edges of unit variance, of which those that share a region are correlated."""
    regions = rng.normal(size=(row_count, REGION_COUNT))
    shared = regions[:, ENDPOINTS[0]] + regions[:, ENDPOINTS[1]]
    return 0.3 * shared + 0.905 * rng.normal(size=(row_count, EDGE_COUNT))


def draw_clustered_edges(rng, clusters):
    return 0.8 * draw_edges(rng, clusters.max() + 1)[clusters] + 0.6 * draw_edges(rng, len(clusters))


def build_unequal_variances(rng, ratio):
    patient = np.arange(100) < 20
    return draw_edges(rng, 100) * np.where(patient, ratio, 1)[:, None], patient, {}


def build_visits(rng):
    participants = np.repeat(np.arange(50), rng.integers(1, 6, 50))
    return draw_clustered_edges(rng, participants), participants % 2, {"participants": participants}


def build_changing_number(rng):
    participants = np.repeat(np.arange(40), 3)
    score = 3 * rng.normal(size=40)[participants] + rng.normal(size=120)
    return draw_clustered_edges(rng, participants), score, {"participants": participants}


def build_two_visits(rng):
    participants = np.r_[np.arange(40) // 2, 20:28]
    visit = np.r_[np.arange(40) % 2, [0] * 8]
    edges = draw_clustered_edges(rng, participants) + 2 * (participants >= 20)[:, None]  # dropouts differ
    return edges, visit, {"participants": participants}


def build_unequal_sites(rng):
    sites, patient = np.arange(100) // 25, np.arange(100) % 25 < np.repeat([2, 4, 6, 12], 25)
    edges = draw_edges(rng, 100) * (np.where(patient, 0.6, 1) * (1 + sites / 3))[:, None]
    return edges + sites[:, None], patient, {"sites": sites}


def build_siblings(rng):
    families = np.arange(80) // 2
    return draw_clustered_edges(rng, families), families % 2, {"groups": families}


def build_missing_region(rng):
    sites, patient = np.arange(100) // 50, np.arange(100) % 2
    edges = draw_edges(rng, 100) + 3 * sites[:, None]
    edges[np.ix_((sites == 1) & (patient == 1) & (rng.random(100) < 0.6), ENDPOINTS[0] == 0)] = np.nan
    return edges, patient, {"sites": sites}


def build_many_confounds(rng):
    patient, sites = np.arange(36) % 2, np.arange(36) // 9
    confounds = rng.normal(size=(36, 4)) + 0.7 * patient[:, None]
    edges = draw_edges(rng, 36) + confounds @ rng.normal(size=(4, EDGE_COUNT))
    return edges, patient, {"confounds": confounds, "sites": sites}


def build_three_classes(rng):
    classes = np.repeat([0, 1, 2], [15, 25, 60])
    return draw_edges(rng, 100) * np.array([1.6, 1, 0.8])[classes, None], classes.astype(str), {}


def build_skewed_number(rng):
    score = rng.exponential(size=100)
    return draw_edges(rng, 100) * (1 + 0.3 * score[:, None]), score, {}


def simulate_null_study(build_study, rng):
    edges, tested, options = build_study(rng)
    tests = compare_connections(
        edges, tested, n_permutations=199, threshold=0.01, random_state=rng.integers(2**31), **options
    )
    return {
        define_error_rate("FWE"): np.any(tests.p_fwe <= 0.05),
        define_error_rate("FDR"): np.any(tests.q <= 0.05),
        define_error_rate("NBS"): np.any(tests.p_nbs <= 0.05),
    }


def simulate_planted_effect(rng):
    patient, edges = np.arange(100) % 2, draw_edges(rng, 100)
    edges[:, :8] += 0.8 * patient[:, None]
    tests = compare_connections(edges, patient, n_permutations=199, random_state=rng.integers(2**31))
    return {
        define_power("FWE", 0.8): np.any(tests.p_fwe[:8] <= 0.05),
        define_power("NBS", 0.8): np.any(tests.p_nbs[:8] <= 0.05),
    }


for name, build_study in {
    "20 against 80, SD ratio 1.25": partial(build_unequal_variances, ratio=1.25),
    "20 against 80, SD ratio 2": partial(build_unequal_variances, ratio=2),
    "20 against 80, SD ratio 0.5": partial(build_unequal_variances, ratio=0.5),
    "one to five visits": build_visits,
    "three visits with a changing number": build_changing_number,
    "before and after, with dropouts": build_two_visits,
    "sites with unequal variances and class mixes": build_unequal_sites,
    "sibling pairs": build_siblings,
    "a region missing in one site's patients": build_missing_region,
    "36 participants, four sites and four confounds": build_many_confounds,
    "three unequal classes with unequal variances": build_three_classes,
    "a skewed number that sets the variance": build_skewed_number,
}.items():
    register_design(f"group tests: {name}", partial(simulate_null_study, build_study), 600)
register_design("group tests: eight planted connections", simulate_planted_effect)
