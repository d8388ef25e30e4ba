"""The interface of an image source.

To add a source, implement ImageSource in a module of this package, list it in `registry.py`, and add its
`config_key` to `config.imaging.ImagingConfig`. Import nibabel and SciPy lazily; planning needs neither.
Unless it `is_denoised`, a source must give each run a confounds table: as the scan's `confound_files`, or as
the output `confounds_path` of its extraction.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from connembed.config.imaging import ImagingConfig
from connembed.errors import StudyError
from connembed.imaging.bids.filenames import BidsFile
from connembed.imaging.description import DENOISING_SUMMARY_KEYS
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.scans import DiscoveredScans, PlannedAtlas, Scan
from connembed.imaging.signals.confounds import resolve_preset
from connembed.imaging.spaces import infer_atlas_spaces
from connembed.storage.paths import DatasetPaths


class DraftRequest(NamedTuple):
    """What `connembed init` knows of a directory."""

    directory: Path
    files: Sequence[BidsFile]
    atlas_path: Path | None  # from --atlas
    # Returns the `atlases` setting for `atlas_path` or a nearby image; its argument requests a surface atlas.
    draft_atlases: Callable[[bool], dict[str, dict[str, str]]]

    def select_volumes(self, *descriptions: str | None) -> list[BidsFile]:
        """Return the NIfTI BOLD runs whose `desc` entity is one of `descriptions`."""
        runs = (file for file in self.files if file.is_bold and file.is_nifti)
        return [run for run in runs if run.entities.get("desc") in descriptions]


class SourceDraft(NamedTuple):
    """The runs that a source would read, and the settings that it needs besides its directory."""

    runs: list[BidsFile]
    settings: dict[str, Any]


class ImageSource[ScanType: Scan](Protocol):
    """One kind of image input. The default methods suit a source of voxel data that connembed denoises."""

    config_key: str  # the setting that names the source's directory
    description: str  # of its files and of what `connembed check` cannot know about them
    rule_name: str  # of its extraction rule
    intermediate_suffix: str  # of that rule's output under `work/`
    is_denoised: bool = False  # whether the input is denoised region series, which need no atlas image
    # The extraction job. Its keyword arguments are the rule's arguments, inputs and additional outputs.
    extract_signals: Callable[..., RunIntermediate]

    @abstractmethod
    def draft_settings(self, request: DraftRequest) -> SourceDraft | None:
        """Return a draft for `connembed init`, or None if the directory is not of this source."""

    @abstractmethod
    def discover_scans(self, config: ImagingConfig) -> DiscoveredScans[ScanType]:
        """Find the runs. Raise StudyError if the directory or `config` leaves nothing to process."""

    @abstractmethod
    def describe_methods(self, config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]) -> Iterator[str]:
        """Yield the sentences of the report's methods text."""

    @abstractmethod
    def build_extraction_arguments(
        self, scan: ScanType, config: ImagingConfig, atlas_paths: Mapping[str, str]
    ) -> dict[str, Any]:
        """Return only what `extract_signals` reads, so that no other file or setting reruns the job."""

    @abstractmethod
    def preview_extraction(
        self, scan: ScanType, config: ImagingConfig, check_atlas_overlap: Callable[[Any], None]
    ) -> RunIntermediate:
        """Return the part of `extract_signals`' result that needs no voxel data, for `connembed check`.

        `check_atlas_overlap` raises ScanError for an open image that does not fit the atlases.
        """

    def get_directory(self, config: ImagingConfig) -> str:
        return getattr(config, self.config_key)

    def get_extraction_inputs(self, paths: DatasetPaths, stem: str) -> dict[str, str]:
        """Return the outputs of earlier rules that `extract_signals` reads, by parameter name."""
        return {}

    def get_extraction_outputs(self, paths: DatasetPaths, stem: str) -> dict[str, str]:
        """Return `intermediate_path`, and any files that `extract_signals` writes, by parameter name."""
        return {"intermediate_path": paths.get_intermediate_path(stem, self.intermediate_suffix)}

    def list_atlas_names(self, config: ImagingConfig) -> list[str]:
        """Return the atlases without a full discovery, since the rules need them to name their outputs."""
        return sorted(config.atlases)

    def get_atlas_spaces(self, scan: ScanType, config: ImagingConfig) -> dict[str, str]:
        """Return each atlas's space, in the order of `list_atlas_names`."""
        return dict(sorted(infer_atlas_spaces(config).items()))

    def summarize_denoising(self, config: ImagingConfig) -> dict[str, Any]:
        """Return the values of DENOISING_SUMMARY_KEYS, which a saved model records.

        None marks a value that is unknown or does not apply, and 0 a cutoff that is known to be absent.
        """
        denoise = resolve_preset(config.denoise)
        return {key: getattr(denoise, key) for key in DENOISING_SUMMARY_KEYS} | {
            "fd_threshold": denoise.fd_threshold if denoise.censor else None,
            "high_pass": denoise.high_pass or 0,
            "low_pass": denoise.low_pass or 0,
        }


def check_passband(config: ImagingConfig) -> None:
    high_pass, low_pass = config.denoise.high_pass, config.denoise.low_pass
    if high_pass and low_pass and high_pass >= low_pass:
        raise StudyError(
            f"denoise: high_pass ({high_pass:g}) must be below low_pass ({low_pass:g}).",
            code="empty-passband",
        )
