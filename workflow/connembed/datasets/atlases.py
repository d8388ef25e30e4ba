"""Providing the atlases of a cohort: the user's own files, and those that are downloaded by name."""

from pathlib import Path

from connembed.config.imaging import ImagingConfig
from connembed.datasets.atlas_catalogue import fetch_named_atlas
from connembed.datasets.download import Fetch, fetch_files
from connembed.errors import StudyError
from connembed.imaging.scans import PlannedAtlas
from connembed.imaging.sources.registry import find_image_source
from connembed.imaging.spaces import infer_atlas_space
from connembed.storage.formats import PathLike
lazy from connembed.imaging.atlases.loading import read_atlas


def provide_atlases(
    config: ImagingConfig, data_dir: PathLike, fetch: Fetch = fetch_files
) -> dict[str, PlannedAtlas]:
    """Download, into `data_dir`, and validate each atlas of `config`.

    For a source of denoised series, an empty entry only selects one of its atlases, and is omitted.
    """
    atlases, source = {}, find_image_source(config)
    for name, entry in config.atlases.items():
        image, labels = entry.image, entry.labels
        if image and entry.fetch:
            raise StudyError(
                f"Atlas {name} has both `image` and `fetch`.", code="conflicting-settings", hint="Keep one."
            )
        if labels and not image:
            raise StudyError(
                f"Atlas {name} has `labels` but no `image`.",
                code="missing-setting",
                hint="Give the label image too.",
            )
        if source and source.is_denoised and not image and not entry.fetch:
            continue
        if not image:
            image, labels = fetch_named_atlas(entry.fetch or name, Path(data_dir) / "atlases", fetch)
        atlas = read_atlas(image, labels)
        atlases[name] = PlannedAtlas(
            image, labels, infer_atlas_space(name, entry), len(atlas.ids), atlas.kind
        )
    return atlases
