"""Validate the config that the user provided, and report all of its errors at once."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from connembed.config.fields import MAPPING_DESCRIPTION
from connembed.config.schema import find_setting_schema
from connembed.config.study import StudyConfig
from connembed.config.yaml_source import find_yaml_issues
from connembed.errors import StudyError, ValidationIssue
from connembed.storage.locations import ROOT

# For each type of pydantic error: the issue's code, and the requirement that the value does not meet.
_REQUIREMENTS = {
    "greater_than": ("out-of-range", "greater than {gt}"),
    "greater_than_equal": ("out-of-range", "at least {ge}"),
    "less_than": ("out-of-range", "less than {lt}"),
    "less_than_equal": ("out-of-range", "at most {le}"),
    "too_short": ("empty-value", "non-empty"),
    "model_type": ("invalid-type", MAPPING_DESCRIPTION),
    "dict_type": ("invalid-type", MAPPING_DESCRIPTION),
}


def load_config(config: Mapping[str, Any], config_files: Iterable[str | Path] = ()) -> StudyConfig:
    """Return `config` with its defaults and absolute paths, or raise one StudyError with every issue.

    With neither cohorts nor benchmarks, those of the demo are used. `config_files` are the files from which
    `config` was read.
    """
    values = read_shipped_config("config") | {
        key: value for key, value in config.items() if value is not None
    }
    if is_demo(values):
        values |= read_shipped_config("demo")
    issues = [issue for path in config_files for issue in find_yaml_issues(path)]
    try:
        study_config = StudyConfig.model_validate(values)
    except ValidationError as error:
        # pydantic drops the invalid items of a list, and then also reports the list as too short.
        errors = [
            details for details in error.errors() if not (details["type"] == "too_short" and details["input"])
        ]
        issues += map(_convert_error, errors)
    if issues:
        raise StudyError.from_issues(issues)
    return study_config


def is_demo(config: Mapping[str, Any]) -> bool:
    return not config.get("cohorts") and not config.get("benchmarks")


def read_shipped_config(name: str) -> dict[str, Any]:
    return yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_bytes())


def suggest_name(unknown_name: str, valid_names: Iterable[str]) -> str:
    """Return a hint with the closest of `valid_names`, or with all of them if none is close."""
    sorted_names = sorted(valid_names)
    matches = difflib.get_close_matches(unknown_name.lower(), sorted_names, n=1)
    return f"Did you mean {matches[0]!r}?" if matches else f"Choose from: {', '.join(sorted_names)}."


def _convert_error(details: ErrorDetails) -> ValidationIssue:
    location, value, error_type = details["loc"], details["input"], details["type"]
    schema, key = find_setting_schema(location), str(location[-1])
    match error_type:
        case "extra_forbidden":
            location, code, message = location[:-1], "unknown-setting", f"there is no setting {key!r}."
            hint = suggest_name(key, find_setting_schema(location)["properties"])
        case "missing":
            location, code, message = location[:-1], "missing-setting", f"the setting {key!r} is required."
            hint = schema["description"]
        case "literal_error":
            code, message = "unknown-value", f"{value!r} is not known."
            hint = suggest_name(str(value), schema.get("enum") or [schema["const"]])
        case "string_pattern_mismatch":
            location, code, message = location[:-2], "invalid-name", f"the name {value!r} is used in paths."
            hint = "Use letters, digits, '-', '_' and '.' only."
        case _:
            code, requirement = _REQUIREMENTS.get(error_type, (error_type, details["msg"]))
            shown_value = list(value) if isinstance(value, tuple) else value
            message = f"got {shown_value!r}, but it must be {requirement.format_map(details.get('ctx', {}))}."
            hint = "" if code == "invalid-type" else schema.get("description", "")
    return ValidationIssue(".".join(map(str, ["config", *location])), code, message, hint)
