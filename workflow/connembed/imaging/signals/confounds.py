"""Reading a confounds table, and selecting the regressors and volumes that a denoising preset specifies."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from connembed.errors import ScanError, StudyError
from connembed.imaging.bids.sidecars import read_sidecars
from connembed.parsing.tables import read_table
from connembed.parsing.text import parse_number
lazy from connembed.config.imaging import DenoiseConfig

type ConfoundColumns = dict[str, np.ndarray]

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
EXPANSION_SUFFIXES = {
    "none": (),
    "basic": ("",),
    "derivatives": ("", "_derivative1"),
    "power2": ("", "_power2"),
    "full": ("", "_derivative1", "_power2", "_derivative1_power2"),
}
# As in nilearn's load_confounds_strategy, which has no preset `none`.
PRESETS: dict[str, dict[str, Any]] = {
    "simple": {"motion": "full", "wm_csf": "basic", "censor": False},
    "scrubbing": {"motion": "full", "wm_csf": "full", "censor": True},
    "compcor": {"motion": "full", "wm_csf": "none", "censor": False},
    "ica_aroma": {"motion": "none", "wm_csf": "basic", "censor": False},
    "none": {"motion": "none", "wm_csf": "none", "censor": False},
}
_LEGACY_COLUMNS = {"X": "trans_x", "Y": "trans_y", "Z": "trans_z", "stdDVARS": "std_dvars"}


def resolve_preset(config: DenoiseConfig) -> DenoiseConfig:
    """Return `config` with its preset's value for each setting that is None."""
    defaults = {key: value for key, value in PRESETS[config.preset].items() if getattr(config, key) is None}
    return config.model_copy(update=defaults)


def _normalize_column_name(name: str) -> str:
    """Return the name in fMRIPrep 1.2 and later: RotX is rot_x, and aCompCor00 is a_comp_cor_00."""
    return _LEGACY_COLUMNS.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=Cor)(?=\d)", "_", name).lower()


def read_confounds(path: str, volume_count: int) -> ConfoundColumns:
    """Return the columns (T,), without the CompCor components that are, or may be, of a single tissue."""
    try:
        table = read_table(path, ("trans_x", "framewise_displacement", "FramewiseDisplacement"))
        values = np.array([[parse_number(cell) for cell in row] for row in table.rows])
    except (StudyError, ValueError) as error:
        raise ScanError(
            f"the confounds in {Path(path).name} cannot be read: {error}", code="corrupt-file"
        ) from error
    if len(values) != volume_count:
        raise ScanError(
            f"{Path(path).name} has {len(values)} rows, but the run has {volume_count} volumes",
            code="length-mismatch",
        )
    columns = dict(zip(map(_normalize_column_name, table.header), values.T, strict=True))
    sidecar_path = Path(path).with_suffix(".json")
    metadata = read_sidecars([sidecar_path]) if sidecar_path.exists() else {}
    single_tissue = {
        name for name, entry in metadata.items() if "comp_cor" in name and entry.get("Mask") != "combined"
    }
    # Early fMRIPrep wrote six components. Later versions added each tissue's under the same prefix, and
    # current ones give those the prefixes `c_` and `w_`.
    if not metadata and "a_comp_cor_06" in columns and "c_comp_cor_00" not in columns:
        single_tissue = {name for name in columns if "comp_cor" in name}
    return {name: values for name, values in columns.items() if name not in single_tissue}


def expand_confound(values: np.ndarray, suffix: str) -> np.ndarray:
    """Return the term of `values` that `suffix` names, such as `_derivative1`."""
    if "derivative1" in suffix:
        values = np.diff(values, prepend=np.nan)
    return values**2 if "power2" in suffix else values


def _require_column(columns: ConfoundColumns, name: str, suffix: str = "") -> np.ndarray:
    if name + suffix in columns:
        return columns[name + suffix]
    if name not in columns:
        raise ScanError(
            f"the confounds have no column {name}, which the denoising needs", code="missing-confound"
        )
    return expand_confound(columns[name], suffix)


def select_regressors(columns: ConfoundColumns, config: DenoiseConfig) -> ConfoundColumns:
    """Return the regressors of a resolved `config`. A missing first value is replaced by the second."""
    groups = (
        (MOTION_COLUMNS, config.motion),
        (("white_matter", "csf"), config.wm_csf),
        (("global_signal",), config.global_signal),
    )
    regressors = {
        name + suffix: _require_column(columns, name, suffix)
        for names, terms in groups
        for name in names
        for suffix in EXPANSION_SUFFIXES[terms or "none"]
    }
    if config.preset != "none":
        regressors |= {name: values for name, values in columns.items() if name.startswith("cosine")}
    if config.preset == "compcor":
        components = sorted(
            (name for name in columns if name.startswith("a_comp_cor_")), key=lambda name: (len(name), name)
        )
        if not components:
            raise ScanError(
                "no a_comp_cor column is known to be from the combined mask; is the confounds' JSON there?",
                code="missing-confound",
            )
        regressors |= {name: columns[name] for name in components[: config.n_compcor]}
    regressors = {
        name: np.r_[values[1], values[1:]] if np.isnan(values[0]) else values
        for name, values in regressors.items()
    }
    if incomplete := [name for name, values in regressors.items() if np.isnan(values).any()]:
        raise ScanError(
            f"the confound {incomplete[0]} has missing values after its first row", code="missing-confound"
        )
    return regressors


def compute_steady_state_mask(
    columns: ConfoundColumns, volume_count: int, dummy_scans: int | None = None
) -> np.ndarray:
    """Return a mask (T,) of the volumes after `dummy_scans` or, if it is None, of the unflagged volumes."""
    if dummy_scans is not None:
        return np.arange(volume_count) >= dummy_scans
    flags = [values for name, values in columns.items() if name.startswith("non_steady_state")]
    return np.nansum([np.zeros(volume_count), *flags], axis=0) == 0


def compute_low_motion_mask(columns: ConfoundColumns, config: DenoiseConfig) -> np.ndarray:
    """Return a mask (T,) of the volumes within both thresholds, in segments of at least `config.scrub`."""
    is_outlier = _require_column(columns, "framewise_displacement") > config.fd_threshold
    is_outlier |= _require_column(columns, "std_dvars") > config.std_dvars_threshold
    segments = np.cumsum(is_outlier)
    return ~is_outlier & (np.bincount(segments, ~is_outlier)[segments] >= config.scrub)
