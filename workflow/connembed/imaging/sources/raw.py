"""Raw BIDS scans, which connembed realigns and registers. Each run may have several echoes and a T1 image."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from connembed.config.imaging import ImagingConfig
from connembed.errors import StudyError
from connembed.imaging.bids.filenames import BidsFile, are_labels_equal
from connembed.imaging.bids.index import BidsIndex, RunVersion, index_bold_runs
from connembed.imaging.bids.sidecars import read_optional_sidecars
from connembed.imaging.derivatives import write_confounds
from connembed.imaging.description import describe_signal_processing
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.preprocessing.slice_timing import compute_slice_shifts
from connembed.imaging.scans import (
    DiscoveredScans,
    PlannedAtlas,
    Scan,
    ScanDefect,
    find_dangling_link,
    raise_for_defect,
)
from connembed.imaging.signals.nuisance import compute_motion_confounds, compute_signal_confounds
from connembed.imaging.sources.base import DraftRequest, ImageSource, SourceDraft, check_passband
from connembed.imaging.spaces import SURFACE_SPACE, TEMPLATE_SPACE, are_spaces_compatible, infer_atlas_spaces
from connembed.storage.formats import write_json
from connembed.storage.paths import DatasetPaths
lazy from connembed.imaging.atlases.base import ResampledAtlas, labels_to_weights
lazy from connembed.imaging.atlases.loading import read_atlas
lazy from connembed.imaging.images.volume import Warp
lazy from connembed.imaging.preprocessing.echoes import open_echoes
lazy from connembed.imaging.preprocessing.resampling import iter_corrected_voxels
lazy from connembed.imaging.signals.extraction import extract_volume_signals, record_timing
lazy from connembed.imaging.signals.regions import VoxelSample

OPTIMAL_ECHO_TIME = 0.030  # seconds
CONFOUND_VOXEL_COUNT = 10_000  # sampled for DVARS, and for CompCor
TISSUE_MASKS = {"global_signal": "brain", "white_matter": "white_matter", "csf": "csf"}  # by confound


@dataclass(frozen=True)
class RawScan(Scan):
    """With several echoes, `image` is the one from which motion is estimated."""

    anatomy: str | None  # the T1 image
    echoes: tuple[str, ...]
    echo_times: tuple[float, ...]  # seconds

    @property
    def anatomy_stem(self) -> str:
        """The T1 image's file name without its suffix."""
        return Path(self.anatomy or "").name.rpartition("_")[0]

    @property
    def stream_count(self) -> int:
        return len(self.echoes) or 1

    @property
    def input_files(self) -> list[str | None]:
        return [self.image, *self.echoes, *self.sidecars, self.anatomy]


def extract_raw_signals(
    *,
    registration_path: str,
    echo_paths: Sequence[str],
    sidecar_paths: Sequence[str],
    repetition_time: float | None,
    atlas_paths: Mapping[str, str],
    slice_timing: bool,
    confounds_path: str,
    confounds_sidecar_path: str,
) -> RunIntermediate:
    """Extract the region signals of a registered run, and write those confounds that could be computed."""
    atlases = {name: read_atlas(path) for name, path in atlas_paths.items()}
    result = RunIntermediate.read_file(registration_path)
    arrays, non_steady_count = result.arrays, result.record.non_steady_count or 0
    result.arrays = {name: array for name, array in arrays.items() if name.startswith("sections/")}
    confounds = compute_motion_confounds(arrays["motion"], non_steady_count) if "motion" in arrays else {}
    confounds_metadata: dict[str, Any] = {}
    with result.exclude_on_error():
        result.raise_if_excluded()
        echoes = open_echoes(echo_paths)
        repetition_time, metadata = record_timing(result, echoes[0], sidecar_paths, repetition_time)
        shifts = None
        if slice_timing and metadata.get("SliceTiming") is not None:
            try:
                shifts = compute_slice_shifts(
                    metadata, repetition_time, echoes[0].grid.data.shape, echoes[0].slice_axis
                )
            except (TypeError, ValueError) as error:
                result.add_notes(f"Slice timing was not corrected: {error}.")
        result.record.slice_timing_corrected = shifts is not None

        def read_voxels(voxels: np.ndarray) -> Iterable[np.ndarray]:
            streams = [
                iter_corrected_voxels(echo, arrays["poses"], shifts, non_steady_count, voxels)
                for echo in echoes
            ]
            if len(streams) == 1:
                return streams[0]
            weights = np.array([weight.ravel("F")[voxels] for weight in arrays["echo_weights"]])
            return ((weights * values).sum(axis=0) for values in zip(*streams, strict=True))

        masks = {name: arrays[name].ravel("F") for name in ("mask", *TISSUE_MASKS.values())}
        tissues = {
            f"tissue/{name}": ResampledAtlas(labels_to_weights(1 * masks[mask_name], 1), np.ones(1))
            for name, mask_name in TISSUE_MASKS.items()
        }
        samples = {
            "brain": VoxelSample(masks["mask"], CONFOUND_VOXEL_COUNT),
            "noise": VoxelSample(masks["white_matter"] | masks["csf"], CONFOUND_VOXEL_COUNT),
        }
        mask, warp = echoes[0].grid.with_data(arrays["mask"]), Warp.from_arrays(arrays)
        signals, _, series = extract_volume_signals(
            result, read_voxels, mask, warp, atlases, tissues, samples
        )
        tissue_signals = {name: signals[f"tissue/{name}"][:, 0] for name in TISSUE_MASKS}
        signal_confounds, confounds_metadata = compute_signal_confounds(
            tissue_signals, series["brain"], series["noise"], repetition_time, non_steady_count
        )
        confounds |= signal_confounds
    write_confounds(confounds_path, confounds)
    write_json(confounds_sidecar_path, confounds_metadata)
    return result


class RawBidsSource(ImageSource[RawScan]):
    config_key, rule_name, intermediate_suffix = "bids", "extract_raw", "raw-means"
    description = "raw BIDS scans, judged by their headers; motion and registration may still exclude some"
    extract_signals = staticmethod(extract_raw_signals)

    def draft_settings(self, request: DraftRequest) -> SourceDraft | None:
        runs = request.select_volumes(None)
        return SourceDraft(runs, {"atlases": request.draft_atlases(False)}) if runs else None

    def discover_scans(self, config: ImagingConfig) -> DiscoveredScans[RawScan]:
        _check_settings(config)
        index = index_bold_runs(self.get_directory(config))
        if not index.filter_runs(
            lambda run: run.file.is_nifti and not run.get_entity("desc"),
            ScanDefect("no-usable-run", "no raw BOLD run"),
        ):
            raise StudyError(
                f"{index.root}: no raw BOLD run; its runs have desc {index.format_entity_values('desc')}.",
                code="wrong-source",
                hint="Raw scans go under `bids`, and fMRIPrep's output under `fmriprep`.",
            )
        index.apply_filters(config.filters)
        t1_files = defaultdict(list)
        for file in index.files:
            if file.suffix == "T1w" and file.is_nifti and config.registration.use_t1:
                t1_files[file.entities["sub"]].append(file)
        discovered = index.build_scans(lambda versions: _build_scan(versions, t1_files[versions[0].subject]))
        discovered.notices.extend(_iter_notices(index, discovered))
        return discovered

    def describe_methods(self, config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]) -> Iterator[str]:
        if config.slice_timing:
            yield "Runs were corrected for slice timing, where the sidecar gave it, and for head motion."
        else:
            yield "Runs were corrected for head motion."
        has_echoes = any(_glob_subjects(Path(self.get_directory(config)), "func/*_echo-*_bold.nii*"))
        if has_echoes and len(config.filters.echo or ()) != 1:
            yield "The echoes of multi-echo runs were combined by T2* weighting."
        steps = (
            "an affine and a smooth non-linear step" if config.registration.nonlinear else "an affine step"
        )
        yield f"Each run's mean image was bias-corrected and registered to {TEMPLATE_SPACE} by {steps}."
        if config.registration.use_t1:
            yield (
                "Registration went through the person's T1 image where there was one "
                "and the run aligned to it."
            )
        yield "Susceptibility distortion was not corrected."
        yield from describe_signal_processing(config, atlases)

    def build_extraction_arguments(
        self, scan: RawScan, config: ImagingConfig, atlas_paths: Mapping[str, str]
    ) -> dict[str, Any]:
        return {
            "echo_paths": scan.echoes or [scan.image],
            "sidecar_paths": scan.sidecars,
            "repetition_time": config.repetition_time,
            "atlas_paths": atlas_paths,
            "slice_timing": config.slice_timing,
        }

    def preview_extraction(
        self, scan: RawScan, config: ImagingConfig, check_atlas_overlap: Callable[[Any], None]
    ) -> RunIntermediate:
        """The overlap with the atlases is unknown before registration."""
        result = RunIntermediate()
        with result.exclude_on_error():
            raise_for_defect(scan.defect)
            echoes = open_echoes(scan.echoes or [scan.image])
            for echo in echoes:
                echo.check_complete()
            record_timing(result, echoes[0], scan.sidecars, config.repetition_time)
        return result

    def get_extraction_inputs(self, paths: DatasetPaths, stem: str) -> dict[str, str]:
        return {"registration_path": paths.get_intermediate_path(stem, "registered")}

    def get_extraction_outputs(self, paths: DatasetPaths, stem: str) -> dict[str, str]:
        return super().get_extraction_outputs(paths, stem) | {
            "confounds_path": paths.get_run_confounds_path(stem),
            "confounds_sidecar_path": paths.get_run_confounds_path(stem, "json"),
        }


def _check_settings(config: ImagingConfig) -> None:
    check_passband(config)
    if config.denoise.preset == "ica_aroma":
        raise StudyError(
            "The preset ica_aroma needs fMRIPrep's AROMA output.",
            code="unsupported-preset",
            hint="Choose another for raw scans.",
        )
    for name, space in infer_atlas_spaces(config).items():
        if not are_spaces_compatible(space, TEMPLATE_SPACE):
            kind = "a surface atlas" if space == SURFACE_SPACE else f"in {space} space"
            raise StudyError(
                f"Atlas {name} is {kind}, but raw scans need a volume in MNI152 space.", code="space-mismatch"
            )


def _read_echo_time(run: RunVersion) -> float | None:
    """Return `EchoTime` in seconds. A value over 1 is taken to be in milliseconds."""
    metadata = read_optional_sidecars(run.sidecars)
    with suppress(LookupError, TypeError, ValueError):
        if (echo_time := float(metadata["EchoTime"])) > 0:
            return echo_time / 1000 if echo_time > 1 else echo_time
    return None


def _build_scan(versions: list[RunVersion], t1_files: list[BidsFile]) -> RawScan:
    echo_times = {run.file.path: _read_echo_time(run) for run in versions if run.get_entity("echo")}

    def rank_version(run: RunVersion) -> tuple:
        """Prefer the echo nearest OPTIMAL_ECHO_TIME or, without echo times, the second."""
        distance = 0.0
        if echo_time := echo_times.get(run.file.path):
            distance = abs(echo_time - OPTIMAL_ECHO_TIME)
        elif run.get_entity("echo"):
            distance = 1 if are_labels_equal(run.get_entity("echo"), "2") else 2
        return not run.exists, distance, run.file.path

    primary = min(versions, key=rank_version)
    by_label = {
        run.get_entity("echo"): run
        for run in (*versions, primary)
        if run is primary or run.get_entity("echo")
    }
    by_time = {echo_time: run for run in by_label.values() if (echo_time := echo_times.get(run.file.path))}
    if len(by_time) < max(2, len(by_label)):
        by_time = {}
    selected = list(by_time.values()) or [primary]
    defect = find_dangling_link([*(run.file.path for run in selected), *primary.sidecars]) or next(
        filter(None, (run.find_conflict(versions) for run in selected)), None
    )

    def rank_t1(file: BidsFile) -> tuple[bool, bool]:
        return not Path(file.path).exists(), file.entities.get("ses", "") != primary.get_entity("ses")

    return RawScan(
        primary.file.path,
        primary.stem,
        TEMPLATE_SPACE,
        primary.sidecars,
        defect,
        anatomy=min(t1_files, key=rank_t1).path if t1_files and not defect else None,
        echoes=tuple(by_time[echo_time].file.path for echo_time in sorted(by_time)),
        echo_times=tuple(sorted(by_time)),
    )


def _glob_subjects(root: Path, pattern: str) -> Iterator[Path]:
    """Yield the paths that match `pattern` in each subject's or session's directory."""
    return (path for parent in ("sub-*", "sub-*/ses-*") for path in root.glob(f"{parent}/{pattern}"))


def _iter_notices(index: BidsIndex, discovered: DiscoveredScans[RawScan]) -> Iterator[str]:
    if subjects := {path.name.partition("_")[0] for path in _glob_subjects(index.root, "fmap/sub-*.nii*")}:
        yield (
            f"Field maps were found for {len(subjects)} subject(s), but connembed does not use them, so "
            "susceptibility distortion is not corrected. To correct it, run fMRIPrep and name its output "
            "under `fmriprep`."
        )
    scans = [scan for runs in discovered.scans.values() for scan in runs]
    if combined_count := sum(bool(scan.echoes) for scan in scans):
        yield f"{combined_count} run(s) have several echoes, which are combined by T2* weighting."
    multi_echo_stems = {
        versions[0].stem
        for versions in index.group_versions()
        if len({run.get_entity("echo") for run in versions}) > 1
    }
    if uncombined_count := sum(scan.stem in multi_echo_stems and not scan.echoes for scan in scans):
        yield (
            f"{uncombined_count} run(s) have several echoes, but only one is used. To combine them, give "
            "each echo its own EchoTime in its sidecar."
        )
