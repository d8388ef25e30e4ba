"""Matching a saved model's atlases and tables to those of a cohort."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from connembed.cohort.region_table import read_regions
from connembed.cohort.store import StoredCohort
from connembed.core.regions import RegionSet, find_indices
from connembed.diagnosis.persistence.card import ModelCard
from connembed.errors import InputError, StudyError
from connembed.parsing.categories import normalise_name
from connembed.storage.paths import DatasetPaths


def load_regions_with_centres(cohort: StoredCohort) -> dict[str, RegionSet]:
    """Return each atlas's regions, with the centres that its region table gives."""
    region_sets = dict(cohort.regions)
    for atlas, region_set in cohort.regions.items():
        if Path(cohort.paths.dataset.get_atlas_table_path(atlas)).exists():
            regions = read_regions(cohort.paths.dataset, atlas)
            centres = {region.id: list(region.centre) for region in regions if region.centre}
            region_sets[atlas] = replace(region_set, centres=centres)
    return region_sets


def read_feature_names(paths: DatasetPaths, tables: Collection[str]) -> dict[str, list[str]]:
    """Return the column names of each of `tables` that the cohort has."""
    names_by_table = {}
    for table in tables:
        with suppress(FileNotFoundError), np.load(paths.get_feature_table_path(table)) as arrays:
            names_by_table[table] = arrays["names"].tolist()
    return names_by_table


def compute_source_orders(
    card: ModelCard, cohort: StoredCohort, model_directory: str, only: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """Apply `match_sources` to a stored cohort."""
    regions, tables = load_regions_with_centres(cohort), read_feature_names(cohort.paths.dataset, card.tables)
    return match_sources(card, regions, tables, model_directory, cohort.paths.dataset.name, only)


def match_sources(
    card: ModelCard,
    regions: Mapping[str, RegionSet],
    tables: Mapping[str, Sequence[str]],
    model_directory: str,
    cohort_name: str,
    only: Collection[str] | None = None,
) -> dict[str, np.ndarray]:
    """Return the index of each of the model's regions and columns among the cohort's, by atlas or table.

    Raise StudyError if one of the model's sources does not match. `only` restricts the sources that must.
    """
    orders = {}
    for source in (name for name in (*card.atlases, *card.tables) if only is None or name in only):
        atlas = card.atlases.get(source)
        try:
            if source not in (regions if atlas else tables):
                available_sources = ", ".join([*regions, *tables]) or "other data"
                raise InputError(f"it has only {available_sources}", code="missing-model-source")
            orders[source] = (
                atlas.find_indices_in(regions[source])
                if atlas
                else _find_column_indices(card.tables[source], tables[source])
            )
        except InputError as error:
            description = f"atlas {source} ({len(atlas.regions)} regions)" if atlas else f"table {source}"
            raise StudyError(
                f"The model in {Path(model_directory).absolute()} needs the {description}, and {cohort_name} "
                f"does not match: {error}.",
                code=error.code,
                hint="Give that data, under that name.",
            ) from error
    return orders


def _find_column_indices(model_columns: Sequence[str], cohort_columns: Sequence[str]) -> np.ndarray:
    indices = find_indices(
        list(map(normalise_name, cohort_columns)), list(map(normalise_name, model_columns))
    )
    if indices.min() < 0:
        raise InputError(
            f"it lacks the column {model_columns[int(indices.argmin())]!r}", code="missing-column"
        )
    return indices
