"""The searches for repeat scans and for duplicate rows, on simulated vectors."""

import numpy as np
import pytest

from connembed.connectivity import Connectivity
from connembed.datasets.signals import simulate_region_signals
from connembed.errors import InputError
from connembed.evaluation import find_participant_groups
from connembed.evaluation.components import label_components
from connembed.evaluation.repeats.clusters import ScanLabels
from connembed.evaluation.repeats.duplicates import find_duplicate_rows
from connembed.evaluation.repeats.search import find_repeats
from helpers.errors import raises_issue


def simulate_vectors(*effects):
    """Each effect is (levels, standard deviation): a random vector for each level, added to unit noise."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(len(effects[0][0]), 400))
    return vectors + sum(scale * rng.normal(size=(max(rows) + 1, 400))[rows] for rows, scale in effects)


def find_groups(vectors, labels, certain_only=False):
    repeats = find_repeats(vectors, np.zeros(len(vectors)), labels)
    return label_components(len(vectors), [pair[:2] for pair in repeats if pair.certain or not certain_only])


@pytest.mark.parametrize(
    "scan_counts", [[12] * 16, [30] * 12, [100] * 12, [100] * 4, [100] + [1] * 200, list(range(11, 30))]
)
@pytest.mark.parametrize("categorical", [True, False])
def test_any_number_of_scans_is_one_participant(scan_counts, categorical):
    participants = np.repeat(np.arange(len(scan_counts)), scan_counts)
    labels = ScanLabels(participants % 2 if categorical else participants, categorical)
    groups = find_groups(simulate_vectors((participants, 0.8)), labels, certain_only=True)
    assert groups.tolist() == participants.tolist()


@pytest.mark.parametrize("scale", [0.3, 1, 3])
@pytest.mark.parametrize("site_count", [2, 5, 8])
def test_an_unnamed_site_is_not_one_participant(site_count, scale):
    rows = np.arange(160)
    groups = find_groups(simulate_vectors((rows // 2 % site_count, scale)), ScanLabels(rows % 2, True))
    assert len(set(groups)) > 130


@pytest.mark.parametrize("patient_count", [12, 25, 60])
def test_a_class_is_not_one_participant(patient_count):
    y = (np.arange(120) < patient_count).astype(int)
    assert len(set(find_groups(simulate_vectors((y, 1)), ScanLabels(y, True)))) > 105


@pytest.mark.parametrize("scale", [0.4, 1])
@pytest.mark.parametrize("diagnosis_sizes", [[60, 60], [95, 25], [108, 12], [40, 40, 40]])
def test_a_diagnosis_behind_a_number_is_not_one_participant(diagnosis_sizes, scale):
    diagnoses = np.repeat(np.arange(len(diagnosis_sizes)), diagnosis_sizes)
    severity = 10 * diagnoses + np.arange(120) % 7
    for values in (severity, severity * (diagnoses > 0)):  # controls may all score zero
        assert len(set(find_groups(simulate_vectors((diagnoses, scale)), ScanLabels(values, False)))) > 105


@pytest.mark.parametrize("scan_counts", [[12] * 16, [30] * 8, [30] + [1] * 200, [30] * 3 + [1] * 200])
def test_a_participant_whose_number_changes_between_scans_is_one_participant(scan_counts):
    rng, participants = np.random.default_rng(0), np.repeat(np.arange(len(scan_counts)), scan_counts)
    ages = rng.uniform(20, 80, len(scan_counts))[participants] + rng.uniform(0, 3, len(participants))
    groups = find_groups(simulate_vectors((participants, 0.8)), ScanLabels(ages, False), certain_only=True)
    assert groups.tolist() == participants.tolist()


def test_a_class_with_atypical_members_is_not_one_participant():
    y, affected = (np.arange(120) < 60).astype(int), (np.arange(120) < 45).astype(int)
    assert len(set(find_groups(simulate_vectors((affected, 1)), ScanLabels(y, True)))) > 105


@pytest.mark.parametrize("site_count", [2, 6])
def test_one_class_at_an_unnamed_site_is_not_one_participant(site_count):
    y, sites = np.arange(180) % 2, np.arange(180) // 2 % site_count
    assert len(set(find_groups(simulate_vectors((y, 1), (sites, 1)), ScanLabels(y, True)))) > 150


def test_a_class_effect_does_not_hide_a_few_repeat_scans():
    rng, participants = np.random.default_rng(0), np.repeat(np.arange(20), 6)
    series = [
        scan for index in range(20) for scan in np.split(simulate_region_signals(rng, 900, 32, index % 2), 6)
    ]
    groups = find_groups(Connectivity().fit_transform(series), ScanLabels(participants % 2, True))
    assert len(set(zip(groups, participants, strict=True))) == 20 and len(set(groups)) >= 18


def test_participants_are_found_within_strong_unnamed_sites():
    participants = np.repeat(np.arange(18), 12)
    vectors = simulate_vectors((participants, 0.7), (participants // 6, 2))
    assert find_groups(vectors, ScanLabels(participants % 2, True)).tolist() == participants.tolist()


TABLES = {
    "normal": lambda rng, shape: rng.normal(size=shape).round(2),
    "one factor": lambda rng, shape: 2 * rng.normal(size=(shape[0], 1)) + rng.normal(size=shape),
    "skewed": lambda rng, shape: np.exp(1.5 * rng.normal(size=shape) + rng.normal(size=(shape[0], 1))),
    "binary": lambda rng, shape: 1.0 * (rng.random(shape) < 0.5),
    "gaps": lambda rng, shape: np.where(rng.random(shape) < 0.3, np.nan, rng.normal(size=shape)),
}
DEGENERATE_TABLES = {
    "sparse": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.05),
    "ratings": lambda rng, shape: TABLES["one factor"](rng, shape).round().clip(0, 4),
    "imputed rows": lambda rng, shape: rng.normal(size=shape) * (rng.random((shape[0], 1)) < 0.9),
    "constant": lambda rng, shape: np.ones(shape),
}


@pytest.mark.parametrize("kind", TABLES | DEGENERATE_TABLES)
def test_unrelated_rows_are_not_duplicates(kind):
    rng, simulate = np.random.default_rng(0), (TABLES | DEGENERATE_TABLES)[kind]
    for column_count in (1, 2, 3, 8, 40):
        assert find_duplicate_rows(simulate(rng, (100, column_count))) == []


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("copy_count", [2, 12])
def test_exact_duplicates_are_found(kind, copy_count):
    values = np.repeat(TABLES[kind](np.random.default_rng(0), (30, 40)), copy_count, axis=0)
    groups = label_components(len(values), find_duplicate_rows(values))
    assert groups.tolist() == np.repeat(np.arange(30), copy_count).tolist()


@pytest.mark.parametrize("copy_count", [2, 12])
def test_duplicates_with_noise_and_gaps_are_found(copy_count):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(30, 60)), copy_count, axis=0)
    values += 0.1 * rng.normal(size=values.shape)
    values[rng.random(values.shape) < 0.1] = np.nan
    groups = label_components(len(values), find_duplicate_rows(values))
    assert groups.tolist() == np.repeat(np.arange(30), copy_count).tolist()


def test_public_search_takes_series_or_vectors():
    rng, expected = np.random.default_rng(0), np.repeat(np.arange(16), 12)
    series = [scan for _ in range(16) for scan in np.split(simulate_region_signals(rng, 1800, 20), 12)]
    assert find_participant_groups(series).tolist() == expected.tolist()
    vectors = simulate_vectors((expected, 0.8))
    original = vectors.copy()
    assert find_participant_groups(vectors, sites=expected % 2).tolist() == expected.tolist()
    assert np.array_equal(vectors, original)
    with raises_issue("length-mismatch", 3, error_type=InputError):
        find_participant_groups(vectors, sites=["a", "b", "c"])
