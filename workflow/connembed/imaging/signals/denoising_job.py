"""The job that denoises a run and writes its series, quality record and quality figure."""

from collections.abc import Mapping, Sequence

from connembed.imaging.derivatives import write_denoised_series
from connembed.imaging.intermediate import RunIntermediate
from connembed.imaging.signals.quality import DenoisingSettings, denoise_and_check_run
from connembed.imaging.signals.quality_figure import write_quality_figure
from connembed.storage.formats import write_json


def write_denoised_run(
    *,
    stem: str,
    source_file: str,
    is_simulated: bool,
    scan_space: str,
    atlas_spaces: Mapping[str, str],
    settings: DenoisingSettings,
    confound_files: Sequence[str],
    inputs: Mapping[str, str],
    series_paths: Sequence[str],
    record_path: str,
    figure_path: str,
) -> None:
    """Write one of `series_paths` for each of `atlas_spaces`. `inputs` are the extraction job's outputs."""
    run = RunIntermediate.read_file(inputs["intermediate_path"])
    run.record.stem, run.record.source_file, run.record.figure_path = stem, source_file, figure_path
    confounds_path = confound_files[0] if confound_files else inputs.get("confounds_path")
    denoise_and_check_run(run, confounds_path, scan_space, atlas_spaces, settings)
    run.log_exclusion()
    stored_settings = {
        "denoise": run.record.denoise_settings,
        "quality": vars(settings.quality),
        "dummy_scans": settings.dummy_scans,
    }
    for atlas, path in zip(atlas_spaces, series_paths, strict=True):
        write_denoised_series(path, run, atlas, stored_settings)
    write_quality_figure(figure_path, stem.rpartition("/")[2], run, is_simulated)
    write_json(record_path, run.record.to_json())
