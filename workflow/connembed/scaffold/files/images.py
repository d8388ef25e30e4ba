"""Drafting the settings for a directory that one of the image sources reads."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from connembed.config.imaging import ImagingConfig
from connembed.connectivity.matrices import MIN_REGION_COUNT
from connembed.errors import StudyError
from connembed.imaging.atlases.loading import read_atlas
from connembed.imaging.bids.filenames import BidsFile, walk_bids_directory
from connembed.imaging.bids.generators import explain_unsupported_output, is_cpac_output, is_xcpd_output
from connembed.imaging.sources.base import DraftRequest
from connembed.imaging.sources.registry import IMAGE_SOURCES, check_repetition_times, find_image_source
from connembed.scaffold.config_text import make_paths_relative, slugify_name
from connembed.scaffold.files.atlas import (
    build_atlas_entry,
    find_nearby_atlases,
    get_image_stem,
    is_surface_atlas,
)
from connembed.scaffold.options import ConfigDraft, InitOptions
from connembed.scaffold.tables.id_column import PathIdIndex
from connembed.scaffold.tables.search import JoinedIds, TableQuery, find_table


def draft_images(directory: Path, options: InitOptions, draft: ConfigDraft) -> JoinedIds | None:
    """Add the settings of the image source that reads `directory`. Return None if there is none."""
    if not (result := draft_image_settings(directory, options.atlas)):
        return None
    draft.settings, ids = result
    draft.notes += [
        f"Check that {make_paths_relative(entry['image'])} is the atlas to use."
        for entry in draft.settings["atlases"].values()
        if "image" in entry and not options.atlas
    ]
    with draft.collect_question():
        _check_scans(directory, draft)
    scans = (path for path in directory.glob("sub-*/**/func/*") if "_events" not in path.name)
    query = TableQuery(PathIdIndex({key: [key] for key in ids}), ids, next(scans, directory).name)
    return ids, find_table(directory, query, options, draft.skipped)


def _check_scans(directory: Path, draft: ConfigDraft) -> None:
    """Discover the runs as a run would, and record the skipped files. Raise StudyError."""
    config = ImagingConfig(**draft.settings)
    source = find_image_source(config)
    assert source
    discovered, task = source.discover_scans(config), draft.settings.get("filters", {}).get("task")
    draft.notes += [f"The files are {source.description}.", *discovered.notices]
    for file in _list_participant_files(directory):
        if defect := discovered.unusable.get(file.entities["sub"]):
            reason = defect.message
        elif task and file.entities.get("task", task) != task:
            reason = f"another task than {task} (`filters`)"
        else:
            reason = "another version of a run, or not needed"
        draft.skipped.add_paths([file.path], reason)
    subdirectories = [path for path in sorted(directory.glob("[!.]*/")) if not path.name.startswith("sub-")]
    draft.skipped.add_paths(
        subdirectories, "not a participant's directory; to use data in it, run init on it"
    )
    draft.skipped.mark_used(
        path
        for scans in discovered.scans.values()
        for scan in scans
        for path in (*scan.input_files, *scan.confound_files)
    )
    check_repetition_times(source, config, discovered)


def draft_image_settings(directory: Path, atlas_path: Path | None) -> tuple[dict[str, Any], set[str]] | None:
    """Return the cohort's settings and participant ids, or None if no image source reads `directory`."""
    files = _list_participant_files(directory)
    if is_cpac_output(directory, files):
        return None
    request = DraftRequest(directory, files, atlas_path, partial(_draft_atlases, directory, atlas_path))
    for key, source in reversed(list(IMAGE_SOURCES.items())):
        if draft := source.draft_settings(request):
            settings = {key: str(directory)} | draft.settings
            run_counts = Counter(run.entities.get("task", "") for run in draft.runs)
            if len(run_counts) > 1:
                task = max(run_counts, key=lambda task: ("rest" in task.lower(), run_counts[task]))
                settings["filters"] = {"task": task}
            return settings, {f"sub-{run.entities.get('sub')}" for run in draft.runs}
    return None


def explain_missing_images(directory: Path) -> str:
    """Return why no image source reads `directory`, or "" if it holds no output of a known tool."""
    files = _list_participant_files(directory)
    if is_xcpd_output(directory, files):
        return "This is XCP-D's output, but without region series. Run XCP-D with `--atlases`."
    if reason := explain_unsupported_output(directory, files):
        return reason
    scan = next(directory.glob("*/sub-*/**/func/*_bold.*nii*"), None)
    return f"The scans are in its subdirectory {scan.relative_to(directory).parts[0]}." if scan else ""


def _list_participant_files(directory: Path) -> list[BidsFile]:
    return [
        file for files, _ in walk_bids_directory(str(directory)) for file in files if "sub" in file.entities
    ]


def _draft_atlases(directory: Path, atlas_path: Path | None, surface: bool) -> dict[str, dict[str, str]]:
    """Return `atlases` for `atlas_path`, or else the nearest valid atlas, or else one to download."""
    if not (image := atlas_path or _find_nearest_atlas(directory, surface)):
        return {"schaefer": {"fetch": "schaefer-200-fslr" if surface else "schaefer-200"}}
    return {slugify_name(re.sub(r"_(dseg|probseg)$", "", get_image_stem(image))): build_atlas_entry(image)}


def _find_nearest_atlas(directory: Path, surface: bool) -> Path | None:
    for image in find_nearby_atlases(directory):
        with suppress(StudyError):
            if is_surface_atlas(image) == surface and len(read_atlas(image).ids) >= MIN_REGION_COUNT:
                return image
    return None
