"""Generate the settings page: `python -m connembed.config.settings_page > docs/settings.md`."""

import json
from collections.abc import Iterator

from connembed.config.loader import read_shipped_config
from connembed.config.schema import find_setting_schema

_INTRODUCTION = """# Settings

This page is made from the config's models by `envs/run python -m connembed.config.settings_page`.
Paths are relative to the working folder. A single value may stand for a list of one.
In a recipe, each list of numbers is searched in the inner folds; [methods.md](methods.md) gives the defaults.
"""
_SECTION_TITLES = {
    (): "Top level",
    ("cohorts", "NAME"): "A cohort: `cohorts.NAME`",
    ("benchmarks", "NAME"): "A benchmark: `benchmarks.NAME`",
}


def render_settings_page() -> str:
    lines = [_INTRODUCTION]
    for location, title in _SECTION_TITLES.items():
        lines += [
            f"## {title}\n",
            "| key | default | meaning |",
            "| --- | --- | --- |",
            *_format_rows(location),
            "",
        ]
    return "\n".join(lines)


def _format_rows(parent_location: tuple[str, ...], prefix: str = "") -> Iterator[str]:
    """Yield a table row for each setting below `parent_location` that has no section of its own."""
    for key in find_setting_schema(parent_location).get("properties", {}):
        location = (*parent_location, key)
        schema, item_schema = find_setting_schema(location), find_setting_schema((*location, 0))
        default = schema.get("default") if parent_location else read_shipped_config("config").get(key)
        default_text = "" if default in (None, {}, []) else f"`{json.dumps(default)}`".replace('"', "")
        choices = schema.get("enum") or item_schema.get("enum") or filter(None, [schema.get("const")])
        choices_text = ", ".join(f"`{choice}`" for choice in choices)
        meaning = schema["description"] + (choices_text and f" Values: {choices_text}.")
        yield f"| `{prefix}{key}` | {default_text} | {meaning} |"
        yield from _format_rows(location, f"{prefix}{key}.")
        if (*location, "NAME") not in _SECTION_TITLES:
            yield from _format_rows((*location, "NAME"), f"{prefix}{key}.NAME.")


if __name__ == "__main__":
    print(render_settings_page(), end="")
