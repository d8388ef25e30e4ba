"""Template spaces, and which of them are compatible between an atlas and a scan."""

import re
from pathlib import Path

lazy from connembed.config.imaging import AtlasConfig, ImagingConfig

TEMPLATE_SPACE = "MNI152NLin2009aSym"  # the target of raw scans' registration
UNSPECIFIED_MNI_SPACE = "MNI (variant not stated)"
NATIVE_SPACES = frozenset(
    {"", "T1w", "T2w", "anat", "func", "bold", "boldref", "sbref", "run", "individual", "orig"}
)
SURFACE_SPACE = "fsLR"
_NAMED_ATLAS_SPACES = {
    "aal": "MNIColin27",
    "harvard-oxford": "MNI152NLin6Asym",
    "schaefer": "MNI152NLin6Asym",
    "difumo": "MNI152NLin6Asym",
}


def format_space(template: str, template_cohort: str) -> str:
    """Return the name of `template` for one age group, as in `MNIPediatricAsym+4`."""
    return f"{template}+{template_cohort.lstrip('0') or template_cohort}" if template_cohort else template


def is_adult_mni(space: str) -> bool:
    """Return whether `space` is one of the MNI templates that agree to within a few millimetres."""
    return space in (UNSPECIFIED_MNI_SPACE, "MNI") or space.startswith(("MNI152", "MNIColin27", "MNI305"))


def are_spaces_compatible(first: str, second: str) -> bool:
    """Two age cohorts of one template are incompatible. A template without a cohort matches any of them."""
    first_template, _, first_cohort = first.partition("+")
    second_template, _, second_cohort = second.partition("+")
    if first_template == second_template:
        return first_cohort == second_cohort or not (first_cohort and second_cohort)
    return is_adult_mni(first) and is_adult_mni(second)


def infer_atlas_space(name: str, atlas: AtlasConfig) -> str:
    """Return `atlas.space`, or else the space in the image's file name or that of the fetched atlas."""
    image, fetched_name = atlas.image or "", atlas.fetch or name
    if image.endswith(".dlabel.nii") or (not image and fetched_name.endswith("-fslr")):
        return SURFACE_SPACE
    if atlas.space:
        return _parse_space(f"space-{atlas.space}") or atlas.space
    if not image:
        return _NAMED_ATLAS_SPACES.get(re.sub(r"-\d+$", "", fetched_name), UNSPECIFIED_MNI_SPACE)
    return _parse_space(Path(image).name) or UNSPECIFIED_MNI_SPACE


def infer_atlas_spaces(config: ImagingConfig) -> dict[str, str]:
    return {name: infer_atlas_space(name, atlas) for name, atlas in config.atlases.items()}


def _parse_space(filename: str) -> str | None:
    """An age cohort may be written `MNIInfant+2`, `MNIInfant_cohort-2` or `MNIInfant:cohort-2`."""
    template = re.search(r"(?:^|_)(?:space|tpl)-([A-Za-z0-9]+)(?:\+([A-Za-z0-9]+))?", filename)
    cohort = re.search(r"[_:]cohort-([A-Za-z0-9]+)", filename)
    return template and format_space(template[1], template[2] or (cohort[1] if cohort else ""))
