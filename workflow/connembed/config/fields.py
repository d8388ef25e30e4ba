"""The base model and the field types of the config.

YAML and `--config` change types: `1e-3` arrives as text, and the class `1` as a number. Each field type
converts such values, and rejects those that pydantic would coerce too freely, such as `true` for a count.
"""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from connembed.storage.locations import get_start_directory


class ConfigSection(BaseModel):
    """An immutable section of the config. An optional setting that is not set is None.

    Snakemake ignores changes in a param that is not of a builtin type, so wrap a section in a list or a dict.
    """

    # With `defer_build`, a job that only unpickles a section builds no validator.
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_settings(cls, section: Any) -> Any:
        """A setting or a section without a value takes its defaults."""
        if section is None or isinstance(section, Mapping):
            entries = _parse_mapping(section or {}).items()
            return {key: value for key, value in entries if value is not None or key not in cls.model_fields}
        return section

    def apply_overrides(self, **overrides: Any) -> Self:
        """Return a validated copy in which `overrides` replace the settings of the same names."""
        return self.model_validate(self.model_dump() | overrides)


def define_setting(description: str, default: Any = None, **constraints: Any) -> Any:
    """Return a field whose `description` and `default` appear in docs/settings.md."""
    return Field(default, description=description, **constraints)


def make_path_absolute(path: str) -> str:
    """Resolve `path` against the directory in which the run started, without following symbolic links."""
    return os.path.normpath(Path(get_start_directory(), Path(path).expanduser()))


def _make_paths_absolute(paths: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return make_path_absolute(paths) if isinstance(paths, str) else tuple(map(make_path_absolute, paths))


def _raise_type_error(expected_type: str) -> NoReturn:
    raise PydanticCustomError("invalid-type", expected_type)


def _parse_text(value: Any) -> str:
    return str(value) if type(value) in (str, int, float) else _raise_type_error("text (put it in quotes)")


def _parse_boolean(value: Any) -> bool:
    text = str(value).lower()
    return text == "true" if text in ("true", "false") else _raise_type_error("true or false")


def _parse_number(value: Any, expected_type: str = "a number") -> float:
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    return value if type(value) in (int, float) and math.isfinite(value) else _raise_type_error(expected_type)


def _parse_integer(value: Any) -> int:
    number = _parse_number(value, "a whole number")
    return int(number) if number.is_integer() else _raise_type_error("a whole number")


def _parse_text_or_number(value: Any) -> str | float:
    return value if type(value) in (int, float) and math.isfinite(value) else _parse_text(value)


def _parse_text_or_false(value: Any) -> str | Literal[False]:
    return False if value is False else _parse_text(value)


def _parse_text_or_list(value: Any) -> str | tuple[str, ...]:
    return tuple(map(_parse_text, value)) if isinstance(value, list | tuple) and value else _parse_text(value)


def _parse_list(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Mapping) or value is None:
        _raise_type_error("a list, such as [a, b]")
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _parse_mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        _raise_type_error(MAPPING_DESCRIPTION)
    return {str(key): entry for key, entry in value.items()}


def _check_unique(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise PydanticCustomError("duplicate-value", "a list without repeated values")
    return values


MAPPING_DESCRIPTION = "a set of `key: value` lines"
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"  # for names that become parts of output paths

type Text = Annotated[str, BeforeValidator(_parse_text)]
type AbsolutePath = Annotated[Text, AfterValidator(make_path_absolute)]
type Boolean = Annotated[bool, BeforeValidator(_parse_boolean)]
type Integer = Annotated[int, BeforeValidator(_parse_integer)]
type Real = Annotated[int | float, BeforeValidator(_parse_number)]  # 3 stays an int, and is printed as 3
type Count = Annotated[Integer, Field(ge=1)]
type PositiveReal = Annotated[Real, Field(gt=0)]
type Fraction = Annotated[Real, Field(ge=0, le=1)]
type TextOrNumber = Annotated[str | int | float, BeforeValidator(_parse_text_or_number)]
type TextOrFalse = Annotated[str | Literal[False], BeforeValidator(_parse_text_or_false)]
type TextOrList = Annotated[str | tuple[str, ...], BeforeValidator(_parse_text_or_list)]
type PathOrList = Annotated[TextOrList, AfterValidator(_make_paths_absolute)]
type ListOf[Item] = Annotated[tuple[Item, ...], BeforeValidator(_parse_list)]
type NonEmptyList[Item] = Annotated[tuple[Item, ...], Field(min_length=1), BeforeValidator(_parse_list)]
type UniqueList[Item] = Annotated[ListOf[Item], AfterValidator(_check_unique)]
type ByText[Value] = Annotated[frozendict[str, Value], BeforeValidator(_parse_mapping)]
type Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
type ByName[Value] = Annotated[frozendict[Name, Value], BeforeValidator(_parse_mapping)]
