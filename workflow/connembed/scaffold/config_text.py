"""The text of a drafted config, with a comment on each setting."""

import os
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from connembed.config.cohort import CohortConfig
from connembed.imaging.sources.registry import IMAGE_SOURCES

# Written as comments, unless the draft sets them.
_EXAMPLE_SETTINGS = frozendict(
    participants="participants.csv",
    columns={"id": "participant_id", "label": "group"},
    positive="ASD",
    outcome="number",
    confounds=["iq"],
    methods=["paper", "extended", "pearson-ridge"],
    repeats=5,
    permutations=0,
    group_tests=True,
    learning_curve=True,
)


def slugify_name(text: str) -> str:
    """Return `text` as a valid name for a cohort, an atlas or an output directory."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-") or "study"


def format_config(cohort_name: str, settings: Mapping[str, Any], outdir: str) -> str:
    entries = [_format_entry(key, make_paths_relative(value), "") for key, value in settings.items()]
    entries += [_format_entry(key, value, "# ") for key, value in _select_examples(settings).items()]
    body = textwrap.indent("\n".join(entries), "    ")
    return f'# Drafted by `connembed init`.\noutdir: {outdir}\nseed: 0\ncohorts:\n  "{cohort_name}":\n{body}'


def make_paths_relative(value: Any) -> Any:
    """Return `value` with each path below the working directory made relative, so the study can be moved."""
    if isinstance(value, dict):
        return {key: make_paths_relative(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(make_paths_relative, value))
    is_local_path = isinstance(value, str) and Path(value).is_relative_to(Path.cwd())
    return os.path.relpath(value) if is_local_path else value


def _select_examples(settings: Mapping[str, Any]) -> dict[str, Any]:
    examples: dict[str, Any] = dict(_EXAMPLE_SETTINGS)
    if settings.keys() & {"positive", "outcome"}:
        del examples["positive"], examples["outcome"]
    if "timeseries" in settings:
        examples["rows"] = "time"
    if "matrices" in settings:
        examples["matrix_values"] = "KIND"
    if any(key in settings and not source.is_denoised for key, source in IMAGE_SOURCES.items()):
        examples |= {"denoise": {"preset": "simple"}, "repetition_time": "SECONDS"}
    return {key: value for key, value in examples.items() if key not in settings}


def _format_entry(key: str, value: Any, prefix: str) -> str:
    description = textwrap.fill(CohortConfig.model_fields[key].description or "", 100)
    setting = yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, width=1000)
    return f"{textwrap.indent(description, '# ')}\n{textwrap.indent(setting, prefix)}"
