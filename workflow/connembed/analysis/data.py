"""A stored sample as the input of a model."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from connembed.analysis.methods.method_config import MethodJob
from connembed.cohort.records import get_acquisition_columns, get_covariate_columns
from connembed.cohort.relatedness.link_files import read_grouping
from connembed.cohort.store import StoredCohort, read_equalisations
from connembed.connectivity.equalisation import Equalisation
from connembed.connectivity.views import TABLE_VIEW, VIEWS
from connembed.core.blocks import Block, GramCache
from connembed.core.limits import MAX_GRAM_CACHE_ROWS
from connembed.diagnosis.preprocessing.model_input import AtlasRecordings, ModelInput
from connembed.evaluation.folds import Fold, iterate_folds
from connembed.storage.formats import read_tsv


def build_sample(
    cohort: StoredCohort,
    stored_blocks: Sequence[tuple[str, str]] = (),
    cache_gram_matrix: bool = False,
    cache_recordings: bool = False,
    equalisations: Mapping[str, Equalisation] = frozendict(),
) -> ModelInput:
    """Return the input for all of `cohort`, with `stored_blocks` read from their stacks.

    `cache_recordings` serves a view that is fitted on each training fold, and so reads the recordings again.
    An atlas without an entry in `equalisations` gives whole scans.
    """
    atlases = {}
    for atlas, regions in cohort.regions.items():
        equalisation = equalisations.get(atlas)
        load = (
            partial(cohort.dataset.load_equalised_recording, atlas, equalisation)
            if equalisation
            else partial(cohort.load_recording, atlas)
        )
        atlases[atlas] = AtlasRecordings(
            len(regions.regions), cache(load) if cache_recordings else load, equalisation
        )
    stacks = {}
    for source, view in stored_blocks:
        values = _load_stack(cohort, source, view, equalisations.get(source))
        is_cached = cache_gram_matrix and view != TABLE_VIEW and len(values) <= MAX_GRAM_CACHE_ROWS
        stacks[source, view] = Block(
            values, product_source=GramCache(values).compute_imputed_products if is_cached else None
        )
    row_count = len(cohort.participants)
    columns = get_covariate_columns(cohort.participants) | get_acquisition_columns(cohort.participants)
    return ModelInput(np.arange(row_count), atlases, columns, stacks, row_count)


def _load_stack(
    cohort: StoredCohort, source: str, view: str, equalisation: Equalisation | None
) -> np.ndarray:
    """A stored stack averages each scan's windows. Recompute those rows if `equalisation` takes only one."""
    if view == TABLE_VIEW or equalisation is None or equalisation.average_windows:
        return cohort.load_features(source, view)
    values = cohort.load_features(source, view, writable=True)
    for row, participant in enumerate(cohort.participants):
        if equalisation.get_rule(participant.site).windows.cuts_scan(participant.volumes, participant.runs):
            recording = cohort.dataset.load_equalised_recording(source, equalisation, row)
            values[row] = VIEWS[view].compute_vectors([recording])[0]
    return values


class AnalysisData:
    """The data of one method in one analysis. Each array has one entry for each row of `people.tsv`."""

    def __init__(self, job: MethodJob, share: bool = True) -> None:
        config, self.paths, self.cohort = job.method_config, job.paths, StoredCohort.read(job.paths)
        equalisations = {
            atlas: replace(rules, average_windows=config.averages_windows)
            for atlas, rules in read_equalisations(job.paths.dataset).items()
        }
        self.sample = build_sample(
            self.cohort,
            config.stored_blocks,
            share and config.shares_gram_matrix,
            config.stored_blocks != config.blocks,
            equalisations,
        )
        labels = [participant.label for participant in self.cohort.participants]
        self.ids = np.array([participant.id for participant in self.cohort.participants])
        self.labelled = np.flatnonzero([label is not None for label in labels])
        self.y: np.ndarray = np.array(
            [label or 0 for label in labels], job.outcome.select_by_type(int, float)
        )
        self.participant_indices, self.groups = read_grouping(job.paths)
        self.sites = self.sample.all_columns["site"]

    def iterate_folds(self, split: str) -> Iterator[Fold]:
        fold_by_id = {
            row["id"]: row["fold"] for row in read_tsv(self.paths.get_split_path(split), ("id", "fold"))
        }
        for fold in iterate_folds(list(map(fold_by_id.get, self.ids)), self.groups):
            logging.info(
                "%s, fold %s: %d training and %d test rows", split, fold.name, len(fold.train), len(fold.test)
            )
            yield fold
