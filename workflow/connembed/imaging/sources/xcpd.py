"""XCP-D's output: each run's denoised region series, with its motion and outlier tables.

The file names are those of XCP-D 0.4 and later, whose entity for an atlas is `atlas-` or `seg-`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from connembed.config.imaging import ImagingConfig
from connembed.core.limits import MAX_REGION_COUNT
from connembed.errors import ScanError, StudyError, raise_if_system_error
from connembed.imaging.bids.filenames import BidsFile, parse_bids_filename, walk_bids_directory
from connembed.imaging.bids.generators import is_xcpd_output
from connembed.imaging.bids.index import BidsIndex, RunVersion
from connembed.imaging.bids.sidecars import read_optional_sidecars, read_sidecars, resolve_repetition_time
from connembed.imaging.description import DENOISING_SUMMARY_KEYS, describe_filter
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.scans import (
    DiscoveredScans,
    PlannedAtlas,
    Scan,
    ScanDefect,
    find_dangling_link,
    raise_for_defect,
)
from connembed.imaging.signals.confounds import EXPANSION_SUFFIXES
from connembed.imaging.sources.base import DraftRequest, ImageSource, SourceDraft
from connembed.storage.numeric_tsv import read_numeric_tsv
lazy from connembed.parsing.image_formats import read_parcellated_cifti

PREVIEW_REGION_COUNT = 8  # regions that planning parses to recognise a concatenation
PREFERRED_REGION_COUNT = 200  # without `atlases`, the atlas closest to this size is used


@dataclass(frozen=True)
class XcpdScan(Scan):
    """`image` is the series of one of the atlases."""

    series: dict[str, str]  # by atlas
    motion: str | None
    outliers: str | None

    @property
    def input_files(self) -> list[str | None]:
        return [self.image, *self.series.values(), *self.sidecars, self.motion, self.outliers]


def extract_xcpd_signals(
    *,
    series_paths: Mapping[str, str],
    sidecar_paths: Sequence[str],
    repetition_time: float | None,
    motion_path: str | None,
    outliers_path: str | None,
    defect: Sequence[str] | None,
) -> RunIntermediate:
    """Store the mask `kept` (T,), and `means/ATLAS` (T, P) with NaN in the volumes that XCP-D censored."""
    result = RunIntermediate()
    with result.exclude_on_error():
        raise_for_defect(defect)
        if "RepetitionTime" in (metadata := read_sidecars(sidecar_paths)) or repetition_time:
            result.record.repetition_time, _ = resolve_repetition_time(metadata, 0, repetition_time)
        else:
            result.add_notes("No sidecar gives the repetition time, so quality.min_seconds was not applied.")
        tables = {name: _read_series(path) for name, path in series_paths.items()}
        if outliers_path:
            # If XCP-D censors on more than motion, the column `denoising` marks every removed volume.
            retained_mask = _read_column(outliers_path, "denoising", "framewise_displacement") == 0
        else:
            retained_mask = np.ones(len(next(iter(tables.values()))[0]), bool)
            result.add_notes(
                "There is no _outliers.tsv, so no volume is known to be censored or interpolated."
            )
        result.record.acquired_count, result.arrays["kept"] = len(retained_mask), retained_mask
        if motion_path:
            result.arrays["displacement"] = _read_displacement(motion_path, len(retained_mask))
        for name, (series, region_names) in tables.items():
            signals = _expand_to_all_volumes(series, retained_mask, Path(series_paths[name]).name)
            retained = signals[retained_mask]
            has_signal = np.isfinite(retained).all(axis=0) & np.any(retained != 0, axis=0)
            signals[:, ~has_signal] = np.nan
            result.arrays |= {
                f"means/{name}": signals,
                f"ids/{name}": np.array(region_names),
                f"coverage/{name}": 1.0 * has_signal,
                "carpet": signals[:, has_signal].astype(np.float32),
            }
    return result


class XcpdSource(ImageSource[XcpdScan]):
    config_key, rule_name, intermediate_suffix, is_denoised = "xcpd", "extract_xcpd", "xcpd", True
    description = "XCP-D's denoised region series"
    extract_signals = staticmethod(extract_xcpd_signals)

    def draft_settings(self, request: DraftRequest) -> SourceDraft | None:
        """An image from --atlas gives coordinates to the regions of the atlas that its file name contains."""
        runs = list(filter(_is_series_file, request.files))
        if not (runs and is_xcpd_output(request.directory, request.files)):
            return None
        for name in sorted(set(map(_get_atlas_name, runs)), key=len, reverse=True):
            if request.atlas_path and name.lower() in request.atlas_path.name.lower():
                return SourceDraft(runs, {"atlases": {name: request.draft_atlases(False).popitem()[1]}})
        return SourceDraft(runs, {"atlases": {name: {} for name in _choose_atlas(str(request.directory))}})

    def list_atlas_names(self, config: ImagingConfig) -> list[str]:
        return sorted(config.atlases) or _choose_atlas(self.get_directory(config))

    def get_atlas_spaces(self, scan: XcpdScan, config: ImagingConfig) -> dict[str, str]:
        """XCP-D applied its atlases in the run's own space."""
        return dict.fromkeys(self.list_atlas_names(config), scan.space)

    def discover_scans(self, config: ImagingConfig) -> DiscoveredScans[XcpdScan]:
        _check_no_denoising(config)
        index, atlases = BidsIndex(self.get_directory(config), _is_series_file), self.list_atlas_names(config)
        available = sorted({_get_atlas_name(run.file) for run in index.runs})
        _check_atlases(index.root, atlases, available)
        index.filter_runs(
            lambda run: _get_atlas_name(run.file) in atlases,
            ScanDefect("no-usable-run", f"no series of the atlas {' or '.join(atlases)}"),
        )
        concatenated_stems = _find_concatenated_stems(index)
        index.runs = [run for run in index.runs if run.stem not in concatenated_stems]
        index.apply_filters(config.filters)
        space_counts = Counter(run.space for run in index.runs if run.exists)
        discovered = index.build_scans(lambda versions: _build_scan(versions, atlases, space_counts))
        if unused := [name for name in available if name not in atlases]:
            discovered.notices.append(
                f"The series are those of XCP-D's {' and '.join(atlases)}. "
                f"It also wrote {', '.join(unused)}, which you can choose "
                f"as in `atlases: {{{unused[0]}: {{}}}}`."
            )
        if concatenated_stems:
            discovered.notices.append(
                f"{len(concatenated_stems)} series that XCP-D joined from several runs are read run by run."
            )
        scans = (scan for runs in discovered.scans.values() for scan in runs)
        counts = _count_regions(parse_bids_filename(path) for scan in scans for path in scan.series.values())
        return discovered._replace(region_counts={name: counts.get(name, 0) for name in atlases})

    def describe_methods(self, config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]) -> Iterator[str]:
        summary, names = self.summarize_denoising(config), ", ".join(self.list_atlas_names(config))
        yield f"Runs were denoised and averaged by region ({names}) with XCP-D."
        if summary["preset"]:
            yield f"Its nuisance strategy was {summary['preset']}."
        if summary["global_signal"]:
            treatment = "kept" if summary["global_signal"] == "none" else "regressed out"
            yield f"The global signal was {treatment}."
        yield from describe_filter(summary["high_pass"], summary["low_pass"])
        yield "Volumes that it marked as outliers were left out, interpolated ones included."

    def summarize_denoising(self, config: ImagingConfig) -> dict[str, Any]:
        """Read the values from the first run's design matrix, and the sidecars of its image and outliers."""
        files = _list_first_directory(self.get_directory(config))
        summary: dict[str, Any] = dict.fromkeys(DENOISING_SUMMARY_KEYS)
        if not (series := next(filter(_is_series_file, files), None)):
            return summary
        paths = {(f.suffix, f.extension): f.path for f in files if f.run_entities == series.run_entities}
        with suppress(KeyError, FileNotFoundError, ValueError):
            columns = Path(paths["design", "tsv"]).read_text("utf-8").partition("\n")[0].split()
            for key, prefix in (("motion", "trans_x"), ("wm_csf", "csf"), ("global_signal", "global_signal")):
                suffixes = {
                    column.removeprefix(prefix).replace("_filtered", "")
                    for column in columns
                    if column.startswith(prefix)
                }
                summary[key] = next(
                    (terms for terms, expected in EXPANSION_SUFFIXES.items() if suffixes == set(expected)),
                    None,
                )
        outliers = read_optional_sidecars(filter(None, [paths.get(("outliers", "json"))]))
        with suppress(KeyError, TypeError, ValueError):
            threshold = float(outliers["Threshold"])
            summary |= {"censor": threshold > 0, "fd_threshold": threshold or None}
        metadata = read_optional_sidecars(_find_sidecars(series, files))
        if isinstance(metadata.get("NuisanceParameters"), str):
            summary["preset"] = metadata["NuisanceParameters"]
        with suppress(AttributeError, TypeError):
            if filters := metadata.get("SoftwareFilters"):
                for key, name in (("high_pass", "High-pass"), ("low_pass", "Low-pass")):
                    bandpass, one_sided = (
                        filters.get("Bandpass filter", {}),
                        filters.get(f"{name} filter", {}),
                    )
                    summary[key] = bandpass.get(f"{name} cutoff (Hz)") or one_sided.get("cutoff (Hz)", 0)
        return summary

    def preview_extraction(
        self, scan: XcpdScan, config: ImagingConfig, check_atlas_overlap: Callable[[Any], None]
    ) -> RunIntermediate:
        return extract_xcpd_signals(**self.build_extraction_arguments(scan, config, {}))

    def build_extraction_arguments(
        self, scan: XcpdScan, config: ImagingConfig, atlas_paths: Mapping[str, str]
    ) -> dict[str, Any]:
        return {
            "series_paths": scan.series,
            "sidecar_paths": scan.sidecars,
            "repetition_time": config.repetition_time,
            "motion_path": scan.motion,
            "outliers_path": scan.outliers,
            "defect": scan.defect,
        }


def _is_series_file(file: BidsFile) -> bool:
    is_timeseries = file.suffix == "timeseries" and file.extension in ("tsv", "ptseries.nii")
    return is_timeseries and bool(_get_atlas_name(file)) and file.entities.get("stat", "mean") == "mean"


def _get_atlas_name(file: BidsFile) -> str:
    return file.entities.get("seg") or file.entities.get("atlas", "")


def _choose_atlas(root: str) -> list[str]:
    """Return the first directory's atlas that is closest to PREFERRED_REGION_COUNT, or an empty list."""
    counts = _count_regions(filter(_is_series_file, _list_first_directory(root)))
    return sorted(counts, key=lambda name: (abs(counts[name] - PREFERRED_REGION_COUNT), name))[:1]


def _list_first_directory(root: str) -> list[BidsFile]:
    """Return the files of the first directory that has a series file with content, or an empty list."""
    with suppress(OSError):  # BidsIndex reports a directory that cannot be listed
        for files, _ in walk_bids_directory(root):
            if any(_is_series_file(file) and Path(file.path).exists() for file in files):
                return files
    return []


def _count_regions(files: Iterable[BidsFile]) -> dict[str, int]:
    """Return each atlas's region count, from the first of its `files` that is readable."""
    counts: dict[str, int] = {}
    for file in sorted(files, key=lambda file: file.extension != "tsv"):
        if _get_atlas_name(file) not in counts and (preview := _read_preview(file)):
            counts[_get_atlas_name(file)] = preview[1]
    return counts


def _read_preview(file: BidsFile) -> tuple[np.ndarray, int] | None:
    """Return the series of the first regions and the region count, or None for a dangling or corrupt file."""
    try:
        if file.extension != "tsv":
            series, names = read_parcellated_cifti(file.path)
            return series[:, :PREVIEW_REGION_COUNT], len(names)
        header, *rows = Path(file.path).read_bytes().replace(b"n/a", b"nan").splitlines() or [b""]
    except (OSError, ScanError) as error:
        if Path(file.path).exists():
            raise_if_system_error(error, file.path)
        return None
    values = np.empty(0)
    with suppress(ValueError):  # the run's job reports a malformed row
        values = np.array(
            [row.split(b"\t", PREVIEW_REGION_COUNT)[:PREVIEW_REGION_COUNT] for row in rows], float
        )
    return values, header.count(b"\t") + 1


def _check_no_denoising(config: ImagingConfig) -> None:
    denoise = config.denoise
    keys = [key for key in ("motion", "wm_csf", "censor", "high_pass", "low_pass") if getattr(denoise, key)]
    if denoise.preset not in ("simple", "none"):
        keys.append("preset")
    if denoise.global_signal != "none":
        keys.append("global_signal")
    if keys or config.dummy_scans:
        setting = f"denoise: {keys[0]}" if keys else "dummy_scans"
        raise StudyError(
            f"XCP-D has already denoised its series, so `{setting}` would have no effect.",
            code="already-denoised",
            hint="Remove it.",
        )


def _check_atlases(root: Path, requested: list[str], available: list[str]) -> None:
    if not available:
        raise StudyError(
            f"{root}: no sub-*/[ses-*/]func/*_stat-mean_timeseries.tsv.",
            code="no-runs",
            hint="Name the directory that holds the sub-* directories, and run XCP-D with `--atlases`.",
        )
    if not requested:
        raise StudyError(
            f"{root}: none of its series can be opened.",
            code="dangling-link",
            hint="With DataLad, run `datalad get`.",
        )
    if unknown := [name for name in requested if name not in available]:
        raise StudyError(
            f"{root} has no atlas {unknown[0]}. Its atlases are {', '.join(available)}.", code="unknown-atlas"
        )


def _find_concatenated_stems(index: BidsIndex) -> set[str]:
    """Return the stems of the files from `--combine-runs`, which repeat the volumes of other runs.

    Such a file lacks an entity of its parts. So may a real run, such as an unnumbered first one.
    """
    runs_by_subject: dict[str, list[RunVersion]] = {}
    for versions in index.group_versions():
        runs_by_subject.setdefault(versions[0].subject, []).append(versions[0])
    stems = set()
    for runs in runs_by_subject.values():
        for candidate in runs:
            entities = candidate.file.run_entities.items()
            parts = [run.file for run in runs if entities < run.file.run_entities.items()]
            if parts and _is_concatenation(candidate.file, parts):
                stems.add(candidate.stem)
    return stems


def _is_concatenation(file: BidsFile, parts: list[BidsFile]) -> bool:
    """Return whether `file` has exactly the volumes of `parts`, in any order."""
    samples = [preview[0] for preview in map(_read_preview, (file, *parts)) if preview]
    if len(samples) <= len(parts):  # a file is unreadable, so only the count of parts can decide
        return len(parts) > 1
    actual, expected = (np.sort(np.concatenate(group, axis=None)) for group in (samples[:1], samples[1:]))
    return actual.shape == expected.shape and np.allclose(actual, expected, rtol=1e-4, equal_nan=True)


def _build_scan(versions: list[RunVersion], atlases: list[str], space_counts: Counter[str]) -> XcpdScan:
    """Prefer the space that most runs have, and a TSV file to its CIFTI copy."""
    ranked = sorted(
        versions,
        key=lambda run: (not run.exists, -space_counts[run.space], run.space, run.file.extension != "tsv"),
    )
    primary, series = ranked[0], {_get_atlas_name(run.file): run.file.path for run in reversed(ranked)}
    motion = primary.find_sibling(lambda file: (file.suffix, file.extension) == ("motion", "tsv"))
    outliers = primary.find_sibling(lambda file: (file.suffix, file.extension) == ("outliers", "tsv"))
    sidecars = _find_sidecars(primary.file, primary.siblings)
    defect = find_dangling_link([*series.values(), motion, outliers, *sidecars])
    if missing := [name for name in atlases if name not in series]:
        defect = ScanDefect("no-usable-run", f"no series of the atlas {missing[0]}")
    series = dict(sorted(series.items()))
    return XcpdScan(
        primary.file.path, primary.stem, primary.space, sidecars, defect, series, motion, outliers
    )


def _find_sidecars(series: BidsFile, siblings: Iterable[BidsFile]) -> tuple[str, ...]:
    """Return the denoised image's sidecar, which has the repetition time and the filter, and the series'."""
    files = [f for f in siblings if f.extension == "json" and f.run_entities == series.run_entities]
    image_sidecars = [f.path for f in files if f.suffix == "bold" and f.entities.get("desc") == "denoised"]
    series_sidecars = [f.path for f in files if f.suffix == "timeseries" and f.entities == series.entities]
    return (*image_sidecars[:1], *series_sidecars)


def _expand_to_all_volumes(series: np.ndarray, retained_mask: np.ndarray, filename: str) -> np.ndarray:
    """Put NaN in censored volumes, which XCP-D interpolates in modes abcd and hbcd, and else omits."""
    if len(series) not in (len(retained_mask), retained_mask.sum()):
        raise ScanError(
            f"{filename} has {len(series)} volumes, "
            f"but _outliers.tsv keeps {retained_mask.sum()} of {len(retained_mask)}",
            code="length-mismatch",
        )
    expanded = np.full((len(retained_mask), series.shape[1]), np.nan)
    expanded[retained_mask] = series[retained_mask] if len(series) == len(retained_mask) else series
    return expanded


def _read_displacement(path: str, volume_count: int) -> np.ndarray:
    """Read the displacement by which XCP-D censored: after its respiratory filter, if it applied one."""
    values = _read_column(path, "framewise_displacement_filtered", "framewise_displacement")
    if len(values) != volume_count:
        raise ScanError(
            f"{Path(path).name} has {len(values)} rows, but the run has {volume_count} volumes; "
            "is its _outliers.tsv there?",
            code="length-mismatch",
        )
    return values


def _read_series(path: str) -> tuple[np.ndarray, list[str]]:
    filename = Path(path).name
    series, region_names = (read_numeric_tsv if filename.endswith(".tsv") else read_parcellated_cifti)(path)
    if all("." in name and name.lstrip("-")[:1].isdigit() for name in region_names):
        raise ScanError(
            f"{filename} has no header row, as before XCP-D 0.4; give such series under `timeseries`",
            code="missing-header",
        )
    if len(set(region_names)) < len(region_names):
        raise ScanError(f"{filename} gives two regions one name", code="duplicate-region")
    if len(region_names) > MAX_REGION_COUNT:
        raise ScanError(
            f"{filename} has {len(region_names)} regions, which exceeds the limit of {MAX_REGION_COUNT}",
            code="too-many-regions",
        )
    return series, region_names


def _read_column(path: str, *names: str) -> np.ndarray:
    """Read the first of the columns `names` that the table has."""
    values, header = read_numeric_tsv(path)
    for name in filter(header.__contains__, names):
        return values[:, header.index(name)]
    raise ScanError(f"{Path(path).name} has no column {names[-1]}", code="missing-confound")
