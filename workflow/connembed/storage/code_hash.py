"""A hash of the code that a script runs. As a rule's param, it triggers a rerun when that code changes."""

import ast
import hashlib
import re
from functools import cache
from pathlib import Path

from connembed.storage.locations import LIBRARY, ROOT

# Every run traces every script, so only these statements are parsed. The linter forbids relative imports.
_LIBRARY_IMPORT = re.compile(
    r"^ *(?:lazy )?(import connembed.*|from connembed[\w.]* import (?:\([^)]*\)|.*))", re.MULTILINE
)


def _find_module_file(module_name: str) -> Path | None:
    stem = LIBRARY.parent / module_name.replace(".", "/")
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)


@cache
def _find_direct_imports(file: Path) -> frozenset[Path]:
    module_files: set[Path | None] = set()
    for node in ast.parse("\n".join(_LIBRARY_IMPORT.findall(file.read_text("utf-8")))).body:
        if isinstance(node, ast.Import):
            module_files |= {_find_module_file(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            module_files |= {
                _find_module_file(f"{node.module}.{alias.name}") or _find_module_file(node.module)
                for alias in node.names
            }
    return frozenset(filter(None, module_files))


def find_imported_files(script: Path) -> set[Path]:
    """Return `script` and each library module that it imports, directly or not, lazily or not."""
    visited, pending = set(), [script]
    while pending:
        if (file := pending.pop()) not in visited:
            visited.add(file)
            pending += _find_direct_imports(file)
    return visited


@cache
def compute_code_hash(script: Path) -> str:
    """Hash the content, not the paths, of `script` and the library modules that it imports."""
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in find_imported_files(script))
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def compute_script_hash(name: str) -> str:
    """Return the hash of `workflow/scripts/NAME.py`, as the param `code` of the rules that run it."""
    return compute_code_hash(ROOT / "workflow" / "scripts" / f"{name}.py")
