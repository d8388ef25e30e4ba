"""Applying a saved model to a cohort, and withholding the probabilities that would mislead."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from connembed.analysis.data import build_sample
from connembed.analysis.saved_models.matching import compute_source_orders
from connembed.analysis.saved_models.prediction_record import PredictionRecord
from connembed.analysis.saved_models.status import check_model_saved
from connembed.analysis.saved_models.training_data import can_find_shared_participants, find_training_data
from connembed.analysis.scores import TableRow
from connembed.cohort.records import get_non_missing_mask
from connembed.cohort.relatedness.overlap import find_overlap
from connembed.cohort.store import StoredCohort
from connembed.connectivity.views import TABLE_VIEW
from connembed.diagnosis.persistence.card import ModelCard
from connembed.diagnosis.persistence.model_files import load_model
from connembed.diagnosis.persistence.saved_model import SavedModel
from connembed.diagnosis.preprocessing.covariates import normalise_levels
from connembed.diagnosis.preprocessing.model_input import ModelInput
from connembed.errors import StudyError
from connembed.evaluation.shift import (
    TrainingSummary,
    describe_connectivity_shift,
    describe_score_shift,
    find_outlier_scans,
    select_summary_rows,
)
from connembed.storage.paths import AnalysisPaths

MAX_COVARIATE_Z = 6.0  # in standard deviations of the training data
MIN_RELIABLE_VOLUME_COUNT = 50  # or half the length of the training scans, if that is less
BATCH_ROW_COUNT = 256


def apply_saved_model(
    model_directory: str,
    paths: AnalysisPaths,
    denoising: Mapping[str, Any],
    same_table_cohorts: Collection[str] = (),
) -> tuple[list[TableRow], PredictionRecord]:
    """Return each participant's row of scores, for which no outcome is used, and the cohort's record.

    `same_table_cohorts` holds the directories of training cohorts that share this one's participants table.
    """
    check_model_saved(model_directory)
    model, cohort = load_model(model_directory), StoredCohort.read(paths)
    card, outcome = model.card, model.card.outcome
    if not cohort.participants:
        raise StudyError(
            f"Nobody in the cohort {paths.name} has a usable scan.",
            code="no-usable-scan",
            hint="Its exclusions.tsv says why.",
        )
    orders = compute_source_orders(card, cohort, model_directory)
    sample = build_sample(cohort, [(table, TABLE_VIEW) for table in card.tables])
    for source, order in orders.items():
        sample = sample.reorder_regions(source, order)
    sample = sample.equalise_atlases(card.equalisations)
    outputs = model.compute_outputs(sample)

    scan_warnings = _list_scan_warnings(model, sample, cohort)
    reliable_rows = np.flatnonzero([not warnings for warnings in scan_warnings])
    shifts = _describe_denoising_shifts(card.denoising, denoising)
    if len(reliable_rows):
        summary_sample = sample[reliable_rows[select_summary_rows(len(reliable_rows))]]
        shifts += _describe_data_shifts(model, summary_sample, outputs[reliable_rows])
    overlap, is_exhaustive = _find_training_participants(model_directory, card, cohort, same_table_cohorts)

    probabilities = outcome.compute_probabilities(model.calibration, outputs)
    probabilities[[bool(shifts or warnings) for warnings in scan_warnings]] = np.nan
    columns = outcome.build_prediction_columns(
        outcome.compute_scores(model.calibration, outputs), probabilities
    )
    prefix = outcome.select_by_type("no probability, since ", "")
    shift_notes = [f"{prefix}the cohort is unlike the training data: {shift}" for shift in shifts[:1]]
    covariate_masks, rows = _flag_covariates(model, sample), []
    for index, participant in enumerate(cohort.participants):
        reason = overlap.get(participant.id)
        notes = [
            "research only, not a diagnosis",
            *([f"not held out: {reason}, which the model was trained on"] if reason else []),
            *scan_warnings[index],
            *shift_notes,
            *(note for note, mask in covariate_masks.items() if mask[index]),
        ]
        rows.append(
            {
                "id": participant.id,
                **{name: cells[index] for name, cells in columns.items()},
                "model": card.method,
                "predicts": outcome.description,
                "in_training": participant.id in overlap or (False if is_exhaustive else None),
                "note": "; ".join(notes),
            }
        )
    return rows, PredictionRecord(
        model_directory=str(Path(model_directory)),
        method=card.method,
        outcome_type=outcome.kind,
        outcome_names=list(outcome.names),
        training_count=sum(card.people),
        training_mean=card.outcome_mean,
        simulated=card.simulated,
        shifts=shifts,
        unreliable_count=len(scan_warnings) - len(reliable_rows),
        overlap_count=len(overlap) if is_exhaustive else None,
        min_overlap_count=len(overlap),
    )


def _find_training_participants(
    model_directory: str, card: ModelCard, cohort: StoredCohort, same_table_cohorts: Collection[str]
) -> tuple[dict[str, str], bool]:
    """Return the reason for each id that the model or a lender was trained on, and whether that is all."""
    sources, is_exhaustive = find_training_data(model_directory, card)
    same_table_paths = {Path(directory).resolve() for directory in same_table_cohorts}
    overlap: dict[str, str] = {}
    for source in reversed(sources):
        same_table = Path(source.paths.path).resolve() in same_table_paths
        overlap |= find_overlap(cohort, card.tables, source, same_table)
        is_exhaustive &= can_find_shared_participants(cohort.regions, source.regions, same_table)
    return overlap, is_exhaustive


def _compute_connections(sample: ModelInput, atlas: str, reference: TrainingSummary) -> np.ndarray:
    return sample.compute_block(atlas, reference.view).to_array(slice(len(reference.mean)))


def _list_scan_warnings(model: SavedModel, sample: ModelInput, cohort: StoredCohort) -> list[list[str]]:
    """Return, for each participant, the reasons why their score is unreliable."""
    min_volume_count = min((model.card.volumes or np.inf) / 2, MIN_RELIABLE_VOLUME_COUNT)
    warnings = [
        [f"unreliable: only {participant.volumes} volumes, where the model needs {min_volume_count:.0f}"]
        if participant.volumes and participant.volumes < min_volume_count
        else []
        for participant in cohort.participants
    ]
    for atlas, reference in model.references.items():
        for rows in np.array_split(np.arange(len(sample)), len(sample) // BATCH_ROW_COUNT + 1):
            for row in rows[
                find_outlier_scans(reference, _compute_connections(sample[rows], atlas, reference))
            ]:
                warnings[row].append(
                    "unreliable: the connectivity hardly resembles the training scans', so check the order "
                    f"of {atlas}'s regions"
                )
    return warnings


def _describe_denoising_shifts(training: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    """Describe each denoising setting that is known for both cohorts and differs."""
    return [
        f"it was denoised with {key} {current[key]}, and the training scans with {training[key]}"
        for key in sorted(training.keys() & current.keys())
        if None not in (training[key], current[key]) and training[key] != current[key]
    ]


def _describe_data_shifts(model: SavedModel, sample: ModelInput, outputs: np.ndarray) -> Iterator[str]:
    for atlas, reference in model.references.items():
        if shift := describe_connectivity_shift(reference, _compute_connections(sample, atlas, reference)):
            yield f"in {atlas}, {shift}"
    if shift := describe_score_shift(model.calibration.compute_scores(outputs), model.card.score_range):
        yield shift


def _flag_covariates(model: SavedModel, sample: ModelInput) -> dict[str, np.ndarray]:
    """Return the mask of rows for each note on a covariate that is missing, unseen or far out of range."""
    columns, masks = sample.get_covariates(model.card.columns), {}
    encoders = [encoder for term in model.terms for encoder in term.encoders]
    for name in model.card.columns:
        non_missing = get_non_missing_mask(columns[name]) if name in columns else np.zeros(len(sample), bool)
        masks[f"scored without {name}"] = ~non_missing
        levels = {level for encoder in encoders for column, level in encoder.variables if column == name} | {
            site
            for term in model.terms
            if name == "site" and (combat := term.features.site_effects)
            for site in combat.sites
        }
        if non_missing.any() and None not in levels:  # a numeric covariate has the level None
            level_names = sorted(map(str, levels))
            note = f"scored without {name}, since the model knows only {', '.join(level_names[:6])}"
            masks[note] = non_missing & ~np.isin(normalise_levels(columns[name], levels), level_names)
    for encoder in encoders:
        z_scores = encoder.transform(columns, len(sample), winsorise=False)
        for (name, _), z in zip(encoder.variables, z_scores.T, strict=True):
            note = f"{name} is far from the training people's, so check its unit"
            masks[note] = masks.get(note, False) | (np.abs(z) > MAX_COVARIATE_Z)
    return masks
