"""fMRIPrep's output: runs in the atlases' space, as volumes or CIFTI, each with its confounds and mask."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from connembed.config.imaging import ImagingConfig
from connembed.errors import ScanError, StudyError
from connembed.imaging.bids.filenames import BidsFile
from connembed.imaging.bids.generators import AROMA_DESCRIPTIONS, is_confounds_table
from connembed.imaging.bids.index import BidsIndex, RunVersion, index_bold_runs
from connembed.imaging.description import describe_signal_processing
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.scans import (
    DiscoveredScans,
    PlannedAtlas,
    Scan,
    ScanDefect,
    find_dangling_link,
    raise_for_defect,
)
from connembed.imaging.sources.base import DraftRequest, ImageSource, SourceDraft, check_passband
from connembed.imaging.spaces import (
    NATIVE_SPACES,
    SURFACE_SPACE,
    are_spaces_compatible,
    infer_atlas_spaces,
    is_adult_mni,
)
lazy from connembed.imaging.atlases.loading import AnyAtlas, read_atlas
lazy from connembed.imaging.images.cifti import DenseSeriesFile
lazy from connembed.imaging.images.nifti import NiftiFile, open_run, read_volume, replace_non_finite
lazy from connembed.imaging.images.sections import compute_section_coordinates, sample_sections
lazy from connembed.imaging.images.volume import Warp
lazy from connembed.imaging.preprocessing.masking import estimate_mask_in_template_space
lazy from connembed.imaging.signals.extraction import (
    extract_surface_signals,
    extract_volume_signals,
    record_timing,
)


@dataclass(frozen=True)
class FmriprepScan(Scan):
    """If no atlas needs a volume, `image` equals `surface`, the CIFTI file."""

    confounds: str | None
    mask: str | None
    surface: str | None

    @property
    def volume(self) -> str | None:
        return None if self.image == self.surface else self.image

    @property
    def input_files(self) -> list[str | None]:
        return [self.image, self.surface, *self.sidecars, self.confounds, self.mask]

    @property
    def confound_files(self) -> list[str]:
        return [self.confounds, self.confounds.removesuffix("tsv") + "json"] if self.confounds else []


def extract_fmriprep_signals(
    *,
    atlas_paths: Mapping[str, str],
    volume_path: str | None = None,
    surface_path: str | None = None,
    mask_path: str | None = None,
    sidecar_paths: Sequence[str] = (),
    repetition_time: float | None = None,
    defect: Sequence[str] | None = None,
) -> RunIntermediate:
    """Extract the region signals of a run from its NIfTI file, its CIFTI file or both."""
    result, atlases = RunIntermediate(), {name: read_atlas(path) for name, path in atlas_paths.items()}
    with result.exclude_on_error():
        raise_for_defect(defect)
        for run in _open_runs(result, volume_path, surface_path, sidecar_paths, repetition_time):
            if isinstance(run, NiftiFile):
                _extract_from_volumes(result, run, mask_path, atlases)
            else:
                extract_surface_signals(result, run, atlases)
    return result


def _open_runs(
    result: RunIntermediate,
    volume_path: str | None,
    surface_path: str | None,
    sidecar_paths: Sequence[str],
    repetition_time: float | None,
) -> list[NiftiFile | DenseSeriesFile]:
    """Open the NIfTI file and the CIFTI file, as far as they are given, and record their timing."""
    runs: list[NiftiFile | DenseSeriesFile] = [open_run(volume_path)] if volume_path else []
    runs += [DenseSeriesFile(surface_path)] if surface_path else []
    record_timing(result, runs[0], sidecar_paths, repetition_time)
    if runs[-1].volume_count != runs[0].volume_count:
        raise ScanError(
            f"{runs[-1].path.name} has {runs[-1].volume_count} volumes, "
            f"but the NIfTI run has {runs[0].volume_count}",
            code="length-mismatch",
        )
    return runs


def _extract_from_volumes(
    result: RunIntermediate, run: NiftiFile, mask_path: str | None, atlases: Mapping[str, AnyAtlas]
) -> None:
    identity = Warp.from_matrix(np.eye(4))
    first = run.grid.with_data(replace_non_finite(next(run.iter_volumes())))
    if mask_path:
        mask = first.with_data(identity.resample_labels(read_volume(mask_path), run.grid) > 0)
    else:
        mask = first.with_data(estimate_mask_in_template_space(first))
        result.add_notes("There is no brain mask file, so the mask was computed from the first volume.")
    coordinates = compute_section_coordinates(mask, identity.matrix)
    result.arrays |= {
        "sections/scan": sample_sections(first, coordinates),
        "sections/mask": sample_sections(mask, coordinates),
    }

    def read_voxels(voxels: np.ndarray) -> Iterable[np.ndarray]:
        return (volume.ravel("F").take(voxels) for volume in run.iter_volumes())

    extract_volume_signals(result, read_voxels, mask, identity, atlases)


class FmriprepSource(ImageSource[FmriprepScan]):
    config_key, rule_name, intermediate_suffix = "fmriprep", "extract_preprocessed", "means"
    description = "fMRIPrep's runs, judged by their headers and confounds; coverage may still exclude some"
    extract_signals = staticmethod(extract_fmriprep_signals)

    def draft_settings(self, request: DraftRequest) -> SourceDraft | None:
        """Prefer volumes in a template's space to CIFTI runs, unless the requested atlas is a CIFTI file."""
        surfaces, volumes = list(filter(_is_surface_run, request.files)), request.select_volumes("preproc")
        if request.atlas_path:
            prefers_surfaces = request.atlas_path.name.endswith(".dlabel.nii")
        else:
            prefers_surfaces = not any(run.entities.get("space", "").startswith("MNI") for run in volumes)
        if surfaces and prefers_surfaces:
            return SourceDraft(surfaces, {"atlases": request.draft_atlases(True)})
        settings: dict[str, Any] = {"atlases": request.draft_atlases(False)}
        if not volumes and (denoised := request.select_volumes(*AROMA_DESCRIPTIONS)):
            return SourceDraft(denoised, settings | {"denoise": {"preset": "ica_aroma"}})
        runs = volumes or ([] if request.select_volumes(None) else surfaces)
        return SourceDraft(runs, settings) if runs else None

    def discover_scans(self, config: ImagingConfig) -> DiscoveredScans[FmriprepScan]:
        check_passband(config)
        index, spaces = index_bold_runs(self.get_directory(config)), infer_atlas_spaces(config)
        volume_spaces = {name: space for name, space in spaces.items() if space != SURFACE_SPACE}
        needs_surface = SURFACE_SPACE in spaces.values()
        needs_volume = bool(volume_spaces) or not needs_surface
        _filter_formats(index, needs_volume, needs_surface, is_aroma=config.denoise.preset == "ica_aroma")
        index.apply_filters(config.filters)
        if needs_volume:
            _filter_spaces(index, volume_spaces)
        grid_counts = Counter(_get_grid_key(run) for run in index.runs if run.exists)

        def rank_version(run: RunVersion) -> tuple:
            """Prefer the grid that most runs have, and then an atlas's own space."""
            space = run.space
            space_rank = (
                space not in spaces.values(),
                space != "MNI152NLin2009cAsym",
                not is_adult_mni(space),
            )
            return (
                not run.exists,
                -grid_counts[_get_grid_key(run)],
                space_rank,
                run.get_entity("den") != "91k",
                run.file.path,
            )

        return index.build_scans(
            lambda versions: _build_scan(sorted(versions, key=rank_version), needs_volume, needs_surface)
        )

    def describe_methods(self, config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]) -> Iterator[str]:
        yield "Runs were preprocessed with fMRIPrep."
        yield from describe_signal_processing(config, atlases)

    def build_extraction_arguments(
        self, scan: FmriprepScan, config: ImagingConfig, atlas_paths: Mapping[str, str]
    ) -> dict[str, Any]:
        return {
            "volume_path": scan.volume,
            "surface_path": scan.surface,
            "mask_path": scan.mask,
            "sidecar_paths": scan.sidecars,
            "repetition_time": config.repetition_time,
            "defect": scan.defect,
            "atlas_paths": atlas_paths,
        }

    def preview_extraction(
        self, scan: FmriprepScan, config: ImagingConfig, check_atlas_overlap: Callable[[Any], None]
    ) -> RunIntermediate:
        result = RunIntermediate()
        with result.exclude_on_error():
            raise_for_defect(scan.defect)
            for run in _open_runs(result, scan.volume, scan.surface, scan.sidecars, config.repetition_time):
                run.check_complete()
                check_atlas_overlap(run)
            if scan.mask:
                read_volume(scan.mask)
        return result


def _get_grid_key(run: RunVersion) -> tuple[str, str, str]:
    return run.space, run.get_entity("res"), run.get_entity("den")


def _is_surface_run(file: BidsFile) -> bool:
    return file.is_bold and file.is_dtseries and file.entities.get("desc", "preproc") == "preproc"


def _is_brain_mask(file: BidsFile) -> bool:
    return (file.entities.get("desc"), file.suffix) == ("brain", "mask") and file.is_nifti


def _build_scan(ranked_versions: list[RunVersion], needs_volume: bool, needs_surface: bool) -> FmriprepScan:
    volume = next((run for run in ranked_versions if run.file.is_nifti), None)
    surface = next((run.file.path for run in ranked_versions if run.file.is_dtseries), None)
    primary = volume or ranked_versions[0]
    confounds = primary.find_sibling(is_confounds_table)
    mask = volume and volume.find_sibling(_is_brain_mask, shared_entities=("space", "cohort", "res"))
    defect = find_dangling_link([primary.file.path, surface, confounds, mask, *primary.sidecars])
    defect = defect or primary.find_conflict(ranked_versions)
    if not confounds:
        defect = defect or _describe_missing_confounds(primary)
    if needs_volume and not volume:
        defect = defect or ScanDefect("no-usable-run", "no run in the atlas's template space (only CIFTI)")
    if needs_surface and not surface:
        defect = defect or ScanDefect(
            "no-usable-run", f"no CIFTI run: sought {primary.run_name}_space-fsLR_den-91k_bold.dtseries.nii"
        )
    space = primary.space or SURFACE_SPACE
    return FmriprepScan(
        primary.file.path, primary.stem, space, primary.sidecars, defect, confounds, mask, surface
    )


def _describe_missing_confounds(run: RunVersion) -> ScanDefect:
    hint = " (or _regressors.tsv)"
    if run.get_entity("desc") == "nonaggrDenoised":
        hint = ". fMRIPost-AROMA writes none, so copy or link fMRIPrep's beside the run"
    return ScanDefect(
        "missing-confounds-file",
        f"no confounds file: sought {run.run_name}_desc-confounds_timeseries.tsv{hint}",
    )


def _filter_formats(index: BidsIndex, needs_volume: bool, needs_surface: bool, is_aroma: bool) -> None:
    """Retain the preprocessed volumes, the CIFTI runs or both, as the atlases require."""
    descriptions = AROMA_DESCRIPTIONS if is_aroma else ("preproc",)

    def is_volume_run(run: RunVersion) -> bool:
        return run.file.is_nifti and run.get_entity("desc") in descriptions

    if needs_surface and is_aroma:
        raise StudyError(
            "The preset ica_aroma reads denoised volumes, so it cannot be used with a CIFTI atlas.",
            code="unsupported-preset",
        )
    if needs_surface and not any(_is_surface_run(run.file) for run in index.runs):
        raise StudyError(
            f"{index.root}: a CIFTI atlas needs CIFTI runs (*_bold.dtseries.nii), and there are none.",
            code="no-matching-run",
            hint="Run fMRIPrep with `--cifti-output`, or give an atlas that is a volume.",
        )
    expected = f"desc-{' or desc-'.join(descriptions)} BOLD run" if needs_volume else "CIFTI run"
    if needs_volume and not any(map(is_volume_run, index.runs)):
        raise StudyError(
            f"{index.root}: no {expected}; {_explain_missing_volumes(index, is_aroma)}",
            code="no-matching-run",
        )
    index.filter_runs(
        lambda run: (needs_volume and is_volume_run(run)) or (needs_surface and _is_surface_run(run.file)),
        ScanDefect("no-usable-run", f"no {expected}"),
    )


def _explain_missing_volumes(index: BidsIndex, is_aroma: bool) -> str:
    """Explain why `index` has BOLD runs, but no volume of the kind that the preset needs."""
    descriptions = {run.get_entity("desc") for run in index.runs if run.file.is_nifti}
    if not descriptions:
        return "its runs are CIFTI files. Give a `.dlabel.nii` atlas, such as `fetch: schaefer-200-fslr`."
    if descriptions & set(AROMA_DESCRIPTIONS):
        return "its runs were denoised by ICA-AROMA. Set `denoise: {preset: ica_aroma}`."
    if any(description.endswith("aggrDenoised") for description in descriptions):
        return "only non-aggressive ICA-AROMA is read. Run fMRIPost-AROMA with `--denoising-method nonaggr`."
    if is_aroma and "preproc" in descriptions:
        return "the preset ica_aroma needs runs that fMRIPost-AROMA has denoised. Choose another preset."
    return (
        f"its runs have desc {index.format_entity_values('desc')}. "
        "Raw scans go under `bids`, and fMRIPrep's output under `fmriprep`."
    )


def _filter_spaces(index: BidsIndex, atlas_spaces: dict[str, str]) -> None:
    """Drop the volumes whose space is incompatible with one of `atlas_spaces`."""

    def is_compatible(run: RunVersion) -> bool:
        return run.space not in NATIVE_SPACES and all(
            are_spaces_compatible(run.space, space) for space in atlas_spaces.values() or ["MNI"]
        )

    volumes = [run for run in index.runs if run.file.is_nifti]
    if not any(map(is_compatible, volumes)):
        is_native = all(run.space in NATIVE_SPACES for run in volumes)
        actual = ", ".join(sorted({run.space or "(none)" for run in volumes}))
        expected = ", ".join(f"{name}: {space}" for name, space in atlas_spaces.items())
        alternative = "" if is_native else ", or give an atlas in the runs' space and state its `space`"
        raise StudyError(
            f"{index.root}: its runs are in {'native ' * is_native}space {actual}, "
            f"not that of the atlases ({expected}).",
            code="space-mismatch",
            hint=f"Run fMRIPrep with `--output-spaces MNI152NLin2009cAsym`{alternative}.",
        )
    index.filter_runs(
        lambda run: run.file.is_dtseries or is_compatible(run),
        ScanDefect("no-usable-run", "no run in the atlas's template space (only native or another)"),
    )
