"""Errors that only the text of a config file shows, because loading it as YAML changes or drops values."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from connembed.errors import StudyError, ValidationIssue

# Under these settings, keys and values are matched as text against the participants table.
_TEXT_SETTINGS = ("positive", "keep", "exclude", "columns", "confounds", "sheet")
_INIT_HINT = "`connembed init PATH` drafts a config."


def find_yaml_issues(path: str | Path) -> list[ValidationIssue]:
    """Return an issue for each duplicate key, and for each id that YAML would load as another number."""
    return list(_check_node(path, parse_yaml_nodes(path)))


def parse_yaml_nodes(path: str | Path) -> yaml.Node:
    """Return the root node of the file at `path`. Raise StudyError if it is not a YAML mapping."""
    try:
        root = yaml.compose(Path(path).read_text(encoding="utf-8-sig"), yaml.CSafeLoader)
    except OSError as error:
        raise StudyError(f"{path}: {error.strerror}.", code="unreadable-file", hint=_INIT_HINT) from error
    except (UnicodeDecodeError, yaml.reader.ReaderError) as error:
        raise StudyError(
            f"{path}: not UTF-8 text.", code="invalid-encoding", hint="Save it as UTF-8."
        ) from error
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise StudyError(
            f"{path}, line {line_number}: {error.problem}.",
            code="invalid-yaml",
            hint="Indent with spaces, and put single quotes around a value that holds braces, a colon or a "
            "backslash.",
        ) from error
    if not isinstance(root, yaml.MappingNode):
        raise StudyError(f"{path} holds no `key: value` lines.", code="invalid-yaml", hint=_INIT_HINT)
    return root


def _check_node(path: str | Path, node: yaml.Node, is_text: bool = False) -> Iterator[ValidationIssue]:
    if isinstance(node, yaml.MappingNode):
        seen_keys = set()
        for key_node, value_node in node.value:
            key = str(key_node.value)
            if key in seen_keys:
                message = f"{key!r} is given twice, and the second would replace the first."
                yield ValidationIssue(_format_location(path, key_node), "duplicate-key", message, "Keep one.")
            seen_keys.add(key)
            yield from _check_node(path, key_node, is_text)
            yield from _check_node(path, value_node, is_text or key in _TEXT_SETTINGS)
    elif isinstance(node, yaml.SequenceNode):
        for item_node in node.value:
            yield from _check_node(path, item_node, is_text)
    elif _is_changed_by_loading(node, is_text):
        yield ValidationIssue(
            _format_location(path, node),
            "unquoted-number",
            f"YAML reads {node.value} as the number {yaml.safe_load(node.value)}.",
            f'Put it in quotes: "{node.value}".',
        )


def _format_location(path: str | Path, node: yaml.Node) -> str:
    return f"{path}, line {node.start_mark.line + 1}"


def _is_changed_by_loading(node: yaml.Node, is_text: bool) -> bool:
    """0050002 loads as 20482. The class 1.10 loads as 1.1, which is another class; 1.00 and 1.0 are one."""
    if node.tag.endswith(":int"):
        return str(yaml.safe_load(node.value)) != node.value.removeprefix("+")
    if node.tag.endswith(":float") and is_text and not re.fullmatch(r"[-+]?\d{1,15}\.0+", node.value):
        return str(yaml.safe_load(node.value)) != node.value.lower()
    return False
