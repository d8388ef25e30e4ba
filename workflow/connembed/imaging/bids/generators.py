"""Detecting which program generated a directory, so that an unsupported one is rejected with its cause."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from connembed.imaging.bids.filenames import BidsFile
from connembed.imaging.bids.sidecars import read_optional_sidecars

# The values of `desc` that fMRIPrep up to 23.0 and fMRIPost-AROMA give to runs denoised by ICA-AROMA.
AROMA_DESCRIPTIONS = ("smoothAROMAnonaggr", "nonaggrDenoised")
_CPAC_MESSAGE = (
    "This is C-PAC's output. Its images are already denoised, and come without fMRIPrep's confounds. "
    "Give its region series (`*_desc-Mean_timeseries.1D`) under `timeseries`."
)
_MINIMAL_LEVEL_MESSAGE = (
    "fMRIPrep wrote reference images and transforms here, but no preprocessed runs, as it does with "
    "`--level minimal` or `--level resampling`. Run it again with `--level full`."
)
_GIFTI_MESSAGE = (
    "Its runs are GIFTI surface files, which are not read. Run fMRIPrep with `--cifti-output`, "
    "or give region series made by another tool under `timeseries`."
)


def is_confounds_table(file: BidsFile) -> bool:
    return (file.entities.get("desc"), file.suffix, file.extension) == ("confounds", "timeseries", "tsv")


def is_xcpd_output(root: Path, files: Sequence[BidsFile]) -> bool:
    """Detect XCP-D by the dataset's description, or by the motion and outlier tables beside the series."""
    suffixes = {file.suffix for file in files if file.extension == "tsv"}
    return _is_generated_by(root, "xcpd") or "outliers" in suffixes or {"motion", "timeseries"} <= suffixes


def is_cpac_output(root: Path, files: Sequence[BidsFile]) -> bool:
    """C-PAC names each denoising strategy with `reg-`, and stores regressors and motion in `.1D` files."""
    if _is_generated_by(root, "cpac") or any(file.is_bold and "reg" in file.entities for file in files):
        return True
    is_preprocessed = any(file.is_bold and "desc" in file.entities for file in files)
    return (
        is_preprocessed
        and any(file.extension == "1D" for file in files)
        and not any(map(is_confounds_table, files))
    )


def explain_unsupported_output(root: Path, files: Sequence[BidsFile]) -> str | None:
    """Explain why `root` has no usable BOLD image, if it is the output of a known program."""
    runs = [file for file in files if file.is_bold]
    if is_cpac_output(root, files):
        return _CPAC_MESSAGE
    if not any(file.entities.get("desc") in (None, "preproc", *AROMA_DESCRIPTIONS) for file in runs):
        if is_xcpd_output(root, files):
            return "This is XCP-D's output. Name it under `xcpd`."
        if not runs and any(file.suffix == "boldref" for file in files):
            return _MINIMAL_LEVEL_MESSAGE
    if runs and all(file.extension.endswith("gii") for file in runs):
        return _GIFTI_MESSAGE
    return None


def is_simulated_dataset(root: str) -> bool:
    return _read_description(Path(root)).get("Simulated") is True


def _read_description(root: Path) -> dict[str, Any]:
    return read_optional_sidecars([root / "dataset_description.json"])


def _is_generated_by(root: Path, program: str) -> bool:
    """Compare `program` with the first entry of `GeneratedBy`, ignoring case and punctuation."""
    with suppress(LookupError, TypeError):
        name = _read_description(root)["GeneratedBy"][0]["Name"]
        return "".join(filter(str.isalnum, str(name).lower())) == program
    return False
