"""Drafting `atlases` and `rows`, which tie the values in series and matrix files to regions."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from connembed.cohort.discovery.layout import ReadOptions, infer_layout
from connembed.cohort.ingestion.records import FileLayout
from connembed.errors import StudyError
from connembed.imaging.atlases.loading import read_atlas
from connembed.scaffold.files.atlas import build_atlas_entry, find_nearby_atlases
from connembed.scaffold.files.atlas_names import parse_atlas_name
from connembed.scaffold.options import ConfigDraft, InitOptions


class AtlasFiles(NamedTuple):
    """The series or matrix files of one atlas."""

    paths: Sequence[str]
    config_key: str
    is_stack: bool = False

    def infer_layout(self, rows: str | None, image: Path | None = None) -> FileLayout:
        """Raise StudyError if the layout is ambiguous, or does not match the labels of `image`."""
        atlas = read_atlas(**build_atlas_entry(image)) if image else None
        labels, names = (list(map(str, atlas.ids)), atlas.names) if atlas else ([], [])
        return infer_layout(
            self.paths, ReadOptions(self.config_key, rows, is_stack=self.is_stack), labels, names
        )


def draft_region_settings(
    directory: Path, files_by_atlas: Mapping[str, AtlasFiles], options: InitOptions, draft: ConfigDraft
) -> None:
    """Add each atlas's image, and `rows` for files without a header. Raise StudyError."""
    images = [options.atlas] if options.atlas else find_nearby_atlases(directory)
    is_only_atlas, orientations = len(files_by_atlas) == 1, set()
    for name, files in files_by_atlas.items():
        # The files' own orientation takes precedence: an atlas may have as many labels as they have volumes.
        rows = options.rows
        with suppress(StudyError):
            rows = files.infer_layout(rows).rows
        if options.atlas and is_only_atlas:
            matches = [options.atlas]
        else:
            matches = [
                image
                for image in _select_images(name, images, is_only_atlas)
                if _is_match(files, rows, image)
            ]
        if image := matches[0] if len(matches) == 1 else None:
            draft.settings.setdefault("atlases", {})[name] = build_atlas_entry(image)
            draft.notes.append(f"Check that the files were made with {image.name} (`atlases`).")
        with draft.collect_question():
            layout = files.infer_layout(options.rows if image is None else rows, image)
            draft.notes.append(f"{name}: {layout.description}")
            orientations |= {layout.rows} - {None} if files.config_key == "timeseries" else set()
    if mismatches := [question for question in draft.questions if question.code == "atlas-mismatch"]:
        raise StudyError.from_issues(mismatches)
    if options.atlas and "atlases" not in draft.settings:
        raise StudyError(
            f"Nothing shows which of {', '.join(files_by_atlas)} is {options.atlas}.",
            code="ambiguous-atlas",
            hint="Choose its files with --only.",
        )
    if len(orientations) == 1:
        draft.settings["rows"] = orientations.pop()


def _select_images(atlas_name: str, images: Sequence[Path], is_only_atlas: bool) -> Sequence[Path]:
    """Return the images named `atlas_name`. A study's only atlas also accepts those that name no atlas."""
    if is_only_atlas and not parse_atlas_name(atlas_name):
        return images
    name_pattern = re.compile(rf"(?i)(?<![a-z]){re.escape(atlas_name)}(?![a-z])")
    unnamed_images = [image for image in images if is_only_atlas and not parse_atlas_name(image.name)]
    return [image for image in images if name_pattern.search(image.name)] or unnamed_images


def _is_match(files: AtlasFiles, rows: str | None, image: Path) -> bool:
    """Return whether `image` has as many labels as `files` have regions."""
    try:
        layout = files.infer_layout(rows, image)
    except StudyError:
        return False
    return layout.region_count == len(layout.labels)
