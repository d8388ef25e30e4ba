"""Finding the training cohorts of a saved model and of its chain of lenders."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from connembed.analysis.saved_models.status import read_model_status
from connembed.cohort.store import StoredCohort
from connembed.diagnosis.persistence.card import ModelCard
from connembed.storage.paths import AnalysisPaths


class TrainingData(NamedTuple):
    cohorts: list[StoredCohort]  # those whose directories still hold the data that was trained on
    complete: bool  # whether `cohorts` holds all the training data


def find_training_data(model_directory: str, card: ModelCard) -> TrainingData:
    """Return the stored cohorts that the model in `model_directory` and its lenders were trained on."""
    directory = Path(model_directory).parent
    cohort = _read_cohort(directory)
    if cohort is None or not _matches_card(cohort, card):
        return TrainingData([], False)
    if not card.borrowed:
        return TrainingData([cohort], True)
    status = read_model_status(cohort.paths)
    sources = [
        source
        for path, checksum in status.sources.items()
        if (source := _read_cohort(directory.parent / path)) and source.checksum == checksum
    ]
    return TrainingData([cohort, *sources], status.sources_complete and len(sources) == len(status.sources))


def record_source_checksums(paths: AnalysisPaths, cohorts: Collection[StoredCohort]) -> dict[str, str]:
    """Return `ModelStatus.sources`. A sibling of `paths` is stored by name, so `outdir` can be moved."""
    parent = Path(paths.path).resolve().parent
    checksums = {Path(cohort.paths.path).resolve(): cohort.checksum for cohort in cohorts}
    return {
        path.name if path.parent == parent else str(path): checksum for path, checksum in checksums.items()
    }


def can_find_shared_participants(
    target_atlases: Collection[str], source_atlases: Collection[str], same_table: bool
) -> bool:
    """Return whether a search that finds nobody shows that two cohorts share nobody.

    Feature tables do not suffice: they show a copied row, but not another visit of the same participant.
    """
    return same_table or not set(target_atlases).isdisjoint(source_atlases)


def _matches_card(cohort: StoredCohort, card: ModelCard) -> bool:
    if card.cohort_checksum:
        return cohort.checksum == card.cohort_checksum
    return sum(participant.label is not None for participant in cohort.participants) == sum(card.people)


def _read_cohort(directory: Path) -> StoredCohort | None:
    """Return None if the cohort's files are absent. Other errors propagate, so no check is skipped."""
    paths = AnalysisPaths(str(directory))
    try:
        cohort = StoredCohort.read(paths)
    except FileNotFoundError:
        return None
    labelled_ids = [participant.id for participant in cohort.participants if participant.label is not None]
    files = [
        get_path(atlas, participant_id)
        for participant_id in labelled_ids[:1]
        for atlas in cohort.regions
        for get_path in (paths.dataset.get_series_path, paths.dataset.get_matrices_path)
    ]
    return cohort if all(Path(file).exists() for file in files) else None
