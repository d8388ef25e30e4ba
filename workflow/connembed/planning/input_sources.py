"""The registry of input sources: for each config key, how a dataset's files are found and described."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from connembed.cohort.anatomy import ANATOMY_DIRECTORY
from connembed.cohort.discovery.joining import DiscoveredFiles, find_series
from connembed.cohort.discovery.layout import ReadOptions, infer_layout
from connembed.cohort.discovery.stack_ids import find_stack_ids
from connembed.cohort.ingestion.records import FileLayout, ParticipantFiles
from connembed.cohort.participants.joined_table import JoinedTable
from connembed.cohort.participants.joining import TablePaths, join_tables, read_joined_table
from connembed.config.cohort import CohortConfig, SimulationConfig
from connembed.config.study import StudyConfig
from connembed.datasets import abide
from connembed.datasets.download import Download
from connembed.errors import StudyError
from connembed.imaging.bids.generators import is_simulated_dataset
from connembed.imaging.scans import PlannedAtlas, Scan
from connembed.imaging.sources.base import ImageSource
from connembed.imaging.sources.registry import IMAGE_SOURCES, plan_scans
from connembed.storage.paths import DatasetPaths, OutputPaths
lazy from connembed.imaging.atlases.loading import read_atlas

type ConfigOverrides = dict[str, Any]
type Atlases = Mapping[str, PlannedAtlas]


class DataProvider(Protocol):
    """Puts built-in data on disk, so that planning itself writes no file."""

    def fetch_files(self, downloads: Iterable[Download]) -> None: ...

    def simulate_dataset(self, directory: str, config: SimulationConfig, seed: int) -> ConfigOverrides: ...


@dataclass
class Discovery:
    """What a source found on disk. `files` is None if participants need no file of their own."""

    files: DiscoveredFiles | None
    notes: Sequence[str] = ()
    scans: Sequence[Scan] = ()  # the runs that the imaging rules process
    layouts: dict[str, FileLayout] = field(default_factory=dict)  # those known without reading a series


class InputSource:
    """The base of all sources, and itself the source of a dataset with tables of features alone."""

    config_key = "features"
    has_series = True
    denoising_strategies: Mapping[str, str] = frozendict()  # of published series, by atlas

    def complete_config(self, name: str, study: StudyConfig, provider: DataProvider) -> CohortConfig:
        """Return the config of the cohort `name`, with the defaults that this source gives."""
        return study.cohorts[name]

    def read_participants_table(self, paths: TablePaths, config: CohortConfig) -> JoinedTable:
        return read_joined_table(
            paths, config.columns.id, config.columns.names_by_role.values(), config.sheet or ()
        )

    def fetch_scans(self, ids: Sequence[str], data_dir: str, provider: DataProvider) -> None:
        """Download the files of `ids`, if the source has a server."""

    def discover_files(
        self,
        config: CohortConfig,
        paths: DatasetPaths,
        atlases: Atlases,
        ids: Sequence[str],
        cache_directory: Path,
    ) -> Discovery:
        note = (
            "Tables of features alone give no connectivity, no brain figures and no search for repeat scans."
        )
        return Discovery(None, [note])

    def infer_layouts(
        self, config: CohortConfig, atlases: Atlases, files: Iterable[ParticipantFiles], cache_directory: Path
    ) -> dict[str, FileLayout]:
        """Return the layouts that only the included participants' `files` show."""
        return {}

    def get_region_table_path(self, atlas: str) -> str | None:
        """Return the built-in table that describes the regions of `atlas`, if there is one."""
        return None

    def list_image_atlases(self, config: CohortConfig) -> list[str] | None:
        """Return the atlases of the denoising rule, or None without images. No file is read."""
        return None

    def is_simulated(self, config: CohortConfig) -> bool:
        return config.simulate is not None


class TimeseriesInput(InputSource):
    config_key = "timeseries"
    notes: Sequence[str] = ()

    def get_patterns(self, config: CohortConfig) -> Mapping[str, str]:
        return config.timeseries or {}

    def discover_files(
        self,
        config: CohortConfig,
        paths: DatasetPaths,
        atlases: Atlases,
        ids: Sequence[str],
        cache_directory: Path,
    ) -> Discovery:
        patterns = self.get_patterns(config)
        unused_atlas_notes = [
            f"The atlas {atlas} names no regions, since the files go by {', '.join(patterns)}."
            for atlas in atlases
            if atlas not in patterns
        ]
        stack_ids, notes = {}, [*self.notes, *unused_atlas_notes]
        for atlas, pattern in patterns.items():
            if ReadOptions.from_config(config, atlas).is_stack:
                stack_ids[atlas], note = find_stack_ids(pattern, config, cache_directory)
                notes.append(note)
        return Discovery(find_series(patterns, ids, config.pool_matches, stack_ids), notes)

    def infer_layouts(
        self, config: CohortConfig, atlases: Atlases, files: Iterable[ParticipantFiles], cache_directory: Path
    ) -> dict[str, FileLayout]:
        layouts = {}
        for atlas in self.get_patterns(config):
            paths = [path for participant in files for path in participant.files[atlas]]
            image = read_atlas(atlases[atlas].image, atlases[atlas].labels) if atlas in atlases else None
            labels, names = (list(map(str, image.ids)), image.names) if image else ([], [])
            layouts[atlas] = infer_layout(
                paths, ReadOptions.from_config(config, atlas), labels, names, cache_directory
            )
        return layouts


class MatricesInput(TimeseriesInput):
    config_key = "matrices"
    has_series = False
    notes = ("Ready-made matrices give no `dynamic` view, no scan length and no measured motion.",)

    def get_patterns(self, config: CohortConfig) -> Mapping[str, str]:
        return config.matrices or {}


class AbideInput(TimeseriesInput):
    config_key = "dataset"
    denoising_strategies = abide.STRATEGIES

    def complete_config(self, name: str, study: StudyConfig, provider: DataProvider) -> CohortConfig:
        provider.fetch_files([abide.locate_phenotypes(study.data_dir)])
        return _apply_built_in_settings(study.cohorts[name], abide.build_cohort_settings(study.data_dir))

    def read_participants_table(self, paths: TablePaths, config: CohortConfig) -> JoinedTable:
        return join_tables([abide.read_phenotypes(str(paths))], config.columns.id)

    def fetch_scans(self, ids: Sequence[str], data_dir: str, provider: DataProvider) -> None:
        abide.fetch_series(ids, data_dir, provider.fetch_files)

    def get_region_table_path(self, atlas: str) -> str:
        return str(ANATOMY_DIRECTORY / f"{atlas}.tsv")


class SimulatedInput(InputSource):
    """Its completed config names images or series, and the source of those then takes over."""

    config_key = "simulate"

    def complete_config(self, name: str, study: StudyConfig, provider: DataProvider) -> CohortConfig:
        config, directory = study.cohorts[name], OutputPaths(study.outdir).get_simulation_directory(name)
        assert config.simulate
        return _apply_built_in_settings(
            config, provider.simulate_dataset(directory, config.simulate, study.seed)
        )

    def list_image_atlases(self, config: CohortConfig) -> list[str] | None:
        return ["wedges"] if config.simulate and config.simulate.data == "images" else None


class ImagesInput(InputSource):
    """Images, whose series the imaging rules write."""

    def __init__(self, image_source: ImageSource[Any]) -> None:
        self.image_source, self.config_key = image_source, image_source.config_key

    def complete_config(self, name: str, study: StudyConfig, provider: DataProvider) -> CohortConfig:
        """fMRIPrep writes no participants table, but the BIDS directory above `derivatives` has one."""
        config = study.cohorts[name]
        if config.participants or not config.has_outcome:
            return config
        root = self.image_source.get_directory(config) or ""
        tables = [
            f"{directory}/participants.tsv"
            for directory in (root, root.rpartition("/derivatives")[0] or root)
        ]
        return config.apply_overrides(
            participants=next((path for path in tables if Path(path).exists()), tables[0])
        )

    def discover_files(
        self,
        config: CohortConfig,
        paths: DatasetPaths,
        atlases: Atlases,
        ids: Sequence[str],
        cache_directory: Path,
    ) -> Discovery:
        images = plan_scans(self.image_source, config, atlases)
        layouts = {atlas: FileLayout("time", count) for atlas, count in images.region_counts.items()}
        files = {
            f"sub-{subject}": ParticipantFiles(
                f"sub-{subject}",
                {atlas: [paths.get_run_series_path(run.stem, atlas) for run in runs] for atlas in layouts},
                [paths.get_run_record_path(run.stem) for run in runs],
            )
            for subject, runs in images.scans.items()
        }
        defects = {f"sub-{subject}": defect for subject, defect in images.unusable.items()}
        scans = [scan for runs in images.scans.values() for scan in runs]
        return Discovery(DiscoveredFiles(files, defects), images.notices, scans, layouts)

    def list_image_atlases(self, config: CohortConfig) -> list[str]:
        return self.image_source.list_atlas_names(config)

    def is_simulated(self, config: CohortConfig) -> bool:
        directory = self.image_source.get_directory(config) or ""
        return super().is_simulated(config) or is_simulated_dataset(directory)


# A completed config has two of these keys, and the earlier source reads its files.
INPUT_SOURCES = (
    AbideInput(),
    TimeseriesInput(),
    MatricesInput(),
    *map(ImagesInput, IMAGE_SOURCES.values()),
    SimulatedInput(),
)


def find_input_source(config: CohortConfig) -> InputSource:
    return next((source for source in INPUT_SOURCES if getattr(config, source.config_key)), InputSource())


def check_single_source(config: CohortConfig) -> None:
    all_keys = [source.config_key for source in INPUT_SOURCES]
    keys = [key for key in all_keys if getattr(config, key)]
    if len(keys) > 1 or not (keys or config.features):
        raise StudyError(
            f"Give exactly one of {', '.join(all_keys)}, or `features` alone; "
            f"found {', '.join(keys) or 'none'}.",
            code="input-source-count",
        )


def _apply_built_in_settings(config: CohortConfig, settings: ConfigOverrides) -> CohortConfig:
    """The user's columns and outcome take precedence over those of the built-in data."""
    settings["columns"] |= config.columns.model_dump(exclude_defaults=True)
    if config.positive is not None or config.outcome is not None:
        del settings["positive"]
    return config.apply_overrides(**settings)
