"""The JSON schema of the config, from which error hints and the settings page are derived."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from connembed.config.study import StudyConfig

type JsonSchema = dict[str, Any]


def find_setting_schema(location: Iterable[str | int] = ()) -> JsonSchema:
    """Return the schema at `location`, a path of keys and list indices from the top level.

    >>> find_setting_schema(["cohorts", "NAME", "schemes", 0])["enum"]
    ['kfold', 'site']
    """
    schema = _resolve_schema(_build_json_schema())
    for key in location:
        child = (
            schema.get("properties", {}).get(key) or schema.get("items") or schema.get("additionalProperties")
        )
        schema = _resolve_schema(child) if isinstance(child, dict) else {}
    return schema


@cache
def _build_json_schema() -> JsonSchema:
    return StudyConfig.model_json_schema()


def _resolve_schema(schema: JsonSchema) -> JsonSchema:
    """Merge into `schema` the definition that it refers to, or the non-null alternative of an optional."""
    if "$ref" in schema:
        return _resolve_schema(_build_json_schema()["$defs"][schema["$ref"].rpartition("/")[2]]) | schema
    if "anyOf" in schema:
        return _resolve_schema(schema["anyOf"][0]) | schema
    return schema
