"""The parts of the methods text, and of a model's denoising summary, that several image sources share."""

from collections.abc import Iterator, Mapping

from connembed.config.imaging import DenoiseConfig, ImagingConfig
from connembed.imaging.scans import PlannedAtlas
from connembed.imaging.signals.confounds import resolve_preset

DENOISING_SUMMARY_KEYS = (
    "preset",
    "motion",
    "wm_csf",
    "global_signal",
    "censor",
    "fd_threshold",
    "high_pass",
    "low_pass",
)
_SIGNAL_DEFINITIONS = {
    "labels": "the mean of its voxels",
    "maps": "its coefficient in a least-squares fit of the atlas's maps to each volume",
    "surface": "the mean of its CIFTI grayordinates",
}


def describe_signal_processing(config: ImagingConfig, atlases: Mapping[str, PlannedAtlas]) -> Iterator[str]:
    """Yield sentences on the steps from preprocessed images to denoised region series."""
    if config.dummy_scans is None:
        yield "Non-steady volumes were dropped."
    elif config.dummy_scans:
        yield f"The first {config.dummy_scans} volumes were dropped."
    names_by_kind: dict[str, list[str]] = {}
    for name in sorted(atlases):
        names_by_kind.setdefault(atlases[name].kind, []).append(name)
    for kind, names in names_by_kind.items():
        yield f"A region's signal ({', '.join(names)}) was {_SIGNAL_DEFINITIONS[kind]}."
    yield from _describe_denoising(resolve_preset(config.denoise))


def _describe_denoising(config: DenoiseConfig) -> Iterator[str]:
    if config.preset == "ica_aroma":
        yield "Motion components had been removed by non-aggressive ICA-AROMA."
    strategy = "with no preset"
    if config.preset != "none":
        strategy = f"by the preset {config.preset}, as nilearn defines it (Abraham et al. 2014)"
    yield (
        f"Region signals were denoised {strategy}; motion terms: {config.motion}; "
        f"white matter and CSF: {config.wm_csf}; global signal: {config.global_signal}."
    )
    if config.censor:
        yield (
            f"Volumes with a framewise displacement over {config.fd_threshold:g} mm or a standardised "
            f"DVARS over {config.std_dvars_threshold:g} were censored."
        )
    yield from describe_filter(config.high_pass, config.low_pass)


def describe_filter(high_pass: float | None, low_pass: float | None) -> Iterator[str]:
    for name, cutoff in (("high-pass", high_pass), ("low-pass", low_pass)):
        if cutoff:
            yield f"A Butterworth {name} filter was set at {cutoff:g} Hz."
